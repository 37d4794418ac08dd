import base64
import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from srmflow.storage import x509
from srmflow.storage.credentials import discover, find_token

TOKEN_NAME = f"bt_u{os.geteuid()}"


@pytest.fixture(autouse=True)
def _empty_environment(monkeypatch):
    for name in ("X509_USER_PROXY", "BEARER_TOKEN", "BEARER_TOKEN_FILE", "XDG_RUNTIME_DIR", "_CONDOR_CREDS"):
        monkeypatch.delenv(name, raising=False)


def jwt(claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def test_nothing_is_found():
    assert (find_token(), discover()) == (None, [])


def test_the_order_of_token_discovery(monkeypatch, tmp_path):
    paths = [tmp_path / name for name in ("named", f"run/{TOKEN_NAME}", TOKEN_NAME, "creds/vo.use")]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f" token{number}\r\n")
    monkeypatch.setenv("BEARER_TOKEN", " direct\n")
    monkeypatch.setenv("BEARER_TOKEN_FILE", str(paths[0]))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    monkeypatch.setenv("_CONDOR_CREDS", str(tmp_path / "creds"))
    assert (find_token().content, find_token().path) == ("direct", None)
    monkeypatch.setenv("BEARER_TOKEN", " ")
    for number, path in enumerate(paths):
        assert (find_token().content, find_token().path) == (f"token{number}", path)
        path.write_text("\n")
    assert find_token().problem() == f"the token {paths[0]} is empty"


def test_an_invalid_token_ends_the_search(monkeypatch, tmp_path):
    (tmp_path / TOKEN_NAME).write_text("good")
    monkeypatch.setenv("BEARER_TOKEN", "two words")
    assert find_token().problem() == "the token in BEARER_TOKEN is not a well-formed token"


@pytest.mark.parametrize(
    ("text", "expires"),
    [
        (jwt({"exp": 1_700_000_000, "sub": "???>>>"}), 1_700_000_000),
        (json.dumps({"access_token": jwt({"exp": 5})}), 5),
        *((jwt(claims), None) for claims in ({}, [], {"exp": "soon"}, {"exp": None}, {"exp": 1e99})),
        ("opaque", None),
    ],
)
def test_a_tokens_expiry(text, expires, monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", text)
    (token,) = discover()
    assert (token.kind, token.expires, token.defect) == ("token", expires, "")
    assert token.content not in repr(token) + token.problem()


@pytest.mark.parametrize(
    ("seconds", "voms_seconds", "expected"),
    [
        (7200, None, 7200),
        (-600, None, -600),
        (7200, 1800, 1800),
        (1800, 7200, 1800),
        (10**9, None, 365 * 86400),
    ],
)
def test_a_proxy_ends_with_its_shortest_part(seconds, voms_seconds, expected, grid, monkeypatch):
    path = grid.pki.proxy(seconds, voms_seconds)
    monkeypatch.setenv("X509_USER_PROXY", str(path))
    (proxy,) = discover()
    assert proxy.path == path
    assert proxy.expires - time.time() == pytest.approx(expected, abs=300, rel=0.001)
    assert bool(proxy.problem()) == (expected < 0)
    assert "BEGIN" not in repr(proxy)


def test_proxy_files(monkeypatch, tmp_path):
    default = tmp_path / f"x509up_u{os.getuid()}"
    default.write_text("rubbish")
    assert discover()[0].problem() == f"the proxy {default} is not a well-formed proxy"
    monkeypatch.setenv("X509_USER_PROXY", str(tmp_path / "gone"))
    assert discover()[0].problem() == f"the proxy {tmp_path}/gone does not exist"


@given(st.binary(max_size=40))
def test_rubbish_is_no_certificate(der):
    with pytest.raises(ValueError):  # noqa: PT011
        x509.expiry(b"-----BEGIN CERTIFICATE-----\n%b-----END CERTIFICATE-----" % base64.encodebytes(der))


def test_htcondors_token_stands_in_for_one_that_has_expired(monkeypatch, tmp_path):
    monkeypatch.setenv("BEARER_TOKEN", jwt({"exp": 1}))
    monkeypatch.setenv("_CONDOR_CREDS", str(tmp_path))
    (tmp_path / "vo.use").write_text(jwt({"exp": 2}))
    assert find_token().expires == 1
    (tmp_path / "vo.use").write_text("fresh")
    assert find_token().content == "fresh"
    monkeypatch.setenv("SRMFLOW_OWN_CREDENTIALS", "1")
    assert find_token().expires == 1
