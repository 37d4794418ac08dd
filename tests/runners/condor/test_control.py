"""What users and sites do to a campaign in the queue, and what they ask of it."""

import json
import os
import re
import shutil
import subprocess
import time
from itertools import accumulate

import pytest
from support.dags import Campaigns, until
from testgrid import Pool

from srmflow.runners.condor import layout, removal

WAITS = """
echo "$1 $SRMFLOW_ATTEMPT" >> {0}/starts
[ $1 = 0 ] || until [ -e {0}/go ]; do sleep 0.3; done
echo $1 > out
"""
TEXT = [
    "a b",
    "$(x)",
    "$ENV(HOME)",
    "$$(y)",
    "it's",
    'a "quote"',
    "two\nlines",
    "back\\slash",
    "# ; ,",
    "<é>",
]


def waiting_campaign(campaigns, name, toml):
    """All events but the first wait for the file `go`."""
    return campaigns.new(name, toml, WAITS.format(campaigns.folder / name))


def starts(campaign):
    file = campaign.folder / "starts"
    return file.read_text().splitlines() if file.exists() else []


def job_of(campaign, task):
    return str(until(lambda: campaign.jobs(constraint=f'SrmflowTasks == "{task}"'))[0]["ClusterId"])


def hold_and_evict(campaign):
    until(lambda: {"1 0", "2 0"} <= set(starts(campaign)))
    held = job_of(campaign, "events/1")
    campaign.pool.run("condor_hold", held)
    campaign.pool.run("condor_vacate_job", job_of(campaign, "events/2"))
    until(lambda: starts(campaign).count("2 0") == 2)
    # The pool looks at `periodic_remove` every second.
    until(lambda: campaign.jobs(constraint="JobStatus == 5 && time() - EnteredCurrentStatus > 3"))
    status = campaign("status").stdout
    (campaign.folder / "go").touch()
    campaign.pool.run("condor_release", held)
    return status


def hold_as_a_packing_that_dies(campaign):
    job = job_of(campaign, "events/1")
    layout.bundle_file(campaign.plan, "events:1").write_text("events/1")
    campaign.pool.run("condor_hold", "-reason", removal.PACKING, job)
    campaign.pool.run("condor_qedit", job, "EnteredCurrentStatus", str(int(time.time()) - 601))
    until(lambda: not campaign.jobs(constraint=f"ClusterId == {job}"))
    (campaign.folder / "go").touch()


def submit_twice_and_cancel(campaign):
    cluster = campaign.json("submit")["cluster"]
    refusal = campaign("submit", status=2).stderr
    until(lambda: campaign.story("events/0") and "1 0" in starts(campaign))
    script = (campaign.folder / "event.sh").rename(campaign.folder / "moved.sh")
    cancelled = campaign.json("cancel")["cluster"]
    script.rename(campaign.folder / "event.sh")
    until(lambda: not campaign.jobs())
    return cluster, refusal, cancelled


def fake_failed_starts(campaign):
    campaign.pool.run("condor_qedit", job_of(campaign, "events/0"), "NumShadowStarts", "11")


def watch_the_cap(campaign):
    until(lambda: len(set(starts(campaign)) - {"0 0"}) >= 2)  # in any order, and only event 0 ends
    (campaign.folder / "go").touch()


def most_in_the_queue(campaign):
    codes = re.findall(r"(?m)^(000|005) ", (campaign.plan / "campaign.dag.nodes.log").read_text())
    return max(accumulate(1 if code == "000" else -1 for code in codes))  # submitted, or ended


def site_campaign(campaigns):
    toml = '[submit]\ncommand = "./site_submit \'big mem\'"\nstate_dir = "../scratch space, #1; 100%"\n'
    site = campaigns.new(
        "site", f"count = 2\n{toml}", 'grep ^SiteQueue "$_CONDOR_JOB_AD" > out', folder="a/site"
    )
    site.write(
        "site_submit", '#!/bin/sh\nq=$1; shift\nexec condor_submit -append "My.SiteQueue=\\"$q\\"" "$@"\n'
    )
    return site


