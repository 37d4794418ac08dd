from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from srmflow.monitoring.diagnosis import diagnose
from srmflow.monitoring.failures import Failures
from srmflow.monitoring.logs import log_of
from srmflow.monitoring.reasons import Reason
from srmflow.monitoring.task_states import CampaignStatus
from srmflow.operations.base import Context, Result
from srmflow.render import explanation


@dataclass(frozen=True, kw_only=True)
class FailureGroup:
    """Attempts that failed alike. The details are those of `example`, the newest."""

    cause: str
    phase: str
    exit_code: int | None
    signal: int | None
    message: str
    hold_reason: str
    stdout: str
    stderr: str
    blame: str
    remedy: str
    tasks: list[str]
    healed: list[str]
    hosts: dict[str, int]
    example: str
    log: str | None
    rerun: str | None
    shell: str | None


class BadMachine(NamedTuple):
    host: str
    cause: str
    failed: int
    succeeded: int


class Explanation(Result):
    """Why tasks failed or wait. It prints as the command's text."""

    _NOT_IN_JSON = ()
    failures: list[FailureGroup]
    machines: list[BadMachine]
    reasons: list[Reason]
    stopped: str | None

    def __repr__(self) -> str:
        return self._text


def why(context: Context, tasks: Sequence[str]) -> Explanation:
    found = diagnose(context.campaign(), tasks)
    context.warn(*found.status.warnings)
    return Explanation(
        failures=[_group(found.status, group, context.file) for group in found.failures],
        machines=[BadMachine(bad.host, bad.cause, len(bad.tasks), bad.succeeded) for bad in found.machines],
        reasons=found.reasons,
        stopped=found.status.stopped or None,
        warnings=context.warnings,
        _text="\n\n".join(explanation.paragraphs(found, context.file)),
    )


def _group(now: CampaignStatus, group: Failures, file: Path) -> FailureGroup:
    of_example = ("cause", "phase", "exit_code", "signal", "message", "hold_reason", "stdout", "stderr")
    return FailureGroup(
        **{name: getattr(group.example, name) for name in of_example},
        **{name: getattr(group, name) for name in ("blame", "remedy", "tasks", "healed", "hosts")},
        example=group.example.task,
        log=log_of(now.activity, group.example),
        rerun=explanation.rerun(group, file) if group.tasks else None,
        shell=explanation.shell(group, file),
    )
