"""A job runs as it would by hand: its software, its container, its checkpoints and HTCondor's habits."""

import gzip
import shutil
import subprocess
import sys

import pytest
from support.dags import until
from testgrid.image import apptainer, make_image, make_sif

from srmflow.tasks.seeds import default_base

IMPORTS = f"""{sys.executable} -c 'import only_here; print(only_here.ANSWER)' >out"""
INSIDE = """
command -v python3 python && exit 1
cd "$_CONDOR_SCRATCH_DIR" && [ -s event.sh ] && read -r head <"$X509_USER_PROXY"
echo "$(cat /etc/image) $TUNE ${FROM_SHELL-none} $head" >out
"""
# Steps 2 to 4 wait to be vacated, 5 asks by itself, 6 kills the worker, and 7 stops it.
STEPS = """
n=$(cat state || echo 0)
trap 'echo $n >state; exit 85' TERM
once() {{ [ ! -e {folder}/met.$n ] && touch {folder}/met.$n; }}
while [ $((n += 1)) -le 8 ]; do
    echo $n >>{folder}/trace
    echo "$n $SRMFLOW_SEED" >>out
    case $n in
    2 | 3 | 4) if once; then sleep 600 & wait; fi ;;
    5) echo $n >state; exit 85 ;;
    6) if once; then kill -KILL $PPID; sleep 600; fi ;;
    7) if once; then sleep 600 & kill -TERM $PPID; wait; fi ;;
    esac
done
"""
HABITS = {
    "getenv": "my_*, !MY_B",
    "tune": "$ENV(CHOICE:none)",
    "environment": '''"MY_C=own T=$(tune) Q='it''s ""q"" $(DOLLAR)x' D=$ENV(UNSET:d) L={label}-'{label}'"''',
    "transfer_input_files": "card",
    "transfer_output_files": "extra",
    "use_x509userproxy": "true",
    "request_memory": "{mem}",
}
REPORT = """
cd "$_CONDOR_SCRATCH_DIR" && echo more >extra && [ -s event.sh -o -s "$0" ] || exit 1
echo "$MY_A|${MY_B-none}|$MY_C|${OTHER-none}|$T|$Q|$D|$L|$(cat card)|$(head -1 "$X509_USER_PROXY")" >out
"""
SHELL = {"MY_A": "inher1ted\n$$(x)", "MY_B": "b", "MY_C": "c", "OTHER": "o", "CHOICE": "hot"}


def vacate_three_times(campaign):
    for step in (2, 3, 4):
        until((campaign.folder / f"met.{step}").exists)
        [job] = until(lambda: campaign.jobs(constraint="JobStatus == 2"))
        campaign.pool.run("condor_vacate_job", str(job["ClusterId"]))


def with_archive(campaigns, grid):
    table = 'count = 8\nbundle = 4\n[environment]\narchive = "env.tar.gz"'
    table += '\nsetup = "$SRMFLOW_SOFTWARE/activate"'
    campaign = campaigns.new("archive", table, IMPORTS, grid.url("srm", "archive"), grid.env)
    campaign.write("env/lib/only_here.py", "ANSWER = 42")
    campaign.write("env/activate", 'export PYTHONPATH="$SRMFLOW_SOFTWARE/lib"')
    shutil.make_archive(campaign.folder / "env", "gztar", campaign.folder / "env")
    return campaign


def with_container(campaigns, grid):
    table = 'count = 2\n[environment]\ncontainer = "a.sif"\nvars = { TUNE = "CP{event}" }'
    env = {**grid.env, "SRMFLOW_APPTAINER": str(apptainer()), "FROM_SHELL": "1"}
    campaign = campaigns.new("container", table, INSIDE, grid.url("root", "container"), env)
    make_sif(make_image(campaign.folder / "image"), campaign.folder / "a.sif")
    return campaign


def with_habits(campaigns, grid):
    commands = "".join(f"{key} = '''{value}'''\n" for key, value in HABITS.items())
    env = {"X509_USER_PROXY": grid.env["X509_USER_PROXY"], **SHELL}
    campaign = campaigns.new("habits", f'table = "t.csv"\n[condor]\n{commands}', REPORT, env=env)
    campaign.write("t.csv", "label,mem\na  b,300\na  b,1GB\na  b,2GB\n")
    campaign.write("card", "card")
    return campaign


