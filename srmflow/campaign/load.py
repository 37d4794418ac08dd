"""Loads a campaign file. Every fault in it is found here, before anything is written."""

import graphlib
import math
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign import groups, lists, schema
from srmflow.campaign.collisions import check_paths
from srmflow.campaign.complaints import at, choices
from srmflow.campaign.environment import Environments
from srmflow.campaign.model import Campaign, Policy
from srmflow.campaign.parse import parse_campaign
from srmflow.campaign.templates import RESERVED
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.settings import Transfer
from srmflow.tasks.ledger import Ledger, foresee
from srmflow.tasks.spec import EVENTS, Member, Spec
from srmflow.tasks.workflow import Workflow

MAX_COMBINATIONS = 2_000
MAX_STEPS = 100
MAX_OUTPUTS = 10_000_000
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_VALUE = re.compile(r"(?!batch\d+$)[A-Za-z0-9+-][A-Za-z0-9_.+-]{0,63}")


def load_campaign(file: str | os.PathLike[str] = "srmflow.toml") -> Campaign:
    """Read and check a campaign file. Raises `UsageError`."""
    table = parse_campaign(Path(file))
    path = Path(os.path.abspath(file))
    with at(path.name):
        campaign = _build(path, table)
        check_paths(Workflow(campaign.spec, foresee(Ledger(), campaign.spec)))
    return campaign


def load_outline(file: str | os.PathLike[str]) -> Campaign:
    """Enough to find the campaign's jobs, whatever has become of its scripts and lists. It has no tasks."""
    table = parse_campaign(Path(file))
    with at(Path(file).name):
        return _outline(Path(os.path.abspath(file)), table)


def _outline(file: Path, table: schema.CampaignTable) -> Campaign:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}", table.name):
        raise UsageError(f"name: {table.name!r} cannot name a campaign", "Use letters, digits and _ . + -")
    with at("storage"):
        spec = Spec(table.name, _storage(table.storage, file.parent), ())
    with at("manifest"):
        spec = replace(spec, manifest=_storage(table.manifest, file.parent) if table.manifest else "")
    state_dir = file.parent / os.path.expanduser(table.submit.state_dir)
    submit, on_end = table.submit, tuple(map(str, table.submit.on_end or ()))
    return Campaign(file, spec, {}, state_dir, submit.command, submit.breaker, submit.schedd, on_end)


def _build(file: Path, table: schema.CampaignTable) -> Campaign:
    outline = _outline(file, table)
    base, events, storage = file.parent, table.events, outline.spec.storage
    source, members, notes = _source(events, base)
    columns = members[0] if source == "table" and events.per_job == 1 else {}
    matrix = _matrix(events.matrix, columns)
    spec = Spec(table.name, storage, (), _transfer(table.transfer), matrix, events.first, events.count or 0)
    spec = replace(spec, seed_base=events.seed_base, source=source, members=members, per_job=events.per_job)
    spec = replace(spec, manifest=outline.spec.manifest)
    listed = ["inputs"] * (source != "count") + ["input"] * (source == "files" and events.per_job == 1)
    environments = Environments(table.environment, base)
    context = groups.Context(base, not urls.is_local(storage), matrix, columns, listed, environments)
    defaults = Policy(condor=groups.merge_condor("condor", {}, table.condor, base))
    policies = {EVENTS: groups.make_policy(EVENTS, events, context, defaults)}
    made = {EVENTS: groups.make_events(events, policies[EVENTS], context)}
    for name in _in_order(table.steps):
        step = table.steps[name]
        inherited = replace(policies[EVENTS], condor=defaults.condor)
        policies[name] = groups.make_policy(f"steps.{name}", step, context, inherited)
        made[name] = groups.make_step(
            name, step, policies[name], [made[parent] for parent in step.after], context
        )
    spec = replace(spec, groups=tuple(made.values()), renamed_from=table.renamed_from)
    _check_size(spec)
    growing = {"storage": Path(storage), "manifest": Path(spec.manifest or storage)}
    _check_shipped(policies, growing | {"submit.state_dir": outline.state_dir})
    return replace(outline, spec=spec, policies=policies, notes=tuple(notes))


def _check_shipped(policies: Mapping[str, Policy], growing: Mapping[str, Path]) -> None:
    """Each run would change such a shipped folder, and so make every result stale."""
    for name, source in (item for policy in policies.values() for item in policy.ship.items()):
        for key, folder in growing.items():
            if Path(os.path.normpath(folder)).is_relative_to(source):
                raise UsageError(f"{key}: it lies in {name}, which is under `ship`", "Move one of them.")


