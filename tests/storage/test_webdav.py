"""Our WebDAV client, against servers that redirect, throttle, refuse or lie."""

import contextlib
import email.utils
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from support.expect import eventually, fails
from testgrid import traits
from testgrid.front import Reply

from srmflow.storage.backend import FOLDER, Recall
from srmflow.storage.faults import Fault
from srmflow.storage.http import connection
from srmflow.storage.settings import Transfer
from srmflow.storage.webdav import tape
from srmflow.storage.webdav.backend import WebdavBackend


@pytest.fixture
def client(grid_env):
    with contextlib.closing(WebdavBackend(Transfer())) as backend:
        yield backend


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", "sesame" * 4)
    return "sesame" * 4


@pytest.fixture
def file(folder):
    return f"{folder.name}/file"


def redirect(origin, query=""):
    return lambda call: Reply(307, {"Location": f"{origin}{call.path}{query}"})


def test_one_connection_serves_all_calls_and_a_dropped_one_is_replaced(client, front, file):
    site = front()
    client.write(site.url(f"{file}2"), b"x")
    with fails(Fault.ABSENT):
        client.read(site.url(f"{file}3"))
    assert client.read(site.url(f"{file}2")) == b"x"
    assert len({call.peer for call in site.calls}) == 1
    site.rules.append(traits.Fault("reset", "GET", ""))
    assert client.read(site.url(file)) == b"content"


@pytest.mark.parametrize("tls", [True, False])
def test_a_redirect_keeps_its_grant_and_plain_http_gets_no_token(tls, client, front, file, token, folder):
    pool = front(tls=tls)
    door = front(redirect(pool.origin, f"?grant=a%20b&authz=Bearer%20{token}"))
    client.write(door.url(f"{file}2"), b"x" * 100_000)
    client.rename(door.url(f"{file}2"), door.url(f"{file}3"))
    assert (folder / "file3").stat().st_size == 100_000
    assert door.calls[0].body is None
    assert door.calls[0].headers["Authorization"] == f"Bearer {token}"
    assert pool.calls[1].headers["Destination"] == f"{pool.origin}/{file}3"
    for call in pool.calls:
        assert "?grant=a%20b" in call.target
        assert (token in f"{call.target} {call.headers}") == tls


def test_bad_redirects(client, front, file):
    site = front()
    for location, words in {
        f"{site.origin}/{file}": "more than 10 redirects",
        "file:///etc/passwd": "no usable address",
        "https://localhost:port/": "no usable address",
        f"https://misnamed.example.org:{site.server_port}/": "certificate does not name its host.*misnamed",
    }.items():
        site.rules = [lambda call, location=location: Reply(302, {"Location": location})]
        with fails(Fault.TRANSIENT, words) as caught:
            client.stat(site.url(file))
        assert "proxy" not in caught.value.remedy


def test_a_redirect_that_decodes_the_path_leads_to_the_same_file(client, front, folder):
    (folder / "a%41").write_text("asked for")
    (folder / "aA").write_text("another")
    behind = front().origin
    site = front(lambda call: Reply(307, {"Location": behind + unquote(call.target)}))
    assert client.read(site.url(f"{folder.name}/a%2541")) == b"asked for"


def test_a_host_that_plain_http_redirects_to_gets_no_token(client, front, file, token):
    last = front()
    door = front(redirect(front(redirect(last.origin), tls=False).origin))
    assert client.read(door.url(file)) == b"content"
    assert [call.headers["Authorization"] for call in (*door.calls, *last.calls)] == [f"Bearer {token}", None]


