"""Puts the events and the steps in order, and makes the group and the policy of each."""

import graphlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign import groups, schema
from srmflow.campaign.environment import Environments
from srmflow.campaign.key_errors import at, choices
from srmflow.campaign.model import Policy
from srmflow.campaign.parents import chosen_windows, parent_names
from srmflow.campaign.policies import make_policy, with_requests
from srmflow.campaign.ship_choices import ship_choices, templates
from srmflow.campaign.steps import split_step
from srmflow.errors import UsageError
from srmflow.tasks.samples import EVENTS, Sample
from srmflow.tasks.spec import Group
from srmflow.tasks.windows import Window, windows_of

MAX_STEPS = 100
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")

Tables = Sequence[tuple[Sample, schema.EventsTable]]


class Graph:
    """`groups` and `policies` are by key. Samples with no settings of their own share the key `events`."""

    def __init__(self, table: schema.CampaignTable, samples: Tables, base: Path, *, grid: bool) -> None:
        self.groups: dict[str, Group] = {}
        self.policies: dict[str, Policy] = {}
        self.samples: list[Sample] = []
        self.environments = Environments(table.environment, base)
        self._base = base
        self._context = groups.GroupContext(grid, [sample for sample, _ in samples], self.environments)
        self._defaults = with_requests("", Policy(), table, base)
        shared = (
            msgspec.structs.replace(table.events, ship=[]) if templates(table.events, base) else table.events
        )
        limits = make_policy(EVENTS, shared, self.environments, self._defaults)
        self.policies[EVENTS] = limits
        self._events = [(sample, window) for sample, _ in samples for window in sample.windows()]
        for name in _in_order(table, samples):
            if name == EVENTS:
                self._add_events(table.events, samples)
            else:
                inherited = replace(limits, condor=self._defaults.condor, resources=self._defaults.resources)
                self._add_step(name, table.steps[name], inherited)
        self._check_temporary()

    def _add_events(self, events: schema.EventsTable, samples: Tables) -> None:
        checked = set()
        for sample, table in samples:
            own = bool(templates(table, self._base)) or any(
                getattr(table, key) != getattr(events, key) for key in schema.GroupTable.__struct_fields__
            )
            shape = Group(EVENTS, (), (), after=parent_names(table.after), sample=sample.name if own else "")
            self.samples.append(replace(sample, group=shape.key))
            examples, lists = groups.placeholders_of(shape, sample)
            if (kind := (shape.key, *examples, *lists)) not in checked:
                checked.add(kind)
                self._add(sample.table, self._with_chosen(shape, table), table, [sample], self._defaults)

    def _add_step(self, name: str, table: schema.StepTable, inherited: Policy) -> None:
        shape = self._with_chosen(Group(name, (), (), after=parent_names(table.after)), table)
        shape, samples = split_step(shape, table, self._parents(shape), self._context.samples)
        self._add(shape.table, shape, table, samples, inherited)

    def _parents(self, shape: Group) -> list[Group]:
        return [group for group in self.groups.values() if group.name in shape.after]

    def _with_chosen(self, shape: Group, table: schema.GroupTable) -> Group:
        """With the samples and windows that its `after` names."""
        parents = {parent.name: parent for parent in self._parents(shape)}

        def windows(name: str) -> list[Window]:
            found = self._events if name == EVENTS else windows_of(parents[name], self._events)
            return [values for _, values in found]

        with at(f"{shape.table}.after"):
            return replace(shape, chosen=chosen_windows(table.after, windows, self._context.samples))

    def _add(
        self, key: str, shape: Group, table: schema.GroupTable, samples: Sequence[Sample], inherited: Policy
    ) -> None:
        context, parents = replace(self._context, samples=samples), self._parents(shape)
        with at(f"{key}.ship"):
            found = list(ship_choices(shape, table, samples, self._base))
        for one, filled in found:
            other = self.groups.get(one.key, one)
            if (other.family, other.window) != (one.family, one.window):
                raise UsageError(f"{key}.ship: two windows would both be called {one.key}", "Rename a value.")
            policy = self.policies[one.key] = make_policy(key, filled, self.environments, inherited)
            self.groups[one.key] = groups.make_group(key, one, filled, policy, parents, context)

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
    afters = {sample.table: parent_names(own.after) for sample, own in samples}
    parents = {EVENTS: [name for after in afters.values() for name in after]}
    parents |= {name: list(parent_names(step.after)) for name, step in steps.items()}
    for key, after in (afters | {f"steps.{name}": tuple(parents[name]) for name in steps}).items():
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
