"""`status` and `why` beside a DAG on the real pool."""

import json
import os
import subprocess
import sys

from support.troubles import step, write_campaign
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

_PATIENTLY = Retrying(
    retry=retry_if_exception_type(AssertionError),
    stop=stop_after_delay(240),
    wait=wait_fixed(1),
    reraise=True,
)
_STATES = ("done", "running", "idle", "held", "failed", "missing")


def test_every_state_of_a_live_dag(project, pool):
    project.env = pool.env
    picky = step("picky").replace('["events"]', '["events"]\nmin_complete = 1')
    cases = "events/1:*) echo bad cell >&2; exit 3;;\nevents/[23]:*) exec sleep 600;;"
    only_event_4 = """requirements = 'SrmflowTasks != "events/4" || OpSysAndVer == "CentOS7"'"""
    write_campaign(project, 5, cases, "retries = 0", f"{picky}[condor]\n{only_event_4}")
    cluster = project.json("submit")["cluster"]

    def reaches(*counts):
        answer = project.json("status")
        assert tuple(answer[state] for state in _STATES) == counts
        assert answer["per_hour"]  # the journal learns of a finished event after the storage
        return answer

    try:
        _PATIENTLY(reaches, 1, 2, 1, 0, 1, 1)
        ours = f'DAGManJobId == {cluster} && SrmflowTasks == "events/3"'
        pool.run("condor_hold", "-constraint", ours, "-reason", "wait for <b>me</b>")
        status = _PATIENTLY(reaches, 1, 1, 1, 1, 1, 1)
        answer = project.json("why")
        watch = subprocess.Popen(
            [sys.executable, "-m", "srmflow", "status", "--watch", "--json", "--interval", "1"],
            cwd=project.folder,
            env=os.environ | pool.env,
            stdout=subprocess.PIPE,
        )
        first = json.loads(watch.stdout.readline())
    finally:
        project("cancel")
    last = json.loads(watch.communicate()[0].splitlines()[-1])
    removed = project.json("why", "events/4")["reasons"]

    assert "the DAG was removed: via condor_rm" in removed[0]["reason"]
    assert (status["cluster"], status["warnings"]) == (cluster, [])
    assert status["seconds_left"] > 0
    (failure,) = answer["failures"]
    assert (failure["tasks"], failure["exit_code"], failure["stderr"]) == (["events/1"], 3, "bad cell\n")
    assert set(failure["hosts"]) < set(pool.machines)
    assert failure["log"].endswith(".err")
    reasons = {one["tasks"][0]: one["reason"] for one in answer["reasons"]}
    assert '"CentOS7"' in reasons["events/4"]
    assert '"SL7"' in reasons["events/4"]
    assert "wait for <b>me</b>" in reasons["events/3"]
    assert "condor_release" in reasons["events/3"]
    assert f"cluster {cluster}" in reasons["picky"]
    assert (first["cluster"], last["cluster"], last["done"], watch.returncode) == (cluster, None, 1, 0)
