"""Checks one table of events or of a step, and turns it into a `Group` and a `Policy`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from srmflow.campaign import schema, shipping
from srmflow.campaign.complaints import at, choices
from srmflow.campaign.environment import Environments
from srmflow.campaign.model import Policy
from srmflow.campaign.programs import check_program
from srmflow.campaign.submit_keys import anchored, as_checkpoint, check_submit_command
from srmflow.campaign.templates import checked
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.storage import urls
from srmflow.tasks.durations import seconds
from srmflow.tasks.paths import check_outputs, make_output, source_path
from srmflow.tasks.readiness import ALL
from srmflow.tasks.spec import EVENTS, Checkpoint, Group, Input, Output

Samples = Mapping[str, object]


@dataclass(frozen=True)
class Context:
    base: Path
    grid: bool
    matrix: Mapping[str, Sequence[str]]
    columns: Samples
    """A row of the table, if its columns are placeholders."""
    lists: Sequence[str]
    """Which of {inputs} and {input} the events have."""
    environments: Environments


def duration(value: float | str) -> float:
    try:
        if (length := seconds(str(value))) > 0:
            return length
    except ValueError:
        pass
    raise UsageError(f"{value!r} is not a length of time", 'Write it like "90s", "30m", "70h" or "3d".')


def make_policy(key: str, table: schema.GroupTable, context: Context, inherited: Policy) -> Policy:
    own: dict[str, Any] = {}
    for name in ("retries", "max_jobs", "max_growth", "max_runtime", "max_idle"):
        if (value := getattr(table, name)) is not None:
            with at(f"{key}.{name}"):
                own[name] = duration(value) if name in ("max_runtime", "max_idle") else value
    with at(f"{key}.ship"):
        ship = shipping.resolve(table.ship, context.base)
    ship |= shipping.resolve(context.environments.shipped(table.environment), context.base)
    condor = merge_condor(f"{key}.condor", inherited.condor, table.condor, context.base)
    return replace(inherited, ship=ship, bundle=table.bundle, condor=condor, **own)


def merge_condor(key: str, below: Mapping[str, Any], above: Mapping[str, Any], base: Path) -> dict[str, Any]:
    for name, value in above.items():
        with at(f"{key}.{name}"):
            check_submit_command(name, value)
    replaced = {name.lower() for name in above}  # HTCondor ignores their case
    kept = {name: value for name, value in below.items() if name.lower() not in replaced}
    return kept | {name: anchored(name, value, base) for name, value in above.items()}


def make_events(table: schema.EventsTable, policy: Policy, context: Context) -> Group:
    shape = Group(EVENTS, (), (), per=tuple(context.matrix))
    given = context.environments.of_submit_commands(policy.condor)
    return with_code(_fill(EVENTS, shape, table, policy, context), (), given, listed=bool(context.lists))


def make_step(
    name: str, table: schema.StepTable, policy: Policy, parents: Sequence[Group], context: Context
) -> Group:
    key = f"steps.{name}"
    per = list(context.matrix) if table.per is None else table.per
    for word in per:
        if word not in (known := [*context.matrix, "event"]):
            raise UsageError(f"{key}.per: {word!r} is no matrix key", choices(word, known))
    for word in table.use:
        if word not in (known := [output.name for parent in parents for output in parent.outputs]):
            raise UsageError(f"{key}.use: no parent has an output {word!r}", choices(word, known))
    if bool(table.batch) != bool(table.merge):
        raise UsageError(
            f"{key}.{'merge' if table.batch else 'batch'}: `batch` and `merge` go together", "Add it."
        )
    per_event = "event" in per
    if per_event and table.batch:
        raise UsageError(f"{key}.batch: a step for each event has no batches", "Use `bundle` for fewer jobs.")
    with at(f"{key}.min_complete"):
        min_complete = _min_complete(table.min_complete)
        if per_event and min_complete != ALL:
            raise UsageError("a step for each event needs all its parents", "Move it to a later step.")
    shape = Group(
        name,
        (),
        (),
        after=tuple(dict.fromkeys(table.after)),
        use=tuple(table.use),
        per=tuple(word for word in context.matrix if per_event or word in per),
        per_event=per_event,
        min_complete=min_complete,
        batch=table.batch or 0,
    )
    given = context.environments.of_submit_commands(policy.condor)
    return with_code(_fill(key, shape, table, policy, context), parents, given, listed=False)


def _min_complete(value: int | str) -> str:
    text = str(value).replace(" ", "").lower().replace("all", ALL)
    if re.fullmatch(r"[1-9]\d{0,9}", text):
        return text
    if re.fullmatch(r"\d{1,3}(\.\d{1,9})?%", text) and 0 < float(text[:-1]) <= 100:
        return ALL if float(text[:-1]) == 100 else text
    raise UsageError(f"{value!r} is neither a count nor a share", 'Write it like 4900 or "95%".')


def _fill(key: str, shape: Group, table: schema.GroupTable, policy: Policy, context: Context) -> Group:
    samples: dict[str, object] = {word: context.matrix[word][0] for word in shape.per}
    if shape.per_event:
        samples |= {"event": 0, "seed": 1, **context.columns}
    for_commands = samples | dict.fromkeys(("inputs", "input") if shape.after else context.lists, "")
    commands: dict[str, Any] = {}
    for name in ("command", "validate", "merge"):
        with at(f"{key}.{name}"):
            command = tuple(checked(str(part), for_commands) for part in getattr(table, name, None) or ())
            commands[name] = (
                check_program(command, policy, list(table.inputs), context.base) if command else ()
            )
    logs: dict[str, Any] = {}
    for name in ("stdout", "stderr", "metrics"):
        with at(f"{key}.{name}"):
            logs[name] = getattr(table, name) and urls.relative_path(checked(getattr(table, name), samples))
    outputs = tuple(_output(key, name, to, samples, context) for name, to in table.outputs.items())
    with at(f"{key}.outputs"):
        check_outputs(outputs)
    inputs = tuple(_input(key, name, sources, samples, policy) for name, sources in table.inputs.items())
    given = [item.name.rstrip("/") for item in inputs]
    if len(set(given)) != len(given):
        raise UsageError(f"{key}.inputs: two would be named {max(given, key=given.count)}", "Rename one.")
    environment = context.environments.make(key, table.environment, samples, step=key != EVENTS)
    with at(f"{key}.checkpoint"):
        checkpoint = _checkpoint(table.checkpoint or as_checkpoint(policy.condor), samples)
    shape = replace(shape, environment=environment, checkpoint=checkpoint)
    software = [[environment.digest]] if environment.digest else []
    with at(f"{key}.ship"):
        code = shipping.fingerprint(policy.ship, commands["command"], commands["merge"], shape.use, *software)
    return replace(shape, outputs=outputs, inputs=inputs, code_1=code, stage=table.stage, **commands, **logs)


def with_code(group: Group, parents: Sequence[Group], given: Sequence[object], *, listed: bool) -> Group:
    """A command also sees whether its files are staged, and its parents' outputs by name and in order."""
    used = [
        [parent.name, output.name, "" if group.stage else output.to]
        for parent in parents
        for output in parent.outputs
        if not group.use or output.name in group.use
    ]
    staged = group.stage or not (parents or listed)
    parts = [group.code_1, group.stdout, group.stderr, group.metrics, staged, used, *given]
    return replace(group, code=names.digest(json.dumps(parts)))


def _checkpoint(table: schema.CheckpointTable | None, samples: Samples) -> Checkpoint | None:
    if table is None:
        return None
    files = tuple(urls.relative_path(checked(name, samples)).rstrip("/") for name in table.files)
    return Checkpoint(files, table.exit_code, table.limit)


def _output(key: str, name: str, to: str | schema.OutputTable, samples: Samples, context: Context) -> Output:
    table = schema.OutputTable(to=to) if isinstance(to, str) else to
    with at(f'{key}.outputs."{name}"'):
        name, path = checked(name, samples), checked(table.to, samples)
        return make_output(name, path, table.optional, table.allow_empty, grid=context.grid)


def _input(key: str, name: str, sources: str | list[str], samples: Samples, policy: Policy) -> Input:
    mirrors = [sources] if isinstance(sources, str) else sources
    with at(f'{key}.inputs."{name}"'):
        for source in mirrors:
            source_path(checked(source, samples).format_map(samples))
        name = urls.relative_path(checked(name, samples) + "/" * mirrors[0].endswith("/"))
        if name.rstrip("/") in policy.ship:
            raise UsageError("`ship` has a file of the same name", "Rename one.")
    return Input(name, tuple(mirrors))
