"""Whole campaigns on S3."""

import os
import shutil
import subprocess
from unittest import mock

import pytest
from support.batch import BatchCampaign
from support.campaigns import load, minimal, work
from support.clients import write_campaign
from support.dags import Campaigns, until
from support.s3 import bucket  # noqa: F401
from testgrid.s3 import SERVERS
from testgrid.tools import tool
from typer.testing import CliRunner

from srmflow.cli.app import build
from srmflow.runners.job_credentials import pack
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.s3.backend import S3Backend
from srmflow.worker.causes import Failure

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


def test_jobs_on_a_pool_get_the_keys_and_nobody_else_does(pool, s3, tmp_path):
    """The keys are only in the submitter's shell, and the machines lack the file of the CA too."""
    top, secret = s3.path("pool"), s3.env["AWS_SECRET_ACCESS_KEY"]
    authorities = shutil.copy(s3.env["AWS_CA_BUNDLE"], tmp_path / "ca.pem")
    env = s3.env | {"AWS_CA_BUNDLE": str(authorities), "SRMFLOW_PYTHON": str(tool("py39/bin/python"))}
    with Campaigns(pool, tmp_path) as campaigns:
        campaign = campaigns.new("objects", "count = 1", "env > out", storage=top.url, env=env)
        command = campaign("plan", "--missing").stdout.splitlines()[-1]
        assert (campaign.plan / "srmflow-s3-keys").stat().st_mode & 0o777 == 0o600
        authorities.unlink()
        subprocess.run(command, shell=True, check=True, capture_output=True, env=os.environ | campaign.env)
        until(lambda: (campaign.plan / "finished").exists() and campaign.jobs("condor_history"), 120)
    assert campaign.story("events/0") == ["done"]
    assert secret not in pool.run("condor_history", "-long") + pool.run("condor_q", "-long")
    assert not any(secret.encode() in (top / path).read_bytes() for path in top.files())
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]


def test_jobs_on_slurm_get_them_too(slurm_env, s3, tmp_path):
    top, secret = s3.path("slurm"), s3.env["AWS_SECRET_ACCESS_KEY"]
    campaign = BatchCampaign(
        slurm_env,
        tmp_path,
        "count = 1",
        "*) env > $here/seen;;",
        submit='scheduler = "slurm"',
        storage=top.url,
        env=s3.env,
    )
    campaign("submit")
    campaign.end()
    assert (campaign.story("events/0"), (top / "ev0.txt").read_text()) == (["done"], "0\n")
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]


def test_a_result_that_finds_no_room_after_its_record_is_parked_and_stored_later(project, bucket):
    minimal(project, storage=f'"{bucket.url}/store"\nfallback = "{bucket.url}/spare"', count=1)
    full = StorageError(Fault.QUOTA, "upload", bucket.url)
    with mock.patch.object(S3Backend, "put", side_effect=full), pytest.raises(Failure, match="is parked"):
        work(project)
    assert project.missing() == ["events/0"]
    assert work(project) == []  # no payload ran
    assert (project.missing(), (bucket / "spare").files()) == ([], [])


def test_the_keys_stay_at_home_unless_the_campaign_uses_s3(project, s3_env, tmp_path):
    for storage, files in (
        ("davs://se.example.org/a", []),
        ("s3://objects.example.org/b/a", ["srmflow-s3-keys"]),
    ):
        write_campaign(project, storage)
        assert list(pack(load(project).spec, tmp_path, with_proxy=False).files.values()) == files


def test_clean_removes_the_parts_of_a_dead_upload_after_a_week(project, bucket, monkeypatch):
    def uploads():
        found = bucket.client.list_multipart_uploads(Bucket="bucket").get("Uploads", ())
        return [one["Key"] for one in found if one["Key"].startswith(bucket.key)]

    write_campaign(project, bucket.url)
    for key in (f"{bucket.key}/data/ev0.txt", f"{bucket.key}-other/a"):
        bucket.client.create_multipart_upload(Bucket="bucket", Key=key)
    monkeypatch.chdir(project.folder)
    assert (
        CliRunner().invoke(build(("clean", "plan")), ["clean", "--older-than", "0s", "--yes"]).exit_code == 0
    )
    assert len(uploads()) == 2
    monkeypatch.setattr("srmflow.maintenance.unfinished_uploads.SAFE_AGE", 0)
    assert (
        "1 broken upload"
        in CliRunner().invoke(build(("clean", "plan")), ["clean", "--older-than", "0s", "--yes"]).stdout
    )
    assert uploads() == [f"{bucket.key}-other/a"]
