"""Each entry of a list counts as often as it should, whatever edits the list has seen."""

import json

import pytest
from support.campaigns import bound, load, minimal, plan, stored, work

from srmflow.campaign.lists import read_files, read_table
from srmflow.errors import UsageError
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.members import share_out
from srmflow.tasks.workflow import Workflow

MERGE = """
[steps.merge]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} | sort > all"]
outputs = { all = "all" }
"""


def table(project, text):
    project.write("list", text)
    minimal(project, f'table = "list"{MERGE}', count="", command='["sh", "-c", "echo {b} {seed} > out"]')


def files(*addresses):
    return [{"file": address} for address in addresses]


def test_equal_rows_are_events_of_their_own(project):
    table(project, "b\n7\n7\n7\n1\n")
    work(project)
    assert stored(project, "all") == "1 1\n7 2\n7 3\n7 4\n"
    table(project, "b\n7.0\n1\n7.0\n")
    assert [task.id for task in plan(project).workflow] == ["events/0", "events/1", "events/2", "merge"]
    table(project, "b\n7\n1\n7\n7\n7\n")
    assert (plan(project).missing, plan(project).survey.stale) == (["events/4", "merge"], [])


def test_in_an_old_ledger_they_still_count_once(project):
    table(project, "b\n7\n7\n7\n1\n")
    identity = {"seed_base": 0, "matrix": [], "source": "table", "columns": ["b"]}
    ledger, spec = Ledger(), load(project).spec
    ledger.add(
        {"format": 2, "identity": identity, "runs": [["", 0, 2]], "chunks": [[{"b": "1"}], [{"b": "7"}]]}
    )
    assert len(Workflow(spec, projected(ledger, spec)).series[0]) == 2


def test_a_file_at_another_replica_counts_once(project):
    for name in ("near/a", "near/b", "far/b"):
        project.write(f"store/{name}", f"{name[-1]}\n")
    project.write("list", "near/a\nnear/b\n")
    command = '["sh", "-c", "xargs cat < {inputs} > out"]'
    minimal(project, f'files = "list"\nper_job = 2{MERGE}', count="", command=command)
    work(project)
    project.write("list", "near/a\nfar/b\n")
    assert (work(project), stored(project, "all")) == ([], "a\nb\n")
    assert plan(project).survey.stale == ["events/0", "merge"]
    assert bound(project).listed_files(bound(project).task("events/0")) == ["near/a", "far/b"]


def test_of_files_with_one_name_the_most_alike_takes_the_place():
    chunks = [files("x/a", "x/1/f"), files("x/b", "x/2/f"), files("x/3/f")]
    shares = share_out(chunks, files("x/a", "x/b", "y/0/f", "y/1/f", "y/3/f", "root://far//y/2/f?a=1"))
    assert shares.events == [files("x/a", "y/1/f"), files("x/b", "root://far//y/2/f?a=1"), []]
    assert shares.fresh == files("y/0/f", "y/3/f")


@pytest.mark.parametrize(
    "text",
    [
        ",mass,width\n0,125,4\n1,125,4\n",
        '"","mass","width"\r\n"1",125,4\r\n"2",125,4\r\n',
        "\ufeff,Unnamed: 0,mass,width\n0,0,125,4\n1,1,125,4\n",
        "\tmass\twidth\n0\t125\t4\n\tmass\twidth\n0\t125\t4\n",
        ";;mass;width\na;0;125;4\na;1;125;4\n",
    ],
)
def test_the_index_of_a_data_frame_is_left_out(tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert [row for _, row in read_table(tmp_path / "list")] == [{"mass": "125", "width": "4"}] * 2


@pytest.mark.parametrize(
    "line",
    [
        "query failed for block 7, error=no such key",
        "Error in query for a.root",
        "ls: cannot access a.root",
        "there is nothing in this dataset",
        "Your proxy has expired.",
    ],
)
def test_a_programs_message_is_no_file(tmp_path, line):
    (tmp_path / "list").write_text(f"a.root\n{line}\n")
    with pytest.raises(UsageError, match="list, line 2: this is"):
        read_files(tmp_path / "list")


@pytest.mark.parametrize("nothing", [None, float("nan")])
def test_a_null_in_a_fileset_is_no_value(project, nothing):
    project.write("set.json", json.dumps({"data": {"files": ["/a.root"], "metadata": {"xsec": nothing}}}))
    minimal(project, 'fileset = "set.json"', count="", command='["echo", "{xsec}"]')
    with pytest.raises(UsageError, match=r"\{xsec\} is null for the sample data"):
        load(project)
    minimal(
        project,
        'fileset = "set.json"\n[samples.data]\nvalues.xsec = 1',
        count="",
        command='["echo", "{xsec}"]',
    )
    assert load(project).spec.samples[0].values["xsec"] == "1"
