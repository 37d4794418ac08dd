"""A budget as a table."""

from collections.abc import Iterator

from srmflow.monitoring.budget import Budget, summed
from srmflow.monitoring.progress import MAX_ROWS
from srmflow.render.text import aligned, size, some

COLUMNS = ("measured", "core-hours", "projected", "written", "projected", "peak memory")
_ADVICE_LINES = 10


def table(budget: Budget, limit: int = MAX_ROWS) -> list[list[str]]:
    """A name and a cell for each of `COLUMNS`. Of several rows, the last is the sum."""
    costs = budget.rows
    if len(costs) > limit:
        steps = dict.fromkeys(cost.step for cost in costs)
        costs = [summed(step, [cost for cost in costs if cost.step == step]) for step in steps]
    return [
        [
            *(cost.name, f"{cost.measured:,}", _hours(cost.core_hours), _hours(cost.projected_core_hours)),
            *(size(cost.bytes), size(cost.projected_bytes), size(cost.peak_memory)),
        ]
        for cost in ([*costs, summed("all", costs)] if len(costs) > 1 else costs)
    ]


def notes(budget: Budget) -> Iterator[str]:
    if budget.unmeasured:
        yield f"Not in the projection, as none of their tasks is measured yet: {some(budget.unmeasured, 4)}."
    if budget.failed_core_hours:
        yield f"Failed attempts took another {_hours(budget.failed_core_hours)} core-hours."


def lines(budget: Budget) -> Iterator[str]:
    """Nothing until a task is measured."""
    if not budget.rows:
        return
    yield ""
    yield from aligned([["", *COLUMNS], *table(budget)])
    home, prefix = ("condor", "request_") if budget.in_condor_terms else ("resources", "")
    requests = [
        f'Suggested: max_runtime = "{runtime}" under [{name}]; '
        f'{prefix}memory = "{memory}" and {prefix}disk = "{disk}" under [{name}.{home}].'
        for name, memory, disk, runtime in budget.requests
    ]
    if len(requests) > _ADVICE_LINES:
        requests[_ADVICE_LINES:] = ["`srmflow report` has the other suggestions."]
    if said := [*notes(budget), *requests, *(f"Warning: {text}" for text in budget.warnings)]:
        yield from ("", *said)


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}" if hours >= 0.001 else "<0.001"
