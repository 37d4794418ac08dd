from srmflow.campaign.schema import MAX_TASKS
from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result
from srmflow.planning.selection import parse_ranges
from srmflow.planning.wrapped import missing_ids


class Missing(Result):
    total: int
    missing: list[int]


def missing(context: Context, ids: str) -> Missing:
    ranges = parse_ranges(ids)
    if not ranges or not all(ranges):
        raise UsageError(f"--ids: {ids!r} is not a range of numbers", "Write it like 1-5000, or 1-10,17.")
    if sum(map(len, ranges)) > MAX_TASKS:
        raise UsageError(f"--ids: over the limit of {MAX_TASKS:,} events", "Ask in parts.")
    numbers = sorted(set().union(*ranges))
    with context.store() as store:
        found = missing_ids(store, numbers)
    return Missing(total=len(numbers), missing=found, warnings=(), _text="\n".join(map(str, found)))
