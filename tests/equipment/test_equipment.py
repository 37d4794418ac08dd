"""The test equipment does what the other tests take for granted, as seen by gfal2 without srmflow."""

import errno
import json
import os
import subprocess
import zlib
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.expect import eventually
from testgrid import PROTOCOLS, Grid, Pool

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SRMFLOW_SANDBOX" not in os.environ, reason="needs scripts/sandbox"),
]

CLIENT = """
import json, sys, gfal2
context = gfal2.creat_context()
try:
    print(json.dumps(getattr(context, sys.argv[1])(*sys.argv[2:]), default=lambda stat: stat.st_size))
except gfal2.GError as error:
    print(json.dumps({"errno": error.code}))
"""
SOURCE = f"file://{__file__}"
SIZE = os.path.getsize(__file__)


@pytest.fixture(scope="module")
def own_grid(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Grid]:
    with Grid(tmp_path_factory.mktemp("equipment")) as grid:
        yield grid


@pytest.fixture
def site(own_grid: Grid) -> Grid:
    own_grid.srm.reset()
    return own_grid


def gfal2(site: Grid, *call: str, timeout: float = 60, **env: str) -> object:
    command = [site.env["SRMFLOW_GFAL2_PYTHON"], "-c", CLIENT, *call]
    return json.loads(
        subprocess.check_output(command, env={**os.environ, **site.env, **env}, timeout=timeout)
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_stores_in_the_one_folder(site: Grid, protocol: str) -> None:
    assert gfal2(site, "filecopy", SOURCE, site.url(protocol, f"by {protocol}")) == 0
    assert (site.data / f"by {protocol}").read_bytes() == Path(__file__).read_bytes()


@pytest.mark.parametrize("protocol", ["root", "gsiftp", "srm"])
def test_a_server_can_be_paused_and_restarted(site: Grid, protocol: str) -> None:
    (site.data / "empty").touch()
    server, url = site.server(protocol), site.url(protocol, "empty")
    server.pause()
    with pytest.raises(subprocess.TimeoutExpired):
        gfal2(site, "stat", url, timeout=1)
    server.resume()
    assert gfal2(site, "stat", url) == 0
    server.stop()
    server.start()
    assert gfal2(site, "stat", url) == 0


def test_a_server_that_crashes_comes_back(site: Grid) -> None:
    server = site.server("root")
    starts = server.log.read_text().count("initialization completed")
    server.crash()
    eventually(lambda: server.log.read_text().count("initialization completed") >= starts + 1)
    server.start()
    assert gfal2(site, "stat", site.url("root")) > 0


def test_an_expired_proxy_is_refused(site: Grid) -> None:
    expired = str(site.pki.proxy(seconds=-1))
    assert gfal2(site, "stat", site.url("srm"), X509_USER_PROXY=expired) == {"errno": errno.ECOMM}


@pytest.mark.parametrize("protocol", ["root", "davs"])
def test_a_token_grants_its_scopes_and_a_proxy_nothing(site: Grid, protocol: str) -> None:
    url, token = site.token_url(protocol, f"token-{protocol}"), site.token("read create")
    assert gfal2(site, "filecopy", SOURCE, url, BEARER_TOKEN=token) == 0
    assert gfal2(site, "unlink", url, BEARER_TOKEN=token) in ({"errno": errno.EACCES}, {"errno": errno.EPERM})
    assert gfal2(site, "stat", url, BEARER_TOKEN=token) == SIZE
    assert gfal2(site, "stat", url) != SIZE


def test_srm_remembers_a_checksum_until_the_modification_time_changes(site: Grid) -> None:
    path, url = site.data / "rotting", site.url("srm", "rotting")
    path.write_bytes(b"good")
    before = path.stat()
    first = gfal2(site, "checksum", url, "ADLER32")
    path.write_bytes(b"rust")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gfal2(site, "checksum", url, "ADLER32") == first
    os.utime(path, (1, 1))
    assert gfal2(site, "checksum", url, "ADLER32") == f"{zlib.adler32(b'rust'):08x}"


def test_a_fault_hits_only_its_path_and_only_so_often(site: Grid) -> None:
    site.srm.inject(call="PutDone", fault="truncate", path="victim")
    names = ["bystander", "victim-1", "victim-2"]
    assert [gfal2(site, "filecopy", SOURCE, site.url("srm", name)) for name in names] == [0, 0, 0]
    assert [(site.data / name).stat().st_size for name in names] == [SIZE, SIZE // 2, SIZE]
    assert site.srm.injected() == {"truncate": 1}
    assert site.srm.calls()["PutDone"] == 3


def test_an_unfinished_upload_is_busy_until_it_is_removed(site: Grid) -> None:
    url = site.url("srm", "busy")
    site.srm.inject(call="PrepareToPut", fault="lose-reply")
    assert gfal2(site, "filecopy", SOURCE, url) == {"errno": errno.ECOMM}
    assert gfal2(site, "stat", url) == {"errno": errno.EBUSY}
    assert "busy" in str(gfal2(site, "listdir", site.url("srm")))
    assert gfal2(site, "unlink", url) == 0
    assert gfal2(site, "stat", url) == {"errno": errno.ENOENT}


def test_a_download_recalls_a_file_from_tape(site: Grid, tmp_path: Path) -> None:
    (site.data / "cold").write_text("old")
    site.srm.to_tape("cold", polls=1)
    url = site.url("srm", "cold")
    assert gfal2(site, "getxattr", url, "user.status") == "NEARLINE"
    assert gfal2(site, "filecopy", url, f"file://{tmp_path}/cold") == 0
    assert gfal2(site, "getxattr", url, "user.status") == "ONLINE_AND_NEARLINE"


def test_a_dag_runs_on_the_machine_that_it_asks_for(tmp_path: Path) -> None:
    wanted = 'Machine == "node3.example.org" && OpSysAndVer == "SL7"'
    (tmp_path / "job.sub").write_text(f"executable = /bin/true\nrequirements = {wanted}\nqueue\n")
    (tmp_path / "one.dag").write_text(f"JOB one job.sub DIR {tmp_path}\n")
    with Pool(tmp_path / "pool") as pool:
        pool.run("condor_submit_dag", tmp_path / "one.dag")
        pool.run("condor_wait", tmp_path / "one.dag.dagman.log")
    assert "@node3.example.org" in (tmp_path / "one.dag.nodes.log").read_text()
