"""The worker's command line. It uses argparse, because workers have nothing installed."""

from __future__ import annotations

import argparse
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from srmflow.storage.settings import Transfer
from srmflow.tasks.durations import seconds
from srmflow.version import __version__
from srmflow.worker.result import RESULT_FILE

_EXAMPLE = """example:
  %(prog)s --storage root://se.example.org//store/me/run1 --id 17 \\
      --in eos.table=tables/eos.table --out out.dat=ev17.dat -- ./simulate 17"""


def parse(arguments: Sequence[str], program: str) -> argparse.Namespace:
    if arguments[:1] == ["job"]:
        return _job_parser(program).parse_args(arguments[1:])
    return _wrap_parser(program).parse_args(arguments[1:] if arguments[:1] == ["wrap"] else arguments)


def _new_file(text: str) -> Path:
    if os.path.isdir(text) or not os.path.isdir(Path(text).parent) or not Path(text).name:
        raise argparse.ArgumentTypeError(f"{text!r} names no file in a folder that exists")
    return Path(text)


def _base_parser(program: str, description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"srmflow {__version__}")
    add(
        "--attempt",
        type=int,
        default=os.environ.get("SRMFLOW_ATTEMPT", "0"),
        metavar="N",
        help="counts from 0",
    )
    add("--max-runtime", type=seconds, metavar="TIME", help="stop the payload after this long, such as 70h")
    add("--stagger", type=seconds, default=0.0, metavar="TIME", help="first wait a random time up to this")
    add("--result", type=_new_file, default=Path(RESULT_FILE), metavar="FILE", help="default: %(default)s")
    return parser


@functools.cache
def _job_parser(program: str) -> argparse.ArgumentParser:
    parser = _base_parser(f"{program} job", "Run tasks of a planned campaign.")
    parser.add_argument("--place", type=int, default=0, help="among the jobs of the DAG")
    parser.add_argument("--requeue-after", type=seconds, metavar="TIME", help="then checkpoint and leave")
    parser.add_argument("--trial", action="store_true", help="only report what this machine has")
    parser.add_argument("job", type=Path)
    parser.add_argument("tasks", nargs="+")
    return parser


def _wrap_parser(program: str) -> argparse.ArgumentParser:
    parser = _base_parser(program, "Run a command once, and keep its outputs safely on storage.", _EXAMPLE)
    parser.set_defaults(job=None)
    add = parser.add_argument
    add("--storage", required=True, metavar="URL", help="a grid URL or a folder")
    add("--manifest", metavar="URL", help="keep the records there, not under --storage")
    add("--id", required=True, metavar="N", help="the event's number")
    add("--in", dest="inputs", action="append", default=[], metavar="NAME=SRC", help="NAME/ stages a folder")
    add(
        "--out", dest="outputs", action="append", required=True, metavar="NAME=DEST", help="DEST is below URL"
    )
    add("--optional", action="append", default=[], metavar="NAME", help="this output may be absent")
    add("--allow-empty", action="append", default=[], metavar="NAME", help="this output may be empty")
    add("--validate", default="", metavar="COMMAND", help="must succeed before anything is stored")
    add("--stdout", default="", metavar="NAME", help="send standard output to this file")
    add("--stderr", default="", metavar="NAME", help="send standard error to this file")
    add("--seed", type=int, metavar="N", help="noted in the record")
    add("--timeout", type=seconds, default=Transfer.timeout, metavar="TIME", help="for one storage call")
    add(
        "--patience", type=seconds, default=Transfer.patience, metavar="TIME", help="for retries of stage-out"
    )
    add(
        "--streams",
        type=int,
        choices=range(1, 65),
        default=Transfer.streams,
        metavar="N",
        help="copies at once",
    )
    add(
        "--verify",
        choices=("checksum", "size"),
        default=Transfer.verify,
        help="if the server has no checksums",
    )
    add("--client", choices=("auto", "gfal2", "native"), default="auto", help="for root://")
    add("command", nargs="+", help="the payload, after --")
    return parser
