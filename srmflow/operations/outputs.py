"""What `fetch`, `urls` and `export` share: they hand out finished outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from srmflow.operations.context import Context
from srmflow.planning.access import opened
from srmflow.render.text import count, some
from srmflow.results.outputs import Finished, finished


@contextmanager
def finished_outputs(context: Context, tasks: Sequence[str], names: Sequence[str]) -> Iterator[Finished]:
    """Warns of unfinished tasks, so that nobody takes a part of the sample for the whole."""
    with opened(context.campaign()) as (store, workflow):
        found = finished(store, workflow, tasks or None, names)
        if found.unfinished:
            context.warn(
                f"left out {count(len(found.unfinished), 'unfinished task')}: {some(found.unfinished)}"
            )
        context.warn(*_doubts(found))
        yield found


def _doubts(found: Finished) -> Iterator[str]:
    chosen = [task.id for task in found.done]
    stale = set(found.state.stale)
    for text, tasks in (
        ("stale, as the code or inputs have changed since", [task for task in chosen if task in stale]),
        ("whole, but made from files that are lost since", found.orphaned),
        ("left out the dropped outputs of", [task for task in chosen if task in found.state.files.dropped]),
    ):
        if tasks:
            yield f"{text}: {some(tasks, 3)}"


def warn_if_unmatched(context: Context, found: Finished, files: int) -> None:
    if found.done and found.names and not files:
        declared = dict.fromkeys(output.name for task in found.done for output in task.group.outputs)
        context.warn(f"no output matches --name. These tasks have {some(list(declared))}")
