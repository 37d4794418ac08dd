import subprocess
import zlib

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
    assert not (project.folder / ".srmflow").exists()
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


def test_the_example_in_the_manual_runs(project, campaign, pytestconfig):
    code = (pytestconfig.rootpath / "docs/api.md").read_text().split("```")[1].removeprefix("python")
    printed = subprocess.check_output(["python", "-c", code], cwd=project.folder, text=True)
    assert printed == "2 of 3 done; missing: ('events/1',)\n"
