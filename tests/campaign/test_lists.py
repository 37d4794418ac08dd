"""Events from a list of files or a table of parameters."""

import random
import re

import pytest
from support.campaigns import bound, load, minimal, plan, record, stored, work

from srmflow.errors import UsageError

CAT = '["sh", "-c", "xargs cat < {inputs} > out"]'
TABLE = "beta,model\n0.10,b\n2,a\n10,a\n"
ROWS = [{"beta": "0.10", "model": "b"}, {"beta": "2", "model": "a"}, {"beta": "10", "model": "a"}]
FILES = "data/a.root\nroot://se.example.org//store/b.root\n"


def listing(project, source, text, more="", **replacements):
    (project.folder / "list").write_bytes(text.encode())
    minimal(project, f'{source} = "list"\n{more}', count="", **replacements)


def chunks(workflow):
    return {task.id: (workflow.seed(task), workflow.listed(task)) for task in workflow}


def test_a_list_is_resorted_grows_by_300_and_repeats_an_entry(project):
    names = [f"in/{number}" for number in range(505)]
    for name in names:
        project.write(f"store/{name}", f"{name}\n")
    chance = random.Random(1)
    chance.shuffle(names)
    listing(project, "files", "\n".join(names[:205]), "per_job = 50", command=CAT)
    assert len(work(project)) == 5
    before = chunks(bound(project))

    chance.shuffle(names)
    project.write("list", "\n".join([*names, f"./{names[6]}"]))
    ended = project("run")
    assert f"list, line 506, repeats line 7 ({names[6]}); it counts once" in ended.stderr
    after = chunks(bound(project))
    assert (len(after), {task: after[task] for task in before}) == (5 + 6, before)
    seen = [name for number in range(11) for name in stored(project, f"ev{number}.out").split()]
    assert sorted(seen) == sorted(names)
    assert (plan(project).missing, plan(project).survey.stale) == ([], [])


def test_an_entry_that_is_taken_out_and_put_back_keeps_its_event(project):
    for name in "abcd":
        project.write(f"store/{name}", f"{name}\n")
    listing(project, "files", "a\nb\nc\n", "per_job = 2", command=CAT)
    work(project)
    project.write("list", "b\nd\n")
    assert (plan(project).missing, plan(project).survey.stale) == (["events/2"], ["events/0"])
    assert [task.id for task in plan(project).workflow] == ["events/0", "events/2"]
    work(project)
    project.write("list", "d\nc\nb\na\n")
    assert (plan(project).missing, plan(project).survey.stale) == ([], [])
    assert record(project, "events/0").about["members"] == [{"file": "a"}, {"file": "b"}]


def test_listed_files_of_one_name_are_kept_apart_or_given_as_addresses(project):
    for name in ("x/f.root", "y/f.root"):
        project.write(f"store/{name}", "1")
    listing(project, "files", "x/f.root\ny/f.root", "per_job = 2", command='["cp", "{inputs}", "out"]')
    work(project)
    assert stored(project, "ev0.out").split() == ["srmflow-inputs/0/f.root", "srmflow-inputs/1/f.root"]
    listing(
        project,
        "files",
        FILES,
        "stage = false",
        storage='"two"',
        command='["sh", "-c", "echo {input} > out"]',
    )
    work(project)
    addresses = [(project.folder / f"two/ev{number}.out").read_text().strip() for number in range(2)]
    assert addresses == [f"{project.folder}/two/data/a.root", "root://se.example.org//store/b.root"]


def test_columns_are_placeholders_for_events_and_their_steps(project):
    step = '[steps.s]\nafter = ["events"]\nper = ["event"]\ncommand = ["cp", "{input}", "o"]\n'
    listing(
        project,
        "table",
        "model,beta\na,10\nb,0.10\na,2\n",
        step + 'outputs = { o = "{model}/{beta}.step" }',
        command='["sh", "-c", "echo {event} {seed} {beta} > out"]',
        outputs='{ out = "{model}/{beta}" }',
    )
    work(project)
    assert [stored(project, f"{name}.step") for name in ("b/0.10", "a/2", "a/10")] == [
        "0 1 0.10\n",
        "1 2 2\n",
        "2 3 10\n",
    ]


def test_several_rows_reach_an_event_as_a_csv_file(project):
    listing(project, "table", 'b;a\n"x, y";1\nz;2\nw;3', "per_job = 2", command='["cp", "{inputs}", "out"]')
    work(project)
    assert [stored(project, f"ev{n}.out") for n in range(2)] == ['b,a\n"x, y",1\nz,2\n', "b,a\nw,3\n"]


