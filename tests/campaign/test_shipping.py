"""The local files that travel with a job."""

import pytest
from support.campaigns import load, minimal, stored, work

from srmflow.errors import UsageError


@pytest.mark.parametrize(
    "links", [{"lib/top": "..", "self": "."}, {"lib/up": "../.."}, {"lib/a": "../b", "b/a": "../lib"}]
)
def test_a_loop_of_links_is_refused(links, project):
    for folder in ("lib", "b"):
        project.write(f"area/{folder}/x", "x")
    for name, target in links.items():
        (project.folder / "area" / name).symlink_to(target)
    minimal(project, 'ship = ["area"]')
    with pytest.raises(UsageError, match=r"area/\S+ is a link to a folder that holds it"):
        load(project)


def test_two_names_for_one_folder_are_no_loop(project):
    project.write("area/lib/x", "x")
    (project.folder / "area/lib64").symlink_to("lib")
    minimal(project, 'ship = ["area"]', count=1, command='["cp", "area/lib64/x", "out"]')
    work(project)
    assert stored(project, "ev0.out") == "x"
