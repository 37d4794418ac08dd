"""Checks where the events come from: `[events]` alone, `[samples]`, or a fileset."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign import lists, printouts, schema
from srmflow.campaign.fileset import Dataset, read_fileset
from srmflow.campaign.key_errors import at
from srmflow.campaign.templates import RESERVED, as_texts
from srmflow.campaign.variations import variation, with_until
from srmflow.errors import UsageError
from srmflow.tasks.samples import EVENTS, SAMPLE, Sample, Upstream

MAX_COMBINATIONS = 2_000
SOURCES = ("count", "files", "table")
_VALUE = re.compile(r"(?!batch\d+$)[A-Za-z0-9+-][A-Za-z0-9_.+-]{0,63}")


class Sources:
    """Reads the samples, and keeps the `notes` and the local `files` that this takes."""

    def __init__(self, base: Path, address: Callable[[str], str]) -> None:
        self._base = base
        self._address = address
        self.notes: list[str] = []
        self.files: list[Path] = []

    def samples(self, table: schema.CampaignTable) -> list[tuple[Sample, schema.EventsTable]]:
        """Each sample with its table, in which it has inherited from `[events]`."""
        found = list(self._samples(table.events, table.samples))
        if sum(math.prod(map(len, sample.matrix.values())) for sample, _ in found) > MAX_COMBINATIONS:
            where = "samples" if found[0][0].name else "events.matrix"
            raise UsageError(
                f"{where}: over {MAX_COMBINATIONS:,} combinations", "Use a `table` of parameters."
            )
        return found

    def _samples(
        self, events: schema.EventsTable, tables: Mapping[str, schema.SampleTable]
    ) -> Iterator[tuple[Sample, schema.EventsTable]]:
        datasets = self._datasets(events)
        names = list({**datasets, **tables})
        with at("samples"):
            for name in names:
                _check_value(name)
        varied = {name: table for name, table in tables.items() if table.seeds_of}
        plain = {name: tables.get(name, events) for name in names if name not in varied}
        if plain:
            samples = dict(self._named_samples(events, plain, datasets))
            origins = {name: sample for name, sample in samples.items() if name != EVENTS}
        else:
            origins = samples = {EVENTS: self._sample(Sample(), events, events)}
            yield samples[EVENTS], events
        for name in names:
            if name in plain:
                yield samples[name], plain[name]
                continue
            if name in datasets:
                raise UsageError(f"samples.{name}.seeds_of: it has its files from the fileset", "Remove it.")
            sample = variation(name, varied[name], events, origins)
            sample = replace(sample, values={**sample.values, **as_texts(varied[name].values)})
            _check_placeholders(sample)
            yield sample, varied[name]

    def _named_samples(
        self,
        events: schema.EventsTable,
        tables: Mapping[str, schema.EventsTable],
        datasets: Mapping[str, Dataset],
    ) -> Iterator[tuple[str, Sample]]:
        """Those that are no variations. One without a source takes that of `[events]`."""
        shared = _given(events)
        if shared and all(_given(tables[name]) for name in tables.keys() - datasets.keys()):
            raise UsageError(f"events.{shared[0]}: each sample has a source of its own", "Remove it.")
        for name, table in tables.items():
            if table is not events and table.fileset is not None:
                raise UsageError(f"samples.{name}.fileset: a fileset makes samples", "Move it to [events].")
            if name not in datasets and not _given(table):
                table = msgspec.structs.replace(table, **{key: getattr(events, key) for key in shared})
            yield name, self._sample(Sample(name), table, events, datasets.get(name))

    def _datasets(self, events: schema.EventsTable) -> dict[str, Dataset]:
        if events.fileset is None:
            return {}
        with at("events.fileset"):
            datasets, notes = read_fileset(self._path(events.fileset))
        self.notes += notes
        return {dataset.name: dataset for dataset in datasets}

    def _path(self, text: str) -> Path:
        self.files.append(self._base / os.path.expanduser(text))
        return self.files[-1]

    def _sample(
        self,
        sample: Sample,
        table: schema.EventsTable,
        events: schema.EventsTable,
        dataset: Dataset | None = None,
    ) -> Sample:
        key, given = sample.table, _given(table)
        if dataset is None:
            sample = self._with_source(sample, table)
        elif given and table is not events:
            raise UsageError(f"{key}.{given[0]}: this sample has its files from the fileset", "Remove it.")
        else:
            sample = replace(sample, source="files", members=dataset.members)
        # What only suits one kind of source may stand in [events], for the samples of that kind.
        if sample.source != "count":
            if table.first != (events.first if sample.name else 0):
                raise UsageError(f"{key}.first: events from a list are numbered from 0", "Remove it.")
            sample = replace(sample, per_job=table.per_job)
        elif table.per_job not in (1, events.per_job if sample.name else 1):
            raise UsageError(
                f"{key}.per_job: it needs `files` or `table`", "For many events in a job, use `bundle`."
            )
        if sample.source == "files" and table.stage:
            self.notes += printouts.logical_names(member["file"] for member in sample.members)
        own = as_texts(table.values)
        if dataset:  # its metadata stand above the values of [events], and below those of its own table
            own |= {k: v for k, v in dataset.values.items() if table.values.get(k) == events.values.get(k)}
            _refuse_unset(dataset, table, own)
        matrix = {name: tuple(map(str, table.matrix[name])) for name in sorted(table.matrix)}
        sample = replace(sample, seed_base=events.seed_base, matrix=matrix, values=own)
        if table is not events and table.seed_base is not None:
            sample = replace(sample, seed_base=table.seed_base, has_own_base=True)
        _check_placeholders(sample)
        return with_until(sample, table, events)

    def _with_source(self, sample: Sample, table: schema.EventsTable) -> Sample:
        key, given = sample.table, _given(table)
        if len(given) != 1:
            raise UsageError(
                f"{key}.{(given or ['count'])[-1]}: give exactly one of count, files and table",
                "Keep one." if given else "Add one, such as count = 100.",
            )
        if table.count:
            return replace(sample, first=table.first, count=table.count)
        source = given[0]
        with at(f"{key}.{source}"):
            if isinstance(table.files, schema.UpstreamTable):
                return self._from_elsewhere(sample, table.files)
            path = self._path(getattr(table, source))
            read = lists.read_files if source == "files" else lists.read_table
            members, notes = lists.with_notes(path, read(path), keep_repeats=source == "table")
            reserved = {*RESERVED, SAMPLE} if sample.name else {*RESERVED}
            if source == "table" and (taken := set(members[0]) & reserved):
                raise UsageError(
                    f"{{{min(taken)}}} is srmflow's own placeholder", "Give that column another name."
                )
        self.notes += notes
        return replace(sample, source=source, members=members)

    def _from_elsewhere(self, sample: Sample, table: schema.UpstreamTable) -> Sample:
        if sum(map(bool, (table.rucio, table.campaign, table.storage))) != 1:
            raise UsageError(
                "give exactly one of campaign and storage, or rucio",
                'Such as campaign = "../mc/srmflow.toml".',
            )
        if table.rucio:
            return replace(sample, source="files", rucio=_rucio_names(table), rses=table.rses)
        if table.rses:
            raise UsageError("`rses` needs `rucio`", "Remove it.")
        return replace(sample, source="campaign", upstream=self._upstream(table))

    def _upstream(self, table: schema.UpstreamTable) -> Upstream:
        tasks, globs = ((one,) if isinstance(one, str) else tuple(one) for one in (table.tasks, table.name))
        if table.storage:
            return Upstream("", self._address(table.storage), tasks, globs)
        path = Path(os.path.normpath(self._base / os.path.expanduser(table.campaign)))
        return Upstream(str(path / "srmflow.toml" if path.is_dir() else path), "", tasks, globs)


def _rucio_names(table: schema.UpstreamTable) -> tuple[str, ...]:
    if table.tasks or table.name:
        raise UsageError("`tasks` and `name` belong to another campaign, not to `rucio`", "Remove them.")
    names = tuple(map(str.strip, [table.rucio] if isinstance(table.rucio, str) else table.rucio))
    for name in names:
        if not re.fullmatch(r"[^\s:]+:\S+", name):
            raise UsageError(f"{name!r} has no scope, or a space", "Write it like data24:physics_Main.r123.")
    return names


def columns(sample: Sample) -> Mapping[str, str]:
    """A row of the sample's table, if its columns are placeholders."""
    return sample.members[0] if sample.source == "table" and sample.per_job == 1 else {}


