"""Checks one table of events or of a step, and turns it into a `Group`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from srmflow.campaign import schema, shipping
from srmflow.campaign.environment import Environments
from srmflow.campaign.key_errors import at, choices
from srmflow.campaign.model import Policy
from srmflow.campaign.outside import outside_of, transferred_files
from srmflow.campaign.policies import duration
from srmflow.campaign.programs import check_program
from srmflow.campaign.software import CodeDigests
from srmflow.campaign.sources import columns
from srmflow.campaign.submit_keys import as_checkpoint
from srmflow.campaign.templates import checked
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.storage import urls
from srmflow.tasks.paths import check_outputs, make_output, source_path
from srmflow.tasks.samples import SAMPLE, Sample
from srmflow.tasks.spec import Checkpoint, Group, Input, Output

Examples = Mapping[str, object]
"""A value of the right type for each placeholder that is allowed."""


@dataclass(frozen=True)
class GroupContext:
    """What a group's table is checked against."""

    grid: bool
    samples: Sequence[Sample]
    """Those that the group serves."""
    environments: Environments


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
                check_program(command, policy, list(table.inputs), context.environments.base)
                if command
                else ()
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
    environments = context.environments
    environment, digests = environments.make(key, table.environment, examples, step=not shape.is_events)
    if environment.container or environment.image:
        environment = replace(environment, gpus=policy.asks_for_gpus)
    with at(f"{key}.checkpoint"):
        checkpoint = _checkpoint(table.checkpoint or as_checkpoint(policy.condor), examples)
    transferred = transferred_files(policy.condor, examples)
    shape = replace(shape, environment=environment, checkpoint=checkpoint, transferred=transferred)
    group = replace(shape, outputs=outputs, inputs=inputs, stage=table.stage, **commands, **logs)
    return _fingerprinted(key, group, policy, environments, digests)


def _fingerprinted(
    key: str, group: Group, policy: Policy, environments: Environments, digests: CodeDigests
) -> Group:
    """The group with the fingerprints of its code, as each stored format takes them.

    Format 2 added settings and submit commands. Format 3 leaves out `.git`, and adds what lies outside.
    """
    settings: list[object] = [group.stdout, group.stderr, group.metrics, group.stage]
    settings += environments.of_submit_commands(policy.condor)
    if group.batch and group.mean:  # it decides what a merge reports for its batches
        settings.append(sorted(group.mean))
    with at(f"{key}.ship"):
        files = {
            one: shipping.fingerprint(
                policy.ship, group.command, group.merge, group.use, *([[one]] if one else [])
            )
            for one in set(digests)
        }
    code, code_2 = (names.digest(json.dumps([files[one], *settings])) for one in digests)
    with at(key):
        if outside := outside_of(group, policy, environments):
            code = names.digest(json.dumps([code, outside]))
    texts = repr([group.command, group.merge, group.environment.vars, group.inputs, settings])
    return replace(
        group,
        code=code,
        code_1=files[digests.with_git],
        code_2="" if code_2 == code else code_2,
        outside=outside,
        mentions=tuple(sorted(set(re.findall(r"\{(\w+)", texts)))),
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
