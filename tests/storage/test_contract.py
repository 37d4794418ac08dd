"""What every backend does, on a folder, over each protocol and on each server."""

import contextlib
import os
import random
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.expect import fails
from testgrid import PROTOCOLS
from testgrid.s3 import SERVERS

from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.registry import Backends
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import join

STOCK = ("apache", "nginx", "uncached-rclone")
PAIRS = [
    "folder-folder",
    *(f"gfal2-{protocol}" for protocol in PROTOCOLS if protocol != "davs"),
    *(f"native-{protocol}" for protocol in ("root", "davs", *STOCK)),
]
S3_PAIRS = [f"native-s3-{server}" for server in SERVERS]
with_folders = pytest.mark.parametrize("pair", PAIRS, indirect=True)
"""An object store has no folders that are empty or have a mode."""


@pytest.fixture(scope="module", params=[*PAIRS, *S3_PAIRS])
def pair(request):
    return request.param


@pytest.fixture(scope="module")
def protocol(pair):
    return pair.partition("-")[2]


@pytest.fixture(scope="module")
def backend(pair, protocol, grid, s3):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (grid.env | s3.env).items():
            patch.setenv(name, value)
        root = {"folder": "/", "s3": "s3://localhost/bucket"}.get(protocol.partition("-")[0]) or grid.url(
            protocol
        )
        with contextlib.closing(Backends(Transfer(client=pair.partition("-")[0]))) as backends:
            yield backends.of(root)
    if protocol == "uncached-rclone":
        grid.server(protocol).stop()


def assert_checksum(backend, protocol, url, data):
    with fails(Fault.UNSUPPORTED) if protocol in STOCK else contextlib.nullcontext():
        assert backend.checksum(url) == f"{zlib.adler32(data):08x}"


@pytest.fixture
def folder(protocol, grid, s3):
    """A new one with `file` in it: on the servers' disk, or as AWS's own client sees it."""
    path = Path(tempfile.mkdtemp(dir=grid.data))
    if protocol.startswith("s3-"):
        path = s3.path(path.name, protocol.removeprefix("s3-"))
    (path / "file").write_bytes(b"content")
    return path


@pytest.fixture
def url(protocol, grid, folder):
    root = getattr(folder, "url", None) or (
        str(folder) if protocol == "folder" else grid.url(protocol, folder)
    )
    return lambda path="": join(root, path)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("size", [0, 1, 3_000_001])
def test_bytes_survive_the_round_trip(backend, protocol, url, folder, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "up").write_bytes(data)
    backend.upload(tmp_path / "up", url("copy"))
    backend.download(url("copy"), tmp_path / "down", size)
    assert (folder / "copy").read_bytes() == (tmp_path / "down").read_bytes() == data
    assert backend.stat(url("copy")).size == size
    assert_checksum(backend, protocol, url("copy"), data)
    assert sorted(os.listdir(tmp_path)) == ["down", "up"]


@pytest.mark.parametrize("name", ["a b", "a%41b", "100%", "a+b&c=e,f@g:h", "-'\"$(x)*[]<>", ".a~"])
def test_odd_names_are_kept(backend, protocol, url, folder, name):
    backend.makedirs(url(name))
    backend.write(url(f"{name}/{name}"), b"\xff\0")
    backend.rename(url(f"{name}/{name}"), url(f"{name}/{name}2"))
    assert names_in(folder / name) == [f"{name}2"]
    hidden = protocol == "nginx" and name.startswith(".")
    assert list(backend.listdir(url(name)).names) == [f"{name}2"] * (not hidden)
    assert backend.read(url(f"{name}/{name}2")) == b"\xff\0"
    assert_checksum(backend, protocol, url(f"{name}/{name}2"), b"\xff\0")
    backend.remove(url(f"{name}/{name}2"))
    assert names_in(folder / name) == []
    assert set(names_in(folder)) - {name} == {"file"}


def test_a_hash_is_kept_or_refused(backend, protocol, url, folder):
    backend.write(url("a#b;c"), b"x")
    with fails(Fault.UNSUPPORTED) if protocol == "davs" else contextlib.nullcontext():
        backend.rename(url("a#b;c"), url("d#e;f"))
    assert set(names_in(folder)) == {"file", "a#b;c" if protocol == "davs" else "d#e;f"}


def test_odd_local_paths(backend, url, tmp_path):
    local = tmp_path / "é %41?#" / "ü %42?#"
    local.parent.mkdir()
    backend.download(url("file"), local, 7)
    backend.upload(local, url("back"))
    assert backend.read(url("back")) == local.read_bytes() == b"content"


