import os
import signal
import subprocess
import threading
import zlib
from pathlib import Path

import numpy
import pytest
from support.campaigns import minimal, work

import srmflow


@pytest.fixture
def campaign(project):
    file = minimal(project)
    work(project, "events/0", "events/2")
    return srmflow.load_campaign(file)


def test_plan(project, campaign):
    assert (campaign.name, campaign.storage) == ("test", str(project.folder / "store"))
    plan = campaign.plan()
    assert (plan.total, plan.done, plan.missing, plan.excluded, plan.stale) == (3, 2, ("events/1",), (), ())
    assert not list(project.folder.glob(".srmflow/*/plan-*"))
    assert "events/1" in plan.write_dag().read_text()
    work(project)
    assert campaign.plan().write_dag() is None


def test_outputs(project, campaign):
    assert [output.task for output in campaign.outputs()] == ["events/0", "events/2"]
    (output,) = campaign.outputs("1-2")
    assert (output.name, output.path, output.size, output.seed, output.values) == ("out", "ev2.out", 2, 3, {})
    assert output.url == str(project.folder / "store/ev2.out")
    assert int(output.checksum, 16) == zlib.adler32(b"2\n")


def test_audit(project, campaign):
    (project.folder / "store/ev2.out").write_text("7\n")
    assert campaign.audit("list").findings == ()
    audit = campaign.audit(repair=True)
    assert (audit.level, audit.checked, audit.retired, audit.unverified) == ("checksum", 2, ("events/2",), 0)
    (finding,) = audit.findings
    assert (finding.task, finding.kind) == ("events/2", "checksum")
    assert finding.url.endswith("ev2.out")
    assert "recorded" in finding.detail
    assert campaign.plan().missing == ("events/1", "events/2")


def test_errors(project, campaign):
    with pytest.raises(srmflow.UsageError, match="no audit level"):
        campaign.audit("deep")
    with pytest.raises(srmflow.SrmflowError) as raised:
        srmflow.load_campaign(project.folder / "absent.toml")
    assert "absent.toml" in raised.value.message
    assert (raised.value.exit_status, bool(raised.value.remedy)) == (2, True)


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (lambda campaign: campaign.redo(0), "0 is no name of a task"),
        (lambda campaign: campaign.run(campaign.plan().missing), r"\('events/1',\) is no name of a task"),
        (lambda campaign: campaign.urls(format="json"), "no format 'json'"),
        (lambda campaign: campaign.status(watch=True, interval=0), "interval"),
    ],
)
def test_a_slip_that_the_command_line_cannot_make_is_named(campaign, call, fault):
    with pytest.raises(srmflow.UsageError, match=fault):
        call(campaign)
    assert campaign.plan().done == 2


def test_a_report_goes_home_as_from_a_shell(project, campaign, monkeypatch):
    monkeypatch.setenv("HOME", str(project.folder))
    monkeypatch.chdir(project.folder)
    assert campaign.report("~/page.html").report == project.folder / "page.html"


def test_a_result_prints_as_its_command_does(project, campaign):
    assert f"{campaign.audit()}\n" == project("audit").stdout


def test_the_trace_of_an_excluded_task_is_no_success(campaign):
    campaign.exclude("1", reason="it diverges")
    found = campaign.trace("1")
    assert (found.exit_status, found.missing) == (1, ("events/1",))
    assert "events/1" in found.warnings[0]
    assert campaign.trace("events").exit_status == 0


def test_the_example_in_the_manual_runs(project, campaign, pytestconfig):
    code = (pytestconfig.rootpath / "docs/api.md").read_text().split("```")[1].removeprefix("python")
    printed = subprocess.check_output(["python", "-c", code], cwd=project.folder, text=True)
    assert printed.startswith("2 of 3 done; missing: ('events/1',)\ntest: 3 of 3 tasks done (100%)\n")


def table(**events):
    command = ["sh", "-c", "echo {event} > out"]
    return {
        "name": "test",
        "storage": "store",
        "events": {"count": 3, "command": command, "outputs": {"out": "ev{event}.out"}, **events},
    }


def test_a_dict_is_the_same_campaign_as_its_file(project, campaign):
    made = srmflow.make_campaign(table(), project.folder)
    assert made.plan() == campaign.plan()
    assert project.json("plan", "--missing", "-c", ".srmflow-test.toml")["missing"] == ["events/1"]


