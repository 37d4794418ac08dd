"""PBS, on a stand-in for each of its dialects."""

import pytest
from support.batch import MERGE, BatchCampaign, scenario, short_events_share_jobs, side_by_side
from support.dags import until
from testgrid.pbs import Pbs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scenarios(request, tmp_path_factory):
    with side_by_side(request, tmp_path_factory) as futures:
        yield futures


def troubled_life(folder, dialect):
    toml = f'count = 9\nresources = {{ cpus = 2, memory = "1GB" }}\n{MERGE}'
    with Pbs(folder / "pbs", dialect, max_queued=10, max_array=4, max_hours=12) as pbs:
        campaign = BatchCampaign(
            pbs, folder / "c", toml, '0:0) touch "$here/big"; sleep 600;;\n5:0) exit 1;;'
        )
        pbs.slots = 0
        assert campaign.json("submit")["scheduler"] == "pbs"
        first, second = [job for job in pbs.queue if job.position is not None][:2]
        second.holds = "s"
        assert campaign.json("status")["held"] == 1
        pbs.slots = 8
        until((campaign.folder / "big").exists)
        with pbs.lock:
            first.stop(dialect, "mem")
        assert campaign.end()["outcome"] == "done"
    stories = [campaign.story(f"events/{number}") for number in (0, 1, 5)]
    assert stories == [["memory", "done"], ["held", "done"], ["payload", "done"]]
    assert campaign.started == sorted([*range(9), 0, 5])
    assert campaign.lines("store/all.txt") == ["0 1 2 3 4 5 6 7 8"]
    return first.resources, {str(job.resources) for job in pbs.submitted}


@scenario
def test_openpbs_with_small_limits_a_memory_kill_and_a_hold(folder):
    first, all_asked = troubled_life(folder, "openpbs")
    assert first == {"walltime": "12:00:00", "select": "1:ncpus=2:mem=1024mb"}
    assert any("ncpus=2:mem=2048mb" in asked for asked in all_asked)


@scenario
def test_torque_with_small_limits_a_memory_kill_and_a_hold(folder):
    first, _ = troubled_life(folder, "torque")
    assert first == {"walltime": "12:00:00", "nodes": "1:ppn=2", "mem": "1024mb"}


@scenario
def test_where_nodes_may_not_submit_a_plain_submit_still_finishes(folder):
    with Pbs(folder / "pbs", nodes_may_submit=False) as pbs:
        campaign = BatchCampaign(pbs, folder / "c", f"count = 2\n{MERGE}", "1:0) exit 1;;")
        submitted = campaign("submit")
        assert "a process on this host" in submitted.stderr
        assert submitted.stdout.count("tasks done") == 1
        assert campaign.end()["outcome"] == "done"
    assert campaign.lines("store/all.txt") == ["0 1"]


@scenario
def test_a_first_run_packs_its_short_events(folder):
    with Pbs(folder / "pbs") as pbs:
        pbs.slots = 2
        short_events_share_jobs(pbs, folder / "c")


@scenario
def test_a_queue_that_is_unknown_is_an_error(folder):
    with Pbs(folder / "pbs") as pbs:
        campaign = BatchCampaign(pbs, folder / "c", 'count = 2\npbs = { queue = "nowhere" }')
        assert "Unknown queue" in campaign("submit", status=2).stderr
        assert pbs.jobs() == []
