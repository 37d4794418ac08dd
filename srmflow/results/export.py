"""The manifest as a table, with a row for each finished output."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from srmflow.campaign.screening import screened_values
from srmflow.planning.access import Progress, silent
from srmflow.results.outputs import Finished
from srmflow.tasks.series import UNNUMBERED

_OF_OUTPUT = ("name", "path", "url", "size", "checksum", "seed")
_OF_ATTEMPT = ("adopted", "host", "attempt", "started", "ended", "payload_seconds", "peak_memory")
COLUMNS = ("task", "step", "event", *_OF_OUTPUT, "code", "stale", *_OF_ATTEMPT, "partial")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

Row = Mapping[str, Any]


def rows(found: Finished, progress: Progress = silent) -> Iterator[Row]:
    for task, record, outputs, _ in found.results(progress):
        for output in outputs:
            yield {
                "task": task.id,
                "step": task.group.name,
                "event": None if task.number == UNNUMBERED else task.number,
                **{column: getattr(output, column) for column in _OF_OUTPUT},
                "code": record.code,
                "stale": output.stale,
                **{column: record.about.get(column) for column in _OF_ATTEMPT},
                "partial": output.partial or None,
                "values": screened_values(output.values),
                "metrics": output.metrics,
                "inputs": output.inputs,
                "used": record.about.get("used", []),
            }


def csv_lines(found: Finished, table: Sequence[Row]) -> Iterator[str]:
    """Each of a row's values and metrics gets a column of its own, such as `values.centrality`."""
    workflow = found.state.workflow
    firsts = (task for series in workflow.series for task in islice(series, 1))
    keys = {key: None for task in firsts for key in workflow.values(task)}
    metrics = {key: None for row in table for key in row["metrics"]}
    yield _line([*COLUMNS, *(f"values.{key}" for key in keys), *(f"metrics.{key}" for key in metrics)])
    for row in table:
        yield _line(
            [*map(row.get, COLUMNS), *map(row["values"].get, keys), *map(row["metrics"].get, metrics)]
        )


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    # A spreadsheet that splits at semicolons must not find a formula in the middle of a text.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_cell, cells))
    return text.getvalue().removesuffix("\r\n")


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
