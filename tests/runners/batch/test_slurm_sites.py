"""On a real Slurm, srmflow finds a site's limits and lives with its habits."""

import pytest
from support.batch import MERGE, BatchCampaign, scenario, short_events_share_jobs, side_by_side
from testgrid import Slurm
from testgrid.tools import user_name


@pytest.fixture(scope="module")
def scenarios(slurm, request, tmp_path_factory):
    with side_by_side(request, tmp_path_factory) as futures:
        yield futures


@scenario
def test_the_limits_on_arrays_jobs_and_time_are_found(folder):
    with Slurm(folder / "cluster", "MaxArraySize=7", accounting=True) as cluster:
        cluster.run(
            "sacctmgr", "-i", "modify", "user", user_name(), "set", "MaxSubmitJobs=14", "MaxWall=24:00:00"
        )
        cases = '*) squeue -h -j $SLURM_JOB_ID -o %l | head -1 >> "$here/limits";;'
        campaign = BatchCampaign(cluster, folder / "c", f"count = 24\nretries = 0\n{MERGE}", cases)
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.started == list(range(24))
    assert set(campaign.lines("limits")) == {"1-00:00:00"}


@scenario
def test_a_run_ends_where_no_job_may_take_as_long_as_a_steward_asks_for(folder):
    """Slurm takes such a job, and never starts it. The jobs fit the longer of their two partitions."""
    with Slurm(folder / "cluster", accounting=True) as cluster:
        cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=20")
        toml = f'count = 2\nretries = 0\nslurm.partition = "short,all"\n{MERGE}'
        cases = '*) squeue -h -j $SLURM_JOB_ID -o %l | head -1 >> "$here/limits";;'
        campaign = BatchCampaign(cluster, folder / "c", toml, cases)
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.lines("limits") == ["20:00", "20:00"]


@scenario
def test_a_first_run_packs_its_short_events(folder):
    with Slurm(folder / "cluster") as cluster:
        short_events_share_jobs(cluster, folder / "c")


@scenario
def test_no_job_is_doubled_or_lost_when_sbatch_times_out(folder):
    """The first array is made in spite of the error, the second not at all, and the third much later."""
    wrapper = f"""
        #!/bin/sh
        case "$*" in *--test-only*) exec sbatch "$@";; *--array*) ;; *) exec sbatch "$@";; esac
        echo >> {folder}/calls
        case $(wc -l < {folder}/calls) in
        1) sbatch "$@" > /dev/null;;
        2) ;;
        3) cat > {folder}/script; printf '%s\\n' "$@" > {folder}/arguments;;
        4) xargs -a {folder}/arguments sh -c 'sbatch "$@" < {folder}/script' - > /dev/null; exec sbatch "$@";;
        *) exec sbatch "$@";;
        esac
        echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
        exit 1
    """
    with Slurm(folder / "cluster", "MaxArraySize=3") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", "count = 6\nretries = 0", submit='command = "./wrapper"'
        )
        campaign.write("wrapper", wrapper)
        campaign("submit", "--wait")
        assert campaign.end()["outcome"] == "done"
    assert len((folder / "calls").read_text()) == 4
    assert campaign.started == list(range(6))


@scenario
def test_a_site_whose_nodes_may_not_submit(folder):
    wrapper = """
        #!/bin/sh
        above=$$
        while [ "$above" -gt 1 ]; do
            grep -q slurmstepd /proc/$above/comm &&
                echo "sbatch: error: Batch job submission failed: Access/permission denied" >&2 && exit 1
            above=$(awk '/^PPid/ { print $2 }' /proc/$above/status)
        done
        exec sbatch "$@"
    """
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", f"count = 2\n{MERGE}", "1:0) exit 1;;", submit='command = "./wrapper"'
        )
        campaign.write("wrapper", wrapper)
        said = " ".join(campaign("check", "--job").stdout.split())
        assert "the nodes may not submit jobs" in said
        assert "leaves a process on the login host" in said
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.lines("store/all.txt") == ["0 1"]


@scenario
def test_a_job_gets_what_it_asks_for_and_nothing_of_the_shell(folder):
    toml = """
        count = 2
        bundle = 2
        resources = { cpus = 2, gpus = 1, disk = "1GB" }
        slurm = { mem-per-cpu = ["300M", "700M"], comment = "a b; $(c)" }
    """
    cases = """
        1:0) exit 1;;
        *) size="$SLURM_CPUS_PER_TASK $SLURM_MEM_PER_CPU $SLURM_JOB_GPUS"
           echo "$size $SLURM_JOB_PARTITION ${SECRET-}" >> "$here/got"
           echo "$PWD" > "$here/where"; squeue -h -j $SLURM_JOB_ID -o %k > "$here/comment";;
    """
    shell = {
        "SECRET": "x",
        "SBATCH_PARTITION": "short",
        "SLURM_ARRAY_TASK_ID": "7",
        "FAST": str(folder / "fast disk"),
    }
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "100% sure", toml, cases, submit='scratch = "$FAST/me"', env=shell
        )
        assert "nobody has to stay logged in" in " ".join(campaign("check", "--job").stdout.split())
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.lines("got") == ["2 300 0 short ", "2 700 0 short "]
    assert campaign.started == [0, 1, 1]
    assert campaign.lines("comment") == ["a b; $(c)"]
    assert campaign.lines("where")[0].startswith(f"{folder}/fast disk/me/")
    assert list((folder / "fast disk/me").iterdir()) == []


@scenario
def test_a_request_that_slurm_refuses_is_an_error_before_anything_starts(folder):
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", f'count = 2\n{MERGE}slurm = {{ partition = "nowhere" }}'
        )
        assert "Slurm refuses the jobs of merge" in campaign("submit", status=2).stderr
        campaign.edit("srmflow.toml", 'slurm = { partition = "nowhere" }', "")
        campaign.edit("srmflow.toml", "[submit]", '[submit]\nsteward = { partition = "nowhere" }')
        assert "`steward` under [submit]" in campaign("submit", status=2).stderr
        assert cluster.jobs() == []
