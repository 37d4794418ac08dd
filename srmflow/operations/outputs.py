"""What `fetch`, `urls` and `export` share: they hand out finished outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from srmflow.operations.base import Context, Result
from srmflow.planning.access import opened
from srmflow.render.text import count, some
from srmflow.results.outputs import Finished, finished
from srmflow.tasks.partial import Partial, in_words


class Outputs(Result):
    """What is handed out comes with all that speaks against taking it for the whole result."""

    unfinished: Sequence[str]
    stale: Sequence[str]
    partial: Sequence[Partial]


@contextmanager
def finished_outputs(context: Context, tasks: Sequence[str], names: Sequence[str]) -> Iterator[Finished]:
    """Warns of unfinished tasks, so that nobody takes a part of the sample for the whole."""
    with opened(context.campaign()) as (store, workflow):
        found = finished(store, workflow, tasks or None, names)
        if found.unfinished:
            context.warn(f"left out {count(len(found.unfinished), 'missing task')}: {some(found.unfinished)}")
        context.warn(*in_words(found.partial.values()))
        for text, doubtful in (
            ("left out, as they are excluded", found.excluded),
            ("stale, as the code or inputs have changed since", list(found.stale)),
            ("whole, but made from files that are lost since", found.orphaned),
            ("left out the deleted outputs of", [task.id for task in found.dropped]),
        ):
            if doubtful:
                context.warn(f"{text}: {some(doubtful, 3)}")
        yield found


def caveats(context: Context, found: Finished, files: int) -> dict[str, Any]:
    """The fields of `Outputs`, once so many `files` were handed out."""
    if found.done and found.names and not files:
        declared = dict.fromkeys(output.name for task in found.done for output in task.group.outputs)
        context.warn(f"no output matches --name. These tasks have {some(list(declared))}")
    return {
        "warnings": context.warnings,
        "unfinished": found.unfinished,
        "stale": list(found.stale),
        "partial": list(found.partial.values()),
    }
