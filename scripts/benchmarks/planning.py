"""Finding the missing events."""

from pathlib import Path

from testgrid.tools import tool

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import Contender, compare, run
from benchmarks.stock import is_missing

_FLOOR = """
import os, sys, gfal2
folder = gfal2.creat_context().opendir(sys.argv[1])
sizes = {}
while (found := folder.readpp())[0] is not None:
    sizes[found[0].d_name] = found[1].st_size
print(sum(f"ev{event:05d}.dat" not in sizes for event in range(int(sys.argv[2]))), "missing", flush=True)
os._exit(0)
"""
_SIZES_ONLY = """
import gc, os, sys
gc.disable()
from pyxrootd.client import FileSystem
*server, path = sys.argv[1].split("/", 3)
entries = FileSystem("/".join(server)).dirlist(path, 1)[1]["dirlist"]
print(int(sys.argv[2]) - len(entries), "missing", flush=True)
os._exit(0)
"""
_BOTH = """
import gc, os, sys
from concurrent.futures import ThreadPoolExecutor
gc.disable()
from pyxrootd.client import FileSystem
*server, path = sys.argv[1].split("/", 3)
def length(folder):
    return len(FileSystem("/".join(server)).dirlist(folder, 1)[1]["dirlist"])
count = int(sys.argv[2])
folders = [f"{os.path.dirname(path)}/_srmflow/events/_{first}" for first in range(0, count, 250)]
records = sum(ThreadPoolExecutor(8).map(length, folders))
print(count - min(records, length(path)), "missing", flush=True)
os._exit(0)
"""
"""The least that a plan must do with XRootD's bindings: list the records and then the outputs, with sizes."""
_SAMPLES = """
name = "bench"
storage = "{url}"
[steps.sum]
after = ["events"]
command = ["true", "{{xsec}}"]
outputs = {{ sum = "{{sample}}.sum" }}
[events]
per_job = 5
command = ["true"]
outputs = {{ out = "{{sample}}/{{event}}" }}
"""


def against_rivals(bench: Bench) -> None:
    for count in (5_000, 100_000):
        plan = _plan(bench, "root", count)
        url = bench.grid.url("root", f"{bench.campaign('root', count).parent.name}/events")
        snakefile = str(Path(__file__).with_name("Snakefile"))
        snakemake = [str(tool("rivals/bin/snakemake")), "-s", snakefile, "--dry-run", "--nolock"]
        snakemake += ["--quiet", "rules", "--config", f"count={count}", f"url={url}"]
        floor = [str(tool("conda/bin/python")), "-c", _FLOOR, url, str(count)]
        bare = [str(tool("rivals/bin/python")), "-c", _SIZES_ONLY, url, str(count)]
        both = [str(tool("rivals/bin/python")), "-c", _BOTH, url, str(count)]
        contenders = {
            "srmflow plan --missing": plan,
            "one gfal2 listing": Contender(floor, rf"\b{_missing(count)} missing"),
            "one XRootD listing": Contender(bare, rf"\b{_missing(count)} missing"),
            "records, then outputs": Contender(both, rf"\b{_missing(count)} missing"),
            "Snakemake, listing once": Contender(snakemake, rf"simulate +{_missing(count)}\b"),
        }
        compare(f"{count:,} events over root://", contenders, bench.runs)


def scale(bench: Bench) -> None:
    plans = {
        f"{windows} x {count:,} events": _plan(bench, "root", count, windows)
        for windows, count in ((1, 100_000), (10, 100_000), (1, 1_000_000))
    }
    compare("plan --missing over root://", plans, min(bench.runs, 3))


def samples(bench: Bench) -> None:
    """Nothing has run yet, so that both plans hold every file."""
    plans = {}
    for count in (1, 200):
        folder = bench.work / f"samples-{count}"
        folder.mkdir(parents=True)
        text = _SAMPLES.format(url=bench.grid.url("root", folder.name))
        for sample in range(count):
            files = (f"root://se.example.org//data/{sample}/{n}.root\n" for n in range(100_000 // count))
            (folder / f"{sample}.txt").write_text("".join(files))
            text += f'[samples.s{sample}]\nfiles = "{sample}.txt"\nvalues = {{ xsec = {sample} }}\n'
        (folder / "srmflow.toml").write_text(text)
        expect = f" {20_000 + count:,} missing"
        plans[f"{count} of them"] = srmflow(folder / "srmflow.toml", "plan", "--missing", expect=expect)
    compare("100,000 files in samples, five to a job", plans, bench.runs)


def calls(bench: Bench) -> None:
    plan = _plan(bench, "srm", 5_000)
    bench.grid.srm.configure(latency=bench.latency)
    run(plan)
    counted, peak = bench.grid.srm.calls(), bench.grid.srm.peak_concurrency()
    serial = Contender([*plan.command, "--connections", "1"], plan.expect)
    title = f"5,000 events over srm:// with {bench.latency * 1000:g} ms of latency"
    compare(title, {"plan --missing": plan, "with one connection": serial}, bench.runs)
    print(f"  {counted.total()} SRM calls, up to {peak} at once: {dict(counted)}")


def _plan(bench: Bench, protocol: str, count: int, windows: int = 1) -> Contender:
    expect = rf" {windows * _missing(count):,} missing(?s:.*)condor_submit_dag"
    return srmflow(bench.campaign(protocol, count, windows=windows), "plan", "--missing", expect=expect)


def _missing(count: int) -> int:
    return sum(map(is_missing, range(count)))
