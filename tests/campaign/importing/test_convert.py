"""`init --from`: the converted campaign must give each job what the old file gave it."""

import sys
import tomllib
from pathlib import Path

import pytest
from support.campaigns import stored_files, work

from srmflow.campaign.importing.convert import convert
from srmflow.campaign.importing.glue import translate
from srmflow.campaign.importing.writing import write_new
from srmflow.campaign.load import load_campaign
from srmflow.errors import UsageError
from srmflow.planning.planner import plan_all

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(autouse=True)
def old_folder(project):
    script = project.write(
        "bin/job.sh",
        '#!/bin/sh\nprintf "%s|" "$@" > out.dat\ncat eos.dat setup.cfg >> out.dat\necho "hi $MODE"\n',
    )
    script.chmod(0o644)  # HTCondor and gLite set the bit themselves
    project.write("tables/eos.dat", "eos ")
    project.write("setup.cfg", "setup")
    for sample in SAMPLES.iterdir():
        project.write(sample.name, sample.read_text())


def converted(project, text, name="old.sub"):
    return convert(project.write(name, text), project.folder / "srmflow.toml", None)


def results(project):
    folder = project.folder / "results"
    paths = [path for path in folder.rglob("*") if path.is_file() and "_srmflow" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_submit_file_runs(project):
    notes = project.json("init", "--from", "hydro.sub")["notes"]
    assert {note.split("`")[1] for note in notes} == {"log", "noop_job = false", "optional"}
    table = tomllib.loads((project.folder / "srmflow.toml").read_text())
    assert table["events"]["retries"] == 2
    assert table["condor"] == {
        "request_memory": "200MB",
        "requirements": '(OpSys == "LINUX")',
        "+JobFlavour": '"workday"',
        "x509userproxy": "/tmp/x509up_u1000",
    }
    assert table["events"]["condor"] == {"batch_name": "hydro-{event}"}
    project("run", "-j", "2")
    stored = results(project)
    assert len(stored) == 9
    assert stored["0-5/ev002.dat"] == "--event|002|--window|0-5|two words|{x}|eos setup"
    assert (stored["logs/2.out"], stored["logs/2.err"]) == ("hi \n", "")


def test_a_jdl_file_runs(project):
    said = project("init", "--from", "scan.jdl").stderr
    for lost in ("GlueCEPolicyMaxCPUTime > 600", "GlueCEStateEstimatedResponseTime", "VirtualOrganisation"):
        assert lost in said
        assert lost in (project.folder / "srmflow.toml").read_text()
    table = tomllib.loads((project.folder / "srmflow.toml").read_text())
    assert table["events"]["retries"] == 2
    assert table["condor"] == {
        "request_memory": "512MB",
        "requirements": 'TARGET.Arch == "x86_64"',
    }
    project("run", "-j", "2")
    stored = results(project)
    assert [stored[f"{n}/out.dat"] for n in range(3)] == [
        f"--energy|{e}|two words|#1|eos setup" for e in (10, 20, 30)
    ]
    assert stored["std30.out"] == "hi fast scan\n"


def test_each_job_gets_its_own_input_and_only_new_files_are_stored(project):
    text = """
        executable = /bin/sh
        arguments = "-c 'cat - job.sh > $Fn(f).copy'"
        transfer_input_files = bin/
        input = $(f)
        output = same.out
        queue f matching files tables/*.dat *.cfg
    """
    write_new(converted(project, text).files)
    project("run")
    script = (project.folder / "bin/job.sh").read_text()
    assert results(project) == {
        "0/files/eos.copy": f"eos {script}",
        "1/files/setup.copy": f"setup{script}",
        "0/same.out": "",
        "1/same.out": "",
    }


@pytest.mark.parametrize("name", ["hydro.sub", "scan.jdl"])
def test_a_file_from_windows_gives_the_same_campaign(project, name):
    path, file = project.folder / name, project.folder / "srmflow.toml"
    clean = convert(path, file, None)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert convert(path, file, None) == clean


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.sub", 'n = 2\narguments = $(Process) \\"a\\"\nqueue $(n)', [["0", '"a"'], ["1", '"a"']]),
        ("a.sub", "n = $(ProcId) + 1\narguments = $INT(n)\nqueue 2", [["1"], ["2"]]),
        (
            "a.sub",
            "arguments = $INT(Process,%04d) $(seed)\nqueue seed in (7, 9)",
            [["0000", "7"], ["0001", "9"]],
        ),
        ("a.sub", "arguments = $(Item) $(Step)\nqueue 2 in [1:] (a b)", [["b", "0"], ["b", "1"]]),
        ("a.sub", "arguments = $(b) $(a)\nqueue a,b from (\n1 x\n\n2 y\n)", [["x", "1"], ["y", "2"]]),
        ("a.sub", "queue arguments from (\njob a b\n)", [["job", "a", "b"]]),
        ("a.sub", "queue arguments from list.txt", [["a", "1"], ["b", "2"]]),
        ("a.sub", "arguments = $CHOICE(Process,p,q)\nqueue 2", [["p"], ["q"]]),
        (
            "a.jdl",
            "arguments = \"'' 'it''s' \"\"$(DOLLAR)(x)\"\" {job}\"\nqueue",
            [["", "it's", '"$(x)"', "{job}"]],
        ),
        ("b.jdl", 'Parameters = {alpha, "b c", 3}; Arguments = "\'_PARAM_\'";', [["alpha"], ["b c"], ["3"]]),
        ("b.txt", 'Parameters = 7; ParameterStart = 5; Arguments = "n_PARAM_";', [["n5"], ["n6"]]),
        (
            "d.jdl",
            'Arguments = "%s"; Parameters = 4; ParameterStart = 1; ParameterStep = 2;',
            [["1"], ["3"], ["5"], ["7"]],
        ),
        ("d.jdl", 'Arguments = "%s"; Parameters = 3; ParameterFactor = 0.5;', [["1.0"], ["0.5"], ["0.25"]]),
        ("d.jdl", 'Arguments = "%n"; Parameters = 11;', [[f"{n:02d}"] for n in range(11)]),
        ("d.jdl", 'Arguments = %s; Parameters = {0.10, 007, "a"};', [["0.10"], ["007"], ["a"]]),
        (
            "d.jdl",
            'Arguments = "%(Seed)s %(b)s"; Parameters = 2; Parameters.Seed = {5, 6}; ParameterStart.b = 9;',
            [["5", "9"], ["6", "9"]],
        ),
        ("d.jdl", 'JobName = "x"; Arguments = "%s";', [["%s"]]),
    ],
)
def test_each_job_keeps_its_arguments(project, name, text, expected):
    (project.folder / "list.txt").write_bytes(b"\xef\xbb\xbfa 1\r\n\r\n# old\r\nb 2\r\n")
    text = f"executable = /bin/echo\n{text}" if "queue" in text else f'[ Executable = "/bin/echo"; {text} ]'
    write_new(converted(project, text, name).files)
    workflow = plan_all(load_campaign(project.folder / "srmflow.toml")).workflow
    commands = [[word.format_map(workflow.fields(task)) for word in task.group.command] for task in workflow]
    assert sorted(commands) == sorted(["/bin/echo", *words] for words in expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("include : touch ran |\nqueue", "was not followed"),
        ("inc\\\nlude : touch ran |\nqueue", "was not followed"),
        ("queue", "jobs may have worked in this folder"),
        ("when_to_transfer_output = ON_EXIT_OR_EVICT\nqueue", "under `checkpoint`"),
        ("arguments = $ENV(HOME)\nqueue", "replaced by today's value"),
        ("transfer_output_files = out\nqueue", 'is a folder, write "out/"'),
        ("transfer_input_files = /tmp/x509up_u1\nqueue", "is left to HTCondor"),
        ("max_retries = 500\nqueue", "`retries` cannot be that"),
        ("arguments = $(Cluster)\nqueue", "$(Cluster) became 0"),
        ("arguments = $(from_dag)\nqueue", "$(from_dag) is not defined"),
        ("arguments = $INT(text)\ntext = a b\nqueue", "cannot work out"),
        ("transfer_input_files = gone.dat\nqueue", "gone.dat does not exist"),
        ("transfer_input_files = osdf:///example/a\nqueue", "is left to HTCondor"),
        ('transfer_output_remaps = "a = /data/a"\nqueue', "/data/a lies outside"),
        ("universe = local\nqueue", "use `srmflow run`"),
    ],
)
def test_what_is_lost_is_listed(project, monkeypatch, text, words):
    monkeypatch.chdir(project.folder)
    files, notes = converted(project, f"executable = /bin/echo\n{text}\n")
    assert words in " ".join(notes)
    write_new(files)
    load_campaign(project.folder / "srmflow.toml")
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.sub", "Dear colleague,", "cannot read it as a submit file"),
        ("a.sub", "--window = 1\nqueue", "cannot name a command"),
        ("a.sub", "+a| = 1\nqueue", "cannot name a command"),
        ("a.sub", "executable = $($(b))\nb = executable\nqueue", "cycle"),
        ("a.sub", "executable = a\narguments = $ENV(BEARER_TOKEN)\nqueue", "would write a credential"),
        ("a.sub", "", "names no executable"),
        ("a.sub", "executable = a\n", "no queue statement"),
        ("a.jdl", "executable = a\n", "no queue statement"),
        ("a.dag", "# all\nJOB A a.sub\nJOB B b.sub\nPARENT A CHILD B", "this is a DAG"),
        ("a.sub", "executable = a\nuniverse = java\nqueue", "java universe"),
        ("a.sub", "executable = a\nqueue docker_image in (a, b)", "differs from job to job"),
        ("a.sub", "executable = a\narguments = $(x)\nqueue x from loop.txt", "cycle"),
        ("a.sub", "a = 1\n" + "a = $(a)$(a)\n" * 40 + "queue", "grows to over"),
        ("a.sub", "executable = $(a)\na = $(b)\nb = $(a)\nqueue", "cycle"),
        ("a.sub", "executable = a\nqueue x from touch ran |", "runs none"),
        ("a.sub", "executable = a\nqueue x from gone.txt", "cannot read gone.txt"),
        ("a.sub", "executable = a\nqueue x matching *.none", "no job"),
        ("a.sub", "executable = a\nqueue many", "no whole number"),
        ("a.sub", "executable = a\nqueue 1000000000", "over the limit"),
        ("a.sub", 'executable = a\narguments = "\'open"\nqueue', "not closed"),
        ("a.jdl", 'Executable = "a"; Parameters = 3; Parameters.x = {1, 2};', "do not all have 3 values"),
        ("a.jdl", 'Executable = "a"\nArguments = "b"', "not valid JDL"),
        pytest.param("a.jdl", f'Executable = "a"; Arguments = {"1-" * 2000}1;', "be evaluated", id="deep"),
        ("a.jdl", 'Type = "dag"; Nodes = [ a = [ File = "a.jdl" ] ];', "type dag"),
        ("a.jdl", 'Executable = "a"; Parameters = 1000000000;', "over the limit"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(project, name, text, words):
    project.write("loop.txt", "$(x)")
    with pytest.raises(UsageError, match=f"^{name}: .*{words}"):
        converted(project, text, name)
    assert not (project.folder / "ran").exists()


def test_a_dirac_job_keeps_its_data_and_names_what_needs_a_catalogue(project):
    text = """
        JobName = "scan_%n"; Executable = "job.sh"; Arguments = "%s $MODE"; Parameters = {"a", "b"};
        InputSandbox = {"bin/job.sh", "tables/eos.dat", "setup.cfg", "LFN:/vo/user/big.tgz"};
        OutputSandbox = {"std.out"}; OutputData = {"LFN:/vo/user/out.dat"}; OutputSE = "SITE-disk";
        ExecutionEnvironment = {"MODE=fast%20%s"}; InputData = {"/vo/data/%s.root"};
    """
    files, notes = converted(project, text, "old.jdl")
    lost = [note.split()[0] for note in notes if "left out" in note]
    assert lost == ["LFN:/vo/user/big.tgz", "InputData", "JobName", "OutputSE"]
    write_new(files)
    project("run")
    assert (results(project)["1/out.dat"], results(project)["1/std.out"]) == (
        "b|fast|b|eos setup",
        "hi fast b\n",
    )


def test_an_image_holds_only_the_payload_and_no_inherited_value_is_written(project, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cr3t")
    text = """
        universe = docker
        docker_image = example.org/el9@sha256:1
        executable = /opt/run
        environment = "KEY=$ENV(SECRET)"
        queue
    """
    (written,) = converted(project, text).files.values()
    table = tomllib.loads(written)
    assert table["environment"] == {"container": "docker://example.org/el9@sha256:1"}
    assert (table["events"]["command"], table["condor"]) == (
        ["/opt/run"],
        {"environment": '"KEY=$ENV(SECRET)"'},
    )
    assert "s3cr3t" not in written


def test_without_htcondor_a_conversion_says_what_to_install(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "classad2", None)
    monkeypatch.delitem(sys.modules, "srmflow.campaign.importing.jdl", raising=False)
    with pytest.raises(UsageError, match="needs HTCondor's Python package"):
        converted(project, "executable = a\nqueue")


@pytest.mark.parametrize(("name", "words"), [("../up", "leaves its root"), ("job.sh/a", "lie within job.sh")])
def test_a_shipped_file_cannot_be_given_any_name(project, name, words):
    write_new(converted(project, "executable = bin/job.sh\nqueue").files)
    project.edit("srmflow.toml", "[events.ship]", f'[events.ship]\n"{name}" = "setup.cfg"')
    with pytest.raises(UsageError, match=words):
        load_campaign(project.folder / "srmflow.toml")


def test_an_alternative_that_uses_glue_is_dropped_whole():
    either = 'other.GlueCEUniqueID == "a && (" || other.Memory > 5'
    assert translate("requirements", f"({either}) && (other.Disk > 1) && (x && y)") == (
        {"requirements": "(TARGET.Disk > 1) && (x) && (y)"},
        [either],
    )


@pytest.mark.parametrize(
    ("output", "script", "stored"),
    [
        ("plots", "mkdir -p tmp plots; cd plots; echo 1 > a.png", "0/plots/a.png"),
        ("plots.v1", 'd=plots.v1; mkdir $d; echo 1 > "./plots.v1"/a.png', "0/plots.v1/a.png"),
        ("plots_$(Process)", "mkdir plots_$2; cd plots_$2; echo 1 > a.png", "plots_0/a.png"),
        ("plots", 'mkdir "$1"; cd "$1"; echo 1 > a.png', "0/plots/a.png"),
        ("plots", "mkdir myplots plots2 && echo 1 > myplots/a; cp myplots/a plots", "0/plots"),
    ],
)
def test_an_output_may_be_a_folder(project, output, script, stored):
    project.write("job.sh", f"#!/bin/sh\n{script}")
    lines = f"executable = job.sh\narguments = plots $(Process)\ntransfer_output_files = {output}\nqueue 2"
    write_new(convert(project.write("job.sub", lines), project.folder / "srmflow.toml", "store").files)
    work(project, "events/0")
    assert stored_files(project) == [stored]