def test_a_dict_may_hold_what_a_notebook_has(project):
    outputs = {"b": {"to": "{m}/b{event}"}, "a": Path("{m}/a{event}")}
    command = ("sh", "-c", "echo '\"\\ é' {m} > a; cp a b")
    given = table(count=numpy.int64(1), matrix={"m": numpy.array([0.5])}, command=command, outputs=outputs)
    made = srmflow.make_campaign(given, project.folder)
    given["events"]["count"] = 5
    other = srmflow.make_campaign(given, project.folder)
    assert (made.run().total, other.plan().total, made.plan().total) == (1, 5, 1)
    assert [(one.name, Path(one.url).read_text()) for one in made.outputs()] == [
        (name, '"\\ é 0.5\n') for name in "ba"
    ]


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (table(count=None), "^events.count: a campaign cannot hold None"),
        (table(matrix={"m": {1, 2}}), "^events.matrix.m: a campaign cannot hold a set"),
        (table(cuont=1), "^events.*cuont"),
        (table(ship=["absent.sh"]), "^events.ship.*absent.sh"),
        ("srmflow.toml", "takes a dict"),
    ],
)
def test_a_bad_dict_is_refused_by_key_and_leaves_nothing(project, given, fault):
    with pytest.raises(srmflow.UsageError, match=fault):
        srmflow.make_campaign(given, project.folder)
    assert not list(project.folder.iterdir())


def process_state():
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
    return handlers, Path.cwd(), dict(os.environ), len(os.listdir("/proc/self/fd")), children


def test_one_object_follows_edits_and_leaves_the_process_as_it_was(project, capfd):
    project.write("job.sh", "#!/bin/sh\necho first try >&2; exit 1")
    made = srmflow.make_campaign(
        table(count=1, retries=0, ship=["job.sh"], command=["./job.sh"]), project.folder
    )
    before = process_state()
    failed = made.run()
    assert (failed.missing, failed.exit_status) == (("events/0",), 1)
    assert "first try" in made.logs("events/0").output
    project.write("job.sh", "#!/bin/sh\necho second try >&2; echo 1 > out")
    thread = threading.Thread(target=made.run)  # where no signal handler can be set
    thread.start()
    thread.join()
    assert (made.status().done, made.status().stale) == (1, 0)
    assert "second try" in made.logs("events/0").output
    project.write("job.sh", "#!/bin/sh\necho 2 > out")
    plan = made.plan()
    assert plan.stale == ("events/0",)
    assert "stale" in plan.warnings[0]
    assert made.plan().warnings == plan.warnings
    assert process_state() == before
    assert capfd.readouterr() == ("", "")


def test_the_status_table_keeps_text_as_text(project):
    made = srmflow.make_campaign(
        table(count=1, metrics="out", command=["sh", "-c", """echo '{{"<b>": 1}}' > out"""]), project.folder
    )
    made.run()
    assert "&lt;b&gt;</th>" in made.status()._repr_html_()


def test_every_command_names_one_total(campaign):
    campaign.exclude("events/1", reason="diverges")
    for result in (campaign.status(), campaign.plan(), campaign.run(), campaign.submit()):
        assert "2 of 3 tasks done, 1 excluded" in str(result)


def test_an_audit_without_the_file_is_one_audit(project, campaign):
    minimal(project, count=2)
    campaign.run()
    found = srmflow.open_storage(project.folder / "store").audit()
    assert [(one.task, one.kind) for one in found.findings] == [("events/2", "orphan")]
    assert project.json("audit", "--storage", "store", status=1) == found.to_json()


def test_old_files_stop_a_dag_as_they_stop_a_run(project):
    campaign = srmflow.load_campaign(minimal(project))
    project.write("store/ev0.out", "old")
    for start in (campaign.run, campaign.plan().write_dag):
        with pytest.raises(srmflow.UsageError, match="files without a record for 1 of the tasks"):
            start()
    assert project.json("plan", "--missing")["dag"] is None
    assert project.json("plan", "--missing", "--set-aside")["dag"]
    assert campaign.plan().write_dag(set_aside=True).exists()