def _storage(text: str, base: Path) -> str:
    """Nearly any text can name a folder, so a slip must be caught before it becomes one."""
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


def _source(events: schema.EventsTable, base: Path) -> tuple[str, tuple[Member, ...], list[str]]:
    given = [name for name in ("count", "files", "table") if getattr(events, name) is not None]
    if len(given) != 1:
        raise UsageError(
            f"events.{(given or ['count'])[-1]}: give exactly one of count, files and table",
            "Keep one." if given else "Add one, such as count = 100.",
        )
    source = given[0]
    if source == "count":
        if events.per_job != 1:
            raise UsageError(
                "events.per_job: it needs `files` or `table`", "For many events in a job, use `bundle`."
            )
        return source, (), []
    if events.first:
        raise UsageError(f"events.first: events from `{source}` are numbered from 0", "Remove it.")
    path = base / os.path.expanduser(getattr(events, source))
    with at(f"events.{source}"):
        members, notes = lists.without_repeats(
            path, (lists.read_files if source == "files" else lists.read_table)(path)
        )
        if source == "table" and (taken := set(members[0]) & set(RESERVED)):
            raise UsageError(
                f"{{{min(taken)}}} is srmflow's own placeholder", "Give that column another name."
            )
    return source, members, notes


def _matrix(table: Mapping[str, list[str | int | float]], columns: Member) -> dict[str, tuple[str, ...]]:
    matrix = {name: tuple(map(str, table[name])) for name in sorted(table)}
    for name, values in matrix.items():
        with at(f"events.matrix.{name}"):
            if not (name.isidentifier() and name.isascii()) or name in RESERVED or name in columns:
                raise UsageError("this cannot name a placeholder, or is taken", "Use letters, digits and _.")
            for value in values:
                if not _VALUE.fullmatch(value):
                    raise UsageError(
                        f"the value {value!r} cannot be part of a task's id",
                        "Use up to 64 letters, digits and _ . + -, with no _ or . in front.",
                    )
            if len(set(values)) != len(values):
                raise UsageError(f"{max(values, key=values.count)!r} is there twice", "Remove one.")
    if math.prod(map(len, matrix.values())) > MAX_COMBINATIONS:
        raise UsageError(
            f"events.matrix: over {MAX_COMBINATIONS:,} combinations", "Use a `table` of parameters."
        )
    return matrix


def _transfer(table: schema.TransferTable) -> Transfer:
    given = {name: value for name, value in msgspec.structs.asdict(table).items() if value is not None}
    for name in given.keys() & {"timeout", "patience"}:
        with at(f"transfer.{name}"):
            given[name] = groups.duration(given[name])
    return Transfer(**given)


def _in_order(steps: Mapping[str, schema.StepTable]) -> list[str]:
    if len(steps) > MAX_STEPS:
        raise UsageError(f"steps: over {MAX_STEPS} steps", "Let `per` split one step, or split the campaign.")
    for name, step in steps.items():
        if not _WORD.fullmatch(name) or name == EVENTS:
            raise UsageError(f"steps.{name!r}: this cannot name a step", "Use letters, digits, _ and -.")
        for parent in step.after:
            if parent != EVENTS and parent not in steps:
                raise UsageError(
                    f"steps.{name}.after: there is no step {parent!r}", choices(parent, [EVENTS, *steps])
                )
    try:
        order = graphlib.TopologicalSorter({name: step.after for name, step in steps.items()}).static_order()
        return [name for name in order if name != EVENTS]
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise UsageError(
            f"steps.{cycle[0]}.after: the steps form a cycle: {' -> '.join(cycle)}",
            "Take one out of an `after`.",
        ) from None


def _check_size(spec: Spec) -> None:
    events = spec.count or math.ceil(len(spec.members) / spec.per_job)
    tasks = outputs = 0
    for group in spec.groups:
        size = math.prod(len(spec.matrix[name]) for name in group.per) * (events if group.per_event else 1)
        tasks, outputs = tasks + size, outputs + size * len(group.outputs)
    for what, number, limit in (("tasks", tasks, schema.MAX_TASKS), ("outputs", outputs, MAX_OUTPUTS)):
        if number > limit:
            raise UsageError(
                f"events.{spec.source}: {number:,} {what} are over the limit of {limit:,}",
                "Split the campaign.",
            )
