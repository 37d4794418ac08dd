"""An audit of checksums on a distant site."""

from testgrid.tools import tool

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import Contender, compare_once, run
from benchmarks.stock import is_missing

_COUNT = 5_000
_ONE_BY_ONE = """
import sys, gfal2
context = gfal2.creat_context()
print(len({context.checksum(f"{sys.argv[1]}/ev{int(event):05d}.dat", "ADLER32") for event in sys.argv[2:]}))
"""
_READ_COUNT = 5_155
"""Of which 5,000 are done."""
_BARE = """
import concurrent.futures, os, sys, threading, gfal2
own, lock = threading.local(), threading.Lock()
def fetch(url):
    with lock:  # the first context sets variables, which can crash a thread that reads them
        own.context = getattr(own, "context", None) or gfal2.creat_context()
    local = os.path.abspath(str(threading.get_ident()))
    own.context.filecopy(url, "file://" + local)
    os.unlink(local)
urls = open(sys.argv[1]).read().split()
print(len(list(concurrent.futures.ThreadPoolExecutor(24).map(fetch, urls))), flush=True)
os._exit(0)
"""


def against_one_by_one(bench: Bench) -> None:
    """The files are small, as if the server had their checksums in its catalogue."""
    campaign = bench.campaign("srm", _COUNT, size=1000)
    events = [str(event) for event in range(_COUNT) if not is_missing(event)]
    url = bench.grid.url("srm", f"{campaign.parent.name}/events")
    contenders = {
        "srmflow audit": srmflow(campaign, "audit", expect=f"{len(events):,} tasks .* no findings"),
        "one checksum after another": Contender(
            [str(tool("conda/bin/python")), "-c", _ONE_BY_ONE, url, *events], "^1\n"
        ),
    }
    print(f"\n{_COUNT:,} events over srm:// with {bench.latency * 1000:g} ms of latency, one run")
    first = None
    for name, contender in contenders.items():
        bench.grid.srm.reset()
        bench.grid.srm.configure(latency=bench.latency)
        seconds = run(contender).seconds
        first = first or seconds
        calls = f"{bench.grid.srm.calls().total():,} SRM calls, {bench.grid.srm.peak_concurrency()} at once"
        print(f"  {name:<28}{seconds:8.1f} s{seconds / first:7.2f}x  {calls}", flush=True)


def against_bare_transfers(bench: Bench) -> None:
    """Both fetch the same 10,000 small files, 24 at once: the outputs, and the records that name them."""
    campaign = bench.campaign("srm", _READ_COUNT, size=1000)
    folder, listed = bench.grid.data / campaign.parent.name, bench.work / "audited.txt"
    files = [path for pattern in ("events/*", "_srmflow/events/*/*") for path in folder.glob(pattern)]
    listed.write_text("".join(f"{bench.grid.url('srm', str(path))}\n" for path in files))
    contenders = {
        "srmflow audit --level read": srmflow(campaign, "audit", "--level", "read", expect="no findings"),
        "the bare transfers": Contender(
            [str(tool("conda/bin/python")), "-c", _BARE, str(listed)], f"{len(files)}"
        ),
    }
    compare_once(f"{len(files):,} small files over srm://", contenders)
