"""Which tasks will still read their parents' outputs, and which dropped ones must be made again."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from srmflow.manifest import names
from srmflow.manifest.formats import format_of
from srmflow.manifest.history import DROPPED
from srmflow.tasks.finality import outlook_of
from srmflow.tasks.fingerprints import has_code_of
from srmflow.tasks.series import Series, Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow


def job_outlook(state: Survey) -> dict[str, bool]:
    """Which shared steps are done for good, for the jobs of a campaign that has `temp` outputs."""
    has_temp = any(output.temp for group in state.workflow.spec.groups for output in group.outputs)
    return outlook_of(state, will_read_parents(state)) if has_temp else {}


def will_run(state: Survey, all_series: Sequence[Series], also: Iterable[str] = ()) -> set[str]:
    """The unfinished tasks, and the steps that are done but will gain or change a parent."""
    found = {*state.unfinished, *also}
    for series in all_series:
        if found and not series.group.is_events:
            for task in series:
                parents = (name for some in state.workflow.parents(task) for name in some.ids())
                if task.id in state.done and not found.isdisjoint(parents):
                    found.add(task.id)
    return found


def parents_with_drops(state: Survey, task: Task) -> list[Task]:
    """The parents that have dropped an output which a task works on."""
    workflow, dropped = state.workflow, state.files.dropped
    if not dropped:
        return []
    return [
        parent
        for series in workflow.parents(task)
        for parent in series
        if parent.id in dropped
        and any(names.key(output.to) in dropped[parent.id] for output in workflow.used(task, parent))
    ]


def to_remake(state: Survey, only: Container[str] | None = None) -> set[str]:
    """The done tasks that must run again, because a task that will run needs what they dropped."""
    workflow, found, changing = state.workflow, set[str](), set[str]()
    while state.files.dropped:
        running = {
            task for task in will_run(state, workflow.series, changing) if only is None or task in only
        }
        for series in (one for one in reversed(workflow.series) if one.group.after):
            for task in series:
                if task.id in running or task.id in found:
                    found.update(parent.id for parent in parents_with_drops(state, task))
        if (different := cannot_repeat(state, found)) == changing:
            break
        changing = different  # so all that was made from these runs again, and has needs of its own
    return found


def to_make_whole(state: Survey, running: Container[str]) -> set[str]:
    """The unfinished steps that could turn out done, but without what a task that will run needs."""
    workflow, found = state.workflow, set()
    for task in (workflow.task(name) for name in state.files.dormant if name in running):
        history = state.files.dormant[task.id]
        gone = {
            key for name in history.live if has_code_of(task, name) for key in history.gone(name, DROPPED)
        }
        outputs = zip(task.series.outputs, workflow.targets(task))
        used_by = (
            one
            for out, target in outputs
            if names.key(target.path) in gone
            for one in readers(workflow, task, out)
        )
        if not task.group.is_events and any(name in running for series in used_by for name in series.ids()):
            found.add(task.id)
    return found


def will_read_parents(state: Survey) -> set[str]:
    """All the tasks that will read their parents' outputs, also those that only run to bring one back."""
    again = to_remake(state)
    return will_run(state, state.workflow.series, cannot_repeat(state, again)) | again


def cannot_repeat(state: Survey, tasks: Iterable[str]) -> set[str]:
    """The done tasks that would come back as another result: stale, accepted, adopted, or of format 1."""
    older, done = {*state.stale, *state.accepted}, state.done
    return {
        task
        for task in tasks
        if task in older or done[task].is_adopted or not format_of(done[task]).knows_contents
    }


def readers(workflow: Workflow, task: Task, output: Output) -> list[Series]:
    """The tasks that work on one of a task's declared outputs."""
    return [child for child in workflow.children(task) if output in task.series.used_by(child.group)]
