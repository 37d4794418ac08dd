"""Through a redirector with two data servers."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from support.clients import live, write_campaign
from support.expect import fails
from testgrid.cluster import Cluster
from testgrid.tools import run, tool

from srmflow.storage.child import certificates
from srmflow.storage.faults import Fault
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect


@pytest.fixture(scope="module")
def clusters(grid):
    with contextlib.ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(dir=os.environ["SRMFLOW_SANDBOX"]))
        yield [stack.enter_context(Cluster(folder / str(n), grid.pki, shared=bool(n))) for n in range(2)]


@pytest.fixture(params=["5", "6"])
def release(request, grid_env, monkeypatch, tmp_path):
    """Of XRootD's bindings. A setup script puts the Python that has them first."""
    python = tool({"5": "conda", "6": "venv"}[request.param] + "/bin/python3")
    version = run(python, "-c", "import importlib.metadata as m; print(m.version('xrootd'))")
    assert version.decode().startswith(f"{request.param}.")
    (tmp_path / "setup.sh").write_text(f"PATH={python.parent}:$PATH")
    monkeypatch.setenv("SRMFLOW_GFAL2_SETUP", str(tmp_path / "setup.sh"))
    return request.param


def test_separate_disks(release, clusters, project):
    cluster = clusters[0]
    disks = [disk / release for disk in cluster.disks]
    write_campaign(project, cluster.url("root", release), client="native", count=4, folder=False)
    project("check", "--no-scheduler")
    live(project, *disks)
    assert all([*disk.glob("data/ev*"), *disk.glob("_srmflow/events/_0/*")] for disk in disks)
    if release == "5":  # the rest does not use the bindings
        return

    for protocol, client in (("davs", "auto"), ("root", "gfal2")):
        write_campaign(project, cluster.url(protocol, release), client=client, count=4, folder=False)
        ended = project("plan", "--missing", status=3)
        assert "manifest = URL" in ended.stderr
        assert not ended.stdout


def test_separate_disks_over_webdav(clusters, grid_env, project, tmp_path):
    cluster = clusters[0]
    write_campaign(project, cluster.url("davs", "y"), folder=False)
    assert "manifest = URL" in project("check", "--no-scheduler", status=3).stdout
    write_campaign(project, cluster.url("davs", "y"), tmp_path / "records", count=3, folder=False)
    live(project, *(disk / "y" for disk in cluster.disks))


def test_a_redirector_that_keeps_naming_the_idler_server_is_seen_through(clusters, grid_env):
    for disk in clusters[0].disks:
        (disk / "w").mkdir()
        (disk / "w" / disk.parent.name).touch()
    with connect(clusters[0].url("davs", "w"), Transfer()) as store:
        for _ in range(60):
            store.read("disk-b")
        with fails(Fault.PARTIAL):
            store.sizes("")


def test_a_data_server_that_fails_leaves_a_listing_unknown(release, clusters):
    for disk in clusters[0].disks:
        (disk / "z").mkdir(exist_ok=True)
        (disk / "z" / disk.parent.name).touch()
    with connect(clusters[0].url("root", "z"), Transfer()) as store:
        assert set(store.sizes("")) == {"disk-a", "disk-b"}
        (disk / "z").chmod(0)
        with fails(Fault.PERMISSION):
            store.sizes("")
        (disk / "z").chmod(0o755)


def test_a_revoked_data_server_is_refused(clusters, grid_env, monkeypatch, tmp_path):
    """All have one certificate here, so the redirector's is overlooked, as a login by token would."""
    monkeypatch.setenv("XrdSecGSICRLCHECK", "0")
    front, check = clusters[0].url("root"), certificates.check_server
    monkeypatch.setattr(certificates, "check_server", lambda url, wait: url == front or check(url, wait))
    monkeypatch.setenv("X509_CERT_DIR", str(grid_env.pki.revoking("host", tmp_path, overdue=True)))
    with connect(front, Transfer()) as store, fails(Fault.CREDENTIAL, "by the list"):
        store.sizes("")


def test_a_shared_file_system_over_root(release, clusters, project):
    write_campaign(project, clusters[1].url("root", release), client="native", count=1, folder=False)
    project("run")
    assert project.missing() == []


def test_a_shared_file_system_needs_no_other_manifest_over_webdav(clusters, grid_env, project):
    write_campaign(project, clusters[1].url("davs", "dav"), count=1, folder=False)
    project("run")
    assert project.missing() == []
