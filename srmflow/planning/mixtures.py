"""Refuses a run that would mix results of several versions, and shows what has changed."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial

from srmflow.campaign.known_versions import KnownVersions
from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError, first_few
from srmflow.planning.changes import code_diff, other_changes
from srmflow.planning.plan import make_plan
from srmflow.storage.store import Store
from srmflow.tasks.acceptances import BASIS, CODE, INPUTS, PARENTS, UPSTREAM
from srmflow.tasks.mixtures import Label, Mixture, find_mixtures, may_mix
from srmflow.tasks.series import Series, Task, group_of
from srmflow.tasks.spec import EVENTS
from srmflow.tasks.survey import Survey

_VERSIONS_SHOWN = 3
_LINES_SHOWN = 12
_NAMES_SHOWN = 3


class MixtureError(UsageError):
    """Running would add results of one version to those of another, or start a step on several versions."""

    def __init__(self, message: str, remedy: str, events: Sequence[str]) -> None:
        super().__init__(message, remedy)
        self.events = events
        """The samples and windows in which `accept` or `redo --stale` settles it. Empty if neither does."""


def refuse_mixture(campaign: Campaign, state: Survey, only: Collection[str] | None = None) -> None:
    """Raise `MixtureError` if running the chosen tasks, or all unfinished ones, would mix versions."""
    if not may_mix(state):
        return
    running = {task for node in make_plan(campaign, state.workflow, state, only).nodes for task in node.tasks}
    with campaign.spec.connect() as store:
        versions = KnownVersions(campaign, store)
        if found := find_mixtures(state, running, cache(partial(_affects, state, versions))):
            raise _refusal(store, state, versions, found)


def _affects(state: Survey, versions: KnownVersions, stale: Series, label: Label, other: Series) -> bool:
    """Whether `other` shares something that has changed for `stale`. In doubt it does."""
    changes = dict(label)
    if CODE in changes and _shares_changed_code(versions, changes[CODE], stale, other):
        return True
    if INPUTS in changes and not _sources(state, stale).isdisjoint(_sources(state, other)):
        return True
    shares_parents = not {*stale.group.after}.isdisjoint(other.group.after)
    return shares_parents and (BASIS in changes or PARENTS in changes)


def _shares_changed_code(versions: KnownVersions, code: str, stale: Series, other: Series) -> bool:
    if stale.group.code == other.group.code:
        return True
    today, theirs = versions.today(stale.group), versions.today(other.group)
    if not (today and theirs and (old := versions.find(code))):
        return True
    gone = {name for name, _ in old.parts()} - {name for name, _ in today.parts()}
    return bool((today.parts() - old.parts()) & theirs.parts() or gone - {name for name, _ in theirs.parts()})


def _sources(state: Survey, series: Series) -> set[str]:
    return {stamp.source for stamp in state.fingerprints.stamps.of(next(iter(series)))}


def _refusal(store: Store, state: Survey, versions: KnownVersions, found: Sequence[Mixture]) -> MixtureError:
    involved = list(dict.fromkeys(series for mixture in found for series in mixture.stale))
    stale = [task for series in involved for task in series if task.id in state.changes]
    events = sum(len(one.tasks) for one in found if group_of(one.tasks[0]) == EVENTS)
    step = next((one.tasks[-1] for one in found if group_of(one.tasks[0]) != EVENTS), "")
    if events:
        danger = f"{events:,} {'is' if events == 1 else 'are'} still to run"
    else:
        danger = f"{step} would join them with results of another"
    where = first_few([series.prefix for series in involved], _NAMES_SHOWN)
    kinds = {change.kind for task in stale for change in state.changes[task.id]}
    if not kinds - {UPSTREAM}:
        return MixtureError(
            f"{where}: the campaign that they read has results of several versions, or is making them again",
            "Settle it there with `srmflow accept` or `srmflow redo --stale`, and let it finish.",
            (),
        )
    changed, details = _what_changed(store, state, versions, stale)
    made = "1 result was made" if len(stale) == 1 else f"{len(stale):,} results were made"
    head = f"{where}: {made} by another version{changed and ' of '}{changed}, and {danger}."
    remedy = (
        "If the change does not affect them, run `srmflow accept`. If it does, run `srmflow redo --stale`."
    )
    if PARENTS in kinds:
        before = " ".join(sorted({name for series in involved for name in series.group.after}))
        remedy += f" To see first whether it changes what they read, run only {before}."
    return MixtureError("\n".join([head, *details]), remedy, [series.prefix for series in involved])


def _what_changed(
    store: Store, state: Survey, versions: KnownVersions, stale: Sequence[Task]
) -> tuple[str, list[str]]:
    """The names of the files and settings, and the lines that show how."""
    codes = {one.was: task.group for task in stale for one in state.changes[task.id] if one.kind == CODE}
    changed, details = [], []
    for code, group in list(codes.items())[:_VERSIONS_SHOWN]:
        difference = code_diff(versions, code, group)
        changed += difference.changed
        if len(codes) > 1:
            details.append(f"since version {code}:")
        details += _excerpt(difference.lines, with_names=len(difference.changed) > 1)
    if len(codes) > _VERSIONS_SHOWN:
        details.append(f"`srmflow diff` shows all {len(codes)} versions.")
    details += list(other_changes(store, state, stale))[:_LINES_SHOWN]
    return first_few(list(dict.fromkeys(changed)), _NAMES_SHOWN), [f"  {line}" for line in details]


def _excerpt(diff: Sequence[str], *, with_names: bool) -> Iterator[str]:
    """Only the changed lines of a unified diff, and only the first few."""
    lines = []
    for line in diff:
        if line.startswith("+++ today/"):
            if with_names:
                lines.append(f"{line.removeprefix('+++ today/')}:")
        elif line[0] in "+-" and not line.startswith("--- "):
            lines.append(f"{line[0]}  {line[1:200]}")
        elif line[0] not in " @-":
            lines.append(line)
    yield from lines[:_LINES_SHOWN]
    if len(lines) > _LINES_SHOWN:
        yield "... `srmflow diff` shows the rest."
