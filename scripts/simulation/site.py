"""A storage backend with the faults of real sites. Each call is a step of the schedule."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from simulation.chance import Question
from simulation.disk import Disk, Watcher, url_of
from simulation.listings import MANIFEST as MANIFEST
from simulation.listings import Row, spoil
from simulation.scheduler import Process, Scheduler
from srmflow.manifest import names
from srmflow.storage.backend import Entry, Listing
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import LEDGER

T = TypeVar("T")

TASK = "events/0"
_LEDGER = url_of(LEDGER)
_TASK_FOLDER = url_of(names.locate(TASK)[0])
_CAP = 1000
_CROWD = [(f"other{number}", 0, 0) for number in range(_CAP - 2)]
LAG = 2.9
"""Seconds for which a new name may be "not found". The product's second looks last for 3."""
OUTAGE = 900.0
MAX_FAULTS = 4
"""For one process. The product gives up on a file that comes out corrupt five times in a row."""
_CHANGE_FAULTS = ("refused", "lost reply", "late effect", "late visibility")
_WRITE_FAULTS = (
    "refused",
    "lost reply",
    "late effect",
    "late visibility",
    "torn",
    "cut",
    "flipped",
    "outage",
)


@dataclass(frozen=True)
class Habits:
    rename: str = "replaces"
    """Onto a name that exists it `replaces`, or `refuses` as SRM does. Or there is `none`."""
    delete: bool = True
    checksums: bool = True
    crowded: bool = False
    """Other tasks have left room for two entries, before the listing of the task's folder is cut short."""
    objects: bool = False
    conditions: bool = True
    """Whether an object store heeds `If-None-Match` and `Content-MD5`."""


OBJECT_SITES = ("s3", "s3 without conditions")
SITES = {
    "replaces": Habits(),
    "refuses": Habits("refuses"),
    "no rename": Habits("none"),
    "create only": Habits("none", delete=False),
    "no checksums": Habits(checksums=False),
    "crowded": Habits(crowded=True),
    "s3": Habits(objects=True),
    "s3 without conditions": Habits(objects=True, conditions=False),
}


