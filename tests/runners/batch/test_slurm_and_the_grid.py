"""Slurm with grid storage, and with a campaign that began on HTCondor."""

import os
from pathlib import Path

from support.batch import MERGE, BatchCampaign
from support.dags import until


def test_a_campaign_that_is_half_done_on_htcondor_is_finished_on_slurm(tmp_path, grid_env, pool, slurm_env):
    toml = f"""count = 6\nresources.memory = "500MB"\n{MERGE}
        [condor]\nenvironment = "TUNE=7"\nrequest_disk = "10MB"\n[slurm]\npartition = "short"
    """
    cases = '*) echo "${SLURM_JOB_ID:+slurm}$TUNE" >> "$here/where";;'
    campaign = BatchCampaign(pool, tmp_path / "c", toml, cases, storage=grid_env.url("davs", "moved"))
    assert campaign.json("submit", "--wait", "events/0-2")["scheduler"] == "htcondor"
    (campaign.folder / "ends").unlink()
    campaign.cluster, campaign.env = slurm_env, {}
    campaign.edit("srmflow.toml", "[submit]", '[submit]\nscheduler = "slurm"')
    campaign("submit")
    assert campaign.end()["message"] == "toy: 4 of 4 planned tasks done, 0 failed."
    assert campaign.started == list(range(6))
    assert campaign.lines("where") == ["7"] * 3 + ["slurm7"] * 3
    assert (grid_env.data / "moved/all.txt").read_text() == "0 1 2 3 4 5\n"
    status = campaign.json("status")
    assert (status["done"], status["stale"]) == (7, 0)
    campaign("audit")


def test_jobs_wait_for_tape_and_get_a_renewed_proxy(tmp_path, grid_env, slurm_env):
    (grid_env.data / "taped").mkdir()
    for event in range(2):
        (grid_env.data / f"taped/in{event}").write_text("input")
    grid_env.srm.to_tape("taped/in1", seconds=10_000)
    proxy, toml = tmp_path / "proxy", 'count = 2\ninputs = { in = "in{event}" }'
    proxy.touch(0o600)
    proxy.write_text(Path(os.environ["X509_USER_PROXY"]).read_text())
    cases, url = '1:*) cp "$X509_USER_PROXY" "$here/got";;', grid_env.url("srm", "taped")
    campaign = BatchCampaign(
        slurm_env, tmp_path / "c", toml, cases, storage=url, env={"X509_USER_PROXY": str(proxy)}
    )
    campaign("submit")
    until((grid_env.data / "taped/ev0.txt").exists)
    assert campaign.json("status")["waiting"] == 1
    proxy.write_text(f"renewed\n{proxy.read_text()}")
    assert "Jobs now get" in campaign("renew").stdout
    grid_env.srm.to_tape("taped/in1", polls=1)
    assert campaign.end()["outcome"] == "done"
    assert grid_env.srm.calls()["BringOnline"] == 1
    assert campaign.lines("got")[0] == "renewed"
    assert not (campaign.plans[0] / "srmflow-proxy").exists()
