"""Packs the jobs of a live round that have not started, as `policy/scouts.py` says."""

from collections.abc import Sequence

from srmflow.runners import rounds
from srmflow.runners.batch.state import NodeAttempt
from srmflow.runners.batch.turn import Turn
from srmflow.runners.policy import scouts


def pack_waiting(turn: Turn, ready: Sequence[int]) -> None:
    """The `ready` nodes are those that are not in the queue yet."""
    state = turn.state
    idle = [one.node for one in turn.elements() if one.job and one.job.state == "idle"]
    nodes = {turn.order.nodes[node].tasks[0]: node for node in [*idle, *ready] if node not in state.attempts}
    with scouts.look(turn.folder, list(nodes), turn.running()) as wanted:
        unwanted = {nodes[task] for tasks in wanted for task in tasks}
        turn.withdraw(lambda node: node in unwanted)
        started = set(state.queued())
        taken_back = {task for task, node in nodes.items() if node not in started}
        for first, *others in rounds.note_bundles(turn.folder, wanted, taken_back):
            state.attempts[nodes[first]] = NodeAttempt(tasks=(first, *others))
            for task in others:
                state.settle(nodes[task], succeeded=True)
