"""Recalls inputs from tape, with one poll in a turn, so that no job has to wait for it."""

import pickle
from pathlib import Path

from srmflow.runners.batch.order import Order
from srmflow.runners.tape.offline import inputs_on_tape
from srmflow.runners.tape.recall import Recalling, RecallState
from srmflow.storage.atomic_write import atomic_write
from srmflow.worker.job import JOB_FILE, Job

_FILE = "tape.pickle"


def poll(folder: Path, order: Order) -> tuple[RecallState, float | None]:
    """Ask the tape once. Returns the state, and the seconds until the next poll if a task still waits."""
    if not order.tape_groups:
        return RecallState(set(), set()), None
    file = folder / _FILE
    recalling: Recalling | None = pickle.loads(file.read_bytes()) if file.exists() else None
    if recalling is None or recalling.state.waiting:
        workflow = Job(folder / JOB_FILE).workflow
        limits = {task: order.rules[node.group].max_idle for node in order.nodes for task in node.tasks}
        with workflow.spec.connect() as store:
            recalling = recalling or Recalling(inputs_on_tape(store, workflow, limits, order.tape_groups))
            recalling.poll(store, folder, limits.__getitem__)
        atomic_write(file, pickle.dumps(recalling))
    return recalling.state, recalling.pause if recalling.state.waiting else None
