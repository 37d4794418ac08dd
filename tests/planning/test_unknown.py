"""Unknown is never missing: a storage that cannot answer stops the plan."""

import pytest
from support.campaigns import minimal, work

PROTOCOLS = ["root", "davs", "gsiftp", "srm"]


@pytest.fixture
def stored(project, grid_env, protocol, tmp_path):
    """Two of three events are done."""
    minimal(project, storage=f'"{grid_env.url("file", tmp_path.name)}"')
    work(project, "events/0", "events/2")
    minimal(project, storage=f'"{grid_env.url(protocol, tmp_path.name)}"')
    return grid_env.data / tmp_path.name


def refusal(project):
    ended = project("plan", "--missing", "--json", status=3)
    assert ended.stdout == ""
    assert not list(project.folder.rglob("*.dag"))
    return ended.stderr


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_unreachable_server(project, stored, grid_env, protocol):
    assert project.missing() == ["events/1"]
    for dag in project.folder.rglob("*.dag"):
        dag.unlink()
    grid_env.server(protocol).stop()
    assert f"{protocol}://localhost" in refusal(project)


@pytest.mark.parametrize("protocol", ["file", *PROTOCOLS])
def test_an_unreadable_manifest(project, stored):
    (stored / "_srmflow/events/_0").chmod(0)
    try:
        assert "permission" in refusal(project).lower()
    finally:
        (stored / "_srmflow/events/_0").chmod(0o755)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_expired_proxy(project, stored, grid_env):
    project.env["X509_USER_PROXY"] = str(grid_env.pki.proxy(-60))
    said = refusal(project)
    assert "expired" in said
    assert project.env["X509_USER_PROXY"] in said


@pytest.mark.parametrize("protocol", ["gsiftp", "srm"])
def test_a_proxy_whose_file_is_gone(project, stored):
    project.env["X509_USER_PROXY"] = str(project.folder / "gone.pem")
    assert "gone.pem" in refusal(project)


@pytest.mark.parametrize("protocol", ["srm"])
def test_missing_prints_no_id_and_audit_no_finding(project, stored, grid_env):
    grid_env.server("srm").stop()
    url = grid_env.url("srm", stored.name)
    assert project("missing", "--storage", url, "--ids", "0-2", status=3).stdout == ""
    assert project("audit", "--json", status=3).stdout == ""
