"""Proxies and tokens against real servers."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.expect import BY_GFAL2, WAYS, eventually, fails

from srmflow.storage.faults import Fault


@pytest.fixture
def proxy(grid_env, monkeypatch, tmp_path):
    monkeypatch.setenv("X509_USER_PROXY", str(tmp_path / "proxy"))
    return Path(shutil.copy(grid_env.env["X509_USER_PROXY"], tmp_path / "proxy"))


@pytest.fixture
def token_file(grid_env, monkeypatch, tmp_path):
    monkeypatch.delenv("X509_USER_PROXY")
    monkeypatch.setenv("BEARER_TOKEN_FILE", str(tmp_path / "token"))
    (tmp_path / "token").write_text(grid_env.token() + "\n")
    return tmp_path / "token"


def all_refuse(backend, grid, folder, match):
    for protocol in BY_GFAL2:
        for call, path in ((backend.stat, "file"), (backend.listdir, ""), (backend.read, "missing")):
            with fails(Fault.CREDENTIAL, match):
                call(grid.url(protocol, folder / path))


def test_a_proxy_expires_vanishes_and_is_renewed(proxy, connect, grid, folder):
    backend = connect()
    assert [backend.stat(grid.url(protocol, folder / "file")).size for protocol in BY_GFAL2] == [7] * 3
    shutil.copy(grid.pki.proxy(-60), proxy)
    all_refuse(backend, grid, folder, rf"the proxy {proxy} expired at \d{{4}}-.* UTC")
    proxy.unlink()
    all_refuse(backend, grid, folder, f"the proxy {proxy} does not exist")
    with fails(Fault.ABSENT):
        backend.stat(grid.url("file", folder / "missing"))
    shutil.copy(grid.pki.proxy(), proxy)
    assert [backend.stat(grid.url(protocol, folder / "file")).size for protocol in BY_GFAL2] == [7] * 3


def test_no_credential_at_all(connect, grid, folder, monkeypatch):
    monkeypatch.delenv("X509_USER_PROXY")
    all_refuse(connect(), grid, folder, "found no proxy")


def test_an_untrusted_authority(connect, grid, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("X509_CERT_DIR", str(tmp_path))
    all_refuse(connect(), grid, folder, "CA is not trusted.*X509_CERT_DIR")


@pytest.mark.parametrize(("client", "protocol"), WAYS[-2:])
def test_our_own_clients_name_what_is_wrong_with_a_login(
    client, protocol, proxy, connect, grid, folder, monkeypatch
):
    backend, url = connect(client), grid.url(protocol, folder / "file")
    assert backend.stat(url).size == 7
    shutil.copy(grid.pki.proxy(-60), proxy)
    with fails(Fault.CREDENTIAL, f"the proxy {proxy} expired at"):
        backend.stat(f"{url}-missing")
    shutil.copy(grid.pki.proxy(), proxy)
    assert backend.stat(url).size == 7
    monkeypatch.delenv("X509_USER_PROXY")
    with fails(Fault.CREDENTIAL, "found no proxy"):
        backend.stat(url)
    monkeypatch.setenv("X509_USER_PROXY", str(proxy))
    monkeypatch.setenv("X509_CERT_DIR", str(folder))
    with fails(Fault.CREDENTIAL, "CA is not trusted.*X509_CERT_DIR"):
        connect(client).stat(url)


def test_a_renewal_spares_the_calls_in_progress(proxy, connect, grid, folder, children):
    backend, renewed = connect(), grid.pki.proxy()
    grid.srm.configure(latency=1.5)
    with ThreadPoolExecutor(1) as threads:
        slow = threads.submit(backend.stat, grid.url("srm", folder / "file"))
        eventually(grid.srm.calls)
        renewed.replace(proxy)
        assert backend.stat(grid.url("gsiftp", folder / "file")).size == slow.result().size == 7
    assert len(children()) == 1


@pytest.mark.parametrize(("client", "protocol"), [way for way in WAYS if way[1] in ("root", "davs")])
def test_a_token_is_used_and_read_again(client, protocol, token_file, connect, grid, folder, children):
    backend, url = connect(client), grid.token_url(protocol, folder / "sub")
    backend.makedirs(url)
    backend.write(f"{url}/a", b"x")
    backend.rename(f"{url}/a", f"{url}/b")
    assert list(backend.listdir(url).names) == ["b"]
    assert (backend.read(f"{url}/b"), backend.checksum(f"{url}/b")) == (b"x", "00790079")
    for child in children():
        assert token_file.read_bytes().strip() not in Path(f"/proc/{child}/cmdline").read_bytes()

    for token, fault, match in (
        (grid.token(seconds=-120), Fault.CREDENTIAL, f"the token {token_file} expired at"),
        (grid.token("read"), Fault.PERMISSION, None),
    ):
        token_file.write_text(token)
        with fails(fault, match) as caught:
            backend.write(f"{url}/c", b"x")
        assert not any(part in caught.value.message for part in token.split("."))
    token_file.write_text(grid.token())
    backend.remove(f"{url}/b")


@pytest.mark.parametrize(("client", "protocol"), [way for way in WAYS if way[1] in ("root", "davs")])
def test_a_dead_credential_does_not_spoil_a_good_one(client, protocol, connect, grid, folder, monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", grid.token(seconds=-120))
    backend = connect(client)
    assert backend.stat(grid.url(protocol, folder / "file")).size == 7
    monkeypatch.setenv("BEARER_TOKEN", grid.token())
    monkeypatch.setenv("X509_USER_PROXY", str(grid.pki.proxy(-60)))
    assert backend.stat(grid.token_url(protocol, folder / "file")).size == 7
    with fails(Fault.ABSENT):
        backend.stat(grid.token_url(protocol, folder / "missing"))


@pytest.mark.parametrize(("client", "protocol"), WAYS)
def test_a_token_for_another_service_does_not_hide_the_proxy(
    client, protocol, connect, grid, folder, monkeypatch
):
    monkeypatch.setenv("BEARER_TOKEN", grid.token())
    assert connect(client).stat(grid.url(protocol, folder / "file")).size == 7