def test_the_systems_authorities_count_too(client, front, file, grid, monkeypatch, tmp_path):
    url = front().url(file)
    monkeypatch.setenv("X509_CERT_DIR", str(tmp_path / "none"))
    with fails(Fault.CREDENTIAL, "CA is not trusted.*X509_CERT_DIR"):
        client.stat(url)
    monkeypatch.setenv("X509_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(grid.pki.folder / "ca.pem"))
    assert client.stat(url).size == 7


def test_servers_that_refuse_or_ignore_expect(client, front, file, folder, monkeypatch):
    client.write(front(lambda call: Reply(417) if "Expect" in call.headers else None).url(f"{file}2"), b"x")
    monkeypatch.setattr(connection, "CONTINUE_SECONDS", 0.01)
    asked = []
    deaf = front(
        lambda call: asked.append(call.headers.get_all("Expect")) or call.headers.__delitem__("Expect")
    )
    for name in "34":
        client.write(deaf.url(f"{file}{name}"), b"x")
    assert sum(map(bool, asked)) == 1
    assert (folder / "file2").read_bytes() == (folder / "file3").read_bytes() == b"x"


def test_a_busy_server_is_left_alone_as_long_as_it_asks(client, front, file):
    answers = [
        Reply(429),
        Reply(503, {"Retry-After": "0"}),
        Reply(429, {"Retry-After": email.utils.formatdate(0)}),
    ]
    site = front(lambda call: answers.pop() if answers else None)
    assert client.stat(site.url(file)).size == 7
    answers.append(Reply(429, {"Retry-After": "3600"}))
    for _ in range(2):
        with fails(Fault.TRANSIENT, "asks to be left"):
            client.stat(site.url(file))
    assert len(site.calls) == 5


def test_a_refused_credential_is_not_shown_until_the_address_is_blocked(
    client, front, file, grid, monkeypatch
):
    site = front(traits.refuse("PROPFIND", 401))
    for _ in range(5):
        with fails(Fault.CREDENTIAL, "401"):
            client.stat(site.url(file))
    assert len(site.calls) == 2
    site.rules.clear()
    monkeypatch.setenv("X509_USER_PROXY", str(grid.pki.proxy()))
    assert client.stat(site.url(file)).size == 7


def test_a_foreign_token_does_not_spoil_the_proxy(client, front, file, token):
    site = front(lambda call: Reply(401) if "Authorization" in call.headers else None)
    assert client.stat(site.url(file)).size == client.stat(site.url(file)).size == 7
    assert len(site.calls) == 3


def test_409_is_absent_and_412_is_taken_only_where_they_mean_that(client, front, file):
    site = front(traits.refuse("GET", 409), traits.eos)
    client.write(site.url(f"{file}2"), b"")
    with fails(Fault.TRANSIENT):
        client.read(site.url(file))
    with fails(Fault.ABSENT):
        client.rename(site.url(f"{file}3"), site.url(f"{file}4"))
    site.rules = [traits.refuse("MOVE", 412)]
    with fails(Fault.EXISTS):
        client.rename(site.url(file), site.url(f"{file}2"))


def test_a_plain_web_server_serves_inputs(client, front, file):
    site = front(traits.refuse("PROPFIND", 405))
    assert client.stat(site.url(file)).size == 7
    with fails(Fault.ABSENT):
        client.stat(site.url(f"{file}2"))
    with fails(Fault.UNSUPPORTED):
        client.listdir(site.url())


@pytest.mark.parametrize(
    ("digest", "value"),
    [("md5=AAAA==, ADLER32=A1B", "00000a1b"), ("md5=AAAA==", None), ("adler32=xyz", None)],
)
def test_digests(digest, value, client, front):
    with fails(Fault.UNSUPPORTED) if value is None else contextlib.nullcontext():
        assert client.checksum(front(lambda call: Reply(200, {"Digest": digest})).url("a")) == value


def response(href, properties="<getcontentlength>1</getcontentlength>"):
    found = f"<propstat><prop>{properties}</prop><status>HTTP/1.1 200 OK</status></propstat>"
    return f"<response><href>{href}</href>{found}</response>"


def multistatus(*parts, top="/d/"):
    itself = response(top, "<resourcetype><collection/></resourcetype>") if top else ""
    return f'<multistatus xmlns="DAV:">{itself}{"".join(parts)}</multistatus>'


@pytest.mark.parametrize(
    "text",
    [
        multistatus(response("/d/a%20b")),
        multistatus(response("/d/a%20b"), top=""),
        multistatus(response("https://se.example.org/d//a%20b")),
        multistatus(response("\n  /d/a%20b\n  ")),
        multistatus(response("/inner/d/a%20b"), top="/inner/d"),
        multistatus(response("a%20b")),
        multistatus(
            response(
                "/d/a b",
                "<getcontentlength>1</getcontentlength>"
                f"<getlastmodified>Fri, 01 Mar 2024 {'9' * 30}:00:00 GMT</getlastmodified>",
            )
        ),
        multistatus(
            response("/d/a b"), "<response><href>/d/x</href><status>HTTP/1.1 404 Gone</status></response>"
        ),
    ],
)
def test_the_ways_to_write_a_listing(text, client, front):
    site = front(lambda call: Reply(207, body=text.encode()) if call.path == "/d" else Reply(404))
    assert [column[:] for column in map(list, client.listdir(site.url("d")))] == [["a b"], [1], [0]]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<html>Please log in</html>",
        multistatus(top=""),
        multistatus(response("/d/a"))[:-5],
        '<!DOCTYPE m [<!ENTITY a "aaaa">]>' + multistatus(response("/d/&a;")),
        *(
            multistatus(response(href))
            for href in ("/d/..", "/d/%2E%2E", "/d/a%2Fb", "/d/../a", "/e/a", "/d/%00")
        ),
        multistatus(response("/d/a", "<getcontentlength>-1</getcontentlength>")),
        multistatus("<response><href>/d/a</href><status>HTTP/1.1 500 Oops</status></response>"),
        multistatus(response("/d/" + "a" * (2 << 20))),
    ],
    ids=lambda text: str(len(text)),
)
def test_a_listing_that_cannot_be_trusted_is_unknown(text, client, front):
    site = front(lambda call: Reply(207, body=text.encode()) if call.path == "/d" else Reply(404))
    with fails(Fault.TRANSIENT, "malformed"):
        client.listdir(site.url("d"))


