"""Which client serves a URL, and copies that the servers make themselves."""

import contextlib
import logging

import pytest
from support.expect import eventually, fails
from testgrid.front import Reply
from testgrid.tools import tool

from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.backend import Recall
from srmflow.storage.faults import Fault
from srmflow.storage.registry import Backends
from srmflow.storage.settings import Transfer


@pytest.fixture
def backends(grid_env):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(contextlib.closing(Backends(Transfer(**settings))))


@pytest.mark.parametrize("client", ["auto", "gfal2"])
def test_webdav_never_goes_through_gfal2(client, backends, front, grid, folder, monkeypatch):
    """It would take the token along to plain HTTP, and call a file absent that nginx may not read."""
    monkeypatch.setenv("BEARER_TOKEN", "sesame" * 4)
    chosen, plain = backends(client=client), front(tls=False)
    url = front(lambda call: Reply(307, {"Location": plain.origin + call.path})).url(f"{folder.name}/file")
    assert chosen.of(url).read(url) == b"content"
    assert {call.headers["Authorization"] for call in plain.calls} == {None}
    url = grid.url("nginx", folder / "file")
    folder.chmod(0)
    with fails(Fault.PERMISSION):
        chosen.of(url).stat(url)
    folder.chmod(0o755)


def test_there_is_no_third_refusal(backends, front, folder, monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", "sesame" * 4)
    site = front(lambda call: Reply(401))
    with fails(Fault.CREDENTIAL, "401"):
        backends().of(site.url(folder)).stat(site.url(folder))
    assert len(site.calls) == 2


@pytest.mark.parametrize("port", [0, 65536])
def test_a_port_that_cannot_exist_is_refused(port):
    with pytest.raises(UsageError, match="no valid host and port"):
        urls.normalise(f"davs://se.example.org:{port}/d")


def test_gfal2_stands_in_for_bindings_that_are_missing(backends, grid, folder, monkeypatch, tmp_path):
    (tmp_path / "pyxrootd.py").write_text("raise ImportError('no bindings')")
    (tmp_path / "setup.sh").write_text(f"export PYTHONPATH={tmp_path}")
    monkeypatch.setenv("SRMFLOW_GFAL2_SETUP", str(tmp_path / "setup.sh"))
    url, auto = grid.url("root", folder / "file"), backends()
    assert (auto.of(url).stat(url).size, auto.client_of(url).name) == (7, "gfal2")
    monkeypatch.setenv("SRMFLOW_GFAL2_PYTHON", str(tool("py39/bin/python")))
    with fails(Fault.CLIENT, "XRootD.*no bindings.*No module named 'gfal2'"):
        backends().of(url).stat(url)


@pytest.mark.parametrize("client", ["native", "gfal2"])
def test_the_bookkeeping_of_eos_is_not_listed(client, backends, grid, folder):
    (folder / ".sys.v#.file").mkdir()
    (folder / ".sys.a#.file.123").touch()
    url = grid.url("root", folder)
    assert [list(column) for column in backends(client=client).of(url).listdir(url)[:2]] == [["file"], [7]]


def test_no_checksum_differs_from_a_denied_one(backends, grid, folder):
    url = grid.url_without_checksums("davs", folder / "file")
    backend = backends().of(url)
    with fails(Fault.UNSUPPORTED):
        backend.checksum(url)
    (folder / "file").chmod(0)
    with fails(Fault.PERMISSION):
        backend.checksum(grid.url("davs", folder / "file"))


@pytest.mark.parametrize(("protocol", "client"), [("root", "native"), ("root", "gfal2"), ("davs", "native")])
def test_a_third_party_copy_or_the_signal_to_fall_back(protocol, client, backends, grid, folder):
    source, url = (
        grid.third_party_url(protocol, folder / name, side) for side, name in enumerate(("file", "copy"))
    )
    backend = backends(client=client).of(url)
    backend.copy(source, url, 7)
    assert (folder / "copy").read_bytes() == b"content"
    with fails(Fault.UNSUPPORTED):
        backend.copy(f"{source}-missing", f"{url}2", 7)
    unwilling = grid.url("apache" if protocol == "davs" else protocol, folder / "other")
    with fails(Fault.UNSUPPORTED):
        backend.copy(source, unwilling, 7)


@pytest.mark.parametrize("client", ["native", "gfal2"])
def test_a_file_that_is_offline_but_not_backed_up(client, backends, grid, folder):
    (folder / "cold.tape").write_text("cold")
    warm, cold, missing = (grid.tape_url(folder / name) for name in ("file", "cold", "missing"))
    backend = backends(client=client).of(cold)
    assert backend.offline([warm, cold, missing]) == [cold]
    with fails(Fault.OFFLINE):
        backend.read(cold)
    token, _ = backend.recall([cold])
    eventually((folder / "cold").exists)
    assert (backend.poll([cold], token), backend.read(cold)) == ([Recall.ONLINE], b"cold")


def test_calls_are_logged_for_a_program_that_asks(backends, folder, caplog):
    with caplog.at_level(logging.DEBUG, "srmflow"):
        backends().of(str(folder)).stat(str(folder))
    assert caplog.messages[0].startswith(f"stat {str(folder)!r}: ok")


def test_a_query_stays_behind_the_path_unless_it_is_secret():
    url = urls.normalise("xroot://se.example.org/d/?svcClass=disk&a=b c", query=True)
    assert urls.join(url, "q.root") == "root://se.example.org//d/q.root?svcClass=disk&a=b%20c"
    for query in ("authz=x", "a=1&access_token=x", "X-Amz-Signature=x", "sig=x", "a=eyJhbGciOiJSUzI1"):
        with pytest.raises(UsageError, match="secret") as caught:
            urls.normalise(f"https://se.example.org/a?{query}", query=True)
        assert query not in caught.value.message
