"""For the commands that hand out finished outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
    from srmflow.results.outputs import Finished

Names = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="GLOB", help="Only outputs of this name or path. May be repeated."),
]


@contextmanager
def opened_results(
    campaign: "Campaign", tasks: list[str] | None, names: list[str] | None
) -> Iterator["Finished"]:
    """Warns of unfinished tasks, so that nobody takes a part of the sample for the whole."""
    from srmflow.planning.access import opened
    from srmflow.results.outputs import finished

    with opened(campaign) as (store, workflow):
        found = finished(store, workflow, tasks or None, names or ())
        if left := found.unfinished:
            terminal.warn(f"left out {terminal.count(len(left), 'unfinished task')}: {terminal.some(left)}")
        _warn_of_doubts(found)
        yield found


def _warn_of_doubts(found: "Finished") -> None:
    chosen = [task.id for task in found.done]
    stale = set(found.state.stale)
    for text, tasks in (
        ("stale, as the code or inputs have changed since", [task for task in chosen if task in stale]),
        ("whole, but made from files that are lost since", found.orphaned),
        ("left out the dropped outputs of", [task for task in chosen if task in found.state.dropped]),
    ):
        if tasks:
            terminal.warn(f"{text}: {terminal.some(tasks, 3)}")


def warn_if_unmatched(found: "Finished", files: int) -> None:
    if found.done and found.names and not files:
        declared = dict.fromkeys(output.name for task in found.done for output in task.group.outputs)
        terminal.warn(f"no output matches --name. These tasks have {terminal.some(list(declared))}")