def without_length(status):
    """A file whose length has this status."""
    length = f"<propstat><prop><getcontentlength/></prop><status>HTTP/1.1 {status} No</status></propstat>"
    return response("/d/a", "<resourcetype/>").replace("</response>", f"{length}</response>")


def test_a_size_that_the_server_fails_to_tell_is_not_zero(client, front):
    def answer(call):
        if call.method == "HEAD":
            return Reply(200, {"Content-Length": "7"})
        entries = [without_length(status)] if call.path == "/d/a" or call.headers["Depth"] == "1" else []
        return Reply(207, body=multistatus(*entries, top="" if call.path == "/d/a" else "/d/").encode())

    site, status = front(answer), 500
    for ask, path in ((client.listdir, "d"), (client.stat, "d/a")):
        with fails(Fault.TRANSIENT, "500"):
            ask(site.url(path))
    status = 404
    assert list(client.listdir(site.url("d")).sizes) == [client.stat(site.url("d/a")).size] == [7]


def test_a_front_host_that_sends_each_path_to_its_own_instance(client, front, folder):
    instances = {}
    for own, other in ("ab", "ba"):
        (folder / own).mkdir()
        (folder / own / f"in-{own}").touch()
        instances[own] = front(traits.refuse("PROPFIND", 404, f"/{other}/?$"))
    site = front(lambda call: redirect(instances["b" if "/b" in call.path[-3:] else "a"].origin)(call))
    for own in "baab":
        assert list(client.listdir(site.url(f"{folder.name}/{own}")).names) == [f"in-{own}"]


def test_a_name_that_the_server_will_not_take_is_not_tried_again(client, front):
    site = front(lambda call: Reply(400))
    for call in (client.stat, client.makedirs, lambda url: client.write(url, b"x")):
        with fails(Fault.PERMISSION, "does not take this name"):
            call(site.url("0-5%25/a"))


def test_a_download_that_never_ends_is_cut_off(client, front, file, tmp_path):
    site = front(lambda call: Reply(200, body=bytes(1 << 14), endless=True) if call.method == "GET" else None)
    with fails(Fault.CORRUPT, "longer than 7 bytes"):
        client.download(site.url(file), tmp_path / "down", 7)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("hides_folders", [traits.object_store, traits.refuse("PROPFIND", 403)])
