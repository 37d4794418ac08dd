"""A campaign's progress as text, and as a table for a notebook."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from srmflow.monitoring import progress
from srmflow.monitoring.metrics import Sums
from srmflow.monitoring.progress import COUNTS, MAX_ROWS
from srmflow.monitoring.task_states import CampaignStatus, Row
from srmflow.planning.precision import precisions
from srmflow.render.text import aligned, count, plain, some, tally
from srmflow.tasks.durations import duration
from srmflow.tasks.partial import find_partial, in_words
from srmflow.worker.metrics import Mean

_JOBS = 10
_METRICS = 10
_IN_QUEUE = ("running", "idle", "held")
_ALWAYS_SHOWN = ("done", *_IN_QUEUE, "failed", "missing", "total")


def known(now: CampaignStatus, counts: Counter[str]) -> dict[str, Any]:
    """The counts by state, with None for what only the silent scheduler or storage could count."""
    hidden: list[str] = []
    if now.activity.scheduler_error:
        hidden += _IN_QUEUE
    if now.storage_error:
        hidden += ("missing", "excluded", "stale")
    return {name: None if name in hidden else counts[name] for name in COUNTS}


def table(now: CampaignStatus, rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The columns that say something, and a name and a cell for each in every row. The last is the sum."""
    whole = progress.total(rows)
    columns = [name for name in COUNTS if name in _ALWAYS_SHOWN or whole[name]]
    body = []
    for row in (*progress.at_most(MAX_ROWS, rows), Row("all", "", {}, whole)):
        counts = known(now, row.counts)
        body.append([row.name, *("?" if counts[name] is None else f"{counts[name]:,}" for name in columns)])
    return columns, body


def metrics_table(now: CampaignStatus) -> list[list[str]]:
    """The metrics as a table with its head, or nothing. Rows are never added up: samples differ."""
    rows = [sums for sums in now.metrics if sums.done][:MAX_ROWS]
    cells = [_metric_cells(sums) for sums in rows]
    names = [*dict.fromkeys(name for row in cells for name in row)][:_METRICS]
    body = [
        [sums.name, _reporting(sums), *(row.get(name, "-") for name in names)]
        for sums, row in zip(rows, cells, strict=True)
    ]
    return [["metrics", "tasks", *names], *body] if body else []


def _reporting(sums: Sums) -> str:
    return f"{sums.reported:,} of {sums.done:,}" if sums.reported < sums.done else f"{sums.done:,}"


def _metric_cells(sums: Sums) -> dict[str, str]:
    """By the column's head, which says what kind of figure it is."""
    cells = {}
    for name, one in sums.means.items():
        cells[f"mean {name}"] = with_error(one) + (
            f" ({one.tasks:,} tasks)" if one.tasks < sums.reported else ""
        )
        cells[f"spread of {name}"] = "-" if one.spread is None else f"{one.spread:#.2g}".rstrip(".")
    for name, value in sums.values.items():
        cells[f"sum of {name}"] = f"{value:,}" if isinstance(value, int) else f"{value:,.9g}"
    return cells


def with_error(one: Mean) -> str:
    """Two digits of the standard error, and the mean to the same place."""
    if not one.error:
        return f"{one.mean:.9g}"
    decimals = 1 - math.floor(math.log10(one.error))
    if 0 <= decimals <= 6:
        return f"{one.mean:.{decimals}f} +- {one.error:.{decimals}f}"
    digits = decimals + math.floor(math.log10(abs(one.mean) or one.error))
    return f"{one.mean:.{max(0, digits)}e} +- {one.error:.1e}"


def lines(now: CampaignStatus, clock: float) -> Iterator[str]:
    yield f"{now.workflow.spec.name}: {headline(progress.total(now.rows))}"
    yield ""
    columns, body = table(now, now.rows)
    yield from aligned([["", *columns], *(body if len(body) > 2 else body[:1])])
    yield ""
    if sums := metrics_table(now):
        yield from (*aligned(sums), "")
    yield from _running(now, clock)
    if now.stopped:
        yield now.stopped.replace("\n", "\n  ")
    yield from notes(now, clock)