def text_campaign(campaigns):
    toml = """count = 1
        matrix = { beam = ["+1.5", "child"] }
        [steps.parent]
        after = ["events"]
        per = []
        command = ["sh", "-c", 'printf "%s|" "$@" "$GREETING" > out', "sh", TEXT]
        outputs = { out = "text.txt" }
        [condor]
        environment = "GREETING=it's a \\"day\\""
    """.replace("TEXT", json.dumps(TEXT)[1:-1])
    text = campaigns.new("text", toml, folder="my campaign & (é)")
    text.edit("srmflow.toml", "ev{event}", "{beam}/ev{event}")
    return text


def closed_site(campaigns):
    hasty = {"_CONDOR_DAGMAN_MAX_SUBMIT_ATTEMPTS": "1"}
    closed = campaigns.new("closed", 'count = 1\n[submit]\ncommand = "./site_submit"', env=hasty)
    closed.write("site_submit", "#!/bin/sh\necho 'ERROR: the queue is closed today' >&2; exit 1\n")
    return closed


def losing_its_proxy(campaigns, grid):
    """The event deletes the proxy and the plan's copy, so HTCondor refuses the step."""
    proxy = shutil.copy(grid.env["X509_USER_PROXY"], campaigns.folder / "proxy.pem")
    env = {**grid.env, "X509_USER_PROXY": str(proxy), "_CONDOR_DAGMAN_MAX_SUBMIT_ATTEMPTS": "1"}
    step = '[steps.late]\nafter = ["events"]\ncommand = ["true"]\noutputs = { out = "late.txt" }'
    script = f'rm {proxy} {campaigns.folder}/lost/.srmflow/*/*/srmflow-proxy; echo "$X509_USER_PROXY" > out'
    return campaigns.new("lost", f"count = 1\n{step}", script, grid.url("srm", "with-proxy"), env)


@pytest.fixture(scope="module")
def runs(campaigns, grid):
    token_env = {**grid.env, "X509_USER_PROXY": "/no/proxy", "BEARER_TOKEN": grid.token()}
    bundles = "count = 6\nbundle = 3\nretries = 1"
    once = f"echo $1 >> {campaigns.folder}/bundles/starts; [ $1$SRMFLOW_ATTEMPT != 10 ] && echo $1 > out"
    restarts = "count = 1\nretries = 0\n[condor]\nrequirements = false"
    packed = waiting_campaign(campaigns, "packed", "count = 2\nretries = 0")
    return {
        "packed": packed.start().direct(hold_as_a_packing_that_dies),
        "held": waiting_campaign(campaigns, "held", "count = 3\nretries = 0").start().direct(hold_and_evict),
        "twice": waiting_campaign(campaigns, "twice", "count = 2").direct(submit_twice_and_cancel),
        "cap": waiting_campaign(campaigns, "cap", "count = 5\nmax_jobs = 2").start().direct(watch_the_cap),
        "restarts": campaigns.new("restarts", restarts).start(status=1).direct(fake_failed_starts),
        "site": site_campaign(campaigns).start(),
        "text": text_campaign(campaigns).start(),
        "bundles": campaigns.new("bundles", bundles, once).start(),
        "closed": closed_site(campaigns).start(status=1),
        "proxy": losing_its_proxy(campaigns, grid).start(status=3),
        "token": campaigns.new(
            "token",
            "count = 1\n[condor]\ngetenv = true",
            storage=grid.token_url("davs", "with-token"),
            env=token_env,
        ).start(),
    }


def test_a_users_hold_is_respected_and_an_eviction_costs_no_retry(runs):
    held = runs["held"]
    assert "held" in held.directed
    assert "3 of 3 tasks done" in held.finished.stdout
    assert [(one.status, one.attempt) for one in held.attempts()] == [("done", 0)] * 3


def test_a_job_that_a_dead_packing_has_left_on_hold_runs_at_no_cost(runs):
    assert runs["packed"].directed is None
    assert "2 of 2 tasks done" in runs["packed"].finished.stdout
    assert [(one.status, one.attempt) for one in runs["packed"].attempts()] == [("done", 0)] * 2


def test_a_second_submit_is_refused_and_cancel_keeps_what_is_done(runs):
    twice = runs["twice"]
    cluster, refusal, cancelled = twice.directed
    assert f"already in the queue, as cluster {cluster}" in refusal
    assert cancelled == cluster
    assert "not in the queue" in twice("cancel").stdout
    assert twice.missing() == ["events/1"]


