"""The S3 client: its keys and addresses, and servers that differ in what they honour."""

import contextlib
import email.utils
import os
import time

import pytest
from support.expect import fails
from support.s3 import bucket, s3_front  # noqa: F401
from testgrid import traits
from testgrid.front import Reply

from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault
from srmflow.storage.redact import redact
from srmflow.storage.s3 import digests
from srmflow.storage.s3.backend import S3Backend
from srmflow.storage.s3_account import find_account
from srmflow.storage.settings import Transfer

# ruff: noqa: F811


@pytest.fixture
def client():
    with contextlib.closing(S3Backend(Transfer())) as backend:
        yield backend


def error(status, code, more="", headers=None):
    return Reply(status, headers or {}, f"<Error><Code>{code}</Code>{more}</Error>".encode())


def test_addresses(monkeypatch):
    assert urls.normalise("S3://Objects.example.org//b/a b/") == "s3://objects.example.org/b/a%20b"
    for text, words in (("s3://b/top", "names a bucket, and no server"), ("s3://example.org/", "no bucket")):
        with pytest.raises(UsageError, match=words):
            urls.normalise(text)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "https://objects.example.org:9000/")
    assert urls.normalise("s3://b/top") == "s3://objects.example.org:9000/b/top"
    assert urls.normalise("s3://other.example.org/b") == "s3://other.example.org/b"


def test_keys_come_from_variables_and_then_from_files(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (aws := tmp_path / ".aws").mkdir()
    (aws / "credentials").write_bytes(
        b"\xef\xbb\xbf# mine\r\n[default]\r\naws_access_key_id=A\r\n"
        b"AWS_SECRET_ACCESS_KEY = 100%-a-long-secret \r\n"
        b"aws_session_token = T\r\n"
    )
    (aws / "config").write_text(
        "[default]\nregion = eu-1\ns3 =\n  addressing_style = path\n"
        "[profile lab]\naws_access_key_id = B\naws_secret_access_key = b\nendpoint_url = lab.example.org\n"
    )
    account = find_account()
    assert (account.access_key, account.secrets, account.region) == ("A", ["100%-a-long-secret", "T"], "eu-1")
    assert redact("it is 100%-a-long-secret.") == "it is [redacted]."
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert (find_account().access_key, find_account().endpoint) == ("B", "https://lab.example.org")
    monkeypatch.setenv("AWS_PROFILE", "lba")
    assert "'lba'" in find_account().defect
    monkeypatch.delenv("AWS_PROFILE")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "C")
    assert "secret key is missing" in find_account().defect
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "c")
    assert (find_account().access_key, find_account().secrets) == ("C", ["c"])
    (aws / "credentials").write_text("aws_secret_access_key = sesame")
    assert "[default]" in find_account().defect
    assert "sesame" not in find_account().defect


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "unknown"}, "InvalidAccessKeyId"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "found no S3 keys"),
        ({"AWS_CA_BUNDLE": ""}, "not trusted.*AWS_CA_BUNDLE"),
        ({"AWS_CA_BUNDLE": "/nothing"}, "/nothing cannot be read"),
    ],
)
def test_bad_keys_are_never_taken_for_missing_files(changed, words, client, bucket, monkeypatch):
    for name, value in changed.items():
        monkeypatch.setenv(name, value)
    for call in (client.stat, client.listdir, client.read, lambda url: client.write(url, b"x")):
        with fails(Fault.CREDENTIAL, words):
            call(f"{bucket.url}/a")


def test_a_missing_bucket_is_no_empty_storage(client, bucket):
    for call in (client.stat, client.listdir, client.read):
        with fails(Fault.PERMISSION, "NoSuchBucket"):
            call(f"s3://{bucket.host}/other/a")
    assert client.stat(f"s3://{bucket.host}/bucket").size == FOLDER


def test_a_public_bucket_of_another_provider(client, bucket, monkeypatch):
    bucket.client.create_bucket(Bucket="public")
    bucket.client.put_object(Bucket="public", Key="a", Body=b"open")
    rule = (
        '{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::public/*"}'
    )
    bucket.client.put_bucket_policy(
        Bucket="public", Policy=f'{{"Version": "2012-10-17", "Statement": [{rule}]}}'
    )
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "elsewhere")
    url = f"s3://{bucket.host}/public/a"
    assert (client.stat(url).size, client.read(url)) == (4, b"open")


