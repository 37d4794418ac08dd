"""Credentials that end or change while the payload runs, and that reach no log or record."""

import shutil

import pytest
from support.expect import REMOTE
from support.workers import PAUSE, WRITE, outputs_of

from srmflow.storage.retry import Patience
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect


@pytest.fixture
def proxy(site, monkeypatch, tmp_path):
    path = shutil.copy(site.grid.env["X509_USER_PROXY"], tmp_path / "proxy")
    monkeypatch.setenv("X509_USER_PROXY", str(path))
    return path


@pytest.fixture
def token(site, monkeypatch, tmp_path):
    monkeypatch.delenv("X509_USER_PROXY")
    monkeypatch.setenv("BEARER_TOKEN_FILE", str(tmp_path / "token"))
    (tmp_path / "token").write_text(site.grid.token())
    return tmp_path / "token"


@pytest.mark.parametrize("protocol", REMOTE)
def test_a_proxy_that_has_expired_by_stage_out_is_named(protocol, site, proxy):
    expired = site.grid.pki.proxy(-60)
    result = site.start(protocol, f"cp {expired} {proxy}; {WRITE}").ends(34)
    assert result["phase"] == "stage-out"
    assert f"the proxy {proxy} expired at" in result["message"]
    assert not site.records()


@pytest.mark.parametrize("protocol", ["srm", "root", "davs"])
def test_a_proxy_is_renewed_while_an_upload_waits(protocol, site, proxy):
    errors = []

    def renew(error, wait):
        errors.append(error.message)
        shutil.copy(site.grid.env["X509_USER_PROXY"], proxy)

    with connect(site.url(protocol), Transfer()) as store:
        store.stat("")
        site.grid.pki.proxy(-60).replace(proxy)
        store.waiting(Patience(0, rescue=3600, report=renew)).write(lambda: "a", b"x")
    assert "expired at" in errors[0]
    assert site.stored() == {"a": b"x"}


@pytest.mark.parametrize("protocol", ["roots", "davs"])
def test_a_renewed_token_is_read_again(protocol, site, token):
    token.write_text(site.grid.token("read"))
    job = site.start(site.grid.token_url(protocol, site.folder), f"{PAUSE}; {WRITE}").paused()
    token.write_text(site.grid.token())
    job.resume().ends()
    assert site.stored() == outputs_of(1)


@pytest.mark.parametrize("protocol", ["roots", "davs"])
def test_a_token_that_may_only_read_and_create(protocol, site, token):
    token.write_text(site.grid.token("read create"))
    site.start(site.grid.token_url(protocol, site.folder)).ends()
    assert site.is_done()


@pytest.mark.parametrize(("scopes", "status"), [("read create modify", 0), ("read", 32)])
def test_no_secret_reaches_a_result_a_record_or_the_workers_own_log(scopes, status, site, token):
    token.write_text(site.grid.token(scopes))
    proxy = site.grid.env["X509_USER_PROXY"]
    script = f"{WRITE}; cat {proxy} {token} >&2"
    url = site.grid.token_url("davs", site.folder)
    job = site.start(url, script, "--stderr=own", env={"SRMFLOW_VERBOSE": "1"})
    result = job.ends(status)
    assert "[redacted]" in result["stderr"]
    written = f"{result} {job.log} {site.records()}"
    secrets = [*token.read_text().split("."), *(job.folder / "own").read_text().split()]
    assert [secret for secret in secrets if len(secret) > 30 and secret in written] == []
