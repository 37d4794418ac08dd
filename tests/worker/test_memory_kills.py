"""A memory kill of one process fails the task. The files of the control groups are stand-ins."""

import pytest
from support.campaigns import minimal, stored, stored_files, work

from srmflow.worker import memory_kills
from srmflow.worker.causes import Failure

VERSION_1 = "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"
VERSION_2 = "low 0\nhigh 0\nmax 31\noom 2\noom_kill 2\noom_group_kill 0\n"


@pytest.mark.parametrize(
    ("groups", "counter", "text"),
    [
        ("0::/slurm/job_7/step_batch/user/task_0", "slurm/job_7/step_batch/user/memory.events", VERSION_2),
        ("0::/htcondor/slot1_1.scope", "htcondor/slot1_1.scope/memory.events", VERSION_2),
        ("5:cpu:/\n4:memory:/pbs/7\n0::/", "memory/pbs/7/memory.oom_control", VERSION_1),
        ("4:memory:/docker/a1", "memory/memory.oom_control", VERSION_1),
    ],
)
def test_only_a_kill_during_the_command_fails_it(groups, counter, text, project, monkeypatch):
    monkeypatch.setattr(memory_kills, "_OWN_GROUPS", project.write("own", groups))
    monkeypatch.setattr(memory_kills, "_MOUNT", project.folder / "groups")
    file = project.write(f"groups/{counter}", text)
    project.write("job.sh", f"#!/bin/sh\nsed -i 's/oom_kill 2/oom_kill 3/' {file}; echo result >out")
    minimal(project, 'ship = ["job.sh"]', count=1, command='["./job.sh"]')
    with pytest.raises(Failure, match="exited with status 0, and a process of its job was killed") as raised:
        work(project)
    assert raised.value.cause == "memory"
    assert not stored_files(project)
    work(project)
    assert stored(project, "ev0.out") == "result\n"
