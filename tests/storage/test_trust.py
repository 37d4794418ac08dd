"""Which servers get the token, which are refused, and the way to them through a web proxy."""

import base64
import contextlib
import shutil
import socket
import socketserver
import threading

import pytest
from support.expect import WAYS, fails
from testgrid.front import Reply
from testgrid.pki import openssl
from testgrid.tools import tool

from srmflow.errors import UsageError
from srmflow.storage import urls, x509
from srmflow.storage.faults import Fault
from srmflow.storage.retry import Patience
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect as open_store

TOKEN = "zteos64:MDAwMDAyMjg%3d"


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", TOKEN)


def tokens_seen(*sites):
    return {call.headers["Authorization"] for site in sites for call in site.calls}


def redirect_to(site):
    return lambda call: Reply(307, {"Location": site.origin + call.path})


def test_a_web_server_gets_no_token_nor_does_the_one_that_it_redirects_to(front, folder, token, tmp_path):
    mirror, plain = front(), front(tls=False)
    site = front(redirect_to(mirror))
    with open_store(str(tmp_path), Transfer()) as store:
        for origin in (site.origin, plain.origin, plain.url().rstrip("/")):
            assert store.read(f"{origin}/{folder.name}/file") == b"content"
        assert tokens_seen(site, mirror, plain) == {None}
        site.calls.clear()
        assert store.read(site.url(f"{folder.name}/file")) == b"content"
        assert tokens_seen(site) == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize("key", ["storage", "manifest"])
def test_the_campaigns_own_hosts_get_it_over_https(key, front, folder, token, tmp_path):
    own, other = front(), front(lambda call: Reply(403))
    places = {"storage": str(tmp_path), "manifest": ""} | {key: f"{own.origin}/{folder.name}"}
    with open_store(places["storage"], Transfer(), places["manifest"]) as store:
        assert store.read(f"{own.origin}/{folder.name}/file") == b"content"
        with fails(Fault.PERMISSION) as caught:
            store.read(other.origin.replace("localhost", "127.0.0.1") + "/a")
    assert "write `davs://`" in caught.value.remedy
    assert (tokens_seen(own), tokens_seen(other)) == ({f"Bearer {TOKEN}"}, {None})


@pytest.mark.parametrize("overdue", [False, True])
def test_a_revoked_server_gets_nothing_from_any_client(
    overdue, front, grid, folder, token, monkeypatch, tmp_path
):
    site = front()
    monkeypatch.setenv("X509_CERT_DIR", str(grid.pki.revoking("host", tmp_path, overdue=overdue)))
    for client in ("auto", "gfal2"):
        for url in (site.url(folder.name), grid.token_url("root", folder)):
            with open_store(url, Transfer(client=client)) as store, fails(Fault.CREDENTIAL, "is revoked"):
                store.write(lambda: "new", b"x")
    assert not site.calls
    assert not (folder / "new").exists()


def test_logins_by_proxy_heed_the_list_too(connect, grid, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("X509_CERT_DIR", str(grid.pki.revoking("host", tmp_path)))
    for client, protocol in WAYS:
        with fails(Fault.CREDENTIAL):
            connect(client).stat(grid.url(protocol, folder / "file"))


def test_gfal2_is_not_tried_where_xrootd_has_seen_the_revocation(grid_env, folder, monkeypatch, tmp_path):
    """Without srmflow's own look at the server, as after a redirect. gfal2 would not notice."""
    monkeypatch.setattr("srmflow.storage.revocation.has_lists", lambda: False)
    monkeypatch.setenv("X509_CERT_DIR", str(grid_env.pki.revoking("host", tmp_path)))
    with open_store(grid_env.url("root", folder), Transfer()) as store, fails(Fault.CREDENTIAL, "is revoked"):
        store.stat("file")


def test_a_list_that_names_another_or_is_rubbish_is_no_fault(connect, grid, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("X509_CERT_DIR", str(certificates := grid.pki.revoking("user", tmp_path)))
    next(certificates.glob("*.r0")).with_suffix(".r1").write_text("<html>Not found</html>")
    assert connect("native-davs").stat(grid.url("apache", folder / "file")).size == 7
    monkeypatch.setenv("BEARER_TOKEN", grid.token())
    assert connect("gfal2").stat(grid.token_url("root", folder / "file")).size == 7


@pytest.mark.parametrize("subject", ["/DC=org/O=An  Example /CN=Grid CA " + "x" * 50, "/O=Universität+OU=B"])
def test_a_list_is_looked_for_under_the_name_that_openssl_gives_it(subject):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "/dev/null")
    pem = openssl("req", "-x509", *key, "-config", tool("conda/ssl/openssl.cnf"), "-utf8", "-subj", subject)
    issuer, _ = x509.issuer_and_serial(x509.der_of(pem))
    assert x509.name_hash(issuer) == openssl("x509", "-noout", "-issuer_hash", stdin=pem).decode().strip()


class Tunnel(socketserver.StreamRequestHandler):
    """A web proxy that wants a login, and leads only to this machine."""

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        self.server.heads.append(head.decode())
        if base64.b64encode(b"me:p@ss") not in head:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", int(head.split()[1].rpartition(b":")[2]))) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self.relay, args=(server, self.connection), daemon=True).start()
            self.relay(self.connection, server)

    def relay(self, source, target):
        with contextlib.suppress(OSError), source.makefile("rb", 0) as a, target.makefile("wb", 0) as b:
            shutil.copyfileobj(a, b)


def test_https_proxy_and_no_proxy(front, folder, token, monkeypatch):
    def read():
        with open_store(site.url(folder.name), Transfer(client="native")) as store:
            return store.waiting(Patience(0)).read("file")

    site = front()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.heads, place = [], f"localhost:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://me:p%40ss@{place}")
        assert read() == b"content"
        [head] = proxy.heads
        assert head.startswith(f"CONNECT localhost:{site.server_port} ")
        assert TOKEN not in head
        monkeypatch.setenv("https_proxy", f"me:wrong@{place}")
        with fails(Fault.PERMISSION, f"web proxy {place} answered HTTP 407"):
            read()
        monkeypatch.setenv("no_proxy", ".example.org, localhost")
        assert read() == b"content"
        proxy.shutdown()


def test_a_login_name_is_no_secret(grid_env, folder, project):
    url = grid_env.url("root", folder / "file").replace("//", "//SomeOne@", 1)
    assert urls.normalise(url) == url
    with pytest.raises(UsageError, match="password"):
        urls.normalise(url.replace("@", ":sesame@"))
    project.write("files.txt", f"{url}\n")
    project.write(
        "srmflow.toml",
        """
        name = "login"
        storage = "store"
        [events]
        files = "files.txt"
        command = ["cp", "{input}", "out"]
        outputs = { out = "{event}" }
        """,
    )
    project("run")
    assert (project.folder / "store/0").read_text() == "content"