def _refuse_unset(dataset: Dataset, table: schema.EventsTable, values: Mapping[str, str]) -> None:
    for name in dataset.unset:
        if name not in values and re.search(rf"(?<!{{){{{name}}}", repr(table)):
            raise UsageError(
                f"events.fileset: {{{name}}} is null for the sample {dataset.name}",
                f"Fill it in there, or give it under [samples.{dataset.name}]: values = {{ {name} = 1 }}.",
            )


def _given(table: schema.EventsTable) -> list[str]:
    return [name for name in SOURCES if getattr(table, name) is not None]


def _check_placeholders(sample: Sample) -> None:
    taken = {*columns(sample), *([SAMPLE] if sample.name else [])}
    check_placeholders(sample.table, sample.matrix, sample.values, taken)


def check_placeholders(
    key: str, matrix: Mapping[str, Sequence[str]], values: Mapping[str, str], taken: Collection[str]
) -> None:
    """Check the names and values in `matrix` and `values` of the table `key`."""
    names = {*RESERVED, *taken}
    for kind, name in [*(("matrix", name) for name in matrix), *(("values", name) for name in values)]:
        with at(f"{key}.{kind}.{name}"):
            if not (name.isidentifier() and name.isascii()) or name in names:
                raise UsageError("this cannot name a placeholder, or is taken", "Use letters, digits and _.")
            names.add(name)
            if "\0" in values.get(name, ""):
                raise UsageError("the text holds a NUL character", "Remove it.")
            column = matrix.get(name, ())
            for value in column:
                _check_value(value)
            if len(set(column)) != len(column):
                raise UsageError(f"{max(column, key=column.count)!r} is there twice", "Remove one.")


def _check_value(value: str) -> None:
    if not _VALUE.fullmatch(value):
        raise UsageError(
            f"the value {value!r} cannot be part of a task's id",
            "Use up to 64 letters, digits and _ . + -, with no _ or . in front.",
        )
