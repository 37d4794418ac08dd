from collections.abc import Iterator, Sequence

from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result
from srmflow.preflight import check as preflight
from srmflow.preflight.trial_job import try_job
from srmflow.worker.outcome import CheckResult


class Checks(Result):
    ok: bool
    checks: Sequence[CheckResult]


def check(context: Context, *, no_scheduler: bool, job: bool) -> Checks:
    if job and no_scheduler:
        raise UsageError("--job needs the scheduler", "Leave out --job or --no-scheduler.")
    campaign = context.runnable()
    outcomes = preflight.check(campaign, scheduler=not no_scheduler)
    if job and not any(one.check == "scheduler" and one.status == "failure" for one in outcomes):
        context.tell("Sending one job, which has to wait its turn. Ctrl-C takes it back.")
        outcomes += try_job(campaign)
    error = preflight.refusal(outcomes)
    return Checks(
        ok=error is None,
        checks=outcomes,
        warnings=context.warnings,
        exit_status=error.exit_status if error else 0,
        _text="\n".join(_lines(outcomes)),
    )


def _lines(outcomes: Sequence[CheckResult]) -> Iterator[str]:
    width = max(11, *(len(outcome.check) for outcome in outcomes))
    for outcome in outcomes:
        yield f"{outcome.status:<8} {outcome.check:<{width}} {outcome.message}"
        if outcome.remedy:
            yield f"{'':<{width + 9}} {outcome.remedy}"


def warn_or_raise(context: Context, outcomes: Sequence[CheckResult], advice: str) -> None:
    """Pass on the warnings of some checks, and raise their failures."""
    context.warn(*(f"{one.message}. {one.remedy}" for one in outcomes if one.status == "warning"))
    if error := preflight.refusal(outcomes):
        error.remedy += f"\n{advice}"
        raise error