def test_no_secret_is_sent_and_no_token(client, s3_front, monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", "sesame" * 4)
    site, url = s3_front()
    client.write(f"{url}/a", b"x")
    sent = str([(call.target, dict(call.headers)) for call in site.calls])
    assert os.environ["AWS_ACCESS_KEY_ID"] in sent
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in sent
    assert "sesame" not in sent


def test_an_endpoint_without_tls(client, s3_front, monkeypatch):
    site, url = s3_front(tls=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.origin)
    client.write(f"{url}/a", b"x")
    assert client.read(f"{url}/a") == b"x"


def test_the_region_the_clock_and_the_lack_of_conditions_are_learned(client, s3_front, monkeypatch):
    def picky(call):
        if "/eu-1/" not in call.headers["Authorization"]:
            return error(400, "AuthorizationHeaderMalformed", "<Region>eu-1</Region>")
        if call.headers["x-amz-date"] < "2020":
            return error(403, "RequestTimeTooSkewed", headers={"Date": email.utils.formatdate(now)})
        return error(501, "NotImplemented") if "If-None-Match" in call.headers else None

    (site, url), now = s3_front(picky), time.time()
    monkeypatch.setattr("srmflow.storage.s3.session.time", type("Clock", (), {"time": lambda: 1e9}))
    for name in "ab":
        client.write(f"{url}/{name}", b"x")
    assert len(site.calls) == 3 + 2


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (error(403, "QuotaExceeded"), Fault.QUOTA),
        (error(500, "InternalError", "<Message>write: no space left on device</Message>"), Fault.QUOTA),
        (error(503, "SlowDown"), Fault.TRANSIENT),
        (error(409, "ConditionalRequestConflict"), Fault.TRANSIENT),
        (error(400, "KeyTooLongError"), Fault.UNSUPPORTED),
        (error(301, "PermanentRedirect"), Fault.PERMISSION),
        (Reply(502, body=b"<html>Bad gateway"), Fault.TRANSIENT),
    ],
)
def test_what_refusals_mean(reply, fault, client, s3_front):
    with fails(fault):
        client.write(s3_front(lambda call: reply)[1] + "/a", b"x")


def test_a_copy_that_fails_after_its_200_deletes_nothing(client, s3_front, bucket):
    failed = Reply(200, body=b"  \n<Error><Code>InternalError</Code></Error>")
    _, url = s3_front(lambda call: failed if "x-amz-copy-source" in call.headers else None)
    client.write(f"{url}/a", b"x")
    with fails(Fault.TRANSIENT, "InternalError"):
        client.rename(f"{url}/a", f"{url}/b")
    assert bucket.files() == ["a"]


def test_a_listing_follows_its_pages(client, bucket, monkeypatch):
    names = ["a b", "a+b", "c%41", "d/e", "é"]
    for name in names:
        (bucket / name).write_bytes(b"x")
    page = client._page
    monkeypatch.setattr(client, "_page", lambda url, more: page(url, {**more, "max-keys": "2"}))
    assert sorted(client.listdir(bucket.url).names) == [name.partition("/")[0] for name in names]


@pytest.mark.parametrize(
    "inside",
    [
        "",
        "<IsTruncated>true</IsTruncated>",
        "<IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>",
        "<IsTruncated>false</IsTruncated><Contents><Key>d/a</Key></Contents>",
        "<IsTruncated>false</IsTruncated><CommonPrefixes><Prefix>d/../</Prefix></CommonPrefixes>",
        "<IsTruncated>false</IsTruncated><Contents><Key>e/a</Key><Size>1</Size></Contents>",
    ],
)
def test_a_listing_that_cannot_be_trusted_is_unknown(inside, client, s3_front):
    site, _ = s3_front(
        lambda call: Reply(200, body=f"<ListBucketResult>{inside}</ListBucketResult>".encode())
    )
    with fails(Fault.TRANSIENT):
        client.listdir(f"s3://localhost:{site.server_port}/bucket/d")


def test_a_long_file_goes_in_parts(client, s3_front, bucket, tmp_path, monkeypatch):
    assert [len(digests.parts(size)) for size in (0, 5 * 10**9, 6 * 10**9, 10**13)] == [1, 1, 12, 10_000]
    monkeypatch.setattr(digests, "LONGEST_PUT", 5 << 20)
    monkeypatch.setattr(digests, "PART", 5 << 20)
    (tmp_path / "long").write_bytes(data := os.urandom(11 << 20))
    site, url = s3_front(traits.Fault("flip", "PUT", ""))
    client.upload(tmp_path / "long", f"{url}/a")
    assert [call.method for call in site.calls] == ["POST", "PUT", "PUT", "PUT", "PUT", "POST"]
    checksum = client.checksum(f"{url}/a")
    client.rename(f"{url}/a", f"{url}/b")
    assert (client.checksum(f"{url}/b"), bucket.files()) == (checksum, ["b"])
    assert (bucket / "b").read_bytes() == data

    site.rules = [traits.refuse("PUT", 507)]
    with fails(Fault.QUOTA):
        client.upload(tmp_path / "long", f"{url}/c")
    assert client.unfinished_uploads(url) == []
    site.rules = [lambda call: Reply(500) if call.method == "POST" and "uploadId" in call.target else None]
    with fails(Fault.TRANSIENT):
        client.upload(tmp_path / "long", f"{url}/c")
    [left] = client.unfinished_uploads(url)  # its completion might still have been under way
    client.abort(left)
    assert (left.url, client.unfinished_uploads(url)) == (f"{url}/c", [])


def test_a_checksum_needs_more_than_the_uploaders_word(client, bucket):
    client.write(f"{bucket.url}/a", b"x")
    claim = bucket.client.head_object(Bucket="bucket", Key=f"{bucket.key}/a")["Metadata"]
    bucket.client.put_object(Bucket="bucket", Key=f"{bucket.key}/a", Body=b"y", Metadata=claim)
    with fails(Fault.UNSUPPORTED):
        client.checksum(f"{bucket.url}/a")
