"""Packs the idle jobs of a live DAG, as `policy/scouts.py` says. `wrappers/srmflow-post` runs this.

A hold takes only jobs that are still idle, so none starts twice. They are then removed, and the POST script
of each reads its `layout.bundle_file`. If this process dies in between, `periodic_remove` removes them.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.errors import SchedulerError
from srmflow.runners import rounds
from srmflow.runners.condor import layout
from srmflow.runners.condor.jobs import queued_jobs
from srmflow.runners.condor.removal import HELD_FOR_PACKING, IDLE, PACKING
from srmflow.runners.condor.tools import condor
from srmflow.runners.folder import jobs_ended
from srmflow.runners.policy import breaker, scouts
from srmflow.storage.atomic_write import atomic_write

_AT_ONCE = 5000
"""Their ids must fit into one argument."""


def pack_idle_jobs(folder: Path) -> None:
    ours = layout.DagRules.load(folder).jobs
    jobs = sorted(queued_jobs(ours), key=lambda job: float(job.id))
    running = [breaker.Running(job.tasks[0], job.host, job.since) for job in jobs if job.state == "running"]
    tried = {file.stem for file in (folder / layout.LEARNED).iterdir()}
    idle = [job for job in jobs if job.state == "idle" and layout.node_name(job.tasks[:1]) not in tried]
    clusters = {job.tasks[0]: job.id.partition(".")[0] for job in idle[:_AT_ONCE]}
    with scouts.look(folder, list(clusters), running) as wanted:
        if wanted:
            _pack(folder, ours, wanted, [clusters[task] for tasks in wanted for task in tasks])


def _pack(folder: Path, ours: str, wanted: Sequence[Sequence[str]], clusters: Collection[str]) -> None:
    files = {task: layout.bundle_file(folder, layout.node_name([task])) for some in wanted for task in some}
    for task, file in files.items():
        atomic_write(file, task)  # an empty one would say that another job has the task
    unstarted = f"{ours} && JobStatus == {IDLE} && member(ClusterId, {{{','.join(clusters)}}})"
    with suppress(SchedulerError):  # also if all have started by now
        condor("condor_hold", "-reason", PACKING, "-constraint", unstarted)
    held = {job.tasks[0] for job in queued_jobs(f"{ours} && {HELD_FOR_PACKING}")}
    for task in files.keys() - held:
        files[task].unlink(missing_ok=True)  # a job that has ended meanwhile took its file along
    bundles = rounds.note_bundles(folder, wanted, held)
    # The emptied nodes will count as ended, and `worker/stagger.py` goes by a job's distance from that count.
    for place, (first, *others) in enumerate(bundles, jobs_ended(folder) + len(held) - len(bundles)):
        files[first].with_suffix(".inc").write_text(f"srmflow_place = {place}\n")
        atomic_write(files[first], " ".join([first, *others]))
        for task in others:
            files[task].write_text("")
    if held:
        condor("condor_rm", "-constraint", f"{ours} && {HELD_FOR_PACKING}")


if __name__ == "__main__":
    logging.disable()  # post.log is for errors
    pack_idle_jobs(Path.cwd())