def test_numbers_that_a_spreadsheet_respelled_are_the_same_events(project):
    listing(project, "table", TABLE, command='["sh", "-c", "echo {beta} > out"]')
    work(project, "events/1")
    project.write("list", "Model,Beta\na,1.00E+01\nb,0.1\na,2.0\nb,0.2\n")
    assert work(project) == ["events/0", "events/2", "events/3"]
    assert [stored(project, f"ev{n}.out").strip() for n in range(4)] == ["0.10", "2", "10", "0.2"]
    assert plan(project).survey.stale == []


def test_other_columns_are_refused_once_events_exist(project):
    listing(project, "table", TABLE)
    bound(project)
    project.write("list", "beta\n1\n")
    with pytest.raises(UsageError, match=r"the columns of events\.table changed"):
        plan(project)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " | "),
        TABLE.replace(",", "   "),
        "sep=;\n" + TABLE.replace(",", ";"),
        "# a scan\n\n" + TABLE.replace("\n", "\n,\n\n  # next\n"),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("beta,model", " BETA , Model "),
        re.sub(r"[\w.]+", r'"\g<0>"', TABLE),
        TABLE.replace("2,a", "beta,model\n2,a"),
    ],
)
def test_a_table_as_people_save_it(project, text):
    listing(project, "table", text)
    assert list(load(project).spec.samples[0].members) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FILES.replace("\n", "\r\n"),
        "# run 5\n\n" + FILES.replace("\n", "  # good\n\t"),
        re.sub(r".+", r'"\g<0>"', FILES),
        re.sub(r".+", r'  "\g<0>",', FILES),
        "./data//a.root\nXROOT://SE.example.org/store/b.root",
    ],
)
def test_a_list_as_people_save_it(project, text):
    listing(project, "files", text)
    assert [member["file"] for member in load(project).spec.samples[0].members] == FILES.split()


@pytest.mark.parametrize(
    ("source", "text", "said"),
    [
        ("table", "beta;model\n0,1;a\n", "line 2: beta = 0,1 is ambiguous"),
        ("table", "mass;model\n1,300.25;a\n", "line 2: mass = 1,300.25 is ambiguous"),
        ("table", "beta,model\n1,a\n#DIV/0!,b\n", "line 3: #DIV/0! is a spreadsheet's error"),
        ("table", "beta,model\n1\n", "line 2: 1 values for 2 columns"),
        ("table", "beta,model\n1,a # best\n", "line 2: # may start a remark"),
        ("table", "Our scan\n" + TABLE, "line 2: 2 values for 1 columns"),
        ("table", "# " + TABLE, "line 2: '0.10' cannot name a column"),
        ("table", "a,A\n1,2\n", "'a' cannot name a column"),
        ("table", 'a,b\n1,"x\ny"\n', "line 2: a value holds a line break"),
        ("table", "seed\n1\n", "{seed} is srmflow's own"),
        ("table", "e,model\nGeV,\n200,a\n2760,b\n", "line 2: this row looks like units"),
        ("table", "a,b\n", "lists nothing"),
        ("files", "# none\n", "lists nothing"),
        ("files", "a\n../b\n", "line 2: the path '../b' leaves its root"),
        ("files", "a\nftp://se.example.org/b\n", "line 2: unknown protocol"),
        pytest.param("files", "a\n" * 200_001, "more than 200,000 entries", id="too long"),
    ],
)
def test_what_cannot_be_read_for_certain_is_named(project, source, text, said):
    listing(project, source, text)
    with pytest.raises(UsageError, match=f"events.{source}: .*{re.escape(said)}") as caught:
        load(project)
    assert caught.value.remedy


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("../up", "leaves its root"),
        ("b/", "an empty part"),
        ("_srmflow", "reserved"),
        ("a", "would both write"),
    ],
)
def test_a_value_cannot_spoil_a_path(project, value, said):
    listing(project, "table", f"name,n\na,1\n{value},2\n", outputs='{ out = "{name}/out" }')
    with pytest.raises(UsageError, match=said):
        load(project)


def test_input_is_refused_where_an_event_has_several_files(project):
    listing(project, "files", FILES, "per_job = 2", command='["cat", "{input}"]')
    with pytest.raises(UsageError, match="unknown placeholder") as caught:
        load(project)
    assert "Did you mean {inputs}?" in caught.value.remedy


def test_a_title_is_not_taken_for_the_only_column(project):
    project.write("scan.csv", "Scan\nenergy;b\n200;1\n")
    minimal(project, 'table = "scan.csv"', count="")
    with pytest.raises(UsageError, match="line 2: several values for the one column 'scan'"):
        load(project)
