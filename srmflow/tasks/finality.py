"""Whether a step that many events share is done for good, told without a look at all those events.

A job must know that before it drops a `temp` output, and its cost must not grow with the campaign.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from srmflow.manifest.history import History, read_record
from srmflow.storage.store import Store
from srmflow.tasks.readiness import ALL
from srmflow.tasks.series import Series
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow

WHOLE = "whole"
"""In a step's record: nothing that it descends from was unfinished when it ran."""


def may_be_partial(workflow: Workflow) -> bool:
    return any(group.min_complete != ALL for group in workflow.spec.groups)


def outlook_of(state: Survey, running: Container[str]) -> dict[str, bool]:
    """For the record of each shared step, by its token: whether the plan leaves it as it is."""
    shared = (series for series in state.workflow.series if not (series.group.per_event or series.level))
    records = {
        task: state.done[task] if task in state.done else state.unfinished[task].name
        for series in shared
        for task in series.ids()
        if task not in state.excluded
    }
    return {name.token: task not in running for task, name in records.items() if name}


def unsettled(
    store: Store, state: Survey, trusted: Sequence[Series], outlook: Mapping[str, bool] | None
) -> Iterator[str]:
    """Of the steps that a worker took for done by their code alone, those that may yet run again."""
    for task in (task for series in trusted for task in series.ids() if task in state.done):
        name = state.done[task]
        if outlook and name.token in outlook:
            is_final = outlook[name.token]
        else:
            is_final = not may_be_partial(state.workflow) or read_record(
                store, History(task), name
            ).about.get(WHOLE, False)
        if not is_final:
            yield task