class Site:
    def __init__(self, disk: Disk, habits: Habits, scheduler: Scheduler, watcher: Watcher) -> None:
        self._disk = disk
        self._habits = habits
        self._scheduler = scheduler
        self._watcher = watcher
        self._unfinished: set[str] = set()
        self.outage_ends = 0.0
        self.leaves_no_file: Callable[[], bool] = lambda: False
        """Whether the task lacks the file that a commit renames last, for which a job asks by name."""
        self.faults: list[str] = []
        self.log: Callable[[str], None] | None = None

    def stat(self, url: str) -> Entry:
        return self._ask("stat", url, self._disk.stat)

    def read(self, url: str) -> bytes:
        return self._ask("read", url, self._disk.read)

    def checksum(self, url: str) -> str:
        if not self._habits.checksums:
            raise StorageError(Fault.UNSUPPORTED, "checksum", url)
        return self._ask("checksum", url, self._disk.checksum)

    def download(self, url: str, local: Path, size: int) -> None:
        local.write_bytes(self.read(url))

    def listdir(self, url: str) -> Listing:
        """Any listing ends at the cap, and may be spoiled."""
        self._begin("list", url, ("refused",), changes=False)
        if url == _LEDGER:
            return Listing(["0"], [1], [0])
        rows: list[Row] = list(_CROWD) if self._habits.crowded and url == _TASK_FOLDER else []
        try:
            rows += zip(*self._disk.listdir(url), strict=True)
        except StorageError:
            if not rows:
                raise
        process = self._scheduler.current
        fault, shown = spoil(self._scheduler, url, rows[:_CAP], self.leaves_no_file())
        if fault:
            process.faults += 1
            self.faults.append(fault if url.startswith(MANIFEST) else "short listing of outputs")
            if self.log:
                self.log(f"  [{fault}: {len(shown)} of {len(rows)} entries]")
        listing = Listing(*map(list, zip(*shown, strict=True))) if shown else Listing([], [], [])
        process.listed[url] = listing.names
        return listing

    def upload(self, local: Path, url: str) -> None:
        self.write(url, local.read_bytes())

    def write(self, url: str, data: bytes) -> None:
        """In two steps, between which the file is there and incomplete."""
        fault = self._begin("write", url, _WRITE_FAULTS, changes=True)
        if fault == "outage" and not self.outage_ends:  # the name server answers, the data servers do not
            self.outage_ends = self._scheduler.now + OUTAGE
        if fault == "late visibility":
            self._hide(url)
        assert url not in self._disk.files, f"{url} is written twice"
        self._scheduler.current.created.add(url)
        self._unfinished.add(url)
        self._put(url, b"" if self._habits.rename == "refuses" else data[: len(data) // 2])
        if fault == "torn" or self._scheduler.now < self.outage_ends:
            self._scheduler.current.faults += 1
            raise StorageError(Fault.TRANSIENT, "write", url)
        self._scheduler.step(changes=True)
        arrived = {"cut": data[:-1], "flipped": data[:-2] + b"~" + data[-1:]}.get(fault, data)

        def finish() -> None:
            self._unfinished.discard(url)
            if url in self._disk.files:
                self._put(url, arrived)

        self._carry_out(fault, url, finish)

    def rename(self, url: str, to: str) -> None:
        if self._habits.rename == "none":
            raise StorageError(Fault.PERMISSION, "rename", url)
        fault = self._begin("rename", f"{url} to {to}", _CHANGE_FAULTS, changes=True)

        def move() -> None:
            files = self._disk.files
            self._disk.read(url)
            if (replaced := files.get(to)) is not None and self._habits.rename == "refuses":
                raise StorageError(Fault.EXISTS, "rename", to)
            if fault == "late visibility" and replaced is None:
                self._hide(to)
            files[to] = files.pop(url)
            self._watcher("rename", to, replaced)

        self._carry_out(fault, url, move)

    def remove(self, url: str) -> None:
        if not self._habits.delete:
            raise StorageError(Fault.PERMISSION, "remove", url)

        def unlink() -> None:
            self._disk.read(url)
            self._watcher("remove", url, self._disk.files.pop(url))

        self._carry_out(self._begin("remove", url, _CHANGE_FAULTS[:3], changes=True), url, unlink)

    def makedirs(self, url: str) -> None:
        """Folders need no making here."""
        assert not self._scheduler.current.has_lost_storage, f"{url} is made anew on a storage that has gone"

    def _ask(self, operation: str, url: str, answer: Callable[[str], T]) -> T:
        self._begin(operation, url, ("refused",), changes=False)
        if self._habits.rename == "refuses" and url in self._unfinished:  # SRM calls such a file busy
            self._disk.read(url)
            raise StorageError(Fault.TRANSIENT, operation, url)
        return answer(url)

    def _begin(self, operation: str, url: str, faults: tuple[str, ...], *, changes: bool) -> str:
        scheduler = self._scheduler
        scheduler.step(changes=changes)
        process, fault = scheduler.current, ""
        question = Question.FAULT if len(faults) > 1 else Question.REFUSAL
        if process.faults < MAX_FAULTS and (way := scheduler.chance.deviation(question, len(faults))):
            fault = faults[way - 1]
            process.faults += 1
            self.faults.append(fault)
        if not process.has_lost_storage and scheduler.chance.deviation(Question.VANISH, 1):
            process.has_lost_storage = True
            self.faults.append("storage gone")
        if process.has_lost_storage:
            process.faults += 1
            fault = "storage gone"
        if self.log:
            self.log(f"{operation} {url}  [{fault}]" if fault else f"{operation} {url}")
        if fault == "storage gone":
            raise StorageError(Fault.ABSENT, operation, url)
        if fault == "refused":
            raise StorageError(Fault.TRANSIENT, operation, url)
        return fault

    def _carry_out(self, fault: str, url: str, effect: Callable[[], None]) -> None:
        def belatedly() -> None:
            with suppress(StorageError):
                effect()

        if fault == "late effect":  # the client gives up, and the server gets round to it whenever it likes
            asker, now = self._scheduler.current, self._scheduler.now
            server = Process(f"server for {asker.name}", asker.role, now + 1, created=asker.created)
            server.listed = dict(asker.listed)
            self._scheduler.spawn(server, belatedly)
        else:
            effect()
        if fault in ("lost reply", "late effect"):
            raise StorageError(Fault.TRANSIENT, "reach", url)

    def _put(self, url: str, data: bytes) -> None:
        self._disk.files[url] = data
        self._watcher("write", url, None)

    def _hide(self, url: str) -> None:
        def show() -> None:
            self._disk.hidden.discard(url)
            self._watcher("show", url, None)

        self._disk.hidden.add(url)
        self._scheduler.after(LAG, show)
