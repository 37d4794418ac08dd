"""One `submit` outlasts a storage that is stopped or full while its jobs compute.

CI runs two of the cases with a few jobs. With SRMFLOW_ALL_CASES=1, all run with 20.
"""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.campaigns import load
from support.dags import until
from support.troubles import write_campaign
from testgrid.front import Reply

from srmflow.runners import journal
from srmflow.runners.folder import plan_folders

PATIENCE = 1
ALL_CASES = bool(os.environ.get("SRMFLOW_ALL_CASES"))
JOBS = 20 if ALL_CASES else 3


def cases(in_ci):
    every = [(trouble, parks) for trouble in ("stopped", "full") for parks in (True, False)]
    return pytest.mark.parametrize(("trouble", "parks"), every if ALL_CASES else [in_ci])


def outlasts(project, grid, front, *, scheduler, slots, trouble, parks):
    gate, starts, name = project.folder / "gate", project.folder / "starts", str(time.time_ns())
    is_full = False

    def no_room(call):
        is_large = int(call.headers.get("Content-Length", 0)) > 50_000
        return Reply(507) if is_full and call.method == "PUT" and is_large else None

    storage = front(no_room).url(name) if trouble == "full" else grid.url("apache", name)
    payload = f"""*)
        echo $SRMFLOW_EVENT >> {starts}; until [ -e {gate} ]; do sleep 0.5; done
        head -c 100000 /dev/zero > out; exit;;
    """
    rest = f'[transfer]\npatience = {PATIENCE}\nclient = "native"\n[submit]\nscheduler = "{scheduler}"'
    write_campaign(project, JOBS, payload, "retries = 0", f'{rest}\n[resources]\nmemory = "200MB"', storage)
    if parks:
        project.edit(
            "srmflow.toml", "[events]", f'fallback = "{grid.url("nginx", f"{name}-spare")}"\n[events]'
        )
    campaign, at_once = load(project), min(JOBS, slots)

    def failed():
        results = (one for folder in plan_folders(campaign) for one in journal.read_journal(folder))
        return {one.task for one in results if one.payload_ran and one.cause}

    with ThreadPoolExecutor() as threads:
        run = threads.submit(project, "submit", "--wait")
        try:
            until(lambda: run.done() or (starts.exists() and len(starts.read_text().split()) >= at_once))
            is_full = trouble == "full"
            if not is_full:
                grid.server("apache").stop()
            gate.touch()
            time.sleep(10 * PATIENCE)
            until(lambda: run.done() or len(failed()) >= at_once)
            status = project.json("status", status=0 if is_full else 3)
        finally:
            gate.touch()
            is_full = False
            grid.server("apache").start()
        assert f"{JOBS} of {JOBS} tasks done" in run.result().stdout
    runs = Counter(starts.read_text().split())
    assert (status["done"], status["failed"], len(runs)) == (0, 0, JOBS)
    assert (status["parked"] >= at_once, max(runs.values()) == 1) == (parks, parks)
    assert not [path for path in grid.data.glob(f"{name}-spare/**/*") if path.is_file()]
    project("audit")


@cases(("stopped", True))
def test_on_htcondor(project, grid, front, pool, trouble, parks):
    project.env = pool.env
    slots = pool.slots * len(pool.machines)
    outlasts(project, grid, front, scheduler="htcondor", slots=slots, trouble=trouble, parks=parks)


@cases(("full", True))
def test_on_slurm(project, grid, front, slurm_env, trouble, parks):
    project.env = slurm_env.env
    slots = int(slurm_env.run("sinfo", "--noheader", "--partition=all", "--format=%C").split("/")[-1])
    outlasts(project, grid, front, scheduler="slurm", slots=slots, trouble=trouble, parks=parks)
