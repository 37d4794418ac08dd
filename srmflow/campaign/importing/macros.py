"""A submit file's commands and its queue statements, as HTCondor's own parser reads them."""

import graphlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import classad2
import htcondor2

from srmflow.campaign import lists
from srmflow.campaign.importing.jobs import MAX_JOBS, check_count
from srmflow.campaign.parse import MAX_CAMPAIGN_BYTES, read_text
from srmflow.errors import UsageError

FUNCTION = re.compile(r"\$(?!ENV\()[A-Za-z_]+\(")
_INCLUDE = re.compile(r"^@?include\b[^=:\n]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_QUEUE = re.compile(r"^queue\b(?![ \t]*=)(?:.*\([^()\n]*\n(?:.*\n)*?\))?.*\n", re.IGNORECASE | re.MULTILINE)
_ARGUMENTS = re.compile(
    r"(?P<head>.*?)(?:(?<![^\s,])(?P<mode>in|from|matching)\b\s*(?:\[(?P<slice>[-\d: ]*)\])?(?P<items>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_NAMES = re.compile(r"(?:(?<![^\s,])[A-Za-z_][\w.]*[\s,]*)*$")
_SKIPPED = "blank lines and comments among the items are no jobs, although condor_submit may run them"
_TRY = "See what `condor_submit -dry-run - FILE` says of it."


def statements(text: str, notes: list[str]) -> Iterator[htcondor2.Submit]:
    """Each queue statement, with the commands that hold for it."""
    text, start, earlier = _joined(text, notes, follow=True), 0, ""
    _check_growth(text)
    for found in _QUEUE.finditer(text):
        if re.match(r"(?is)[^\n]*\bfrom\b.*\n\n", found[0]):
            notes.append(_SKIPPED)
        submit = _parse(earlier + text[start : found.end()])
        earlier = "".join(f"{key} @=srmflow\n{value}\n@srmflow\n" for key, value in submit.items())
        start = found.end()
        yield submit
    if not start and len(_parse(text)):
        raise UsageError(
            "it has no queue statement, so the number of jobs is unknown",
            "Add the one that you give to condor_submit, such as `queue 100`, as its last line.",
        )


def _joined(text: str, notes: list[str], *, follow: bool) -> str:
    """A statement a line, and no `include`: the parser would run `include : command |`."""

    def included(found: re.Match[str]) -> str:
        if follow and re.fullmatch(r"(?i)include\s*:[^$|]+", found[0]):
            return _joined(read_text(Path(found[1].strip()), MAX_CAMPAIGN_BYTES), notes, follow=False)
        notes.append(f"`{found[0]}` was not followed: paste in what it gives")
        return ""

    text = "".join(f"{line.strip()}\n" for line in text.split("\n"))
    text = re.sub(r"(?m)^#.*?(\\?)$", lambda found: found[1] or "\0", text)  # a comment must be continued too
    text = text.replace("\\\n", "").replace("\n\0", "").replace("\0", "")
    return _INCLUDE.sub(included, text) + "\n"


def _parse(text: str) -> htcondor2.Submit:
    try:
        submit = htcondor2.Submit(re.sub(r"\n+", "\n", text))  # it refuses a blank line among items
    except ValueError:
        raise UsageError("HTCondor cannot read it as a submit file", _TRY) from None
    if odd := [key for key in submit if not re.fullmatch(r"\w+(\.\w+)*", key, re.ASCII)]:
        raise UsageError(f"{odd[0]!r} cannot name a command", "Use letters, digits and _.")
    check_expansion(submit)
    return submit


def _check_growth(text: str) -> None:
    """Refuse a macro that grows too large by using itself, which the parser would expand."""
    sizes: dict[str, int] = {}
    for key, value in re.findall(r"(?m)^([\w.]+)\s*=(.*)", text.lower()):
        sizes[key] = _within_limit(key, len(value) + references(value).count(key) * sizes.get(key, 0))


def check_expansion(commands: Mapping[str, str]) -> None:
    """Refuse macros that form a cycle or grow too large. HTCondor would expand them without end."""
    values = {key.lower(): value for key, value in commands.items()}
    used = {key: references(value) for key, value in values.items()}
    for key, value in values.items():  # as in $($(name))
        used[key] += [
            values.get(name.lower(), "").lower() for name in re.findall(r"\$\(\$\((\w+)\)\)", value)
        ]
    sizes: dict[str, int] = {}
    try:
        for key in graphlib.TopologicalSorter(used).static_order():
            size = len(values.get(key, "")) + sum(sizes[name] for name in used.get(key, ()))
            sizes[key] = _within_limit(key, size)
    except graphlib.CycleError as error:
        raise UsageError(f"its macros form a cycle: {' -> '.join(error.args[1])}", "Break it.") from None


def _within_limit(key: str, size: int) -> int:
    if size > MAX_CAMPAIGN_BYTES:
        raise UsageError(f"`{key}` grows to over {MAX_CAMPAIGN_BYTES >> 20} MiB", "Shorten it.")
    return size


def references(text: str) -> list[str]:
    """The macros that a text uses, in lower case."""
    return [name.lower() for name in re.findall(r"(?<!\$)\$(?!ENV|RANDOM)\w*\(\s*([\w.]+)", text)]


def expand(submit: htcondor2.Submit, key: str) -> str:
    """A command's value with its macros expanded. Empty also if the bindings cannot work it out."""
    try:
        return str(submit.expand(key))
    except KeyError:
        return ""


def queued(submit: htcondor2.Submit, notes: list[str]) -> Iterator[tuple[dict[str, str], int, int]]:
    """Each job's item, the item's index, and the job's step. A plain count has an item without variables."""
    statement = expand(htcondor2.Submit({**submit, "srmflow_queue": submit.getQArgs()}), "srmflow_queue")
    parts = _ARGUMENTS.fullmatch(statement)
    assert parts
    count = _NAMES.sub("", parts["head"]) if parts["mode"] else parts["head"]
    try:
        repeats = classad2.ExprTree(count.strip() or "1").eval()
        items = _items(submit, parts, notes) if parts["mode"] else [(0, {})]
        if type(repeats) is not int:
            raise ValueError("the count is no whole number")
    except (ValueError, IndexError, TypeError, classad2.ClassAdException) as error:
        raise UsageError(f"cannot follow `queue {statement}`: {error}", _TRY) from None
    if repeats * len(items) > MAX_JOBS:
        check_count(repeats * len(items))
    if any(not [*item.values()][-1] for _, item in items if item):
        notes.append(
            "values that an item lacks are empty, where HTCondor 23 may repeat those of the last item"
        )
    for index, item in items:
        if any("$" in value for value in item.values()):
            check_expansion({**submit, **item})
        yield from ((item, index, step) for step in range(repeats))


def _items(
    submit: htcondor2.Submit, parts: re.Match[str], notes: list[str]
) -> list[tuple[int, dict[str, str]]]:
    source = parts["items"].strip()
    if source.endswith("|") or source == "-":
        raise UsageError(
            "its items come from a command, and a conversion runs none",
            "Save them in a file, and write `queue ... from FILE`.",
        )
    if parts["mode"].lower() == "from" and not source.startswith("("):
        text = read_text(Path(source), lists.MAX_BYTES)
        if re.search(r"(?m)^[ \t]*[#\n]", text):
            notes.append(_SKIPPED)
        lines = "\n".join(filter(str.strip, text.split("\n")))
        if re.search(r"(?m)^[ \t]*\)|\\[ \t]*$", lines):
            raise ValueError("an item starts with ) or ends in a backslash")
        submit = htcondor2.Submit(f"queue {parts['head']} from (\n{lines}\n)\n")
    elif not source.startswith("("):  # with its macros filled in
        submit = htcondor2.Submit(f"queue {parts['head']} {parts['mode']} {source}\n")
    items = list(enumerate(submit.itemdata() or ()))
    bounds = [int(bound) if bound.strip() else None for bound in (parts["slice"] or ":").split(":")]
    return items[slice(*bounds)] if len(bounds) > 1 else [items[bounds[0] or 0]]
