"""Whole campaigns on S3."""

import os

import pytest
from support.clients import write_campaign
from support.s3 import bucket  # noqa: F401
from testgrid.s3 import SERVERS

# ruff: noqa: F811


@pytest.mark.parametrize("server", SERVERS)
def test_a_campaign_lives_on(server, project, s3_env):
    top = s3_env.path(os.urandom(6).hex(), server)
    write_campaign(project, top.url)
    checks = {one["check"]: one for one in project.json("check", "--no-scheduler")["checks"]}
    assert "S3" in checks["client"]["message"]
    assert [one for one in checks.values() if one["status"] != "ok"] == []
    project("run")
    assert (top / "trees/2").files() == [".rc", "a b"]
    assert not list(top.glob("*.srmflow-*"))

    (top / "data/ev0.txt").unlink()
    (top / "data/ev1.txt").write_text("event X\n")
    assert project.missing() == ["events/0", "events/1", "sum"]
    found = project.json("audit", "--level", "read", "--repair", status=1)["findings"]
    assert {(one["task"], one["kind"]) for one in found} == {("events/0", "lost"), ("events/1", "checksum")}
    project("run")
    assert project.json("audit")["findings"] == []
    assert [key.read_text() for key in top.glob("data/*aside*")] == ["event X\n"]
    project("fetch", "sum", "--to", "fetched")
    assert (project.folder / "fetched/all.txt").read_text() == "event 0\nevent 1\nevent 2\n"

    project("drop", "events", "--name", "out", "--yes")
    assert (project.missing(), list(top.glob("data/ev*"))) == ([], [])
    project("clean", "--set-aside", "--older-than", "0s", "--yes")
    project("clean", "--all", "--yes")
    assert top.files() == []


def test_a_copy_to_s3_and_back_with_records_and_inputs_there(project, bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://{bucket.host}")
    (bucket / "in/sub/.card").write_text("card\n")
    project.write(
        "srmflow.toml",
        f"""
        name = "moved"
        storage = "store"
        manifest = "s3://bucket/{bucket.key}/records"
        [events]
        count = 1
        inputs = {{ "in/" = "s3://bucket/{bucket.key}/in" }}
        command = ["cp", "in/sub/.card", "out"]
        outputs = {{ out = "{{event}}.txt" }}
        """,
    )
    project("run")
    project("copy", "--to", (bucket / "first").url)
    project.edit("srmflow.toml", 'storage = "store"\nmanifest', f'storage = "{bucket.url}/first"\n# manifest')
    project.edit("srmflow.toml", "count = 1", "count = 2")
    assert project.missing() == ["events/1"]
    project("run")
    project("copy", "--to", (bucket / "second").url)
    project("copy", "--storage", (bucket / "second").url, "--to", tmp_path / "back")
    assert project.json("audit", "--storage", tmp_path / "back")["checked"] == 2
    assert [(tmp_path / "back" / f"{event}.txt").read_text() for event in "01"] == ["card\n"] * 2
