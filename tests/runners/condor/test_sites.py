"""A pool with the habits of large sites: several schedulers, and limits that end a job without a hold."""

import json
import re
import shutil
import subprocess

import pytest
from support.dags import Campaigns, until
from testgrid.pool import NEWEST, OLDEST, Pool

from srmflow.runners.condor import dag_state

AP2 = "ap2@localhost"
# The limits spare jobs that have asked for more, so that a retry cannot lose a race with them.
RULES = """
SUBMIT_REQUEST_MISSING_UNITS = error
JOB_DEFAULT_REQUESTMEMORY = 128MB
SYSTEM_PERIODIC_REMOVE = JobStatus == 2 && MaxRuntime =?= 2 && time() - JobCurrentStartDate > MaxRuntime
SYSTEM_PERIODIC_REMOVE_REASON = "Job removed by SYSTEM_PERIODIC_REMOVE due to wall time exceeded allowed max."
WANT_HOLD = False
PREEMPT = (TARGET.MemoryUsage > TARGET.RequestMemory) =?= true || \\
    (TARGET.BatchRuntime =?= 2 && TotalJobRunTime > 3) =?= true
"""
NEEDS = 'grep -qx "{}" "$_CONDOR_JOB_AD" || exec {}\necho $1 > out'
HOARD = "python3 -c 'import time; x = b\"x\" * (150 << 20); time.sleep(600)'"
GATED = 'touch {0}/started$1; until [ -e {0}/go ]; do sleep 0.3; done; cat "$X509_USER_PROXY" > out'
ON_END = '[submit]\non_end = ["sh", "-c", "cat >> told; exit 1"]'
OWN_TMP = 'mount --bind "$0" /tmp && exec "$@"'


class SitePool(Pool):
    machines = ("node1.example.org", "node2.example.org")
    other_schedds = (AP2,)


@pytest.fixture(scope="module", params=[NEWEST, OLDEST])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with SitePool(folder / "pool", RULES, request.param) as pool, Campaigns(pool, folder) as made:
        yield made


def gated(site, name, toml, **more):
    return site.new(name, toml, GATED.format(site.folder / name), **more)


def started(campaign):
    until(lambda: list(campaign.folder.glob("started*")) or (campaign.future and campaign.future.done()))


def stored(grid, campaign):
    return (grid.data / campaign.folder.parent.name / campaign.folder.name / "ev1.txt").read_text()


def told(campaign):
    (line,) = (campaign.folder / "told").read_text().splitlines()
    return json.loads(line)


def remote(site, grid):
    """Its commands have a /tmp of their own, which holds the proxy."""
    env = {**grid.env, "X509_USER_PROXY": "/tmp/login-proxy"}
    toml = f'count = 2\nmax_jobs = 1\n{ON_END}\nschedd = "{AP2}"'
    campaign = gated(site, "remote", toml, storage=grid.url("davs", f"{site.folder.name}/remote"), env=env)
    tmp = campaign.folder / "tmp"
    tmp.mkdir()
    shutil.copy(grid.env["X509_USER_PROXY"], tmp / "login-proxy")
    campaign.launcher = ("unshare", "-Um", "--map-current-user", "--keep-caps", "sh", "-c", OWN_TMP, tmp)

    def renew_midway(campaign):
        started(campaign)
        status = campaign.json("status")
        shutil.copy(grid.pki.proxy(-60), tmp / "login-proxy")
        refusal = campaign("renew", status=3).stderr
        shutil.copy(grid.pki.proxy(), tmp / "login-proxy")
        campaign("renew")
        (campaign.folder / "go").touch()
        return status, refusal

    return campaign.start().direct(renew_midway)


def in_place(site, grid):
    proxy = grid.pki.proxy()
    env = {**grid.env, "X509_USER_PROXY": str(proxy)}

    def replace_the_file(campaign):
        started(campaign)
        grid.pki.proxy().replace(proxy)
        until(lambda: (campaign.plan / "srmflow-proxy").read_bytes() == proxy.read_bytes())
        (campaign.folder / "go").touch()
        return proxy.read_text()

    campaign = gated(
        site,
        "place",
        "count = 2\nmax_jobs = 1",
        storage=grid.url("davs", f"{site.folder.name}/place"),
        env=env,
    )
    return campaign.start().direct(replace_the_file)


def picked_by_a_wrapper(campaign):
    campaign.env["BEARER_TOKEN"] = "a-secret"
    real = shutil.which("condor_submit_dag", path=campaign.env["PATH"])
    campaign.write("bin/condor_submit_dag", f'#!/bin/sh\n_CONDOR_SCHEDD_HOST={AP2} exec {real} "$@"\n')
    campaign.env["PATH"] = f"{campaign.folder}/bin:{campaign.env['PATH']}"
    cluster = campaign.json("submit")["cluster"]
    started(campaign)
    return cluster, campaign("submit", status=2).stderr, campaign.json("cancel")["cluster"]


