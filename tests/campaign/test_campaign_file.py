"""Good campaign files, and the spellings that they may use."""

import pytest
from support.campaigns import load, minimal, plan, stored, work

from srmflow.errors import UsageError
from srmflow.planning.planner import plan_all

FULL = r"""
name = "auau-200"
storage = "srm://se.example.org:8443/srm/v2/server?SFN=/store/me/auau-200"
# or root://, davs://, https://, gsiftp://, file://, or a plain folder

[events]
count = 5000                      # events 0..4999; `first = 1` shifts them
command = ["./hydro.sh", "{event}", "{seed}", "{centrality}"]
ship = ["hydro.sh", "check.sh"]   # local files, snapshotted at plan time, executable bit kept
validate = ["./check.sh"]         # runs beside the outputs before they are stored
stdout = "hydro.log"              # so that it can be an output; `stderr` likewise
seed_base = 1000000               # keeps two campaigns' seeds apart
retries = 3                       # these four hold for steps too
max_runtime = "70h"
max_idle = "24h"
max_jobs = 200

[events.matrix]                   # `count` events for each combination
centrality = ["0-5", "5-10"]

[events.inputs]                   # name in the job's folder = path under `storage`, or a full URL
"eos.table" = "tables/eos.table"
"pargn/" = "pargn/"               # a whole folder

[events.outputs]                  # name in the job's folder = path under `storage`
"freezeout.dat" = "{centrality}/ev{event:05d}.fzo.data"
"jets.dat" = { to = "{centrality}/ev{event:05d}.jets", optional = true, allow_empty = true }

[steps.flow]                      # one task for each matrix combination
after = ["events"]
use = ["freezeout.dat"]           # which of the parents' outputs to stage; default all
min_complete = "95%"              # or a count; default all
ship = ["flow.sh", "sum.sh"]
command = ["./flow.sh", "{inputs}"]
batch = 40                        # `command` sees 40 parents at a time...
merge = ["./sum.sh", "{inputs}"]  # ...and `merge` sees the batches' outputs, or its own
outputs = { "flow.txt" = "{centrality}/flow.txt" }
condor = { request_memory = "8GB" }   # overrides [condor], key by key; [events.condor] likewise

[steps.gplot]
after = ["flow"]
per = []                          # the matrix keys that split this step; default all
ship = ["gplot.sh"]
command = ["./gplot.sh", "{inputs}"]
outputs = { "flow.pdf" = "flow.pdf" }

[condor]                          # submit commands; a string is raw submit text
request_memory = "2GB"
accounting_group = "hydro.prod"
"+KillableJob" = true
"+DESIRED_Sites" = 'ifThenElse($(attempt) == 0, "osg", "local")'

[submit]
command = "condor_submit_lmem"    # a site's wrapper, which then submits each node
state_dir = "/data/me/auau"       # in place of .srmflow/, where one may not submit from AFS
"""
SRM = "srm://se.example.org:8443/srm/v2/server?SFN=/store/me"


@pytest.fixture
def full(project):
    for name in ("hydro", "check", "flow", "sum", "gplot"):
        project.write(f"{name}.sh", "#!/bin/sh\n")
    project.write("srmflow.toml", FULL)
    return load(project)


def test_a_campaign_with_every_table_lays_out_its_tasks(full):
    made = plan_all(full)
    workflow = made.workflow
    assert len(made.missing) == 2 * (5000 + 125 + 4 + 1) + 1
    event = workflow.task("events/5-10/17")
    assert workflow.seed(event) == 1_000_000 + 5000 + 17 + 1
    assert workflow.targets(event) == [
        ("5-10/ev00017.fzo.data", False, "freezeout.dat"),
        ("5-10/ev00017.jets", True, "jets.dat"),
    ]
    assert [series.prefix for series in workflow.parents(workflow.task("gplot"))] == ["flow/0-5", "flow/5-10"]
    [parents] = workflow.parents(workflow.task("flow/0-5/batch1/2"))
    assert (parents.prefix, parents.numbers) == ("events/0-5", range(80, 120))


def test_steps_inherit_limits_and_override_submit_commands(full):
    events, flow = full.policies["events"], full.policies["flow"]
    assert (flow.retries, flow.max_runtime, flow.max_idle, flow.max_jobs) == (3, 70 * 3600, 24 * 3600, 200)
    assert flow.condor == {**events.condor, "request_memory": "8GB"}
    assert events.condor["request_memory"] == "2GB"
    assert (full.submit.command, str(full.state_dir)) == ("condor_submit_lmem", "/data/me/auau")


