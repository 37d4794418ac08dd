"""The two nodes of a DAG that look for inputs on tape, and recall them. See `wrappers/srmflow-tape`."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from srmflow.runners.condor import layout
from srmflow.runners.tape import recall
from srmflow.runners.tape.offline import inputs_on_tape
from srmflow.runners.worker_executable import wrapper
from srmflow.storage.atomic_write import atomic_write
from srmflow.tasks.series import group_of
from srmflow.worker.job import JOB_FILE, Job

_SCRIPT = "srmflow-tape"
_PLANNED, _COLD, _GATES = "tape-planned.json", "tape-cold.json", "tape-gates"
_FIND, _RECALL = "tape~find", "tape~recall"
_LATER = 97
_GATES_A_SECOND = 20


def dag_lines(
    draft: Path, folder: Path, nodes: Mapping[str, Sequence[str]], groups: set[str]
) -> Iterator[str]:
    """Each node of these groups gets a gate, at which DAGMan looks again from time to time."""
    gated = [name for name, tasks in nodes.items() if group_of(tasks[0]) in groups]
    shutil.copy(wrapper(_SCRIPT), draft)
    (draft / _PLANNED).write_text(json.dumps({"nodes": nodes, "groups": sorted(groups)}))
    for name, action in ((_FIND, "find"), (_RECALL, "recall")):
        yield f'JOB {name} none.sub DIR "{folder}" NOOP\n'
        yield f"SCRIPT PRE {name} /bin/sh {_SCRIPT} {action}\nSCRIPT POST {name} /bin/sh -c :\n"
    seconds = min(1 + len(gated) // _GATES_A_SECOND, 600)
    yield from (f"SCRIPT DEFER {_LATER} {seconds} PRE {name} /bin/sh {_SCRIPT} gate $JOB\n" for name in gated)
    yield f"PARENT {_FIND} CHILD {_RECALL} {' '.join(gated)}\n"


def main(folder: Path, action: str) -> None:
    script = os.getppid()
    workflow = Job(folder / JOB_FILE).workflow
    planned = json.loads((folder / _PLANNED).read_bytes())
    nodes: dict[str, list[str]] = planned["nodes"]
    with workflow.spec.connect() as store:
        if action == "find":
            tasks = {task for some in nodes.values() for task in some}
            if cold := inputs_on_tape(store, workflow, tasks, planned["groups"]):
                (folder / _COLD).write_text(json.dumps(cold))
                recall.note_waiting(folder, cold)
                _set_gates(folder, nodes, recall.RecallState(set(cold), set()))
            return
        rules, cold = layout.DagRules.load(folder), json.loads((folder / _COLD).read_bytes())
        for now in recall.recall(store, folder, cold, lambda task: rules.limits[rules.key_of(task)].max_idle):
            _set_gates(folder, nodes, now)
            if os.getppid() != script:  # When the DAG is removed, DAGMan kills only the script.
                break


def _set_gates(folder: Path, nodes: Mapping[str, Sequence[str]], now: recall.RecallState) -> None:
    gates = {name: now.gate(tasks) for name, tasks in nodes.items()}
    atomic_write(
        folder / _GATES, "".join(f"{gate} {name}\n" for name, gate in gates.items() if gate != "open")
    )


if __name__ == "__main__":
    main(Path.cwd(), sys.argv[1])
