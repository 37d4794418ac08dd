from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Site:
    url: str
    folder: Path
    """Where the test sees the same files."""

    def put(self, path, data):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(data)

    def files(self):
        return {
            path.relative_to(self.folder).as_posix(): path.read_bytes()
            for path in self.folder.rglob("*")
            if path.is_file()
        }


@pytest.fixture
def local(tmp_path):
    return Site(str(tmp_path / "store"), tmp_path / "store")


@pytest.fixture
def srm(grid_env, tmp_path):
    name = f"commands-{tmp_path.name}"
    return Site(grid_env.url("srm", name), grid_env.data / name)


@pytest.fixture(params=["local", pytest.param("srm", marks=pytest.mark.slow)])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def campaign(project):
    """Writes a campaign whose event N stores `event N`. `events` and `more` are further lines of TOML."""

    def write(site, count=3, events="", more=""):
        text = f"""
name = "trial"
storage = "{site.url}"
[events]
{f"count = {count}" if count else ""}
{"" if "seed_base" in events else "seed_base = 0"}
command = ["sh", "-c", "echo event $0 > out.dat", "{{event}}"]
{events}
[events.outputs]
"out.dat" = "data/ev{{event:03d}}.dat"
{more}
"""
        project.write("srmflow.toml", text)

    return write