def html(now: CampaignStatus, clock: float, warnings: Sequence[str]) -> str:
    columns, body = table(now, now.rows)
    said = [*(f"Warning: {text}" for text in warnings), now.stopped, *notes(now, clock)]
    parts = [_tagged("b", [f"{now.workflow.spec.name}: {headline(progress.total(now.rows))}"])]
    for head, *cells in filter(None, ([["", *columns], *body], metrics_table(now))):
        inner = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in cells)
        parts.append(f"<table><tr>{_tagged('th', head)}</tr>{inner}</table>")
    return "".join(parts) + _tagged("p", [text for text in said if text])


def _tagged(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(plain(text))}</{tag}>" for text in texts)


def _running(now: CampaignStatus, clock: float) -> Iterator[str]:
    """A table of the jobs that have run longest."""
    running = sorted((job for job in now.activity.jobs if job.state == "running"), key=lambda job: job.since)
    if not running:
        return
    cells = [
        [some(job.tasks, 1), job.id or "local", job.host, duration(max(0, clock - job.since))]
        for job in running[:_JOBS]
    ]
    yield from aligned([["running", "job", "host", "elapsed"], *cells], names=3)
    if len(running) > _JOBS:
        yield f"and {count(len(running) - _JOBS, 'younger job')}"
    yield ""


def headline(whole: Counter[str]) -> str:
    text = tally(whole["done"], whole["total"], whole["excluded"])
    if whole["excluded"] or not whole["total"]:
        return text
    return f"{text} ({100 * whole['done'] // whole['total']}%)"


def notes(now: CampaignStatus, clock: float) -> Iterator[str]:
    """Sentences on the run, and then on the tasks."""
    whole = progress.total(now.rows)
    yield from _of_the_run(now, whole, clock)
    yield from _of_the_tasks(now, whole)


def _of_the_run(now: CampaignStatus, whole: Counter[str], clock: float) -> Iterator[str]:
    activity, pace = now.activity, progress.pace(now, clock)
    if activity.queued:
        yield f"The run is in the queue, as {activity.queued.label}."
    elif activity.live:
        yield "`srmflow run` is at work."
    elif not activity.scheduler_error and whole["failed"] + whole["missing"]:
        cause = f", as {activity.cut_short}" if activity.cut_short else ""
        yield f"No run is in the queue{cause}. `srmflow submit` starts what is missing."
    if activity.live and activity.planned is not None:
        outside = now.states.keys() - activity.planned
        if rest := sum(now.states[task] in ("failed", "missing") for task in outside):
            yield f"It leaves out {count(rest, 'missing task')}."
    if pace.per_hour:
        left = ""
        if pace.seconds_left is not None:
            left = f" At that rate, about {duration(pace.seconds_left)} left."
        label = "Rate" if activity.live else "Rate of the last run"
        yield f"{label}: {pace.per_hour:,.{2 if pace.per_hour < 10 else 0}f} tasks an hour.{left}"
    elif activity.live:
        yield "There is no rate or estimate until one of its tasks is done."


def _of_the_tasks(now: CampaignStatus, whole: Counter[str]) -> Iterator[str]:
    names = {name for sums in now.metrics for name in _metric_cells(sums)}
    if len(names) > _METRICS or sum(sums.done > 0 for sums in now.metrics) > MAX_ROWS:
        yield "The table of metrics is cut short. `srmflow status --json` has all."
    yield from (one.in_words() for one in precisions(now.workflow)[:MAX_ROWS])
    if down := now.activity.downtime:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(down.since))
        yield f"The storage has been down or full since {since}, and the run waits for it: {down.message}"
    elif whole["waiting"]:
        yield "The waiting tasks have an input that is being recalled from tape."
    if now.parked:
        yield f"Parked on the fallback: {count(now.parked, 'result')}. The next attempt stores each as it is."
    if now.survey:
        yield from (f"{sentence}." for sentence in in_words(find_partial(now.survey).values()))
    if whole["stale"]:
        yield "Stale results come from older code or older inputs. `srmflow diff` shows the change."
    if whole["failed"] + whole["held"]:
        yield "`srmflow why` explains what has failed or is held."