def test_max_jobs_caps_the_queue(runs):
    assert "5 of 5 tasks done" in runs["cap"].finished.stdout
    assert most_in_the_queue(runs["cap"]) == 2


def test_a_job_that_keeps_failing_to_start_is_given_up(runs):
    runs["restarts"].directed  # noqa: B018
    assert "failed with cause `restarts`" in runs["restarts"].finished.stderr


def test_a_sites_wrapper_submits_each_job_from_its_state_folder(runs):
    site = runs["site"]
    assert site.future.result().returncode == 0
    assert [site.output(f"ev{event}.txt") for event in range(2)] == ['SiteQueue = "big mem"\n'] * 2
    assert not (site.folder / ".srmflow").exists()
    assert list(site.folder.parent.glob("scratch space*/site/plan-*/attempts.jsonl"))


def test_a_refused_submit_is_a_failure_with_its_reason(runs):
    assert "the queue is closed today" in runs["closed"].finished.stderr
    assert runs["closed"].story("events/0") == ["submit"]
    assert runs["proxy"].finished
    assert runs["proxy"].story("late") == ["credential"]


def test_users_text_stays_text(runs):
    assert runs["text"].finished
    assert runs["text"].output("text.txt") == "|".join([*TEXT, 'it\'s a "day"', ""])


def test_the_retry_of_a_bundle_runs_only_what_failed(runs):
    bundles = runs["bundles"]
    assert bundles.finished
    assert sorted(starts(bundles)) == ["0", "1", "1", "2", "3", "4", "5"]
    assert bundles.story("events/1") == ["payload", "done"]


def test_the_proxy_and_the_token_reach_the_job_and_no_log(runs, grid):
    assert runs["proxy"].finished
    assert "/execute/" in (grid.data / "with-proxy/ev0.txt").read_text()
    token = runs["token"]
    assert token.finished
    assert (grid.data / "with-token/ev0.txt").read_text() == "0\n"
    files = [file for file in token.plan.rglob("*") if file.is_file()]
    holders = [file for file in files if token.env["BEARER_TOKEN"].encode() in file.read_bytes()]
    assert holders == []
    dagman = 'JobUniverse == 7 && JobBatchName == "token"'
    until(lambda: token.pool.run("condor_history", "-constraint", dagman, "-af", "ClusterId"))
    assert token.env["BEARER_TOKEN"] not in token.pool.run("condor_history", "-long")


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('[condor]\nrequirements = "Memory >"', "HTCondor refuses the jobs of events"),
        ('[condor]\nrequest_memory = "1\\nqueue 9"', "line break"),
        ('[condor]\n"+Site" = "$$(Machine)"', "contains `$$(`"),
        ("[condor]\nqueue = 9", "cannot be set"),
        ('[submit]\nstate_dir = "a$(x)"', "DAGMan cannot work in"),
    ],
)
def test_what_would_break_the_dag_is_refused_before_it_is_submitted(campaigns, request, toml, complaint):
    campaign = campaigns.new(f"refused{request.node.callspec.indices['toml']}", f"count = 1\n{toml}")
    assert complaint in campaign("submit", status=2).stderr
    assert not campaign.jobs()


class LonePool(Pool):
    machines = ("node1.example.org",)


@pytest.mark.slow
def test_a_pool_of_one_machine_retries_there_and_a_plan_works_by_hand(tmp_path):
    with LonePool(tmp_path / "pool") as pool, Campaigns(pool, tmp_path) as campaigns:
        lone = campaigns.new("lone", "count = 1", "[ $SRMFLOW_ATTEMPT = 1 ] && echo planned > out")
        lone.write(
            "srmflow.toml", f'{(lone.folder / "srmflow.toml").read_text()}\n[submit]\nstate_dir = "a b"'
        )
        command = lone("plan", "--missing").stdout.splitlines()[-1]
        lone.write("event.sh", "#!/bin/sh\necho edited > out\n")
        elsewhere = {"cwd": tmp_path, "env": {**os.environ, **pool.env}}
        subprocess.run(command, shell=True, check=True, capture_output=True, **elsewhere)
        until(lambda: lone.story("events/0") == ["payload", "done"], seconds=200)
        assert lone.output("ev0.txt") == "planned\n"
