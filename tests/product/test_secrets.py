"""With default settings, no secret leaves the user's own files."""

import contextlib
import gzip
import io
import re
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
environment = "DB=hunter-condor; JOB=$(Cluster)"

[environment]
archive = "soft"
vars = {{ DB_PASS = "hunter-variable" }}

[events]
table = "rows.csv"
values = {{ db_password = "hunter-value" }}
ship = ["job.sh", "cfg"]
command = ["./job.sh", "hunter-command", "{{api_key}}", "{{repo}}", "{{db_password}}"]
validate = ["test", "hunter-validate"]
outputs = {{ out = "{{event}}.txt" }}
"""
JOB = """#!/bin/sh
# hunter-script
echo "$@" $DB $DB_PASS $MY_SECRET $(cat cfg/*) | grep -o hunter | wc -l > out
"""


def plant(project, storage):
    project.write("srmflow.toml", CAMPAIGN.format(storage=storage))
    project.write("job.sh", JOB)
    project.write("rows.csv", f"mass,API key,repo\n1,hunter-cell,glpat-hunter{'x' * 14}\n")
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
    assert (tmp_path / "store/0.txt").read_text().strip() == "9"
    assert "hunter" not in ended.stdout + ended.stderr + project("export").stdout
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
    assert (grid_env.data / tmp_path.name / "0.txt").read_text().strip() == "9"
    ads = pool.run("condor_history", "-long")
    assert "srmflow-worker" in ads
    assert "hunter" not in ads
    assert token not in ads
    assert not holding("hunter", [*(grid_env.data / tmp_path.name).rglob("*"), *logs(project)])
    for secret in ("hunter-getenv", token, "PRIVATE KEY-----\n"):
        assert not holding(secret, project.folder.glob(".srmflow/**/*"))
    assert not newly_staged(project)


def test_slurm_sees_no_secret_in_a_script_or_a_job(project, grid_env, slurm_env, tmp_path):
    plant(project, grid_env.url("root", tmp_path.name))
    project.env["BEARER_TOKEN"] = token = grid_env.token("read")
    project.edit("srmflow.toml", "[condor]", '[submit]\nscheduler = "slurm"\n[condor]')
    git(project, "add", "srmflow.toml")
    ended = project("submit", "--wait")
    assert (grid_env.data / tmp_path.name / "0.txt").read_text().strip() == "9"
    jobs = slurm_env.run("scontrol", "--details", "show", "job")
    ours = re.findall(r"^JobId=(\d+) .*JobName=\S*secretive", jobs, re.MULTILINE)
    of_slurm = [file for job in ours for file in slurm_env.folder.glob(f"state/hash.*/job.{job}/*")]
    assert {file.name for file in of_slurm} == {"script", "environment"}
    assert holding(".srmflow/secretive/plan-", of_slurm)
    of_slurm += slurm_env.folder.glob("*.log")
    for secret in ("hunter", token, "PRIVATE KEY-----\n"):
        assert secret not in jobs + ended.stdout + ended.stderr
        assert not holding(secret, [*of_slurm, *(grid_env.data / tmp_path.name).rglob("*"), *logs(project)])
    for secret in ("hunter-getenv", token, "PRIVATE KEY-----\n"):
        assert not holding(secret, project.folder.glob(".srmflow/**/*"))
    assert not newly_staged(project)


def test_describing_it_all_leaves_out_a_table_with_a_secret(project, tmp_path):
    project.write("rows.csv", "reco_pass,max_token,Password\napass4,512,hunter\n")
    table = 'table = "rows.csv"\nvalues = { passphrase = "a hunter" }'
    minimal(project, table, name='"test"\ndescribe = true', count="")
    srmflow.load_campaign(project.folder / "srmflow.toml").run()
    assert not holding("hunter", project.folder.glob("store/**/*"))
    [output] = srmflow.open_storage(project.folder / "store").outputs()
    assert (output.values["reco_pass"], output.values["max_token"], output.stale) == ("apass4", "512", False)


def test_a_credential_that_would_have_to_stand_in_the_ad_is_refused(project):
    for entry in ("BEARER_TOKEN=hunter", "DB_PASSWORD=hunter$(Cluster)"):
        minimal(project, f'[condor]\nenvironment = "{entry}"')
        with pytest.raises(srmflow.UsageError, match="job's ad") as caught:
            srmflow.load_campaign(project.folder / "srmflow.toml").plan().write_dag()
        assert "hunter" not in str(caught.value)


def test_a_dag_that_was_not_submitted_loses_its_secrets_to_the_next_one_or_to_cancel(project, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "hunter")
    minimal(project, '[condor]\ngetenv = "MY_*"')
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    submitted = campaign.plan().write_dag()
    submitted.with_name(f"{submitted.name}.dagman.log").write_text("000 (1.0.0) Job submitted\n")
    old, new = campaign.plan().write_dag(), campaign.plan().write_dag()
    holders = {path.parent for path in holding("hunter", project.folder.glob(".srmflow/**/*"))}
    assert holders == {submitted.parent, new.parent}
    assert (old.exists(), new.exists()) == (False, True)
    with contextlib.suppress(srmflow.SrmflowError):  # there is no scheduler to ask
        campaign.cancel()
    assert not holding("hunter", new.parent.rglob("*"))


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
