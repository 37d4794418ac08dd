"""The file that tells a plan's jobs about the campaign, laid out so that a job reads only its own part.

Its first line is JSON with all that is short. Each list, which may have 200,000 entries, follows in lines
of a few entries each, and the first line has their positions.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Callable, NamedTuple, TypeVar

from srmflow.tasks.acceptances import spans_of
from srmflow.tasks.ledger import Ledger
from srmflow.tasks.samples import Feed, RucioFile
from srmflow.tasks.spec import Spec
from srmflow.tasks.takeover import Claim
from srmflow.tasks.workflow import EventList, Workflow

T = TypeVar("T")
_PER_LINE = 100
_Read = Callable[[int], Any]
"""Gives the JSON of the line at a position."""


class JobFile(NamedTuple):
    workflow: Workflow
    claims: Mapping[str, Sequence[Claim]] | None = None
    """None if each worker must look for them itself."""
    remake: Sequence[str] = ()
    outlook: Mapping[str, bool] | None = None
    """See `finality.outlook_of`. None if the planner did not ask the storage."""

    def text(self) -> str:
        lines, workflow = _Lines(), self.workflow
        ledger, samples = workflow.ledger, workflow.spec.samples
        bare = tuple(replace(sample, members=(), feeds={}, rucio_files={}) for sample in samples)
        head = {
            "spec": replace(workflow.spec, samples=bare, transferred={}),
            "transferred": {name: lines.of_mapping(one) for name, one in workflow.spec.transferred.items()},
            "ledger": replace(
                ledger,
                chunks=lines.of_list(ledger.chunks),
                samples={
                    name: {**one, "chunks": lines.of_list(one["chunks"])}
                    for name, one in ledger.samples.items()
                },
            ),
            "lists": {
                sample.name: {
                    "numbers": spans_of(workflow.lists[sample.name].numbers),
                    "events": lines.of_list(workflow.lists[sample.name].members),
                    "members": lines.of_list(sample.members),
                    "feeds": lines.of_mapping(sample.feeds),
                    "rucio_files": lines.of_mapping(sample.rucio_files),
                }
                for sample in samples
                if sample.name in workflow.lists
            },
            "claims": None if self.claims is None else lines.of_mapping(self.claims),
            "remake": self.remake,
            "outlook": self.outlook,
        }
        return "".join([json.dumps(head, default=vars), "\n", *lines.positions])

    @classmethod
    def read(cls, path: Path) -> JobFile:
        with (path := path.absolute()).open("rb") as file:
            head, start = json.loads(file.readline()), file.tell()

        @cache
        def line(position: int) -> Any:
            with path.open("rb") as file:
                file.seek(start + position)
                return json.loads(file.readline())

        spec, ledger, lists = Spec.from_json(head["spec"]), Ledger(**head["ledger"]), head["lists"]
        ledger.chunks = _List(line, *head["ledger"]["chunks"])
        for recorded in ledger.samples.values():
            recorded["chunks"] = _List(line, *recorded["chunks"])
        samples = tuple(
            replace(
                sample,
                members=_List(line, *places["members"]),
                feeds=_Mapping(line, places["feeds"], lambda fields: Feed(*fields)),
                rucio_files=_Mapping(line, places["rucio_files"], _rucio_file),
            )
            if (places := lists.get(sample.name))
            else sample
            for sample in spec.samples
        )
        events = {
            name: EventList(_numbers(one["numbers"]), _List(line, *one["events"]))
            for name, one in lists.items()
        }
        claims = None if head["claims"] is None else _Mapping(line, head["claims"], _claims)
        transferred = {name: _Mapping(line, places, str) for name, places in head["transferred"].items()}
        spec = replace(spec, samples=samples, transferred=transferred)
        return cls(Workflow(spec, ledger, events), claims, head["remake"], head["outlook"])


def _rucio_file(fields: Sequence[Any]) -> RucioFile:
    return RucioFile(*fields)._replace(mirrors=tuple(fields[-1]))


def _claims(fields: Sequence[Any]) -> Sequence[Claim]:
    return [Claim(*claim) for claim in fields]


def _numbers(spans: Sequence[Sequence[int]]) -> Sequence[int]:
    ranges = [range(first, last + 1) for first, last in spans]
    return ranges[0] if len(ranges) == 1 else list(chain.from_iterable(ranges))


def _bucket(key: str, buckets: int) -> int:
    return zlib.crc32(key.encode("utf-8", "surrogatepass")) % buckets


class _Lines:
    """Collects the lines after the first. Equal ones are written once."""

    def __init__(self) -> None:
        self.positions: dict[str, int] = {}
        self._size = 0

    def _add(self, value: object) -> int:
        if (line := json.dumps(value) + "\n") not in self.positions:
            self.positions[line] = self._size
            self._size += len(line)  # it is ASCII
        return self.positions[line]

    def of_list(self, items: Sequence[Any]) -> Any:
        starts = range(0, len(items), _PER_LINE)
        return [len(items), [self._add(items[start : start + _PER_LINE]) for start in starts]]

    def of_mapping(self, items: Mapping[str, Any]) -> list[int]:
        buckets: list[dict[str, Any]] = [{} for _ in range(0, len(items), _PER_LINE)]
        for key, value in items.items():
            buckets[_bucket(key, len(buckets))][key] = value
        return list(map(self._add, buckets))


class _List(Sequence[Any]):
    """A list whose lines are read when they are needed."""

    def __init__(self, line: _Read, length: int, positions: Sequence[int]) -> None:
        self._line, self._length, self._positions = line, length, positions

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._line, self._positions))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(self._length)[index]]
        block, at = divmod(range(self._length)[index], _PER_LINE)
        return self._line(self._positions[block])[at]


class _Mapping(Mapping[str, T]):
    """A mapping whose lines are read when they are needed. A key's checksum says which line has it."""

    def __init__(self, line: _Read, positions: Sequence[int], convert: Callable[[Any], T]) -> None:
        self._line, self._positions, self._convert = line, positions, convert

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self._line, self._positions))

    def __getitem__(self, key: str) -> T:
        if not self._positions:
            raise KeyError(key)
        return self._convert(self._line(self._positions[_bucket(key, len(self._positions))])[key])
