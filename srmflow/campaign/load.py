"""Loads a campaign file. Every fault in it is found here, before anything is written."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign import schema
from srmflow.campaign.collisions import check_paths
from srmflow.campaign.graph import Graph
from srmflow.campaign.key_errors import at
from srmflow.campaign.model import Campaign, Policy
from srmflow.campaign.parse import parse_campaign
from srmflow.campaign.policies import duration
from srmflow.campaign.sources import Sources
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.settings import Transfer
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.samples import RUCIO, Sample
from srmflow.tasks.spec import Spec
from srmflow.tasks.windows import Window, windows_of
from srmflow.tasks.workflow import Workflow

MAX_OUTPUTS = 10_000_000


def load_campaign(file: str | os.PathLike[str] = "srmflow.toml") -> Campaign:
    """Read and check a campaign file. Raises `UsageError`."""
    table = parse_campaign(Path(file))
    path = Path(os.path.abspath(file))
    with at(path.name):
        campaign = _build(path, table)
        check_tasks(replace(campaign.spec, samples=tuple(map(_with_stand_ins, campaign.spec.samples))))
    return campaign


def check_tasks(spec: Spec) -> None:
    _check_size(spec)
    check_paths(Workflow(spec, projected(Ledger(), spec)))


def _with_stand_ins(sample: Sample) -> Sample:
    """The sample with two made-up members, if only Rucio or another campaign knows the real ones."""
    if sample.rucio:
        return replace(sample, members=({"file": f"{RUCIO}0"}, {"file": f"{RUCIO}1"}), per_job=1)
    members = tuple({"task": str(number), "name": ""} for number in range(2))
    return replace(sample, members=members, per_job=1) if sample.upstream else sample


def load_without_tasks(file: str | os.PathLike[str]) -> Campaign:
    """Enough of a campaign to find its jobs, whatever has become of its scripts and lists."""
    table = parse_campaign(Path(file))
    with at(Path(file).name):
        return _without_tasks(Path(os.path.abspath(file)), table)


def _without_tasks(file: Path, table: schema.CampaignTable) -> Campaign:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}", table.name):
        raise UsageError(f"name: {table.name!r} cannot name a campaign", "Use letters, digits and _ . + -")
    with at("storage"):
        spec = Spec(table.name, _storage(table.storage, file.parent), ())
    with at("manifest"):
        spec = replace(spec, manifest=_storage(table.manifest, file.parent) if table.manifest else "")
    with at("fallback"):
        spec = replace(spec, fallback=_storage(table.fallback, file.parent) if table.fallback else "")
        if f"{spec.fallback}/".startswith(f"{spec.storage}/"):
            raise UsageError("it lies in `storage`, so it is down whenever that is", "Name another storage.")
    return Campaign(file, spec, {}, file.parent / os.path.expanduser(table.submit.state_dir), table.submit)


def _build(file: Path, table: schema.CampaignTable) -> Campaign:
    bare = _without_tasks(file, table)
    base, storage = file.parent, bare.spec.storage
    sources = Sources(base, lambda text: _storage(text, base))
    graph = Graph(table, sources.samples(table), base, grid=not urls.is_local(storage))
    spec = replace(bare.spec, transfer=_transfer(table.transfer), renamed_from=table.renamed_from)
    spec = replace(spec, groups=tuple(graph.groups.values()), samples=tuple(graph.samples))
    growing = {"storage": Path(storage), "manifest": Path(spec.manifest or storage)}
    growing["fallback"] = Path(spec.fallback or storage)
    _check_shipped(graph.policies, growing | {"submit.state_dir": bare.state_dir})
    notes = tuple(dict.fromkeys(sources.notes))
    return replace(
        bare,
        spec=spec,
        policies=graph.policies,
        notes=notes,
        sources=(*sources.files, *graph.environments.brought),
        describe=table.describe,
    )


def _check_shipped(policies: Mapping[str, Policy], growing: Mapping[str, Path]) -> None:
    """Refuse a shipped folder that each run would change, which would make every result stale."""
    for name, source in (item for policy in policies.values() for item in policy.ship.items()):
        for key, folder in growing.items():
            if Path(os.path.normpath(folder)).is_relative_to(source):
                raise UsageError(f"{key}: it lies in {name}, which is under `ship`", "Move one of them.")


def _storage(text: str, base: Path) -> str:
    """A storage's address. Nearly any text can name a folder, so a slip must be caught before it is one."""
    if found := re.search(r"[$`{<]", text):
        raise UsageError(f"{found[0]} is not expanded here", "Write the address out in full.")
    if found := re.match(r"\s*(?!file)(\w+:///)", text, re.IGNORECASE):  # as an unset variable leaves it
        raise UsageError(f"{found[1]} has no valid host", "Write it like root://se.example.org//path.")
    storage = urls.resolve(text, base)
    head = re.match(rf"\s*((?:[a-z0-9-]+\.){{2,}}[a-z]{{2,}}/|(?:{'|'.join(urls.SCHEMES)});?//|[\"'])", text)
    if head and not os.path.isdir(storage):
        raise UsageError(
            f"an address that starts with {head[1]} would be a local folder",
            "Write it like root://se.example.org//path, or start a folder with ./",
        )
    return storage


def _transfer(table: schema.TransferTable) -> Transfer:
    given = {name: value for name, value in msgspec.structs.asdict(table).items() if value is not None}
    for name in given.keys() & {"timeout", "patience"}:
        with at(f"transfer.{name}"):
            given[name] = duration(given[name])
    return Transfer(**given)


def _check_size(spec: Spec) -> None:
    tasks = outputs = 0
    windows: dict[str, list[tuple[Sample, Window]]] = {}
    for sample in spec.samples:
        windows.setdefault(sample.group, []).extend((sample, window) for window in sample.windows())
    every = [window for some in windows.values() for window in some]
    for group in {group.family: group for group in spec.groups}.values():
        for one, _ in windows_of(group, windows[group.family] if group.is_events else every):
            size = (one.count or math.ceil(len(one.members) / one.per_job)) if one and group.per_event else 1
            tasks, outputs = tasks + size, outputs + size * len(group.outputs)
    for what, number, limit in (("tasks", tasks, schema.MAX_TASKS), ("outputs", outputs, MAX_OUTPUTS)):
        if number > limit:
            key = "samples" if spec.samples[0].name else f"events.{spec.samples[0].source}"
            raise UsageError(
                f"{key}: {number:,} {what} are over the limit of {limit:,}", "Split the campaign."
            )