def test_a_listing_has_files_and_folders(backend, url, folder):
    backend.makedirs(url("sub"))
    backend.write(url("sub/a"), b"")
    listing = backend.listdir(url())
    assert dict(zip(listing.names, listing.sizes, strict=True)) == {"file": 7, "sub": FOLDER}
    assert backend.stat(url("file")) == (7, listing.mtimes[list(listing.names).index("file")])
    assert (backend.stat(url("sub")).size, backend.stat(url("sub/a")).size) == (FOLDER, 0)


@with_folders
def test_listing_agrees_with_stat(backend, url, folder):
    (folder / "sub").mkdir()
    (folder / "é").touch()
    os.utime(folder / "file", (1_700_000_000, 1_700_000_000))
    entries = {name: (size, mtime) for name, size, mtime in zip(*backend.listdir(url()), strict=True)}
    assert {name: size for name, (size, _) in entries.items()} == {"file": 7, "sub": FOLDER, "é": 0}
    assert entries["file"] == backend.stat(url("file")) == (7, 1_700_000_000)
    assert backend.stat(url("sub")).size == FOLDER
    assert not backend.listdir(url("sub")).names


def test_what_is_missing_is_absent(backend, url, tmp_path):
    for missing in (url("nothing"), url("no/thing"), url("permission denied")):
        for call in (backend.stat, backend.listdir, backend.checksum, backend.read, backend.remove):
            with fails(Fault.ABSENT):
                call(missing)
        with fails(Fault.ABSENT):
            backend.rename(missing, url("other"))
        with fails(Fault.ABSENT):
            backend.download(missing, tmp_path / "down", 1)
    assert os.listdir(tmp_path) == []


def test_nothing_is_answered_from_memory(backend, url, folder):
    for look in (backend.stat, backend.read, lambda _: backend.listdir(url())):
        (folder / "file").write_bytes(b"1")
        look(url("file"))
        (folder / "file").write_bytes(b"22")
        assert backend.stat(url("file")).size == 2
        (folder / "file").unlink()
        with fails(Fault.ABSENT):
            backend.stat(url("file"))


@with_folders
def test_makedirs(backend, url, folder):
    backend.makedirs(url("a/b/c"))
    backend.makedirs(url("a/b/c"))
    (folder / "a/b/c").rmdir()
    backend.makedirs(url("a/b/c"))
    assert (folder / "a/b/c").is_dir()
    backend.remove_folder(url("a/b/c"))
    assert os.listdir(folder / "a/b") == []


def test_a_missing_parent_is_created_or_absent(backend, url):
    try:
        backend.write(url("a/b"), b"x")
    except StorageError as error:
        if error.fault is not Fault.ABSENT:
            raise
        backend.makedirs(url("a"))
        backend.write(url("a/b"), b"x")
    assert backend.read(url("a/b")) == b"x"


def test_nothing_is_overwritten(backend, pair, url, folder, tmp_path):
    # Our names are always new, so over SRM a duplicate is a request that arrived twice, and is tried again.
    if pair not in (
        "native-davs",
        "native-nginx",
        "native-uncached-rclone",
        "native-s3-rclone",
    ):  # these servers ignore If-None-Match
        with fails(Fault.TRANSIENT if url("").startswith("srm:") else Fault.EXISTS):
            backend.write(url("file"), b"new")
    with fails(Fault.LOCAL_DISK):
        backend.upload(tmp_path / "nothing", url("file"))
    assert (folder / "file").read_bytes() == b"content"


@with_folders
def test_denied_is_not_absent(backend, protocol, url, folder):
    def refuses(call, *arguments):
        with pytest.raises(StorageError) as caught:
            call(*arguments)
        unexplained = protocol in STOCK and caught.value.fault is Fault.TRANSIENT  # they answer 500
        assert unexplained or caught.value.fault is Fault.PERMISSION, caught.value

    (folder / "sub").mkdir()
    folder.chmod(0o555)
    try:
        refuses(backend.write, url("new"), b"x")
        refuses(backend.makedirs, url("a/b"))
        if protocol != "uncached-rclone":  # it shows a folder that it cannot read as empty
            refuses(backend.remove, url("file"))
            folder.chmod(0)
            refuses(backend.listdir, url())
            refuses(backend.listdir, url("sub"))
            for call in (backend.stat, backend.read, backend.checksum):
                refuses(call, url("file"))
    finally:
        folder.chmod(0o755)


def test_an_unusable_local_disk(backend, url, folder, grid, tmp_path):
    (folder / "big").write_bytes(bytes(9 << 20))
    for local in (grid.small / "big", tmp_path / "no/folder"):
        with fails(Fault.LOCAL_DISK):
            backend.download(url("big"), local, 9 << 20)
    assert not (grid.small / "big").exists()


def test_calls_from_many_threads(backend, url):
    def work(number):
        backend.write(url(str(number)), b"x" * number)
        return backend.stat(url(str(number))).size, backend.stat(url(str(number))).size

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(16))) == [(number, number) for number in range(16)]
