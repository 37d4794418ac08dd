"""With default settings, no secret leaves the user's own files."""

import gzip
import io
import shutil
import stat
import subprocess
import zipfile

import pytest
from support.campaigns import minimal

import srmflow

CAMPAIGN = """
name = "secretive"
storage = "{storage}"

[condor]
getenv = "MY_*"

[environment]
archive = "soft"
vars = {{ DB_PASS = "hunter-variable" }}

[events]
count = 1
ship = ["job.sh", "cfg"]
command = ["./job.sh", "hunter-command"]
validate = ["test", "hunter-validate"]
outputs = {{ out = "{{event}}.txt" }}
"""
JOB = """#!/bin/sh
# hunter-script
echo $1 $DB_PASS $MY_SECRET $(cat cfg/*) | wc -w > out
"""


def plant(project, storage):
    project.write("srmflow.toml", CAMPAIGN.format(storage=storage))
    project.write("job.sh", JOB)
    project.write("cfg/prod.env", "DB=hunter-env")
    project.write("cfg/token.txt", "hunter-token")
    project.write("soft/table", "1 2 3")
    project.write("soft/.git/config", "url = https://me:hunter-git@example.org/sim")
    project.env["MY_SECRET"] = "hunter-getenv"
    git(project, "init", "-q")
    shutil.move(project.folder / "soft/.git", project.folder / "soft/.hidden")  # or git takes it for a module
    git(project, "add", "-A")
    shutil.move(project.folder / "soft/.hidden", project.folder / "soft/.git")


def git(project, *arguments):
    return subprocess.run(["git", *arguments], cwd=project.folder, check=True, capture_output=True).stdout


def newly_staged(project):
    before = set(git(project, "ls-files").split())
    git(project, "add", "-A")
    return set(git(project, "ls-files").split()) - before


def readable(path):
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            return b"".join(map(packed.read, packed.namelist()))
    return data


def holding(secret, paths):
    return [path for path in paths if path.is_file() and secret.encode() in readable(path)]


def logs(project):
    state = project.folder / ".srmflow"
    return [
        path for path in state.rglob("*") if "logs" in path.parts or path.suffix in (".log", ".out", ".jsonl")
    ]


def test_a_run_keeps_secrets_off_the_storage_and_out_of_logs_and_git(project, tmp_path):
    plant(project, tmp_path / "store")
    key = project.write("soft/deploy", "-----BEGIN RSA PRIVATE KEY-----\nhunter-key")
    assert "deploy" in project("run", status=2).stderr
    key.unlink()
    ended = project("-v", "run")
    assert (tmp_path / "store/0.txt").read_text().strip() == "4"
    assert "hunter" not in ended.stdout + ended.stderr
    assert not holding("hunter", [*tmp_path.glob("store/**/*"), *logs(project)])
    assert not holding("hunter-getenv", project.folder.glob(".srmflow/**/*"))
    assert not newly_staged(project)
    assert stat.S_IMODE((project.folder / ".srmflow").stat().st_mode) == 0o700

    colleague = srmflow.open_storage(tmp_path / "store")
    assert (colleague.plan().done, colleague.plan().stale) == (1, ())
    assert [one.path for one in colleague.outputs()] == ["0.txt"]
    assert "describe = true" in project("init", "new", "--from", tmp_path / "store", status=2).stderr


def test_a_dag_keeps_secrets_out_of_job_ads_and_takes_its_credentials_along_when_it_ends(
    project, grid_env, pool, tmp_path
):
    plant(project, grid_env.url("davs", tmp_path.name))
    token = grid_env.token("read")
    project.env |= pool.env | {"BEARER_TOKEN": token}
    project.edit("srmflow.toml", grid_env.url("davs", tmp_path.name), grid_env.url("root", tmp_path.name))
    git(project, "add", "srmflow.toml")
    project("submit", "--wait")
    assert (grid_env.data / tmp_path.name / "0.txt").read_text().strip() == "4"
    ads = pool.run("condor_history", "-long")
    assert "srmflow-worker" in ads
    assert "hunter" not in ads
    assert token not in ads
    assert not holding("hunter", [*(grid_env.data / tmp_path.name).rglob("*"), *logs(project)])
    for secret in ("hunter-getenv", token, "PRIVATE KEY-----\n"):
        assert not holding(secret, project.folder.glob(".srmflow/**/*"))
    assert not newly_staged(project)


def test_a_state_folder_among_the_users_own_files_closes_only_its_own_part(project):
    minimal(project, '[submit]\nstate_dir = "work"')
    project.write("work/notes", "mine").parent.chmod(0o755)
    srmflow.load_campaign(project.folder / "srmflow.toml").plan().write_dag()
    modes = [stat.S_IMODE((project.folder / name).stat().st_mode) for name in ("work", "work/test")]
    assert modes == [0o755, 0o700]
    assert [path.parent.name for path in project.folder.rglob(".gitignore")] == ["test"]


@pytest.mark.parametrize("line", ["", "describe = false"])
def test_undescribe_removes_the_scripts_that_were_shared(project, line, caplog):
    project.write("job.sh", "#!/bin/sh\necho > out # hunter\n")
    minimal(project, 'ship = ["job.sh"]', name='"test"\ndescribe = true', command='["./job.sh"]', count="1")
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    campaign.run()
    with pytest.raises(srmflow.UsageError, match="describe = true"):
        campaign.undescribe(yes=True)
    project.edit("srmflow.toml", "describe = true", line)
    campaign.run()
    assert "`srmflow undescribe`" in caplog.text
    assert not campaign.undescribe().deleted
    assert holding("hunter", project.folder.glob("store/**/*"))
    assert len(campaign.undescribe(yes=True).files) == 2
    assert not holding("job.sh", project.folder.glob("store/**/*"))
    assert not holding("hunter", project.folder.glob("store/**/*"))
    assert not campaign.audit().findings
    if not line:
        assert srmflow.open_storage(project.folder / "store").plan().done == 1
