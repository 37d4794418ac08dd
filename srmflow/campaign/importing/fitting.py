"""Finds the template that gives each job its own text. What no template gives becomes a column of a table."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from srmflow.campaign.importing.jobs import CLOSE, NUMBER, OPEN
from srmflow.errors import UsageError

_WIDTHS = range(2, 10)


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def is_cell(text: str) -> bool:
    """Whether a table gives the text back as it is."""
    return (
        text == text.strip()
        and text.isprintable()
        and not re.fullmatch(r"[+-]?[\d.]*\d,\d+([eE][+-]?\d+)?", text)
    )


class Fitter:
    """Makes templates and the table. They call the job's number {job} until `finish` has them."""

    def __init__(self, numbers: range, columns: Mapping[str, Sequence[str]]) -> None:
        self._rows: list[dict[str, object]] = [{NUMBER: number} for number in numbers]
        for name, values in columns.items():
            if name.isidentifier() and all(map(is_cell, values)):
                self._add(name, values)

    @property
    def has_table(self) -> bool:
        return len(self._rows[0]) > 1

    def fit(self, guess: str, values: Sequence[str], label: str) -> str:
        if len(set(values)) == 1 and OPEN not in guess:
            return literal(values[0])
        template = literal(guess).replace(OPEN, "{").replace(CLOSE, "}")
        padded = (template.replace(f"{{{NUMBER}}}", f"{{{NUMBER}:0{n}d}}") for n in _WIDTHS)
        known = (f"{{{name}}}" for name in self._rows[0])
        for candidate in (template, *padded, *known):
            if all(
                self._fill(candidate, row) == value for row, value in zip(self._rows, values, strict=True)
            ):
                return candidate
        if len(set(values)) == 1:
            return literal(values[0])
        if odd := [value for value in values if not is_cell(value)]:
            raise UsageError(f"{odd[0]!r} cannot be a value in a table", "Convert that job by itself.")
        label = re.sub(r"\W", "_", label.lower(), flags=re.ASCII)
        while label in self._rows[0]:
            label += "_"
        self._add(label, values)
        return f"{{{label}}}"

    def finish(self, template: str) -> str:
        """The template as the campaign takes it: {job} becomes {event}, or with a table a column of it."""

        def rename(found: re.Match[str]) -> str:
            if found[0] == "{{":
                return found[0]
            if not self.has_table:
                return f"{{event{found[1] or ''}}}"
            if not found[1]:
                return found[0]
            self._add(f"{NUMBER}_{found[2]}", [found[0].format_map(row) for row in self._rows])
            return f"{{{NUMBER}_{found[2]}}}"

        return re.sub(rf"\{{\{{|\{{{NUMBER}(:0(\d)d)?\}}", rename, template)

    def table(self) -> str:
        text = io.StringIO()
        has_remark = any("#" in str(cell) for row in self._rows for cell in row.values())
        writer = csv.DictWriter(
            text, list(self._rows[0]), dialect="unix" if has_remark else "excel", lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(self._rows)
        return text.getvalue()

    def _add(self, name: str, values: Sequence[str]) -> None:
        for row, value in zip(self._rows, values, strict=True):
            row[name] = value

    @staticmethod
    def _fill(template: str, row: Mapping[str, object]) -> str | None:
        try:
            return template.format_map(row)
        except (KeyError, ValueError):  # a function of the submit language cut a variable's name in two
            return None
