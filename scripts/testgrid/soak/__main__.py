"""Run events through a real scheduler and grid storage while some of the executions meet a fault.

Exits 0 if one `submit` finishes them all, no job is held or left, no payload runs again without need,
nothing spent is left, and `audit --level read` is clean.
"""

import argparse
import compileall
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import srmflow
from testgrid import Grid
from testgrid.front import Front
from testgrid.soak import schedulers, tally
from testgrid.soak.faults import KINDS, Saboteur, Schedule, schedule
from testgrid.soak.sites import FOLDER, Site, SrmSite, WebdavSite

_BYTES_PER_LARGE = 750_000_000  # in the job's folder, on the storage, and as the debris of a fault
_CAMPAIGN = """\
name = "soak"
storage = "{storage}"

[transfer]
timeout = "30s"
client = "{client}"

[events]
count = {events}
{bundling}
ship = ["payload.sh"]
retries = 8
"""
_PLAIN = """\
command = ["./payload.sh", "{{event}}", "{home}"]
outputs = {{ "a.dat" = "ev{{event}}.a", "b.dat" = "ev{{event}}.b" }}
"""
_WITH_CHECKPOINT_AND_TEMP = """\
command = ["./payload.sh", "{{event}}", "{home}", "state"]
checkpoint = {{ files = ["state"] }}
outputs = {{ "a.dat" = {{ to = "ev{{event}}.a", temp = true }}, "b.dat" = "ev{{event}}.b" }}

[steps.reduce]
after = ["events"]
per = ["event"]
use = ["a.dat"]
bundle = 25
command = ["head", "-n1", "{{input}}"]
stdout = "c.dat"
outputs = {{ "c.dat" = "ev{{event}}.c" }}
"""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    add = parser.add_argument
    add(
        "--protocol",
        choices=KINDS,
        default="srm",
        help="davs uses srmflow's own client, checkpoints and temp outputs (default: %(default)s)",
    )
    add(
        "--faults",
        type=int,
        choices=range(41),
        default=4,
        metavar="PERCENT",
        help="of the executions, up to 40 (default: %(default)s)",
    )
    add("--events", type=int, default=5000, help="(default: %(default)s)")
    add("--large", type=int, default=20, help="so many of them have 250 MB (default: %(default)s)")
    add(
        "--scheduler",
        choices=("htcondor", "slurm"),
        default="htcondor",
        help="slurm allows arrays of 100, and 200 jobs in the queue (default: %(default)s)",
    )
    add("--bundle", type=int, help="events in one job (default: as srmflow packs them)")
    add(
        "--door",
        choices=("https", "gsiftp", "root"),
        default="https",
        help="moves the bytes behind SRM (default: %(default)s, which costs the least CPU)",
    )
    add("--seed", type=int, default=1, help="chooses who meets which fault (default: %(default)s)")
    add("--minutes", type=float, default=240, help="give up after so long (default: %(default)s)")
    return parser.parse_args()


def _prepare(home: Path, storage: str, settings: str, options: argparse.Namespace) -> Schedule:
    chance = random.Random(options.seed)
    faults = schedule(options.events, options.faults / 100, KINDS[options.protocol], chance)
    count = min(options.large, options.events)
    if shutil.disk_usage(home.parent).free < count * _BYTES_PER_LARGE:
        sys.exit(f"soak: {home.parent} needs {count * _BYTES_PER_LARGE / 1e9:.1f} GB free")
    for folder in ("beginnings", "runs", "large"):
        (home / folder).mkdir(parents=True)
    large = {event for event, _ in list(faults)[: count // 2]}  # or chance would spare nearly all of them
    while len(large) < count:
        large.add(chance.randrange(options.events))
    for event in large:
        (home / f"large/{event}").touch()
    shutil.copy(Path(__file__).with_name("payload.sh"), home)
    client, rest = ("gfal2", _PLAIN) if options.protocol == "srm" else ("native", _WITH_CHECKPOINT_AND_TEMP)
    bundling = f"bundle = {options.bundle}" if options.bundle else ""
    campaign = (_CAMPAIGN + settings + rest).format(
        storage=storage, client=client, home=home, bundling=bundling, **vars(options)
    )
    (home / "srmflow.toml").write_text(campaign)
    compileall.compile_dir(Path(srmflow.__file__).parent, quiet=2)  # as pip does
    return faults


def _srmflow(home: Path, deadline: float, *arguments: str) -> int:
    """Run a command, with a line of progress each minute. What it starts ends with the sandbox."""
    print(f"$ srmflow {' '.join(arguments)}")
    command = subprocess.Popen([sys.executable, "-m", "srmflow", *arguments], cwd=home)
    while (left := deadline - time.monotonic()) > 0:
        try:
            return command.wait(min(60, left))
        except subprocess.TimeoutExpired:
            started, cpu = len(os.listdir(home / "runs")), tally.cpu_seconds()
            print(f"soak: {time.strftime('%T')}, {started} events started, {cpu:.0f} s of CPU")
    command.kill()
    sys.exit("soak: out of time; raise --minutes")


@contextmanager
def _site(grid: Grid, options: argparse.Namespace) -> Iterator[Site]:
    if options.protocol == "srm":
        yield SrmSite(grid, options.door)
    else:
        with Front(grid.pki, f"localhost:{grid.server('apache').port}") as front:
            yield WebdavSite(front)


def main() -> int:
    options, sandbox, started = _options(), Path(os.environ["SRMFLOW_SANDBOX"]), time.monotonic()
    home, deadline = sandbox / "campaign", started + options.minutes * 60
    with (
        Grid(sandbox / "grid") as grid,
        schedulers.started(options.scheduler, sandbox / "pool") as pool,
        _site(grid, options) as site,
    ):
        os.environ.update({**grid.env, **pool.env})
        planned = _prepare(home, site.url, pool.settings, options)
        faults = Saboteur(home, planned, site, pool.evict).delivered
        of_the_scheduler = pool.finish(partial(_srmflow, home, deadline), home, deadline)
        minutes, cpu = (time.monotonic() - started) / 60, tally.cpu_seconds()
        runs, stored = tally.executions(home / "runs"), grid.data / FOLDER
        again = tally.repeated(tally.executions(home / "beginnings"), runs)
        print(*tally.fault_table(KINDS[options.protocol], again, faults), sep="\n")
        print(
            f"{options.events} events, {len(os.listdir(home / 'large'))} of 250 MB; "
            f"{len(faults)} executions hit by a fault; {len(again)} ran again; "
            f"{site.calls()} storage calls; {minutes:.1f} minutes, {cpu / 60:.1f} CPU minutes"
        )
        has_temp = options.protocol == "davs"
        complaints = {
            **of_the_scheduler,
            "faults that never struck": len(planned) - len(faults),
            "storage faults that never fired": site.unfired(),
            "executions that ran again without need": tally.needless_reruns(again, faults),
            "events with missing or mixed outputs": tally.wrong_outputs(
                stored, "bc" if has_temp else "ab", options.events, runs
            ),
            "temp outputs left": has_temp and [path.name for path in stored.glob("ev*.a")],
            "checkpoints left": tally.checkpoints(stored),
            "exit status of audit --level read": _srmflow(home, deadline, "audit", "--level", "read"),
        }
    for what, found in complaints.items():
        print(f"{what}: {found or 0}")
    print("soak: FAILED" if any(complaints.values()) else "soak: passed")
    return any(complaints.values())


if __name__ == "__main__":
    sys.exit(main())
