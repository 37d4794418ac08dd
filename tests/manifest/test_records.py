"""Records that are torn, empty, foreign or newer, and the manifest's names."""

import json
import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srmflow.manifest import names
from srmflow.manifest.commit import write_record
from srmflow.manifest.history import list_history, read_record
from srmflow.manifest.record import BadRecord, File, NewerFormat, Record, decode
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend

SPOILED = {
    "torn": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "text": lambda data: b"<html>503</html>",
    "binary": lambda data: bytes(range(256)),
    "other JSON": lambda data: b"[1, 2]",
}


@pytest.mark.parametrize("how", SPOILED)
def test_a_bad_record_is_named_and_never_done(how, done):
    record = done.record(2)
    record.write_bytes(spoiled := SPOILED[how](record.read_bytes()))
    assert done.unfinished() == ["events/2", "sum"]
    (finding,) = done.json("audit", "--repair", status=1)["findings"]
    assert (finding["task"], finding["kind"], finding["url"]) == ("events/2", "bad-record", str(record))
    assert done.commit(2)
    assert (done.findings(), done.unfinished()) == ([], ["sum"])
    assert record.read_bytes() == spoiled


def test_a_record_that_has_grown_is_torn_and_never_read(done, monkeypatch):
    record, read = done.record(2), FolderBackend.read
    os.truncate(record, 3 << 30)
    monkeypatch.setattr(FolderBackend, "read", lambda self, url: url == str(record) or read(self, url))
    assert done.unfinished() == ["events/2", "sum"]
    assert done.findings(repair=True) == [("events/2", "bad-record")]
    assert done.commit(2)
    assert (done.findings(), done.unfinished()) == ([], ["sum"])


def test_a_record_changed_to_the_same_length_is_found_by_the_audit(done):
    record = done.record(2)
    record.write_text(record.read_text().replace('"seed": 3', '"seed": 9'))
    assert done.findings("list", repair=True) == [("events/2", "bad-record")]
    assert done.unfinished() == ["events/2", "sum"]


def test_a_repair_spares_a_record_whose_writer_was_only_slow(done):
    data = done.record(2).read_bytes()
    done.record(2).write_bytes(data[:10])
    assert done.findings(repair=True) == [("events/2", "bad-record")]
    assert ("events/2", "bad-record") not in done.findings()
    done.record(2).write_bytes(data)
    assert (done.findings(), done.unfinished()) == ([], [])


@pytest.mark.parametrize("where", ["name", "content"])
def test_a_newer_format_is_named_and_never_retired_or_overwritten(where, done):
    record = done.record(2)
    if where == "name":
        record = record.rename(record.with_name("2~4~whatever~comes"))
    else:
        record.write_text(json.dumps({"format": 4, "whatever": "comes"}))
    done.leave("out/2.a", "upload", age=10**6)
    before = done.files()
    for command in (("plan", "--missing"), ("run",), ("redo", "--all"), ("clean", "--yes")):
        assert f"{record} was written by a newer srmflow" in done(*command, status=3).stderr
    assert (
        f"bad-record: {record} (the record was written by a newer"
        in done("audit", "--repair", status=1).stdout
    )
    with pytest.raises(NewerFormat):
        done.commit(2)
    after = done.files()
    assert before.items() <= after.items()
    assert all(".srmflow-upload-" in path.name for path in after.keys() - before.keys())


@pytest.mark.parametrize("upload", ["../theirs", 9])
def test_a_record_may_not_point_outside_the_storage(upload):
    name, data = Record("events/1", (File("a", "a", 1, "00000001", upload=upload),)).encode("0", "nonce")
    with pytest.raises(BadRecord, match="outside the storage"):
        decode(name, data, "url")


def test_a_late_rival_leaves_the_result_done_but_judged_by_checksum(done):
    with done.opened() as (store, _):
        history = list_history(store, "events/2")
        first = read_record(store, history, history.unrivalled)
        files = tuple(file._replace(adler32="00000001") for file in first.files)
        _, history = write_record(store, Record(first.task, files))
    assert history.unrivalled is None
    assert (done.unfinished(), done.findings(repair=True)) == ([], [])
    assert not done.commit(2)
    (done.store / "out/2.a").write_text("A2\n")
    assert done.unfinished() == ["events/2", "sum"]


def test_a_manifest_folder_as_long_as_a_cap_is_probed_once(done):
    folder = done.record(0).parent
    for number in range(1000 - 6):
        (folder / f"other-{number}").touch()
    folder.chmod(0o555)
    with pytest.raises(StorageError, match="may be cut short at 1,000"):
        done.unfinished()
    folder.chmod(0o755)
    assert done.unfinished() == done.unfinished() == []
    assert len(list(folder.glob("_probe-*"))) == 1


def test_writes_that_fail_and_leave_nothing_cost_no_round(done, monkeypatch):
    done.forget(2)
    real, failures = FolderBackend.write, iter(range(30))

    def write(backend, url, data):
        if next(failures, None) is not None:
            raise StorageError(Fault.TRANSIENT, "write", url)
        real(backend, url, data)

    monkeypatch.setattr(FolderBackend, "write", write)
    monkeypatch.setattr(time, "time", lambda: 2e9)  # so that patience lasts on a slow machine
    assert done.commit(2)
    assert len(list(done.record(2).parent.glob("2~*"))) == 1


WORDS = st.from_regex(r"[a-z0-9][a-z0-9._-]{0,8}", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(WORDS, min_size=1, max_size=4).map("/".join), st.integers(0, 2**32 - 1))
def test_names_can_be_read_back(path, made):
    assert names.task_at(*names.locate(path)) == path
    assert names.debris(names.beside(path, "aside", f"{made:08x}{0:012x}")) == (path, "aside", made)
    assert names.debris(path) is None


@pytest.mark.parametrize("outputs", range(6, 12))
def test_the_longest_names_fit_a_file_system(outputs):
    files = tuple(File(f"f{n}", f"f{n}", 1, "00000001", etag="e") for n in range(outputs))
    record = Record("events/1999999", files, "c" * 12, "adopted." + "b" * 12, input_sizes={"ic": 1})
    for one in (record, Record(record.task, tuple(file._replace(etag=None) for file in files), "c" * 12)):
        name, data = one.encode("12." + "a" * 12, "nonce")
        assert len(str(name._replace(inputs="i" * 12))) <= 255
        assert decode(name, data, "url") == one
