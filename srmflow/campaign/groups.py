"""Checks one table of events or of a step, and turns it into a `Group` and a `Policy`."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from srmflow.campaign import schema, shipping
from srmflow.campaign.batch_keys import merge_options
from srmflow.campaign.environment import Environments
from srmflow.campaign.gpus import asks_for_gpus
from srmflow.campaign.key_errors import at, choices
from srmflow.campaign.model import Policy, Resources
from srmflow.campaign.outside import outside_of
from srmflow.campaign.programs import check_program
from srmflow.campaign.sources import columns
from srmflow.campaign.submit_keys import anchored, as_checkpoint, check_submit_command
from srmflow.campaign.templates import checked
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.storage import urls
from srmflow.tasks.durations import seconds
from srmflow.tasks.paths import check_outputs, make_output, source_path
from srmflow.tasks.samples import SAMPLE, Sample
from srmflow.tasks.spec import Checkpoint, Group, Input, Output

Examples = Mapping[str, object]
"""A value of the right type for each placeholder that is allowed."""


@dataclass(frozen=True)
class GroupContext:
    """What a group's table is checked against."""

    base: Path
    grid: bool
    samples: Sequence[Sample]
    """Those that the group serves."""
    environments: Environments


def duration(value: float | str) -> float:
    try:
        if (length := seconds(str(value))) > 0:
            return length
    except ValueError:
        pass
    raise UsageError(f"{value!r} is not a length of time", 'Write it like "90s", "30m", "70h" or "3d".')


def make_policy(key: str, table: schema.GroupTable, context: GroupContext, inherited: Policy) -> Policy:
    own: dict[str, Any] = {}
    for name in ("retries", "max_jobs", "max_growth", "max_runtime", "max_idle"):
        if (value := getattr(table, name)) is not None:
            with at(f"{key}.{name}"):
                own[name] = duration(value) if name in ("max_runtime", "max_idle") else value
    with at(f"{key}.ship"):
        ship = shipping.resolve(table.ship, context.base)
    ship |= shipping.resolve(context.environments.shipped(table.environment), context.base)
    condor = merge_condor(f"{key}.condor", inherited.condor, table.condor, context.base)
    own["slurm"] = merge_options("slurm", f"{key}.slurm", inherited.slurm, table.slurm)
    own["pbs"] = merge_options("pbs", f"{key}.pbs", inherited.pbs, table.pbs)
    own["resources"] = merge_resources(f"{key}.resources", inherited.resources, table.resources)
    return replace(
        inherited, ship=ship, bundle=table.bundle or 1, packs=not table.bundle, condor=condor, **own
    )


def merge_resources(key: str, below: Resources, above: schema.ResourcesTable) -> Resources:
    own = {"cpus": above.cpus, "gpus": above.gpus}
    for name in ("memory", "disk"):
        if (size := getattr(above, name)) is not None:
            with at(f"{key}.{name}"):
                own[f"{name}_mb"] = megabytes(size)
    return below._replace(**{name: value for name, value in own.items() if value is not None})


def megabytes(size: float | str) -> int:
    """A size such as "2GB" in MiB. A bare number is refused: each scheduler reads it differently."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d*)?|\.\d+)\s*([KMGT])(?:I?B)?", str(size).strip().upper())
    if not found or not float(found[1]):
        raise UsageError(f"{size!r} is not a size", 'Write it with its unit, like "500MB" or "2GB".')
    return math.ceil(float(found[1]) * 1024.0 ** ("KMGT".index(found[2]) - 1))


def merge_condor(key: str, below: Mapping[str, Any], above: Mapping[str, Any], base: Path) -> dict[str, Any]:
    for name, value in above.items():
        with at(f"{key}.{name}"):
            check_submit_command(name, value)
    replaced = {name.lower() for name in above}  # HTCondor ignores their case
    kept = {name: value for name, value in below.items() if name.lower() not in replaced}
    return kept | {name: anchored(name, value, base) for name, value in above.items()}


def placeholders_of(shape: Group, sample: Sample) -> tuple[Examples, list[str]]:
    """The placeholders of a group's tasks in one sample, and those that only its commands have."""
    window = next(sample.windows())
    examples: dict[str, object] = {key: window[key] for key in window if shape.per_event or key in shape.per}
    if SAMPLE in examples or not sample.name:
        examples |= sample.values
    examples |= {**dict(shape.values), **{key: values[0] for key, values in shape.matrix}}
    if shape.per_event:
        examples = {"event": 0, "seed": 1, "event_seed": 1, **examples, **columns(sample)}
    if shape.is_events and sample.source != "count":
        has_one_file = sample.source != "table" and sample.per_job == 1
        return examples, ["inputs", "input"] if has_one_file else ["inputs"]
    return examples, ["inputs", "input"] if shape.after else []


def shared_placeholders(shape: Group, samples: Sequence[Sample]) -> tuple[Examples, list[str]]:
    """`placeholders_of`, for those that the group has in all these samples."""
    (first, lists), *others = (placeholders_of(shape, sample) for sample in samples)
    return {name: first[name] for name in first if all(name in other for other, _ in others)}, lists


