"""The planner and the worker inside the test's own process, which is far quicker than a command."""

import contextlib
import tempfile
from pathlib import Path

from srmflow.campaign.load import load_campaign
from srmflow.manifest.history import History, read_record
from srmflow.planning.access import bind_seeds, opened
from srmflow.planning.planner import plan_missing
from srmflow.runners.new_folder import snapshot
from srmflow.tasks.surveying import survey
from srmflow.worker.attempt import Attempt
from srmflow.worker.job import JOB_FILE, Job, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.result import AttemptResult

MINIMAL = """
name = "test"
storage = "store"

[events]
count = 3
seed_base = 0
command = ["sh", "-c", "echo {event} > out"]
outputs = { out = "ev{event}.out" }
"""


def minimal(project, more="", **replacements):
    """Write the minimal campaign, with `more` below it. A key of the head or of [events] can be replaced.

    Its seeds start at 1, unless `more` says otherwise or `seed_base` is replaced by nothing.
    """
    if "seed_base" in more:
        replacements["seed_base"] = ""
    lines = [
        (f"{key} = {replacements[key]}" if replacements[key] else "") if key in replacements else line
        for line in MINIMAL.splitlines()
        for key in [line.partition(" = ")[0]]
    ]
    return project.write("srmflow.toml", "\n".join([*lines, *map(str.strip, more.splitlines()), ""]))


def load(project):
    return load_campaign(project.folder / "srmflow.toml")


def plan(project):
    return plan_missing(load(project))


def bound(project):
    """The workflow, with its seeds on the storage."""
    with opened(load(project)) as (store, workflow):
        return bind_seeds(store, workflow)


def work(project, *tasks):
    """Run these tasks, or else every missing one, in turn. A failure is raised."""
    campaign, results = load(project), []
    made = None if tasks else plan(project)
    remake = made.remake if made else ()
    tasks = tasks or [task.id for task in made.workflow if task.id in made.missing or task.id in remake]
    with (
        opened(campaign) as (store, workflow),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        Path(JOB_FILE).write_text(JobFile(bind_seeds(store, workflow), None, remake).text())
        for group in campaign.policies:
            snapshot(campaign, group, Path(ship_folder(group)))
        job = Job(Path(JOB_FILE))
        for task in tasks:
            results.append(AttemptResult(task))
            job.work(Attempt(store, results[-1]))
    return [result.task for result in results if result.payload_ran]


def record(project, task):
    with opened(load(project)) as (store, workflow):
        return read_record(store, History(task), survey(store, workflow).done[task])


def stored(project, path):
    return (project.folder / "store" / path).read_text()


def stored_files(project):
    root = project.folder / "store"
    paths = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    return sorted(path for path in paths if not path.startswith("_srmflow/"))
