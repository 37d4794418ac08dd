import pytest
from support.expect import BY_GFAL2, fails

from srmflow.storage.backend import Recall
from srmflow.storage.faults import Fault

ONLINE, WAITING, FAILED = Recall.ONLINE, Recall.WAITING, Recall.FAILED


def test_a_file_on_tape_is_seen_without_recalling_it(connect, grid, folder, tmp_path):
    (folder / "cold").touch()
    grid.srm.to_tape(folder / "cold")
    backend = connect()
    warm, cold, missing = (grid.url("srm", folder / name) for name in ("file", "cold", "missing"))
    assert backend.offline([warm, cold, missing]) == [cold]
    with fails(Fault.OFFLINE):
        backend.download(cold, tmp_path / "down", 0)
    assert backend.stat(cold).size == 0
    assert set(grid.srm.calls()) == {"Ls"}


def test_a_bulk_recall(connect, grid, folder):
    for name in ("slow", "broken"):
        (folder / name).write_bytes(b"cold")
        grid.srm.to_tape(folder / name, polls=5, fail=name == "broken")
    backend = connect()
    urls = [grid.url("srm", folder / name) for name in ("file", "slow", "broken", "missing")]
    token, states = backend.recall(urls)
    assert states == [ONLINE, WAITING, WAITING, FAILED]
    assert grid.srm.calls()["BringOnline"] == 1

    for _ in range(5):
        states = backend.poll(urls, token)
    assert states == [ONLINE, ONLINE, FAILED, FAILED]
    assert backend.offline(urls) == [urls[2]]
    assert backend.read(urls[1]) == b"cold"


def test_a_silent_server_is_no_verdict_on_the_files(connect, grid, folder):
    grid.srm.to_tape(folder / "file", polls=100)
    backend, urls = connect(), [grid.url("srm", folder / "file")]
    token, _ = backend.recall(urls)
    grid.server("srm").stop()
    for call in (backend.offline, backend.recall, lambda urls: backend.poll(urls, token)):
        with fails(Fault.TRANSIENT):
            call(urls)
    grid.server("srm").start()
    assert backend.poll(urls, token) == [FAILED]


@pytest.mark.parametrize("protocol", ["file", *BY_GFAL2])
def test_disk_storage_has_nothing_offline(protocol, connect, grid, folder):
    backend = connect()
    assert backend.offline([grid.url(protocol, folder / name) for name in ("file", "missing")]) == []
