"""A campaign's progress as JSON, and as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from srmflow.cli.render.terminal import count
from srmflow.monitoring import progress
from srmflow.monitoring.progress import COUNTS, Row
from srmflow.monitoring.task_states import Situation

MAX_ROWS = 100
_IN_QUEUE = ("running", "idle", "held")
_ALWAYS_SHOWN = ("done", *_IN_QUEUE, "failed", "missing", "total")
_UNITS = (("days", 86400), ("h", 3600), ("min", 60))


def fields(now: Situation, clock: float) -> dict[str, object]:
    rows, pace = progress.rows(now), progress.pace(now, clock)
    return {
        "name": now.workflow.spec.name,
        **known(now, progress.total(rows)),
        "rows": [
            {"name": row.name, "step": row.step, "window": row.window, **known(now, row.counts)}
            for row in rows
        ],
        "cluster": now.activity.cluster,
        "per_hour": pace.per_hour,
        "seconds_left": pace.seconds_left,
        "stopped": now.stopped or None,
        "warnings": now.warnings,
    }


def known(now: Situation, counts: Counter[str]) -> dict[str, int | None]:
    """None for what only the silent scheduler or storage could count."""
    hidden = [*(_IN_QUEUE if now.activity.scheduler_error else ())]
    hidden += ("missing", "excluded", "stale") if now.storage_error else ()
    return {name: None if name in hidden else counts[name] for name in COUNTS}


def table(now: Situation, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The columns that say something, and a name and a cell for each in every row. The last is the sum."""
    whole = progress.total(rows)
    columns = [name for name in COUNTS if name in _ALWAYS_SHOWN or whole[name]]
    body = []
    for row in (*progress.at_most(MAX_ROWS, rows), Row("all", "", {}, whole)):
        counts = known(now, row.counts)
        body.append([row.name, *("?" if counts[name] is None else f"{counts[name]:,}" for name in columns)])
    return columns, body


def lines(now: Situation, clock: float) -> Iterator[str]:
    rows = progress.rows(now)
    whole = progress.total(rows)
    yield f"{now.workflow.spec.name}: {headline(whole)}"
    yield ""
    columns, body = table(now, rows)
    yield from _aligned([["", *columns], *(body if len(body) > 2 else body[:1])])
    yield ""
    if now.stopped:
        yield now.stopped.replace("\n", "\n  ")
    yield from notes(now, whole, clock)


def headline(whole: Counter[str]) -> str:
    wanted = whole["total"] - whole["excluded"]
    share = 100 * whole["done"] // wanted if wanted else 100
    return f"{whole['done']:,} of {count(wanted, 'task')} done ({share}%)"


def notes(now: Situation, whole: Counter[str], clock: float) -> Iterator[str]:
    activity, pace = now.activity, progress.pace(now, clock)
    if activity.cluster is not None:
        yield f"The DAG is in the queue, as cluster {activity.cluster}."
    elif not activity.scheduler_error and whole["failed"] + whole["missing"]:
        yield "No DAG is in the queue. `srmflow submit` starts what is unfinished."
    if pace.per_hour:
        left = (
            "" if pace.seconds_left is None else f" At that rate, about {duration(pace.seconds_left)} left."
        )
        label = "Rate of the last run" if activity.cluster is None else "Rate"
        yield f"{label}: {pace.per_hour:,.{2 if pace.per_hour < 10 else 0}f} tasks an hour.{left}"
    elif activity.cluster is not None:
        yield "There is no rate or estimate until one of its tasks has finished."
    if whole["waiting"]:
        yield "The waiting tasks have an input that is being recalled from tape."
    if whole["stale"]:
        yield "Stale tasks are done, by older code or from older inputs. `srmflow redo --stale` retires them."
    if whole["failed"] + whole["held"]:
        yield "`srmflow why` explains what has failed or is held."


def duration(seconds: float) -> str:
    unit, length = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("s", 1))
    return f"{round(seconds / length, 1 if seconds < 10 * length else 0):,g} {unit}"


def _aligned(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    for name, *numbers in cells:
        yield "  ".join([name.ljust(first), *map(str.rjust, numbers, widths)])
