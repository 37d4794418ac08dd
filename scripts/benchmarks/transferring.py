"""What the worker costs beside the transfers themselves."""

import os
import shutil

from testgrid.tools import tool

from benchmarks.bench import Bench
from benchmarks.measure import Contender, compare
from srmflow.runners.worker_executable import write_bundle
from srmflow.storage.registry import NATIVE

_NAMES = ("a.dat", "b.dat", "c.dat")
_COPIES = """
url=$1; shift
for name in *.dat; do "$@" -K ADLER32 "file://$PWD/$name" "$url/$name" || exit; done
"""


def against_gfal_copy(bench: Bench) -> None:
    source, stored = bench.work / "transfer", bench.grid.data / "transfer"
    source.mkdir(parents=True)
    for name in _NAMES:
        (source / name).write_bytes(os.urandom(250_000_000))
    write_bundle(worker := bench.work / "worker")
    payload = f"ln {source}/*.dat ."
    util = tool("rivals/gfal2-util/usr")
    gfal_copy = ["env", f"PYTHONPATH={util}/lib/python3/dist-packages", str(tool("conda/bin/python"))]
    gfal_copy.append(f"{util}/bin/gfal-copy")

    def reset() -> None:
        shutil.rmtree(stored, ignore_errors=True)
        stored.mkdir()
        os.sync()

    for protocol in ("davs", "root", "gsiftp", "srm"):
        url = bench.grid.url(protocol, stored.name)
        outputs = [f"--out={name}={name}" for name in _NAMES]
        store = [str(worker), "--storage", url, "--id=1", *outputs]
        contenders = {
            f"the worker, {client}": Contender([*store, f"--client={client}", "--", "sh", "-c", payload])
            for client in (("native", "gfal2") if protocol in NATIVE else ("gfal2",))
        }
        contenders["three gfal-copy -K ADLER32"] = Contender(
            ["sh", "-c", payload + _COPIES, "sh", url, *gfal_copy]
        )
        compare(f"Three outputs of 250 MB over {protocol}://", contenders, bench.runs, reset)
    reset()
    shutil.rmtree(source)
