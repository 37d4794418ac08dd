"""The ways in which sites differ or misbehave, and what a call costs."""

import errno
import itertools
import re
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import DEFAULT, Mock
from urllib.parse import unquote

import pytest
from support.expect import BY_GFAL2, fails

from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience, persist
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect as open_store
from srmflow.storage.webdav.spelling import Spelling


@pytest.mark.parametrize("protocol", ["file", "root", "gsiftp", "srm"])
def test_a_full_storage(protocol, connect, grid):
    def upload():
        try:
            connect().write(grid.small_url(protocol, "big"), bytes(9 << 20))
        finally:
            (grid.small / "big").unlink(missing_ok=True)

    with fails(Fault.QUOTA):
        if protocol in ("gsiftp", "srm"):  # GridFTP's reset of the connection sometimes overtakes its reason
            persist(upload, Patience(30), Clock())
        else:
            upload()


@pytest.mark.parametrize(
    ("name", "losses", "fault"),
    [
        ("closed/new", 1, Fault.PERMISSION),
        ("closed/new", 5, Fault.TRANSIENT),
        ("torn", 1, Fault.TRANSIENT),
        ("new", 4, None),
    ],
)
def test_an_upload_is_repeated_if_globus_loses_the_reason(name, losses, fault, connect, grid, folder):
    (folder / "closed").mkdir(0o555)
    (folder / "torn").write_bytes(b"wh")
    backend, url = connect(), grid.url("gsiftp", folder / name)
    message = "globus_ftp_client: GLOBUS_FTP_CLIENT_IDLE not allowed here"
    lost = [backend.error("upload", url, errno.ECOMM, message)] * losses
    backend.call = Mock(wraps=backend.call, side_effect=itertools.chain(lost, itertools.repeat(DEFAULT)))
    with fails(fault) if fault else nullcontext():
        backend.write(url, b"whole")
    assert fault or (folder / name).read_bytes() == b"whole"


def test_srm_statuses(connect, grid, folder):
    backend, url = connect(), grid.url("srm", folder / "file")
    for status, fault in {
        "SRM_FILE_BUSY": Fault.TRANSIENT,
        "SRM_FAILURE": Fault.TRANSIENT,
        "SRM_AUTHENTICATION_FAILURE": Fault.CREDENTIAL,
        "SRM_AUTHORIZATION_FAILURE": Fault.PERMISSION,
    }.items():
        grid.srm.inject("Ls", fault=status)
        with fails(fault):
            backend.stat(url)
    grid.srm.configure(quota_bytes=1)
    with fails(Fault.QUOTA):
        backend.write(url + "2", b"too much")


@pytest.mark.parametrize("turl", ["root", "https"])
def test_srm_with_other_doors(turl, connect, grid, folder):
    grid.srm.configure(turl=turl)
    backend, url = connect(), grid.url("srm", folder / "new")
    backend.write(url, b"x")
    assert backend.read(url) == b"x"


def test_the_http_door_of_an_srm_server_cannot_get_the_token(
    grid_env, folder, monkeypatch, tmp_path, children
):
    monkeypatch.setenv("BEARER_TOKEN", "sesame")
    (tmp_path / "setup.sh").write_text("export BEARER_TOKEN=sesame")
    grid_env.srm.configure(turl="https")
    with open_store(grid_env.url("srm", folder), Transfer(gfal2_setup=str(tmp_path / "setup.sh"))) as store:
        assert store.read("file") == b"content"
        (child,) = children()
        assert b"sesame" not in Path(f"/proc/{child}/environ").read_bytes()


def test_a_download_that_never_ends_is_cut_off(connect, tmp_path):
    with fails(Fault.CORRUPT, "longer than 7 bytes"):
        connect().download("file:///dev/zero", tmp_path / "down", 7)
    assert not list(tmp_path.iterdir())


def test_srm_never_lists_another_folder_for_one_with_a_semicolon(connect, grid, folder):
    with fails(Fault.UNSUPPORTED):
        connect().listdir(grid.url("srm", f"{folder};more"))


def test_a_webdav_server_that_follows_the_standard_gets_encoded_destinations():
    files = set()

    def stat(url):
        if unquote(url) not in files:
            raise StorageError(Fault.ABSENT, "stat", url)

    server = SimpleNamespace(
        stat=stat,
        write=lambda url, data: files.add(unquote(url)),
        rename=lambda url, to: (files.remove(unquote(url)), files.add(unquote(to))),
        remove=lambda url: (stat(url), files.remove(unquote(url))),
    )
    url = "davs://se.example.org/store/a%20b/c"
    assert Spelling(server).destination(url) == url
    assert not files


def test_a_listing_that_xrootd_gave_up_on_is_not_an_empty_folder(monkeypatch):
    monkeypatch.setitem(sys.modules, "gfal2", Mock())
    child = runpy.run_module("srmflow.storage.gfal.calls")
    client, end = child["Client"](), (None, None)
    entry = SimpleNamespace(d_name="a"), SimpleNamespace(st_mode=0, st_size=1, st_mtime=2)
    client.context.opendir().readpp.side_effect = [end, entry, end]
    send_part = Mock()
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", itertools.count(step=60).__next__)
        client.call("listdir", 120, ["root://se.example.org//store"], send_part)
    send_part.assert_called_once()


def test_a_listing_in_several_parts(connect, grid, folder):
    for number in range(10_500):
        (folder / str(number)).touch()
    backend = connect()
    for protocol in BY_GFAL2:
        listing = backend.listdir(grid.url(protocol, folder))
        assert len(set(listing.names)) == len(listing.sizes) == len(listing.mtimes) == 10_501
        assert listing.sizes[listing.names.index("file")] == sum(listing.sizes) == 7
    shutil.rmtree(folder)


def test_srm_calls_overlap_and_are_few(connect, grid, folder):
    backend, url = connect(), grid.url("srm", folder / "file")
    backend.read(url)
    assert grid.srm.calls().total() <= 5
    grid.srm.reset()
    grid.srm.configure(latency=0.5)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(backend.stat, [url] * 8))
    assert grid.srm.calls() == {"Ls": 8}
    assert grid.srm.peak_concurrency() >= 4


@pytest.mark.parametrize("protocol", BY_GFAL2)
def test_memory_does_not_grow_with_the_files(protocol, connect, grid, folder, tmp_path, children):
    backend, size = connect(), 48 << 20
    with (tmp_path / "up").open("wb") as file:
        file.truncate(size)

    def there_and_back(name):
        backend.upload(tmp_path / "up", grid.url(protocol, folder / name))
        backend.download(grid.url(protocol, folder / name), tmp_path / name, size)
        (folder / name).unlink()
        (tmp_path / name).unlink()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(there_and_back, "abcd"))
    (child,) = children()
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[1])
    assert peak < 95_000
