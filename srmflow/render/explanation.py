"""A diagnosis as text whose length does not grow with the campaign."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from srmflow.monitoring.diagnosis import Diagnosis
from srmflow.monitoring.failures import BLAME, Failures
from srmflow.monitoring.logs import log_of
from srmflow.monitoring.machines import avoidance
from srmflow.monitoring.progress import total
from srmflow.monitoring.reasons import Reason
from srmflow.monitoring.task_states import STATES, UNKNOWN, CampaignStatus
from srmflow.render.text import DEFAULT_FILE, by_kind, count, some

_GROUPS = 10
_NAMES = 4
_LAST_LINES = 8
_LINE = 300


def paragraphs(found: Diagnosis, file: Path) -> Iterator[str]:
    now = found.status
    whole = total(now.rows)
    yield f"{now.workflow.spec.name}: {by_kind({state: whole[state] for state in (*STATES, UNKNOWN)})}."
    if now.stopped:
        yield now.stopped.replace("\n", "\n  ")
    groups = standing(found.failures)
    yield from ("\n".join(_in_full(now, group, file)) for group in groups[:_GROUPS])
    if rest := [task for group in groups[_GROUPS:] for task in group.tasks]:
        yield f"{count(len(rest), 'more task')} failed otherwise. Ask by name: {some(rest, _NAMES)}"
    if machines := found.machines:
        lines = _capped([bad.sentence for bad in machines], "machine")
        yield "\n".join([*lines, avoidance(dict.fromkeys(bad.host for bad in machines[:_NAMES]))])
    if found.reasons:
        yield "\n".join(_capped([_reason(reason) for reason in found.reasons], "reason"))
    if earlier := [group for group in found.failures if group.healed or not group.tasks]:
        yield "\n".join(["Earlier failures:", *_capped([_in_brief(group) for group in earlier], "kind")])


def outline(failures: Sequence[Failures]) -> list[str]:
    """Two lines for each group that holds up a task."""
    lines = []
    for group in standing(failures):
        one = group.example
        what = f"{count(len(group.tasks), 'task')} failed with cause `{one.cause}`, such as {one.task}"
        text = f"{what} on {one.host or 'no machine'}: {one.message}\n{group.remedy}"
        lines.append(text.replace("\n", "\n  "))
    return _capped(lines, "kind")


def standing(failures: Sequence[Failures]) -> list[Failures]:
    """The groups that hold up tasks. The largest of each cause comes first, so that none is crowded out."""
    groups = [group for group in failures if group.tasks]
    largest = {group.example.cause: group for group in reversed(groups)}
    return sorted(groups, key=lambda group: largest[group.example.cause] is not group)


def _in_full(now: CampaignStatus, group: Failures, file: Path) -> Iterator[str]:
    one = group.example
    yield f"{one.cause}: {count(len(group.tasks), 'task')} failed in phase {one.phase} ({BLAME[group.blame]})"
    yield _entry("tasks", some(group.tasks, _NAMES))
    if queued := [task for task in group.tasks if task in now.activity.job_of]:
        yield _entry("retrying", some(queued, _NAMES))
    yield _entry("hosts", hosts(group))
    yield _entry("example", f"{one.task}, attempt {one.attempt}: {one.message}")
    if one.hold_reason and one.hold_reason not in one.message:
        yield _entry("hold", one.hold_reason)
    for stream, text in (("stdout", one.stdout), ("stderr", one.stderr)):
        if tail := last_lines(text):
            yield _entry(stream, "\n".join(f"| {line}" for line in tail))
    yield _entry("remedy", group.remedy)
    if log := log_of(now.activity, one):
        yield _entry("log", log)
    seed = now.workflow.seed(now.workflow.task(one.task)) if now.survey else None
    yield _entry("rerun", rerun(group, file) + ("" if seed is None else f"  # with the same seed, {seed}"))
    if command := shell(group, file):
        yield _entry("debug", f"{command}  # a shell in its folder and environment")


def last_lines(text: str) -> list[str]:
    return [line[-_LINE:].rstrip() for line in text.rstrip().splitlines()[-_LAST_LINES:]]


def _in_brief(group: Failures) -> str:
    one = group.example
    outcome = (
        f"a retry healed {some(group.healed, _NAMES)}" if group.healed else "later ones failed otherwise"
    )
    return f"  {one.cause} on {hosts(group)}: {outcome}\n    {one.message.partition(chr(10))[0][:_LINE]}"


def hosts(group: Failures) -> str:
    return some([f"{host or 'no machine'} ({count(n, 'attempt')})" for host, n in group.hosts.items()], 3)


def _reason(reason: Reason) -> str:
    many = f" ({count(len(reason.tasks), 'task')})" if len(reason.tasks) > _NAMES else ""
    return f"{reason.state}{many}: {some(reason.tasks, _NAMES)}\n  " + reason.reason.replace("\n", "\n  ")


def rerun(group: Failures, file: Path) -> str:
    return _command("run", group, file)


def shell(group: Failures, file: Path) -> str | None:
    """The `srmflow shell` command for a failure, if a look at the task's folder can help."""
    is_in_the_task = group.blame == "payload" or group.example.cause == "environment"
    return _command("shell", group, file) if group.tasks and is_in_the_task else None


def _command(name: str, group: Failures, file: Path) -> str:
    campaign = () if file.absolute() == DEFAULT_FILE.absolute() else ("-c", str(file))
    return shlex.join(["srmflow", name, *campaign, group.example.task])


def _entry(label: str, text: str) -> str:
    """Further lines are indented, so that a payload's text cannot pass for ours."""
    return f"  {label:<8} " + text.replace("\n", "\n" + " " * 11)


def _capped(lines: Sequence[str], noun: str) -> list[str]:
    hidden = len(lines) - _GROUPS
    rest = f"and {count(hidden, f'more {noun}')}: see `srmflow why --json`"
    return [*lines[:_GROUPS], rest] if hidden > 0 else list(lines)
