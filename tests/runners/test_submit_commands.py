"""What `[condor]` means under `run`, and what a plan refuses or warns of. The pool has its own tests."""

import pytest
from support.campaigns import load, minimal, plan, stored

from srmflow.errors import SrmflowError
from srmflow.runners.condor.dag import write_dag
from srmflow.worker.payload import Command
from srmflow.worker.scratch import Delivery, delivery_file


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
        ('[condor]\nbatch_name = "$ENV(LINES_OF)"', "1", "cannot stand in a submit file"),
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


def test_run_gives_of_the_shells_variables_only_those_that_find_software_or_that_getenv_names(project):
    show = 'command = ["sh", "-c", "echo ${{E:-200}} ${{ROOTSYS-none}} $A >out"]'
    tables = {
        "bare": 'getenv = false, environment = "A=old style; B=2"',
        "all": "get_env = true",
        "one": 'getenv = "E"',
    }
    steps = [
        f'[steps.{name}]\nafter = []\n{show}\noutputs = {{ out = "{name}" }}\ncondor = {{ {table} }}'
        for name, table in tables.items()
    ]
    minimal(project, "\n".join(steps), count=1, command=show.partition(" = ")[2])
    project.env |= {"E": "7", "ROOTSYS": "/opt/root"}
    project("run")
    assert [stored(project, name).strip() for name in ("ev0.out", *tables)] == [
        "200 /opt/root",
        "200 none old style",
        "7 /opt/root",
        "7 /opt/root",
    ]


def test_get_env_reaches_a_job_on_the_pool(project, monkeypatch):
    monkeypatch.setenv("E", "7")
    minimal(project, "[condor]\nget_env = true")
    folder = write_dag(plan(project)).parent
    assert Delivery.load(folder / delivery_file("events")).inherited["E"] == "7"


@pytest.mark.parametrize("command", ['input = "card1"', 'stdin = "card{event}"'])
def test_each_task_reads_the_input_from_its_beginning(command, project):
    for event in range(2):
        project.write(f"card{event}", f"card {event}")
    minimal(project, f'stdout = "out"\nbundle = 2\n[condor]\n{command}', count=2, command='["cat"]')
    if "{" in command:
        project.edit("srmflow.toml", "bundle = 2", "")
    project("run")
    assert stored(project, "ev1.out") == "card 1"


def test_an_input_that_is_not_there_is_refused(project):
    minimal(project, '[condor]\ninput = "card"')
    assert "condor.input: there is no file card" in project("run", status=2).stderr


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
    Delivery().deliver(Command([], folder), 0, {}, copies=True)
    (folder / "card").write_text("changed")
    assert (tmp_path / "card").read_text() == "as sent"