def test_losing_the_race_for_a_folder_is_no_lack_of_permission(hides_folders, client, front, folder):
    (folder / "new").mkdir()
    lost = traits.Fault("403", "MKCOL", "")
    site = front(lost, hides_folders)
    client.makedirs(site.url(f"{folder.name}/new"))
    assert lost.hit.locked()
    site.rules[0] = traits.refuse("MKCOL", 403)
    with fails(Fault.PERMISSION):
        client.makedirs(site.url(f"{folder.name}/other"))


def test_a_folder_is_never_removed_as_a_file(client, grid, folder):
    with fails(Fault.EXISTS):
        client.remove(grid.url("apache", folder))
    assert client.stat(grid.url("apache", folder)).size == FOLDER


def test_a_checksum_that_never_comes_is_asked_for_again(client, front, file, monkeypatch):
    monkeypatch.setattr("srmflow.storage.webdav.backend._DIGEST_SECONDS", 1)
    site = front(traits.Fault("hang", "HEAD", ""), lambda call: Reply(200, {"Digest": "adler32=0bcf02fc"}))
    assert client.checksum(site.url(file)) == "0bcf02fc"
    assert [call.method for call in site.calls] == ["HEAD", "HEAD"]


def test_closing_ends_a_call(client, front, file):
    site = front(traits.Fault("hang", "PROPFIND", ""))
    with ThreadPoolExecutor(1) as threads:
        stuck = threads.submit(client.stat, site.url(file))
        eventually(lambda: site.calls)
        client.close()
        assert stuck.exception(60).fault is Fault.TRANSIENT


@pytest.mark.parametrize("waits", [False, True])
def test_a_file_on_tape(waits, client, front, file, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.05 if waits else 60)
    site = front(traits.TapeService({f"/{file}"}, waits))
    site.rules.append(traits.tape_discovery(f"{site.origin}/tape"))
    url = site.url(file)
    assert client.offline([url, f"{url}2"]) == [url]
    with fails(Fault.OFFLINE):
        client.read(url)
    token, _ = client.recall([url])
    assert [client.poll([url], token) for _ in range(2)] == [[Recall.WAITING], [Recall.ONLINE]]
    assert (client.read(url), client.offline([url]), client.offline([url], True)) == (b"content", [], [url])


@pytest.mark.parametrize("rule", [traits.eos, traits.tape_discovery("https://example.org:3880/api/v1")])
def test_sites_without_tape(rule, client, front, file):
    url = front(rule).url(file)
    assert client.offline([url]) == []


def test_a_silent_tape_host_is_asked_once_and_only_after_a_bad_read(client, front, file, monkeypatch):
    monkeypatch.setattr(tape, "BRIEF_SECONDS", 1)
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 60)
    silent = front(lambda call: call.hang())
    site = front(traits.tape_discovery(silent.origin), traits.refuse("GET", 403, "denied"))
    assert client.read(site.url(file)) == b"content"
    assert traits.DISCOVERY not in [call.path for call in site.calls]
    for _ in range(2):
        with fails(Fault.PERMISSION):
            client.read(site.url("denied"))
    assert len(silent.calls) <= 1


def test_a_port_that_never_answers(grid_env):
    with socket.create_server(("127.0.0.1", 0)) as silent, fails(Fault.TRANSIENT, "within 0.1 s"):
        WebdavBackend(Transfer(timeout=0.1)).stat(f"davs://localhost:{silent.getsockname()[1]}/a")


def test_a_third_party_copy_hands_over_a_macaroon_and_heeds_the_verdict(client, front, token):
    verdicts = [b"failure: no route", b"success: Created"]
    source = front(lambda call: Reply(200, body=b'{"macaroon": "eyJh.eyJz.c2ln"}'))
    site = front(lambda call: Reply(202, body=b"Perf Marker\nEnd\n" + verdicts.pop()))
    client.copy(source.url("a"), site.url("b"), 1)
    assert site.calls[0].headers["TransferHeaderAuthorization"] == "Bearer eyJh.eyJz.c2ln"
    with fails(Fault.UNSUPPORTED, "no route"):
        client.copy(source.url("a"), site.url("b"), 1)
    plain = front(tls=False)
    with fails(Fault.UNSUPPORTED, "plain HTTP"):
        client.copy(source.url("a"), front(redirect(plain.origin)).url("b"), 1)
    assert not plain.calls
