"""What `[condor]` means under `run`, and what a plan refuses or warns of. The pool has its own tests."""

import pytest
from support.campaigns import load, minimal, plan, stored

from srmflow.errors import SrmflowError
from srmflow.runners.condor.dag import write_dag
from srmflow.worker.scratch import Delivery


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ('on_exit_hold = "ExitCode != 0"', "the worker's exit status"),
        ('when_to_transfer_output = "ON_EXIT_OR_EVICT"', "Use `checkpoint`"),
        ('checkpoint_destination = "osdf:///a"', "has no effect"),
        ('"+PostCmd" = \'"x.sh"\'', "outside the payload's folder"),
        ('kill_sig = "SIGALRM"', "cannot pass on"),
        ('getenv = "yes"', "write true"),
        ('batch_name = "$ENV(NOT_SET)"', "NOT_SET is not set"),
        ('batch_name = "{evnt}"', "is no placeholder"),
        ('kill_sig = "SIGUSR1"\n"+Sites" = \'{"a", "b"}\'\nenvironment = "A=${HOME} B={{event}}"', None),
    ],
)
def test_a_command_that_acts_otherwise_is_warned_of(command, warning, project, caplog):
    minimal(project, f"[condor]\n{command}")
    write_dag(plan(project))
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("more", "cell", "message"),
    [
        ('[condor]\nrequest_memory = "{men}"', "1", "unknown placeholder {men}"),
        ('[condor]\nrequest_memory = "{mem}"', "$(Cluster)", "events/0: {mem} holds '$'"),
        ('bundle = 2\n[condor]\nrequest_memory = "{mem}"', "1", "differs between the tasks of a job"),
        ('[condor]\nenvironment = "T=$ENV(BEARER_TOKEN)"', "1", "anybody may read"),
        ('[condor]\nbatch_name = "$ENV(LINES_OF)"', "1", "cannot stand in a submit description"),
        ("[condor]\nuse_x509userproxy = true", "1", "there is no valid proxy"),
    ],
)
def test_what_cannot_be_filled_in_is_refused(more, cell, message, project, monkeypatch):
    monkeypatch.setenv("LINES_OF", "a\nqueue 9")
    monkeypatch.setenv("X509_USER_PROXY", str(project.folder / "none"))
    project.write("t.csv", f"a,mem\n1,{cell}\n2,2GB\n")
    minimal(project, f'table = "t.csv"\n{more}', count="")
    with pytest.raises(SrmflowError) as raised:
        write_dag(plan(project))
    assert message in raised.value.message
    assert not list(project.folder.glob(".srmflow/*/plan-*"))


def test_run_has_the_shells_variables_unless_getenv_says_otherwise(project):
    step = """
    [steps.some]
    after = ["events"]
    command = ["sh", "-c", "echo ${{MINE-none}} $A >out"]
    outputs = { out = "some" }
    condor = { getenv = false, environment = "A=old style; B=2" }
    """
    minimal(project, step, count=1, command='["sh", "-c", "echo $MINE >out"]')
    project.env["MINE"] = "hot"
    project("run")
    assert (stored(project, "ev0.out"), stored(project, "some")) == ("hot\n", "none old style\n")


def test_what_commands_give_the_payload_counts_as_code(project):
    project.write("card", "1")
    project.write("x509up_u1", "1")
    minimal(project, '[condor]\nenvironment = "A=1"\ntransfer_input_files = "card, x509up_u1"\nrank = 1')
    edits = [("card", "1"), ("srmflow.toml", "A=1"), ("x509up_u1", "1"), ("srmflow.toml", "rank = 1")]
    changed = []
    for name, old in edits:
        before = load(project).spec.groups[0].code
        project.edit(name, old, f"{old}0")
        changed.append(load(project).spec.groups[0].code != before)
    assert changed == [True, True, False, False]


def test_run_fills_the_placeholders_of_input_files(project):
    for event in range(3):
        project.write(f"card{event}", f"card {event}")
    more = '[condor]\ntransfer_input_files = "card{event}"'
    minimal(project, more, command='["cp", "card{event}", "out"]')
    project("run")
    assert stored(project, "ev2.out") == "card 2"


def test_the_tasks_of_a_bundle_do_not_share_what_condor_brought(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("_CONDOR_SCRATCH_DIR", str(tmp_path))
    (tmp_path / "card").write_text("as sent")
    (folder := tmp_path / "srmflow-work").mkdir()
    Delivery().add_delivered_files(folder, {}, copies=True)
    (folder / "card").write_text("changed")
    assert (tmp_path / "card").read_text() == "as sent"
