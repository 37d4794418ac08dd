"""Spoils good files at random. A parser must read each, or refuse it, in bounded time and memory."""

import argparse
import contextlib
import multiprocessing
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

from fuzzing.targets import TARGETS, Target

_MEMORY = 1 << 30
_CPU_SECONDS = 20
_ODD = [
    *(letter.encode() for letter in "\0\t\n\r \"'#$%(),-./:;<=>[\\]{|}~0\u00b2\u0663\u2028\ufeff"),
    *(b"\xff", b"-1", b"1e999", b"9" * 30, b"null", b"[]", b"{}", b'""', b"..", b"\\ud800", b"\\u0000"),
]


def spoiled(seeds: list[bytes], chance: random.Random) -> bytes:
    def pieces(data: bytes) -> list[bytes]:
        return data.splitlines(keepends=True) if by_line else re.findall(rb"\w+|\W", data)

    data = chance.choice(seeds)
    for _ in range(chance.choice((1, 1, 2, 3, 6))):
        by_line = chance.random() < 0.25
        own, other = pieces(data), pieces(chance.choice(seeds))
        at, start = chance.randint(0, len(own)), chance.randrange(len(other))
        new = chance.choice(([], [chance.choice(_ODD)], other[start : start + chance.randint(1, 4)]))
        own[at : at + chance.choice((0, 1, 1, 3))] = new * (5000 if chance.random() < 0.01 else 1)
        data = b"".join(own)[:100_000]
    return data


def try_some(target: Target, file: Path, seed: int, until: float, tried: "Synchronized[int]") -> None:
    """Ends at the first finding, whose input is then in `file`."""
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    seeds = target.seeds()
    while time.monotonic() < until:
        tried.value += 1
        file.write_bytes(spoiled(seeds, random.Random(f"{seed}/{tried.value}")))
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)  # it also ends a loop in a C library
        try:
            with contextlib.suppress(target.refusal):
                target.read(file)
        except Exception:
            print(traceback.format_exc(limit=-3)[-1500:])
            sys.exit(1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=180, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    options, total = parser.parse_args(), 0
    for name in options.targets or TARGETS:
        file, until = Path(tempfile.mkdtemp()) / name, time.monotonic() + options.seconds
        tried, findings = multiprocessing.Value("q", 0), 0
        while time.monotonic() < until and findings < 5:
            arguments = (TARGETS[name], file, options.seed, until, tried)
            child = multiprocessing.Process(target=try_some, args=arguments)
            child.start()
            child.join()
            if child.exitcode:
                findings += 1
                shown = re.sub(rb"(?s)(.{1,80}?)\1{20,}", rb"\1<many times>", file.read_bytes())[:1500]
                print(f"{name}: input {tried.value} ended with status {child.exitcode}: {shown!r}\n")
        print(f"{name}: {tried.value:,} inputs, {findings} findings")
        total += findings
    return int(total > 0)


sys.exit(main())