def make_group(
    key: str,
    shape: Group,
    table: schema.GroupTable,
    policy: Policy,
    parents: Sequence[Group],
    context: GroupContext,
) -> Group:
    """Check the table, and fill it into `shape`, which says how the group is split and after what."""
    for name in ("command", "outputs"):
        if not getattr(table, name):
            raise UsageError(f"{key}.{name}: this key is required", "Add it.")
    for word in table.use:
        if word not in (known := [output.name for parent in parents for output in parent.outputs]):
            raise UsageError(f"{key}.use: no parent has an output {word!r}", choices(word, known))
    shape = replace(shape, use=tuple(table.use))
    examples, lists = shared_placeholders(shape, context.samples)
    for_commands = {**examples, **dict.fromkeys(lists, "")}
    commands: dict[str, Any] = {}
    for name in ("command", "validate", "merge"):
        with at(f"{key}.{name}"):
            command = tuple(checked(str(part), for_commands) for part in getattr(table, name, None) or ())
            commands[name] = (
                check_program(command, policy, list(table.inputs), context.base) if command else ()
            )
    reported = schema.MetricsTable(file=table.metrics) if isinstance(table.metrics, str) else table.metrics
    logs: dict[str, Any] = {"mean": tuple(dict.fromkeys(reported.mean))}
    for name, file in {"stdout": table.stdout, "stderr": table.stderr, "metrics": reported.file}.items():
        with at(f"{key}.{name}"):
            logs[name] = file and urls.relative_path(checked(file, examples))
    outputs = tuple(_output(key, name, to, examples, context) for name, to in table.outputs.items())
    with at(f"{key}.outputs"):
        check_outputs(outputs)
    inputs = tuple(_input(key, name, sources, examples, policy) for name, sources in table.inputs.items())
    given = [item.name.rstrip("/") for item in inputs]
    if len(set(given)) != len(given):
        raise UsageError(f"{key}.inputs: two would be named {max(given, key=given.count)}", "Rename one.")
    environment = context.environments.make(key, table.environment, examples, step=not shape.is_events)
    if environment.container or environment.image:
        environment = replace(environment, gpus=asks_for_gpus(policy))
    with at(f"{key}.checkpoint"):
        checkpoint = _checkpoint(table.checkpoint or as_checkpoint(policy.condor), examples)
    shape = replace(shape, environment=environment, checkpoint=checkpoint)
    group = replace(shape, outputs=outputs, inputs=inputs, stage=table.stage, **commands, **logs)
    with at(f"{key}.ship"):
        group = _fingerprinted(group, policy, context.environments)
    with at(key):
        return _with_outside(group, outside_of(group, policy, context.environments))


def _fingerprinted(group: Group, policy: Policy, environments: Environments) -> Group:
    """The group with its code's fingerprints. Formats 1 and 2 counted an archive's `.git` too."""
    submitted = environments.of_submit_commands(policy.condor)

    def with_environment(digest: str) -> Group:
        software = [[digest]] if digest else []
        code = shipping.fingerprint(policy.ship, group.command, group.merge, group.use, *software)
        return _with_code(replace(group, code_1=code), submitted)

    made = with_environment(group.environment.digest)
    if plain := environments.without_git.get(group.environment.digest):
        return replace(made, code_2=made.code, code=with_environment(plain).code)
    return made


def _with_code(group: Group, submitted: Sequence[object]) -> Group:
    """The group with `code` and `mentions`. `submitted` is what the submit commands give to the job."""
    more = [group.stdout, group.stderr, group.metrics, group.stage, *submitted]
    if group.batch and group.mean:  # it decides what a merge reports for its batches
        more.append(sorted(group.mean))
    texts = repr([group.command, group.merge, group.environment.vars, group.inputs, more])
    mentions = tuple(sorted(set(re.findall(r"\{(\w+)", texts))))
    return replace(group, code=names.digest(json.dumps([group.code_1, *more])), mentions=mentions)


def _with_outside(group: Group, outside: tuple[tuple[str, str], ...]) -> Group:
    """The group with `outside` counted in `code`. Records of formats 1 and 2 do not turn stale by it."""
    if not outside:
        return group
    return replace(
        group,
        outside=outside,
        code_2=group.code_2 or group.code,
        code=names.digest(json.dumps([group.code, outside])),
    )


def _checkpoint(table: schema.CheckpointTable | None, examples: Examples) -> Checkpoint | None:
    if table is None:
        return None
    files = tuple(urls.relative_path(checked(name, examples)).rstrip("/") for name in table.files)
    stay = None if table.requeue_after is None else duration(table.requeue_after)
    return Checkpoint(files, table.exit_code, table.limit, stay)


def _output(
    key: str, name: str, to: str | schema.OutputTable, examples: Examples, context: GroupContext
) -> Output:
    table = schema.OutputTable(to=to) if isinstance(to, str) else to
    with at(f'{key}.outputs."{name}"'):
        name, path = checked(name, examples), checked(table.to, examples)
        return replace(
            make_output(name, path, table.optional, table.allow_empty, grid=context.grid), temp=table.temp
        )


def _input(key: str, name: str, sources: str | list[str], examples: Examples, policy: Policy) -> Input:
    mirrors = [sources] if isinstance(sources, str) else sources
    with at(f'{key}.inputs."{name}"'):
        for source in mirrors:
            source_path(checked(source, examples).format_map(examples))
        name = urls.relative_path(checked(name, examples) + ("/" if mirrors[0].endswith("/") else ""))
        if name.rstrip("/") in policy.ship:
            raise UsageError("`ship` has a file of the same name", "Rename one.")
    return Input(name, tuple(mirrors))
