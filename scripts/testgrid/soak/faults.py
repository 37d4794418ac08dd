"""The faults of a soak: which execution meets which, and how each is brought about."""

import os
import random
import signal
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from testgrid.soak.sites import Site

_UPLOAD = r"/\.ev{event}\.a\.srmflow-upload-"
_RECORD = r"/_srmflow/events/_\d+/{event}(~|%7E)"
_CHECKPOINT = r"/_srmflow/_checkpoints/events/_\d+/{event}(~|%7E)"
_TEMP = r"/ev{event}\.a$"


class Fault(NamedTuple):
    name: str
    loses_bytes: bool = False
    """Only then may the payload run again."""
    srm: str = ""
    """A call and what happens to it."""
    davs: str = ""
    path: str = _UPLOAD
    victim: str = ""
    """Who is stopped: the payload, the worker or the job. With a call, once that hangs."""


_ANYWHERE = (
    Fault("payload crashes", True, victim="payload"),
    Fault("job is evicted during the payload", True, victim="job"),
    Fault("job is evicted during an upload", True, "PutDone hang", "PUT hang", victim="job"),
    Fault("SIGKILL during the payload", True, victim="worker"),
    Fault("SIGKILL during an upload", True, "PutDone hang", "PUT hang", victim="worker"),
    Fault("SIGKILL while the record is written", True, "PutDone hang", "PUT hang", _RECORD, "worker"),
    Fault("SIGKILL after the record, before the renames", False, "Mv hang", "MOVE hang", victim="worker"),
    Fault("upload is refused", False, "PrepareToPut SRM_FAILURE", "PUT 500"),
    Fault("upload gets no answer", False, "PrepareToPut hang", "PUT hang"),
    Fault("upload is truncated", False, "PutDone truncate", "PUT cut"),
    Fault("upload has a changed byte", False, "PutDone corrupt", "PUT flip"),
    Fault("upload is busy", False, "Ls SRM_FILE_BUSY", "PROPFIND 503"),
    Fault("reply to an upload is lost", False, "PutDone lose-reply", "PUT lose-reply"),
    Fault("reply to a rename is lost", False, "Mv lose-reply", "MOVE lose-reply"),
    Fault("record is truncated", False, "PutDone truncate", "PUT cut", _RECORD),
    Fault("connection drops at the record", False, "PrepareToPut drop", "PUT reset", _RECORD),
)
KINDS = {
    "srm": _ANYWHERE,
    "davs": (
        *_ANYWHERE,
        Fault("SIGKILL while a checkpoint is saved", True, "", "PUT hang", _CHECKPOINT, "worker"),
        Fault("checkpoint is truncated", False, "", "PUT cut", _CHECKPOINT),
        Fault("download of a temp output is cut", False, "", "GET cut", _TEMP),
        Fault("deletion of a temp output is refused", False, "", "DELETE 503", _TEMP),
        Fault("reply to the deletion of a temp output is lost", False, "", "DELETE lose-reply", _TEMP),
    ),
}

Schedule = dict[tuple[int, int], Fault]
"""By event, and by its execution, which counts from 1. The part before the checkpoint is 0."""


def schedule(events: int, share: float, kinds: Sequence[Fault], chance: random.Random) -> Schedule:
    """A share of the first executions, and of those that they make necessary. The kinds take turns."""
    faults: Schedule = {}
    due, run = list(range(events)), 1
    while hit := chance.sample(due, round(len(due) * share)):
        for event in hit:
            fault = kinds[len(faults) % len(kinds)]
            while run > 1 and fault.path == _CHECKPOINT:  # it is saved by then
                fault = chance.choice(kinds)
            faults[event, 0 if fault.path == _CHECKPOINT else run] = fault
        due = [event for event in hit if (event, run) in faults and faults[event, run].loses_bytes]
        run += 1
    return faults


class Saboteur:
    """A payload whose turn has come says so in a pipe, and waits while its file in faults/ exists."""

    def __init__(self, home: Path, faults: Schedule, site: Site, evict: Callable[[str], None]) -> None:
        self.delivered: Schedule = {}
        self._home, self._faults, self._site, self._evict = home, faults, site, evict
        (home / "faults").mkdir()
        for event, run in faults:
            (home / f"faults/{event}.{run}").touch()
        os.mkfifo(home / "requests")
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with open(os.open(self._home / "requests", os.O_RDWR)) as requests:
            for line in requests:
                *numbers, job = line.split(maxsplit=4)
                arguments = (*map(int, numbers), job.strip())
                threading.Thread(target=self._strike, args=arguments, daemon=True).start()

    def _strike(self, event: int, run: int, worker: int, payload: int, job: str) -> None:
        fault = self._faults[event, run]
        if spoiled := getattr(fault, self._site.protocol):
            call, effect = spoiled.split()
            hangs = self._site.inject(call, effect, fault.path.format(event=event))
            (self._home / f"faults/{event}.{run}").unlink()
            while fault.victim and not hangs():
                time.sleep(0.5)
        if fault.victim == "job":
            self._evict(job)
        elif fault.victim == "worker":
            os.kill(worker, signal.SIGKILL)
        elif fault.victim == "payload":
            os.kill(payload, signal.SIGSEGV)
        self.delivered[event, run] = fault
