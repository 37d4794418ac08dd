"""Faults that a test has ordered, and which of them a request meets."""

import os
import random
import re
import threading
from collections import Counter
from dataclasses import dataclass

from testgrid.srm.soap import Request

DAMAGE = ("truncate", "corrupt")
_CONNECTION = ("hang", "drop", "lose-reply")


@dataclass
class Rule:
    call: str | None
    fault: str
    path: str
    times: int | None
    probability: float

    def __post_init__(self) -> None:
        re.compile(self.path)
        if self.fault in DAMAGE:
            if self.call not in (None, "PutDone"):
                raise ValueError(f"{self.fault} happens only at PutDone")
            self.call = "PutDone"
        elif self.fault not in (*_CONNECTION, "count") and not self.fault.startswith("SRM_"):
            raise ValueError(f"unknown fault {self.fault!r}")


class Faults:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.fired: Counter[str] = Counter()
        self.hung: list[str] = []
        self.random = random.Random(0)
        self._lock = threading.Lock()

    def draw(self, request: Request) -> tuple[str, list[str]]:
        """The first fault that fires, or "", and the request's paths that it hits."""
        with self._lock:
            for rule in self.rules:
                if rule.times == 0 or rule.call not in (None, request.call):
                    continue
                paths = [path for path in request.surls if re.search(rule.path, path)]
                if (paths or not rule.path) and self.random.random() < rule.probability:
                    if rule.times is not None:
                        rule.times -= 1
                    self.fired[rule.fault] += 1
                    return rule.fault, paths
        return "", []


def damage(path: str, fault: str) -> None:
    """Cut the file to half its size, or invert its middle byte."""
    with open(path, "r+b") as file:
        middle = os.fstat(file.fileno()).st_size // 2
        if fault == "truncate":
            file.truncate(middle)
        elif byte := os.pread(file.fileno(), 1, middle):
            os.pwrite(file.fileno(), bytes([byte[0] ^ 0xFF]), middle)
