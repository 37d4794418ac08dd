"""A job reads and asks about its own part of a campaign, however large that is."""

import contextlib

import pytest
from support.campaigns import load, minimal, plan, stored_files, work

from srmflow.runners.new_folder import new_plan_folder
from srmflow.storage.folder import FolderBackend
from srmflow.tasks import surveying
from srmflow.tasks.takeover import Claim
from srmflow.worker.attempt import Attempt
from srmflow.worker.job import JOB_FILE, Job
from srmflow.worker.job_file import JobFile
from srmflow.worker.result import AttemptResult

CHAIN = """
[steps.shared]
after = ["events"]
min_complete = 2
command = ["sh", "-c", "xargs cat < {inputs} > out"]
outputs = { out = "shared" }
[steps.each]
after = AFTER
per = ["event"]
command = ["sh", "-c", "xargs cat < {inputs} > out"]
outputs = { out = "each{event}" }
"""


def planned(project):
    with new_plan_folder(plan(project), "local") as (_, folder):
        return folder / JOB_FILE


def run_jobs(project, file, *tasks):
    with load(project).spec.connect() as store, contextlib.chdir(project.folder):
        for task in tasks:
            Job(file).work(Attempt(store, AttemptResult(task)))


def listing(project, numbers):
    project.write("list", "".join(f"/data/\u00e9{number:03d}\n" for number in numbers))
    minimal(project, 'files = "list"\nstage = false', count="", command='["cp", "{inputs}", "out"]')


def test_it_gives_back_the_workflow_that_it_was_made_of(project, tmp_path):
    listing(project, range(350))
    work(project, "events/0")
    listing(project, [*range(100), *range(130, 420)])
    made = plan(project).workflow
    claims = {f"events/{number}": [Claim("old", "token", ["path"])] for number in range(300)}
    (tmp_path / JOB_FILE).write_text(JobFile(made, claims).text())
    read = JobFile.read(tmp_path / JOB_FILE)

    def tasks(workflow):
        return [(task.id, workflow.seed(task), workflow.listed(task)) for task in workflow]

    assert (tasks(read.workflow), dict(read.claims)) == (tasks(made), claims)
    assert list(read.workflow.spec.samples[0].members) == list(made.spec.samples[0].members)


def test_a_job_reads_neither_the_whole_list_nor_the_ledger(project, monkeypatch):
    listing(project, range(1000))
    file = planned(project)
    run_jobs(project, file, "events/0")
    head, *lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join([head, *(line if "e9777" in line else "!" * len(line) for line in lines)]))
    read = FolderBackend.read
    monkeypatch.setattr(FolderBackend, "read", lambda self, url: "_ledger" not in url and read(self, url))
    run_jobs(project, file, "events/777")
    assert (project.folder / "store/ev777.out").read_text() == "/data/\u00e9777\n"


@pytest.fixture
def surveyed(monkeypatch):
    """The events that jobs ask the storage about."""
    asked, list_series = set(), surveying.list_series

    def noting(store, workflow, all_series):
        asked.update(task for series in all_series if series.group.is_events for task in series.ids())
        return list_series(store, workflow, all_series)

    monkeypatch.setattr(surveying, "list_series", noting)
    return asked


@pytest.mark.parametrize("after", ['["events", "shared"]', '["events"]'])
def test_a_temp_output_is_dropped_without_a_look_at_the_other_events(project, surveyed, after):
    minimal(project, CHAIN.replace("AFTER", after), outputs='{ out = { to = "raw{event}", temp = true } }')
    file = planned(project)
    run_jobs(project, file, "events/0", "events/1", "shared")
    surveyed.clear()
    run_jobs(project, file, "each/0")
    assert (surveyed, "raw0" in stored_files(project)) == ({"events/0"}, True)

    file = planned(project)
    run_jobs(project, file, "events/2", "shared")
    surveyed.clear()
    run_jobs(project, file, "each/1")
    assert (surveyed, "raw1" in stored_files(project)) == ({"events/1"}, False)


def test_it_is_kept_for_a_whole_step_that_the_plan_will_run_again(project):
    outputs = '{ out = { to = "raw{event}", temp = true } }'
    minimal(project, CHAIN.replace("AFTER", '["events"]'), outputs=outputs)
    work(project, "events/0", "events/1", "events/2", "shared")
    minimal(project, CHAIN.replace("AFTER", '["events"]'), outputs=outputs, count=4)
    run_jobs(project, planned(project), "each/0")
    assert "raw0" in stored_files(project)
