"""Storage of every kind, and a campaign that goes through its whole life there."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest
from testgrid.front import Front

CAMPAIGN = """
name = "life"
storage = "{url}"
{manifest}
[transfer]
client = "{client}"
[events]
count = {count}
command = ["sh", "-c", "echo event $0 > out; mkdir d; echo $0 > 'd/a b'; echo . > d/.rc", "{{event}}"]
outputs = {{ out = "data/ev{{event}}.txt" {folder} }}
[steps.sum]
after = ["events"]
use = ["out"]
command = ["sh", "-c", "cat $(cat $0) | sort > all", "{{inputs}}"]
outputs = {{ all = "all.txt" }}
"""


def write_campaign(project, url, manifest="", client="auto", count=3, folder=True):
    manifest = f'manifest = "{manifest}"' if manifest else ""
    folder = ', "d/" = "trees/{event}/"' * folder
    project.write("srmflow.toml", CAMPAIGN.format(**locals()))


def live(project, *disks, after_damage=lambda: None):
    """Run, damage, plan, repair and run again. `disks` are where the storage's files lie."""

    def stored(name):
        [path] = [path for disk in disks for path in disk.glob(f"data/*{name}*") if "aside" not in path.name]
        return path

    project("run")
    assert project.missing() == []
    stored("ev0.txt").unlink()
    stored("ev1.txt").write_text("event X\n")
    after_damage()
    assert [task for task in project.missing() if task != "sum"] == ["events/0"]
    found = project.json("audit", "--level", "read", "--repair", status=1)["findings"]
    assert {(one["task"], one["kind"]) for one in found} == {("events/0", "lost"), ("events/1", "checksum")}
    project("run")
    assert project.json("audit", "--level", "read")["findings"] == []
    project("fetch", "sum", "--to", "fetched")
    assert (project.folder / "fetched/all.txt").read_text().startswith("event 0\nevent 1\nevent 2\n")


@pytest.fixture
def area(grid_env):
    """A new folder on the grid."""
    path = Path(tempfile.mkdtemp(dir=grid_env.data))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def front(grid_env):
    """Makes a `Front` with some rules, before Apache or another stock server."""
    with contextlib.ExitStack() as stack:

        def make(*rules, behind="apache", tls=True):
            place = f"localhost:{grid_env.server(behind).port}"
            return stack.enter_context(Front(grid_env.pki, place, *rules, tls=tls))

        yield make