def with_input(campaigns):
    table = 'count = 2\nbundle = 2\n[condor]\ninput = "card"\nget_env = true'
    campaign = campaigns.new("input", table, 'echo "$(cat) $ENERGY" >out', env={"ENERGY": "7"})
    campaign.write("card", "card")
    return campaign


@pytest.fixture(scope="module")
def started(campaigns, grid):
    grid.srm.reset()
    grid.srm.inject("PrepareToGet", fault="count", path="_software", times=None)
    table = 'count = 1\nretries = 1\ncheckpoint = { files = ["state"] }'
    steps = STEPS.format(folder=campaigns.folder / "evicted")
    evicted = campaigns.new("evicted", table, steps, grid.url("root", "evicted"), grid.env)
    return {
        "evicted": evicted.start().direct(vacate_three_times),
        "archive": with_archive(campaigns, grid).start(),
        "container": with_container(campaigns, grid).start("events/0"),
        "input": with_input(campaigns).start(),
        "habits": with_habits(campaigns, grid).start("0-1"),
    }


def test_a_job_downloads_its_archive_once_and_it_passes_no_plan(started, grid):
    campaign = started["archive"]
    assert campaign.finished
    assert [path.read_text() for path in grid.data.glob("archive/ev*.txt")] == ["42\n"] * 8
    assert len(list(grid.data.glob("archive/_srmflow/_software/*"))) == 1
    assert grid.srm.injected()["count"] == 2
    assert not list(campaign.plan.rglob("env*"))


def test_a_payload_runs_in_an_image_without_python_on_the_pool_and_here(started, grid):
    assert started["container"].finished
    started["container"]("run")
    for event in (0, 1):
        found = (grid.data / f"container/ev{event}.txt").read_text()
        assert found == f"inside CP{event} none -----BEGIN CERTIFICATE-----\n"


def test_submit_commands_mean_what_they_mean_to_condor_submit(started, pool):
    campaign = started["habits"]
    commands = "".join(f"{key} = {value}\n" for key, value in HABITS.items())
    commands = commands.replace("{label}-", "'{label}'-").format(label="a  b", mem=300)
    native = "executable = event.sh\nshould_transfer_files = YES\nlog = log\n"
    campaign.write("job.sub", f"{commands}{native}transfer_output_files = out\nqueue\n")
    for command in (["condor_submit", "job.sub"], ["condor_wait", "log"]):
        subprocess.run(command, cwd=campaign.folder, env={**campaign.env, "MY_A": "native"}, check=True)
    assert campaign.finished
    jobs = campaign.jobs("condor_history")
    assert sorted(job["RequestMemory"] for job in jobs) == [300, 1024]
    assert (campaign.plan / "extra").read_text() == "more\n"
    campaign("run")
    expected = (campaign.folder / "out").read_text()
    assert expected == 'native|none|own|none|hot|it\'s "q" $x|d|a  b-a  b|card|-----BEGIN CERTIFICATE-----\n'
    for event in range(3):
        assert campaign.output(f"ev{event}.txt") == expected.replace("native", SHELL["MY_A"])
    records = [path.read_bytes() for path in campaign.folder.glob("store/_srmflow/**/*") if path.is_file()]
    records += [gzip.decompress(data) for data in records if data.startswith(b"\x1f\x8b")]
    assert "inher1ted" not in repr([jobs, records])


def test_each_task_of_a_bundle_has_the_input_and_what_get_env_takes(started):
    assert started["input"].finished
    assert [started["input"].output(f"ev{event}.txt") for event in (0, 1)] == ["card 7\n"] * 2


def test_a_job_that_is_vacated_and_killed_ends_as_an_unbroken_one(started, grid):
    campaign = started["evicted"]
    assert campaign.directed is None
    assert campaign.finished
    seed = default_base("evicted") + 1
    assert (grid.data / "evicted/ev0.txt").read_text() == "".join(f"{step} {seed}\n" for step in range(1, 9))
    assert (campaign.folder / "trace").read_text().split() == list("123456678")
    assert campaign.story("events/0") == ["signal", "done"]
    assert [job["NumJobStarts"] for job in campaign.jobs("condor_history")] == [4, 2]
    assert not [path for path in grid.data.glob("evicted/_srmflow/_checkpoints/**/*") if path.is_file()]
