"""Knows what catalogue tools print around the names of files, so that none of it becomes an event.

A file's name may hold nearly anything, so only what is plainly something else is refused.
"""

import os
import re
from collections.abc import Iterable, Sequence

from srmflow.errors import UsageError

_ONE_A_LINE = "Give one address a line, and nothing else. Put an odd name in quotes."
_SERVER = "Put a server before each name, as in root://se.example.org//store/a.root."
_FILESET = 'For a coffea fileset, write `fileset = "FILE"` under [events].'
_RUCIO = "Rucio prints bare addresses with `rucio list-file-replicas --pfns --rses SITE DATASET`."
_NO_FILE = r"(?!.*\.[A-Za-z]\w*$)"

_JSON = re.compile(r"""[][{}(),\s]+$|[\[{(]\s*["'{\[]|(["'])[^"']*\1\s*(?::|,\s*["'])""")
_RULE = re.compile(r"(?=.*[-=_\u2500-\u257f]{3})[-+=_|:,;\s\u2500-\u257f]+$")
_SUMMARY = re.compile(
    rf"{_NO_FILE}(?:[a-z][\w ]*:\s|total\s+\d|\(?\d+ (?:files?|rows?|entries)\b|(?:found|showing) \d)",
    re.IGNORECASE,
)
_MESSAGE = re.compile(
    r"(?:\d{4}-\d\d-\d\d[ T][\d:,.]+\s+|\[)(?:ERROR|FATAL|WARNING|INFO)\b|(?:ERROR|WARNING):\s"
)
_PROSE = re.compile(
    r"(?![./~]|\w+://)(?=(?:\S+\s+){2}\S)"
    r"(?:.*\b(?:errors?|fail(?:s|ed|ure)|fatal|exception|traceback|warning|cannot|could not|unable"
    rf"|denied|refused|no such|not found|timed out|expired)\b|{_NO_FILE}(?:[^\s/]+\s+){{3}})",
    re.IGNORECASE,
)
"""Three words or more that tell of a failure, or four that end in no file's name."""
_COLUMNS = re.compile(
    r".*?(?:[\s,;](?:/|\w{1,9}://)|\t)" rf"|{_NO_FILE}.*?\.[A-Za-z]\w{{0,9}}(?:,$|[\s,;]+[\d:][^/]{{0,200}}$)"
)
_NOT_ADDRESSES = (
    (_JSON, "JSON or Python", f"{_FILESET} Otherwise give one address a line."),
    (_RULE, "the rule of a printed table", f"{_ONE_A_LINE} {_RUCIO}"),
    (re.compile(r"[|\u2502\u2503]\s"), "a row of a printed table", f"{_ONE_A_LINE} {_RUCIO}"),
    (re.compile(r"<[?!/]?\w.*>"), "XML", _ONE_A_LINE),
    (_MESSAGE, "a program's message", "Make the list again, and see that the tool succeeds."),
    (re.compile(r"\$ \w"), "a command", "Put # before it."),
    (re.compile(r"[-dl][-rwxsStT]{3,9}[.+@]?\s"), "a long listing", "List without -l: `xrdfs HOST ls -u`."),
    (re.compile(r"(?i:lfn|alien|enstore|dcache):/"), "a catalogue's name for a file", _SERVER),
    (_SUMMARY, "a heading or a total", f"Put # before it. {_ONE_A_LINE}"),
    (re.compile(rf"{_NO_FILE}[A-Za-z][\w ]*:$"), "a heading", f"Put # before it. {_ONE_A_LINE}"),
    (_COLUMNS, "more than an address", f"{_ONE_A_LINE} For several columns, use `table`."),
    (_PROSE, "a program's message", f"Make the list again, and see that the tool succeeds. {_ONE_A_LINE}"),
)
_PLAIN = re.compile(r"(?:(?:root|davs|https|srm|gsiftp)://[\w.:-]+)?/*[A-Za-z0-9][\w./+=-]*")
_HEADINGS = ("file", "files", "filename", "file_name", "name", "path", "url", "lfn", "pfn", "surl")
_LOGICAL = re.compile(
    r"/(?:store|alice|lhcb|belle|grid|ilc|fcc|vo\.[\w.]+)(?=/)|/[\w-]+(?=/[\w-]+-v\d+/[A-Z-]+$)"
    r"|(?:(?:user|group)\.[\w-]+|(?:mc|data)\d\d_\w+):"
)


def check_address(entry: str) -> None:
    if _PLAIN.fullmatch(entry):
        return
    for sign, kind, remedy in _NOT_ADDRESSES:
        if sign.match(entry) and not (entry.startswith("/") and os.path.lexists(entry)):
            raise UsageError(f"this is {kind}, where the address of a file should be", remedy)


def check_row(line: str, *, is_first: bool, is_alone: bool) -> None:
    """Refuse a line of a table that is something else. `is_alone` says that it has no separator."""
    if is_first and line.startswith(("{", "[")) and _JSON.match(line):
        raise UsageError("this is JSON, not a table", f"{_FILESET} Otherwise save it as CSV.")
    if _RULE.match(line):
        raise UsageError("this is the rule of a printed table", "Remove its frame, or save it as CSV.")
    if _MESSAGE.match(line) or (is_alone and re.match(r"(?i)total\b[\w ]*:\s*\d|\(\d+ rows?\)$", line)):
        raise UsageError("this is a total or a program's message, not a row", "Put # before it.")


def has_heading(first_two: Sequence[str]) -> bool:
    return (
        len(first_two) == 2
        and first_two[0].lower() in _HEADINGS
        and re.match(r"/|\w+://", first_two[1]) is not None
    )


def logical_names(addresses: Iterable[str]) -> list[str]:
    """A note, if files that are to be staged look like a catalogue's names. The pool may mount them."""
    for address in addresses:
        if (found := _LOGICAL.match(address)) and not os.path.exists(found[0]):
            return [f"{address} looks like a name in a catalogue, but will be read as a path. {_SERVER}"]
    return []
