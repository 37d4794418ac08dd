"""A file that a list gives at several servers counts once, and two files of one name count twice."""

import pytest
from support.campaigns import minimal, plan, stored, work
from support.clients import area, front  # noqa: F401
from testgrid.front import Reply

from srmflow.errors import SrmflowError

MERGE = """
files = "list"
[steps.merge]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} | sort | xargs > all"]
outputs = { all = "all" }
[transfer]
patience = 1
"""


@pytest.fixture
def listing(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    minimal(project, MERGE, count="", command='["cp", "{input}", "out"]')
    return lambda *files: project.write("list", "".join(f"{file}\n" for file in files))


def test_only_equal_bytes_are_one_file_and_a_finished_event_keeps_its_address(project, listing, caplog):
    """The two texts of b have one Adler-32."""
    for name, text in {"store/in/a": "a", "disk/a": "a", "store/in/b": "0.0121", "disk/b": "0.0202"}.items():
        project.write(name, f"{text}\n")
    disk = project.folder / "disk"
    listing("in/a")
    work(project)
    listing(disk / "a", "in/a", "in/b", disk / "b")
    assert work(project) == ["events/1", "events/2", "merge"]
    assert (stored(project, "all"), plan(project).survey.stale) == ("0.0121 0.0202 a\n", [])
    assert caplog.text.count("It counts once") == 1
    (disk / "a").unlink()
    assert plan(project).missing == []


def test_two_hosts_with_folders_of_their_own(project, listing, grid_env, area, front):  # noqa: F811
    for site in ("eos", "pnfs"):
        (area / site).mkdir()
        (area / site / "a.root").write_text("a" * (2 << 20))
    here = grid_env.url("root", area / "eos/a.root")
    listing(here, front(lambda call: Reply(403)).url(f"{area.name}/pnfs/a.root"))
    with pytest.raises(SrmflowError, match="may count that file twice"):
        plan(project)
    listing(here, grid_env.url("davs", area / "pnfs/a.root"))
    assert plan(project).missing == ["events/0", "merge"]
