"""What the worker costs beside the transfers themselves."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from testgrid import S3
from testgrid.s3 import BUCKET
from testgrid.tools import tool

from benchmarks.bench import Bench
from benchmarks.measure import Contender, compare
from srmflow.runners.worker_executable import write_worker
from srmflow.storage.registry import CLIENTS

_NAMES = ("a.dat", "b.dat", "c.dat")
_TITLE = "Three outputs of 250 MB over {}://"
_COPIES = """
url=$1; shift
for name in *.dat; do "$@" -K ADLER32 "file://$PWD/$name" "$url/$name" || exit; done
"""


class Job(NamedTuple):
    worker: str
    payload: str
    """Links the three files into its folder."""

    def storing_at(self, url: str, *options: str) -> list[str]:
        outputs = [f"--out={name}={name}" for name in _NAMES]
        return [self.worker, "--storage", url, "--id=1", *outputs, *options, "--", "sh", "-c", self.payload]


def against_copy_commands(bench: Bench) -> None:
    with three_files(bench) as job:
        for protocol in ("davs", "root", "gsiftp", "srm"):
            against_gfal_copy(bench, job, protocol)
        against_rclone(bench, job)


@contextmanager
def three_files(bench: Bench) -> Iterator[Job]:
    (source := bench.work / "transfer").mkdir(parents=True)
    for name in _NAMES:
        (source / name).write_bytes(os.urandom(250_000_000))
    write_worker(worker := bench.work / "worker")
    yield Job(str(worker), f"ln {source}/*.dat .")
    shutil.rmtree(source)


def against_gfal_copy(bench: Bench, job: Job, protocol: str) -> None:
    """The worker comes first, with gfal2 where it may use that, so the ratios are to its time."""
    stored = bench.grid.data / "transfer"
    url = bench.grid.url(protocol, stored.name)

    def reset() -> None:
        shutil.rmtree(stored, ignore_errors=True)
        stored.mkdir()
        os.sync()

    contenders = {}
    if len(CLIENTS[protocol]) > 1:
        contenders["the worker, gfal2"] = Contender(job.storing_at(url, "--client=gfal2"))
    contenders["the worker, default client"] = Contender(job.storing_at(url))
    contenders["three gfal-copy -K ADLER32"] = Contender(
        ["sh", "-c", job.payload + _COPIES, "sh", url, *_gfal_copy()]
    )
    compare(_TITLE.format(protocol), contenders, bench.runs, reset)
    reset()


def _gfal_copy() -> Sequence[str]:
    util = tool("rivals/gfal2-util/usr")
    python = ["env", f"PYTHONPATH={util}/lib/python3/dist-packages", str(tool("conda/bin/python"))]
    return [*python, f"{util}/bin/gfal-copy"]


def against_rclone(bench: Bench, job: Job) -> None:
    """On MinIO. Both have the server check the MD5 of what it stores."""
    with S3(bench.work / "s3") as s3:
        stored = s3.path("transfer")

        def reset() -> None:
            for path in stored.files():
                (stored / path).unlink()
            os.sync()

        remote = {
            "PROVIDER": "Minio",
            "ENDPOINT": f"https://{stored.host}",
            "ACCESS_KEY_ID": s3.env["AWS_ACCESS_KEY_ID"],
            "SECRET_ACCESS_KEY": s3.env["AWS_SECRET_ACCESS_KEY"],
        }
        rclone = f"{tool('rclone/bin/rclone')} --ca-cert {s3.env['AWS_CA_BUNDLE']}"
        rclone += f" copy . :s3:{BUCKET}/{stored.key}"
        settings = [f"RCLONE_S3_{name}={value}" for name, value in remote.items()]
        keys = [f"{name}={value}" for name, value in s3.env.items()]
        contenders = {
            "rclone copy": Contender(["env", *settings, "sh", "-c", f"{job.payload} && {rclone}"]),
            "the worker": Contender(["env", *keys, *job.storing_at(stored.url)]),
        }
        compare(_TITLE.format("s3"), contenders, bench.runs, reset)
    shutil.rmtree(s3.folder)
