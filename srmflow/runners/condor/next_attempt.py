"""What a node's failed attempts teach its next one: to ask for more, and to stay off some machines."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from srmflow.runners.condor import site_limits
from srmflow.runners.condor.layout import LEARNED, Limits
from srmflow.runners.condor.removal import Ad
from srmflow.runners.policy import growth
from srmflow.runners.policy.retry import NOT_THE_MACHINE
from srmflow.worker.result import AttemptResult

_COMMANDS = {"memory": "request_memory", "disk": "request_disk", "time": "srmflow_runtime"}
_ATTRIBUTES = {"memory": ("RequestMemory", "MemoryUsage"), "disk": ("RequestDisk", "DiskUsage")}
_BRIEFLY = 300
"""Seconds: a few negotiation cycles."""


@dataclass(frozen=True)
class Adjustments:
    """What a node's next attempt asks for, after its failures so far."""

    first: dict[str, float] = field(default_factory=dict)
    """By cause, the amount that first ran out."""
    requests: dict[str, int] = field(default_factory=dict)
    avoid: Sequence[str] = ()
    """Machines, the latest last."""
    avoid_seconds: int = 0
    time_limits: dict[str, str] = field(default_factory=dict)
    """The time limits that the site is told, by attribute."""

    @classmethod
    def load(cls, folder: Path, node: str) -> Self:
        try:
            return cls(**json.loads(_file(folder, node).read_text().partition("\n")[0].removeprefix("#")))
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, folder: Path, node: str) -> None:
        """Write them as submit commands, which the retry includes. The comment above them is for `load`."""
        lines = [f"# {json.dumps(asdict(self))}"]
        for cause, amount in self.requests.items():
            lines.append(f"{_COMMANDS[cause]} = {amount}{site_limits.UNITS.get(_COMMANDS[cause], '')}")
        lines += [f"My.{name} = {value}" for name, value in self.time_limits.items()]
        if self.avoid:
            names = ", ".join(map(json.dumps, self.avoid))
            waited = f"time() - MY.QDate > {self.avoid_seconds}"
            lines.append(f"srmflow_welcome = (!member(TARGET.Machine, {{{names}}}) || {waited})")
        _file(folder, node).write_text("\n".join(lines) + "\n")

    def grown(self, cause: str, ad: Ad, limits: Limits) -> Self:
        """Twice what ran out, or more if the job was seen to need more, up to `max_growth`."""
        if cause not in _COMMANDS or cause in limits.scheduled:
            return self
        if cause == "time":
            had, used = self.requests.get(cause, limits.max_runtime), 0
        else:
            had, used = (ad.get(name, 0) for name in _ATTRIBUTES[cause])
        first = self.first.get(cause, had)
        amount = growth.larger(had=had, used=used, first=first, max_growth=limits.max_growth)
        if amount is None:
            return self
        requests = {**self.requests, cause: amount}
        raised = site_limits.longer(ad, amount / had) if cause == "time" else {}
        told = self.time_limits | {
            name: value for name, value in raised.items() if name not in limits.scheduled
        }
        return replace(self, first={**self.first, cause: first}, requests=requests, time_limits=told)

    def avoiding_machine(
        self, failure: AttemptResult, pool: Collection[str], proven: Collection[str], limits: Limits
    ) -> Self:
        """Add the failure's machine to `avoid`. It waits long only if one that is `proven` remains."""
        if failure.cause in NOT_THE_MACHINE or not _is_machine_name(failure.host):
            return self
        avoid = [*(host for host in self.avoid if host != failure.host), failure.host]
        while pool and set(pool) <= set(avoid):
            del avoid[0]
        seconds = limits.max_idle / 2
        if set(proven) <= set(avoid):
            seconds = min(seconds, _BRIEFLY)
        return replace(self, avoid=avoid, avoid_seconds=int(seconds))

    def news(self, before: Self, cause: str) -> str:
        """What the retry gets more of, as an addition to the failure's message."""
        if self.time_limits != before.time_limits:
            return "; the retry gets " + ", ".join(f"{name} = {v}" for name, v in self.time_limits.items())
        amount = self.requests.get(cause)
        return (
            f"; the retry gets {amount} {growth.UNITS[cause]}" if amount != before.requests.get(cause) else ""
        )


def _file(folder: Path, node: str) -> Path:
    return folder / LEARNED / f"{node}.inc"


def _is_machine_name(host: str) -> bool:
    """Whether the name is safe in a submit file. It comes from the job."""
    return host.isascii() and host.translate(str.maketrans("", "", ".-_")).isalnum()
