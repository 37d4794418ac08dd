"""Events from a list of files or from a CSV of parameters."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from srmflow.campaign import printouts
from srmflow.campaign.key_errors import at
from srmflow.campaign.parse import read_text
from srmflow.errors import UsageError
from srmflow.storage.redact import mask
from srmflow.tasks.members import NUMBER, Key, key
from srmflow.tasks.paths import source_path
from srmflow.tasks.spec import Member

MAX_BYTES = 32 << 20
MAX_LINES = 200_000
_ERROR_CELL = re.compile(r"(?:^|[,;\t])(#N/A|#NAME\?|#(?:DIV/0|VALUE|REF|NUM|NULL)!)", re.MULTILINE)

Lines = list[tuple[int, str]]
Numbered = list[tuple[int, Member]]


def read_files(path: Path) -> Numbered:
    members: Numbered = []
    for number, line in _lines(path, headers=0):
        with at(f"{path.name}, line {number}"):
            entry = re.sub(r"\s+#.*", "", line).strip()
            quoted = re.fullmatch(r"""(["'])(.*)\1,?""", entry)
            if not quoted or quoted[1] in quoted[2]:
                printouts.check_address(entry)
            members.append((number, {"file": source_path(quoted[2] if quoted else entry)}))
    if printouts.has_heading([member["file"] for _, member in members[:2]]):
        raise UsageError(
            f"{path.name}, line {members[0][0]}: this is a heading, not a file", "Put # before it."
        )
    return members


def read_table(path: Path) -> Numbered:
    separator, lines = _separator(_lines(path, headers=1))
    columns: list[str] = []
    index = 0
    members: Numbered = []
    for number, line in lines:
        with at(f"{path.name}, line {number}"):
            printouts.check_row(line.strip(), is_first=not columns, is_alone=separator not in line)
            if not any(cells := _cells(line, separator)):
                continue
            index = index if columns else _index_columns(cells)
            cells = cells[index:] or [""]
            columns = columns or _columns(cells)
            # Files that were joined have their header more than once.
            if (
                column_name(cells[0]) != columns[0]
                or list(map(column_name, cells[: len(columns)])) != columns
            ):
                members.append((number, _row(columns, cells, separator)))
    if len(members) > 2 and _gives_units(members[0][1], [row for _, row in members[1:]]):
        raise UsageError(
            f"{path.name}, line {members[0][0]}: this row looks like units or a second header",
            "Put # before it. If it is an event, move it further down.",
        )
    if len(members) > 2 and _gives_totals(members[-1][1], [row for _, row in members[:-1]]):
        raise UsageError(
            f"{path.name}, line {members[-1][0]}: this row looks like the total of the others",
            "Put # before it. If it is an event, move it further up.",
        )
    return members


def _index_columns(header: Sequence[str]) -> int:
    """How many columns only number the rows. pandas and R leave them nameless, or call them `Unnamed: 0`."""
    is_index = [re.fullmatch(r"(Unnamed: \d+(\.\d+)?)?", cell) is not None for cell in header]
    return 0 if all(is_index) else is_index.index(False)


def _gives_totals(last: Member, rest: Sequence[Member]) -> bool:
    label, word = next((name, cell) for name, cell in last.items() if cell)
    if word.lower().rstrip(" :") not in ("total", "totals", "sum", "grand total"):
        return False
    numeric = [name for name in last if all(NUMBER.fullmatch(row[name]) for row in rest)]
    return label in numeric or any(
        NUMBER.fullmatch(last[name])
        and math.isclose(float(last[name]), sum(float(row[name]) for row in rest))
        for name in numeric
    )


def _gives_units(first: Member, rest: Sequence[Member]) -> bool:
    if any(map(NUMBER.fullmatch, first.values())):
        return False
    return any(all(NUMBER.fullmatch(row[name]) for row in rest) for name in first if first[name])


def _separator(lines: Lines) -> tuple[str, Lines]:
    """The separator, and the lines without Excel's hint at it."""
    header = lines[0][1].strip(" ") if lines else ""
    if hint := re.fullmatch(r"sep=(.)", header, re.IGNORECASE):
        return hint[1], lines[1:]
    separator = max(",;\t|", key=header.count)
    if separator not in header and " " in header and all(" " in line.strip() for _, line in lines):
        return " ", lines
    return separator, lines


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def with_notes(path: Path, members: Numbered, *, keep_repeats: bool) -> tuple[tuple[Member, ...], list[str]]:
    """The entries, and notes on the repeats and on a credential. A file counts once, and a row each time."""
    first: dict[Key, tuple[int, Member]] = {}
    notes = []
    outcome = "both count, except on a storage from before srmflow 1.0" if keep_repeats else "it counts once"
    for number, member in members:
        if (seen := first.setdefault(key(member), (number, member))[0]) != number:
            entry = ", ".join(map(mask, member.values()))
            notes.append(f"{path.name}, line {number}, repeats line {seen} ({entry}); {outcome}.")
    if not first:
        raise UsageError(f"{path} lists nothing", "Add at least one entry.")
    more = [f"{path.name} has {len(notes) - 5:,} more repeats."] if len(notes) > 5 else []
    kept = members if keep_repeats else first.values()
    return tuple(member for _, member in kept), notes[:5] + more


def _lines(path: Path, headers: int) -> Lines:
    text = read_text(path, MAX_BYTES)
    if found := _ERROR_CELL.search(text):  # at the start of a row, it would pass for a comment
        number = text.count("\n", 0, found.end()) + 1
        raise UsageError(
            f"{path.name}, line {number}: {found[1]} is a spreadsheet's error", "Correct the cell."
        )
    lines = text.split("\n")
    kept = [
        (number, line) for number, line in enumerate(lines, 1) if line.strip() and line.lstrip()[0] != "#"
    ]
    if len(kept) > MAX_LINES + headers:
        raise UsageError(f"{path} has more than {MAX_LINES:,} entries", "Split the campaign.")
    return kept


def _cells(line: str, separator: str) -> list[str]:
    if re.search(r'\s#[^"]*$', line):
        raise UsageError(
            "# may start a remark or be part of a value", "Put a remark on its own line, or quote the value."
        )
    try:
        if line.count('"') % 2 or re.search(r"[\x00-\x08\x0b-\x1f]", line):
            raise csv.Error("a value holds a line break, a control character or a lone quote")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise UsageError(str(error), "Keep each row on one line.") from None


def _columns(cells: Iterable[str]) -> list[str]:
    columns = list(map(column_name, cells))
    while not columns[-1]:
        columns.pop()
    for name in columns:
        if not (name.isidentifier() and name.isascii()) or columns.count(name) > 1:
            raise UsageError(
                f"{name!r} cannot name a column",
                "The first row must name each column once, in letters, digits and _. "
                "Put # before a title, but not before the names.",
            )
    return columns


def _row(columns: Sequence[str], cells: Sequence[str], separator: str) -> Member:
    if len(columns) == 1 and re.search(r"[;\t|]", cells[0]):
        raise UsageError(
            f"several values for the one column {columns[0]!r}",
            "Name each column in the first row, and put # before a title.",
        )
    if len(cells) < len(columns) or any(cells[len(columns) :]):
        raise UsageError(
            f"{len(cells)} values for {len(columns)} columns",
            f"Separate values by {separator!r}, and put # before a title or a remark.",
        )
    for name, cell in zip(columns, cells, strict=False):
        if re.fullmatch(r"[+-]?([\d.]*\d,\d+|\d{1,3}(,\d{3})+\.\d+)([eE][+-]?\d+)?", cell):
            raise UsageError(
                f"{name} = {cell} is ambiguous", "Write numbers with a decimal point and no grouping."
            )
    return dict(zip(columns, cells, strict=False))