def lose_an_event(campaign):
    """The scheduler cannot write DAGMan's log when the job leaves, as on a full disk."""
    command = campaign("plan", "--missing").stdout.splitlines()[-1]
    config = campaign.plan / "dagman.config"
    config.write_text(config.read_text().replace("VAL = 300", "VAL = 1\nDAGMAN_PENDING_REPORT_INTERVAL = 20"))
    subprocess.run(command, shell=True, check=True, capture_output=True, env=campaign.env)
    log = campaign.plan / "campaign.dag.nodes.log"
    until(lambda: log.exists() and "POST Script terminated" in log.read_text() and campaign.jobs())
    log.chmod(0o400)
    campaign.pool.run("condor_rm", str(campaign.jobs()[0]["ClusterId"]))
    until(lambda: not dag_state.may_live(campaign.plan), seconds=100)
    return campaign("why").stdout


@pytest.fixture(scope="module")
def runs(site, grid):
    def limited(name, command, enough, otherwise="sleep 600"):
        return site.new(name, f"count = 1\n[condor]\n{command}", NEEDS.format(enough, otherwise)).start()

    doomed = f"count = 4\nretries = 1\nmax_jobs = 1\n{ON_END}\nbreaker = 2"
    return {
        "remote": remote(site, grid),
        "place": in_place(site, grid),
        "picked": gated(site, "picked", f"count = 1\n{ON_END}").direct(picked_by_a_wrapper),
        "lost": site.new("lost", "count = 1\n[condor]\nrequirements = false").direct(lose_an_event),
        "removed": limited("removed", '"+MaxRuntime" = 2', "MaxRuntime = 4"),
        "overdue": limited("overdue", '"+BatchRuntime" = 2', "BatchRuntime = 4"),
        "evicted": limited("evicted", "request_memory = 100", "RequestMemory = [2-4]..", HOARD),
        "doomed": site.new("doomed", doomed, "exit 7").start(status=1),
    }


def test_a_campaign_finishes_on_another_scheduler_with_a_proxy_renewed_midway(runs, grid):
    campaign = runs["remote"]
    status, refusal = campaign.directed
    assert "2 of 2 tasks done" in campaign.finished.stdout
    assert status["running"] == 1
    assert "expired" in refusal
    assert stored(grid, campaign) == (campaign.folder / "tmp/login-proxy").read_text()
    assert not (campaign.plan / "srmflow-proxy").exists()
    assert not campaign.jobs("condor_history")  # that of the default scheduler


def test_a_proxy_that_the_scheduler_sees_is_renewed_in_place(runs, grid):
    renewed = runs["place"].directed
    assert runs["place"].finished
    assert stored(grid, runs["place"]) == renewed


def test_a_job_with_a_proxy_is_told_to_leave_the_access_points_token_aside(runs):
    assert runs["place"].finished
    ads = until(lambda: runs["place"].jobs("condor_history"))
    assert "SRMFLOW_OWN_CREDENTIALS=1" in ads[0]["Environment"]


def test_the_token_is_not_in_the_ad_of_dagman(runs, site):
    assert runs["picked"].directed
    dagman = ("-name", AP2, "-long", "-constraint", 'JobUniverse == 7 && JobBatchName == "picked"')
    assert "a-secret" not in until(lambda: site.pool.run("condor_history", *dagman))


def test_the_scheduler_that_a_wrapper_picked_is_found_again(runs):
    picked = runs["picked"]
    cluster, refusal, cancelled = picked.directed
    assert f"already in the queue, as cluster {cluster}" in refusal
    assert cancelled == cluster
    assert (picked.plan / "schedd").read_text() == f"{AP2}\n"
    assert re.search("DAG was removed|DAG Removed", picked("why").stdout)


@pytest.mark.parametrize(("name", "cause"), [("removed", "time"), ("overdue", "time"), ("evicted", "memory")])
def test_a_job_that_the_site_ends_without_a_hold_asks_for_more(runs, name, cause):
    assert runs[name].finished
    assert runs[name].story("events/0") == [cause, "done"]
    assert [group["cause"] for group in runs[name].json("why", "events/0")["failures"]] == [cause]


def test_a_dag_whose_log_lost_an_event_ends_and_says_why(runs):
    assert "disk was full: DAGMan lost track of node events:0" in runs["lost"].directed


def test_on_end_runs_once_however_the_dag_ends(runs):
    assert runs["remote"].finished
    assert runs["doomed"].finished
    assert runs["picked"].directed
    assert told(runs["remote"])["message"] == "remote: 2 of 2 planned tasks done, 0 failed."
    assert "on_end failed" in (runs["remote"].plan / "on-end.log").read_text()
    assert told(runs["picked"])["outcome"] == "removed"
    assert told(runs["doomed"])["outcome"] == "stopped"
    assert list(told(runs["doomed"])["causes"]) == ["payload"]
