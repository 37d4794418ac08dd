"""Puts the events and the steps in order, and makes the group and the policy of each."""

import graphlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from srmflow.campaign import groups, schema
from srmflow.campaign.batch_keys import merge_options
from srmflow.campaign.environment import Environments
from srmflow.campaign.key_errors import choices
from srmflow.campaign.model import Policy, Resources
from srmflow.errors import UsageError
from srmflow.tasks.samples import EVENTS, Sample
from srmflow.tasks.spec import Group

MAX_STEPS = 100
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")

Tables = Sequence[tuple[Sample, schema.EventsTable]]


class Graph:
    """`groups` and `policies` are by key. Samples with no settings of their own share the key `events`."""

    def __init__(self, table: schema.CampaignTable, samples: Tables, base: Path, *, grid: bool) -> None:
        self.groups: dict[str, Group] = {}
        self.policies: dict[str, Policy] = {}
        self.samples: list[Sample] = []
        environments = self.environments = Environments(table.environment, base)
        self._context = groups.Context(base, grid, [sample for sample, _ in samples], environments)
        self._defaults = Policy(
            condor=groups.merge_condor("condor", {}, table.condor, base),
            slurm=merge_options("slurm", "slurm", {}, table.slurm),
            pbs=merge_options("pbs", "pbs", {}, table.pbs),
            resources=groups.merge_resources("resources", Resources(), table.resources),
        )
        limits = self.policies[EVENTS] = groups.make_policy(
            EVENTS, table.events, self._context, self._defaults
        )
        for name in _in_order(table, samples):
            if name == EVENTS:
                self._add_events(table.events, samples)
                continue
            step = table.steps[name]
            inherited = replace(limits, condor=self._defaults.condor, resources=self._defaults.resources)
            policy = self.policies[name] = groups.make_policy(f"steps.{name}", step, self._context, inherited)
            self.groups[name] = groups.make_step(name, step, policy, self._parents(step), self._context)
        self._check_temporary()

    def _parents(self, table: schema.GroupTable) -> list[Group]:
        return [group for group in self.groups.values() if group.name in table.after]

    def _add_events(self, events: schema.EventsTable, samples: Tables) -> None:
        checked = set()
        for sample, table in samples:
            own = any(
                getattr(table, key) != getattr(events, key) for key in schema.GroupTable.__struct_fields__
            )
            shape = Group(EVENTS, (), (), after=tuple(table.after), sample=sample.name if own else "")
            self.samples.append(replace(sample, group=shape.key))
            examples, lists = groups.placeholders_of(shape, sample)
            if (kind := (shape.key, *examples, *lists)) in checked:
                continue
            checked.add(kind)
            context, key = replace(self._context, samples=[sample]), sample.table
            policy = self.policies[shape.key] = groups.make_policy(key, table, context, self._defaults)
            group = groups.make_events(key, table, policy, self._parents(table), context)
            self.groups[shape.key] = replace(group, sample=shape.sample)

    def _check_temporary(self) -> None:
        for group in self.groups.values():
            uses = [child.use for child in self.groups.values() if group.name in child.after]
            for output in group.outputs:
                if output.temp and not any(not use or output.name in use for use in uses):
                    raise UsageError(
                        f'{group.table}.outputs."{output.name}": it is `temp`, and no step uses it',
                        "Add a step that does, or remove `temp`.",
                    )


def _in_order(table: schema.CampaignTable, samples: Tables) -> list[str]:
    steps = table.steps
    if len(steps) > MAX_STEPS:
        raise UsageError(f"steps: over {MAX_STEPS} steps", "Let `per` split one step, or split the campaign.")
    for name in steps:
        if not _WORD.fullmatch(name) or name == EVENTS:
            raise UsageError(f"steps.{name!r}: this cannot name a step", "Use letters, digits, _ and -.")
    afters = {sample.table: own.after for sample, own in samples}
    parents = {EVENTS: [name for after in afters.values() for name in after]}
    parents |= {name: step.after for name, step in steps.items()}
    for key, after in (afters | {f"steps.{name}": step.after for name, step in steps.items()}).items():
        for parent in after:
            if parent not in parents:
                raise UsageError(f"{key}.after: there is no step {parent!r}", choices(parent, parents))
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        key = EVENTS if cycle[0] == EVENTS else f"steps.{cycle[0]}"
        raise UsageError(
            f"{key}.after: the steps form a cycle: {' -> '.join(cycle)}", "Take one out of an `after`."
        ) from None
