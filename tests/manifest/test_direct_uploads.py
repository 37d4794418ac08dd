"""The commit on S3, against servers that honour its checks and servers that do not."""

import base64
import hashlib
from dataclasses import replace

import pytest
from support.s3 import bucket, s3_front  # noqa: F401
from testgrid import traits
from testgrid.front import Reply

from srmflow.manifest.commit import commit
from srmflow.manifest.done import Expectation, State, verdict_of
from srmflow.manifest.history import list_history, read_record
from srmflow.manifest.layout import Target
from srmflow.manifest.markers import mark_dropped, retire
from srmflow.manifest.record import Product, Record
from srmflow.storage.retry import Patience
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect

# ruff: noqa: F811

TASK = "events/0"
EXPECT = Expectation([Target("out/a", name="a"), Target("out/b", name="b")])


@pytest.fixture
def store_result(tmp_path, monkeypatch):
    monkeypatch.setattr("srmflow.storage.clock.Clock.sleep", lambda self, seconds: None)

    def run(url, text="121"):
        for name in "ab":
            (tmp_path / name).write_text(name + text)
        with connect(url, Transfer()) as store:
            products = [Product(name, tmp_path / name, f"out/{name}") for name in "ab"]
            assert commit(store.waiting(Patience(60)), Record(TASK, ()), products, EXPECT)

    return run


def state(url):
    with connect(url, Transfer()) as store:
        return verdict_of(store, list_history(store, TASK), EXPECT).state


def calls_for_outputs(site, method):
    return [call.path[-1] for call in site.calls if call.method == method and call.path[-6:-1] == "/out/"]


def opaque_etags(call):
    """As with encryption by a key service, where an ETag is no MD5."""
    reply = call.forward()
    headers = {
        name: value.replace('"', '"x', 1) if name.lower() == "etag" else value
        for name, value in reply.headers.items()
    }
    return replace(reply, headers=headers, body=reply.body.replace(b"<ETag>&#34;", b"<ETag>&#34;x"))


@pytest.fixture
def careless(bucket):
    """A server that heeds neither `Content-MD5` nor `If-None-Match`. It spoils the file `spoil` once."""

    def rule(call):
        if call.method != "PUT" or "x-amz-copy-source" in call.headers:
            return None
        data, key = call.read(), call.path.removeprefix("/bucket/")
        if key.endswith(rule.spoil):
            data, rule.spoil = data.upper(), ()
        claim = {"srmflow": call.headers["x-amz-meta-srmflow"]}
        md5 = base64.b64encode(hashlib.md5(data).digest()).decode()
        etag = bucket.client.put_object(Bucket="bucket", Key=key, Body=data, Metadata=claim, ContentMD5=md5)[
            "ETag"
        ]
        return Reply(200, {"ETag": etag.replace('"', '"x', rule.is_opaque)})

    rule.spoil, rule.is_opaque = (), False
    return rule


@pytest.mark.parametrize("rules", [(), (opaque_etags,)], ids=["md5", "opaque"])
def test_bytes_are_sent_once_to_their_plain_names_and_never_read_back(rules, store_result, s3_front, bucket):
    site, url = s3_front(*rules)
    store_result(url)
    assert state(url) is State.DONE
    assert (sorted(calls_for_outputs(site, "PUT")), calls_for_outputs(site, "GET")) == (["a", "b"], [])
    assert (bucket / "out").files() == ["a", "b"]


@pytest.mark.parametrize("fault", ["lose-reply", "flip", "reset", "503"])
def test_a_fault_costs_a_retry_and_no_second_record(fault, store_result, s3_front, bucket):
    site, url = s3_front(traits.Fault(fault, "PUT", "/out/b"))
    store_result(url)
    # On a kept connection, a lost reply looks as if the server had hung up before, and the PUT is repeated.
    assert calls_for_outputs(site, "PUT").count("b") in ((1, 2) if fault == "lose-reply" else (2,))
    assert ((bucket / "out/b").read_text(), len((bucket / "_srmflow").files())) == ("b121", 1)


@pytest.mark.parametrize("is_opaque", [False, True])
def test_a_server_that_checks_nothing_causes_no_false_done(
    is_opaque, careless, store_result, s3_front, bucket
):
    careless.spoil, careless.is_opaque = "out/b", is_opaque
    site, url = s3_front(careless, *[opaque_etags] * is_opaque)
    store_result(url)
    assert [(bucket / "out" / name).read_text() for name in "ab"] == ["a121", "b121"]
    site.calls.clear()
    assert state(url) is State.DONE
    assert calls_for_outputs(site, "GET") == []


def test_a_late_upload_of_the_same_size_and_adler32_is_not_taken_for_the_result(store_result, bucket):
    store_result(bucket.url)
    late = bucket.client.head_object(Bucket="bucket", Key=f"{bucket.key}/out/b")["Metadata"]
    with connect(bucket.url, Transfer()) as store:
        retire(store, list_history(store, TASK), "redo")
    store_result(bucket.url, "202")
    assert state(bucket.url) is State.DONE
    assert [key.read_text() for key in bucket.glob("out/.b*aside*")] == ["b121"]
    bucket.client.put_object(Bucket="bucket", Key=f"{bucket.key}/out/b", Body=b"b121", Metadata=late)
    assert state(bucket.url) is State.DAMAGED


def test_names_still_confirm_what_a_drop_leaves(store_result, s3_front):
    site, url = s3_front()
    store_result(url)
    with connect(url, Transfer()) as store:
        history = list_history(store, TASK)
        record = read_record(store, history, history.unrivalled)
        mark_dropped(store, history, history.unrivalled, record, EXPECT.targets, ["out/a"])
        store.remove("out/a")
    site.calls.clear()
    assert state(url) is State.DONE
    assert not [call for call in site.calls if call.method == "GET" and "list-type" not in call.target]