def test_ids_follow_the_sorted_matrix_keys(project):
    more = '[events.matrix]\nz = [2, 1.5]\na = ["x"]'
    minimal(project, more, count="1\nfirst = 7", outputs='{ out = "{z}/{a}/{event}" }')
    assert plan(project).missing == ["events/x/2/7", "events/x/1.5/7"]


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        (SRM + "/", SRM),
        (f"  {SRM} ", SRM),
        (SRM.replace("?SFN=", r"\?SFN\="), SRM),
        ("SRM://SE.example.org:8443/srm/v2/server?sfn=//store//me", SRM),
        ("srm://se.example.org/store/me", "srm://se.example.org/store/me"),
        ("root://se.example.org/store/me", "root://se.example.org//store/me"),
        ("xroot://se.example.org///store/me/", "root://se.example.org//store/me"),
        ("davs://se.example.org:443/a b", "davs://se.example.org:443/a%20b"),
        ("https://se.example.org/a%20b", "https://se.example.org/a%20b"),
        ("gsiftp://[::1]:2811//store", "gsiftp://[::1]:2811/store"),
        ("file:///data/me", "/data/me"),
        ("file://localhost/data/me", "/data/me"),
        ("file:/data/me", "/data/me"),
        ("./a/../run.2024.final/", "FOLDER/run.2024.final"),
        ("~/results", "/home/me/results"),
    ],
)
def test_the_usual_spellings_of_an_address_mean_the_same(project, monkeypatch, spelling, meaning):
    monkeypatch.setenv("HOME", "/home/me")
    minimal(project, storage=f"'{spelling}'")
    assert load(project).spec.storage == meaning.replace("FOLDER", str(project.folder))


@pytest.mark.parametrize(
    ("spelling", "said"),
    [
        ("se.example.org:/store/me", "lacks its protocol"),
        ("se.example.org/store/me", "would be a local folder"),
        ("srm//se.example.org/store", "would be a local folder"),
        (f'"{SRM}"', "would be a local folder"),
        ("root://se.example.org//store/$USER", r"\$ is not expanded"),
        ("results/{name}", "{ is not expanded"),
        ("ftp://se.example.org/a", "unknown protocol"),
        ("root:///store/me", "no valid host"),
        ("https://me:secret@se.example.org/a", "no user name"),
        ("https://se.example.org/a?authz=secret", "no user name"),
    ],
)
def test_a_slip_in_an_address_is_named_without_its_secrets(project, spelling, said):
    minimal(project, storage=f"'{spelling}'")
    with pytest.raises(UsageError, match=f"storage: .*{said}") as caught:
        load(project)
    assert "secret" not in caught.value.message


@pytest.mark.parametrize("time", ["5400", '"90m"', '"1.5h"', '"1h 30min"', '"1:30:00"', '"90 Minutes"'])
def test_lengths_of_time(project, time):
    minimal(project, f"max_runtime = {time}")
    assert load(project).policies["events"].max_runtime == 5400


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8", "\r")])
def test_a_file_from_another_editor_means_the_same(project, encoding, newline):
    file = minimal(project, "# \u00e9t\u00e9")
    clean = load(project)
    file.write_text(file.read_text(), encoding=encoding, newline=newline)
    assert load(project) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named(project, encoding):
    file = minimal(project, "# \u00e9t\u00e9")
    file.write_text(file.read_text(), encoding=encoding)
    with pytest.raises(UsageError, match="not UTF-8"):
        load(project)


def test_a_number_that_becomes_text_keeps_its_spelling(project):
    command = '["sh", "-c", "echo $0 {b} > out", 1e3]'
    minimal(project, "matrix = { b = [0.10] }", command=command, outputs='{ out = "{b}/{event}" }')
    work(project, "events/0.10/0")
    assert stored(project, "0.10/0") == "1e3 0.10\n"


def test_an_editors_lock_in_a_shipped_folder_changes_nothing(project):
    project.write("code/a.py", "pass")
    minimal(project, 'ship = ["code"]')
    code = load(project).spec.groups[0].code
    (project.folder / "code/.#a.py").symlink_to("me@example.org.1234")
    assert load(project).spec.groups[0].code == code
    assert work(project, "events/0") == ["events/0"]


def test_files_for_htcondor_are_named_from_the_campaigns_folder(project):
    project.write("image.sif", "")
    files = "a.dat, /b, osdf:///c, $ENV(D)/d, e/"
    minimal(
        project,
        f'[condor]\ntransfer_input_files = "{files}"\ncontainer_image = ["image.sif", "docker://x@sha256:1"]',
    )
    assert load(project).policies["events"].condor == {
        "transfer_input_files": f"{project.folder}/a.dat, /b, osdf:///c, $ENV(D)/d, {project.folder}/e/",
        "container_image": [f"{project.folder}/image.sif", "docker://x@sha256:1"],
    }
