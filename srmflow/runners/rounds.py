"""A run is a series of rounds, on every runner. Each has a plan's folder, and ends by asking what is left.

A sample that grows `until` it is precise takes several rounds in turn. Work that is submitted to a live run
is a round beside the others. Later rounds use the campaign as it was last submitted.
"""

import fcntl
import os
import time
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import SrmflowError, UsageError
from srmflow.planning.access import Progress, bind_seeds, opened
from srmflow.planning.mixtures import refuse_mixture
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.planner import survey_for_plan
from srmflow.runners import credential_copies, journal, on_end, registry, shell_variables
from srmflow.runners.base import LOCAL, Round, Runner
from srmflow.runners.folder import CANCELLED, campaign_of, plan_folders, planned_tasks
from srmflow.runners.policy import breaker, bundles, downtime, scouts
from srmflow.runners.run_state import RunState, divide
from srmflow.runners.software import store_software
from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.faults import StorageError
from srmflow.tasks.workflow import Workflow
from srmflow.worker.job import JOB_FILE, Job
from srmflow.worker.scratch import POSTPONED

_FINISHED = "finished"
"""In a round's folder, once it has asked what is left. Its scheduler may still show it for a moment."""
_FOLLOW = "Follow it with `srmflow status`, or end it with `srmflow cancel`."


def submit(runner: Runner, plan: Plan, chosen: Collection[str] | None = None) -> Round:
    """Start a run, or add to the live one what it lacks. Returns the round that has the first new jobs."""
    campaign = plan.campaign
    with _submit_lock(campaign):
        live = joinable(runner, campaign, plan.workflow)
        if runner.name != LOCAL:
            _withdraw_unsubmitted(campaign)
        if not live:
            return _start(runner, _write(runner, plan, RunState(chosen=chosen)))
        folders = [one.folder for one in live if one.folder]
        state = RunState.of(folders[-1])
        for folder in set(state.rounds).difference(folders):  # also one that died without a word
            (folder / _FINISHED).touch()
        taken = _tasks_of(folders)
        chosen = None if chosen is None or state.chosen is None else {*chosen, *state.chosen}
        whole = make_plan(campaign, plan.workflow, plan.survey, chosen)
        after, new = _next_round(
            whole, replace(state, chosen=chosen, tried=taken - {*state.postponed}), taken
        )
        if not new.nodes and {*after.postponed} <= {*state.postponed}:
            raise UsageError(f"{campaign.spec.name} is already in the queue, as {live[0].label}", _FOLLOW)
        added = _write(runner, new, after)
        started = _start(runner, added) if new.nodes else live[0]
        for folder in folders:
            atomic_write(folder / POSTPONED, "\n".join(after.postponed))
        return started


def joinable(runner: Runner, campaign: Campaign, workflow: Workflow) -> list[Round]:
    """The live rounds that a new one would join. Raises `UsageError` if there are some that it cannot."""
    if runner.name == LOCAL:
        return []
    runners = [other for other in registry.in_use(campaign) if other.name != LOCAL]
    seen = [one for other in runners for one in other.observe(campaign).rounds]
    live = [one for one in seen if not (one.folder and (one.folder / _FINISHED).exists())]
    for one in live:
        busy = f"{campaign.spec.name} is already in the queue, as {one.label}"
        if not one.folder or one.scheduler != runner.name or _is_ending(one.folder):
            raise UsageError(busy, _FOLLOW)
        if changed := _changed(Job(one.folder / JOB_FILE).workflow, workflow):
            raise UsageError(
                f"{busy}, with another version of {changed}",
                "Let it end, or end it with `srmflow cancel`. Then submit again.",
            )
    return live


def begin_by_hand(plan: Plan, folder: Path) -> None:
    """Make a plan that the user will submit the first round of a run."""
    with _submit_lock(plan.campaign):
        _withdraw_unsubmitted(plan.campaign)
        _record(plan, folder, RunState())


def finish(runner: Runner, folder: Path, *, removed: bool = False) -> Literal["next", "waiting", "ended"]:
    """Call this when a round has no job left, from any host. It starts the next one, or ends the run.

    After `waiting`, which says that the storage is down, call it again in `downtime.pause` seconds.
    """
    if not removed and downtime.still_down(folder):
        return "waiting"
    with _submit_lock(campaign_of(folder)):
        state = RunState.of(folder)
        removed = removed or any((one / CANCELLED).exists() for one in state.rounds)
        others = [one for one in _unfinished(runner, state.rounds) if one != folder]
        if not (removed or any(map(breaker.stopped, state.rounds))):
            try:
                others += _go_on(runner, state, _tasks_of(others))
            except SrmflowError as error:
                if isinstance(error, StorageError) and downtime.met(folder, error):
                    return "waiting"
                why = f"Could not start the next round: {error.message.rstrip('.')}. {error.remedy}"
                breaker.stop(folder, why)
        (folder / _FINISHED).touch()
    if others:
        return "next"
    state = RunState.of(folder)
    for one in state.rounds:
        forget_secrets(one)
    if runner.name != LOCAL:
        on_end.tell(state, folder, removed=removed)
    return "ended"


def finish_patiently(runner: Runner, folder: Path, *, removed: bool = False) -> None:
    """`finish`, for a runner whose process may sleep."""
    while finish(runner, folder, removed=removed or (folder / CANCELLED).exists()) == "waiting":
        time.sleep(min(downtime.pause(folder), 1))


def wait(runner: Runner, first: Round, progress: Progress) -> None:
    """Return when the run of this round has ended."""
    assert first.folder
    pending, ended = [first], set()
    while pending:
        runner.wait(pending[0], progress)
        ended.add(pending[0].id)
        folders = RunState.of(first.folder).rounds
        live = runner.observe(campaign_of(first.folder)).rounds if len(folders) > 1 else []
        pending = [one for one in live if one.folder in folders and one.id not in ended]


def cancel(runner: Runner, campaign: Campaign) -> Round | None:
    """End the live run. The mark comes first, or a round that is just ending would start another."""
    folders = [one for one in registry.live_folders(campaign) if registry.of_folder(one).name == runner.name]
    if folders:
        with _submit_lock(campaign):
            folders = [one for folder in folders for one in RunState.of(folder).rounds]
            for folder in _unfinished(runner, folders):
                (folder / CANCELLED).touch()
    if plan_folders(campaign):
        with _submit_lock(campaign):
            _withdraw_unsubmitted(campaign)
    ended = runner.cancel(campaign)
    for folder in folders:
        forget_secrets(folder)
    return ended


def note_bundles(
    folder: Path, wanted: Iterable[Sequence[str]], taken_back: Container[str]
) -> list[list[str]]:
    """Add to the run the bundles that a live round makes of the jobs that it has taken back. Returns them."""
    made = [[task for task in tasks if task in taken_back] for tasks in wanted]
    if new := [tasks for tasks in made if len(tasks) > 1]:
        with _submit_lock(campaign_of(folder)):
            state = RunState.of(folder)
            replace(state, bundles=[*state.bundles, *new]).save()
    return new


def forget_secrets(folder: Path) -> None:
    """Delete a plan's copies of the credentials and of variables."""
    for file in _secrets_in(folder):
        file.unlink(missing_ok=True)


def _secrets_in(folder: Path) -> list[Path]:
    return [*credential_copies.files_in(folder), *shell_variables.files_in(folder)]


def _withdraw_unsubmitted(campaign: Campaign) -> None:
    """Take the secrets from plans that nobody has submitted, whose end would have deleted them.

    Their DAGs go too, so that submitting one fails at once, and not job by job. A round that only added
    postponed steps is never started either, but its live run needs its variables.
    """
    for folder in filter(RunState.is_saved_in, plan_folders(campaign)):
        runner = registry.of_folder(folder)
        if runner.was_started(folder) or not any(map(os.path.lexists, _secrets_in(folder))):
            continue
        if not _unfinished(runner, RunState.of(folder).rounds):
            forget_secrets(folder)
            for dag in folder.glob("*.dag"):
                dag.unlink()


def _go_on(runner: Runner, state: RunState, taken: Collection[str]) -> list[Path]:
    """Start a round of what is left, if anything is."""
    campaign = campaign_of(state.rounds[-1])
    alone = _left_behind(state) - {*taken}
    if not (alone or _may_go_on(campaign, state)):
        return []
    kept = [tasks for tasks in state.bundles if alone.isdisjoint(tasks)]
    state = replace(state, tried={*state.tried} - alone, bundles=kept)
    with opened(campaign) as (store, workflow):
        survey = survey_for_plan(store, workflow)
        refuse_mixture(campaign, survey, state.chosen)
        whole = make_plan(campaign, bind_seeds(store, workflow), survey, state.chosen)
    after, new = _next_round(whole, state, taken)
    if not new.nodes:
        return []
    with shell_variables.as_submitted(campaign, state.rounds[-1]):
        folder = _write(runner, new, after, alone)
    _start(runner, folder)
    return [folder]


def _may_go_on(campaign: Campaign, state: RunState) -> bool:
    """Whether another round may follow. Most runs have one, and are spared a second survey."""
    return bool(state.postponed) or any(sample.until for sample in campaign.spec.samples)


def _next_round(whole: Plan, state: RunState, taken: Collection[str]) -> tuple[RunState, Plan]:
    now, postponed = divide(whole, taken=taken, tried=set(state.tried))
    after = replace(state, tried={*state.tried, *now} - postponed, postponed=postponed)
    return after, make_plan(whole.campaign, whole.workflow, whole.survey, now)


def _left_behind(state: RunState) -> set[str]:
    if not state.bundles:
        return set()
    results = [result for folder in state.rounds for result in journal.read_journal(folder)]
    stopped = {series for folder in state.rounds for series in breaker.stopped_series(folder)}
    return {
        task for task in bundles.left_behind(state.bundles, results) if breaker.series_of(task) not in stopped
    }


def _write(runner: Runner, plan: Plan, state: RunState, alone: Collection[str] = ()) -> Path:
    scoutings: dict[str, scouts.Scouting] = {}
    if runner.name != LOCAL:  # whose workers take task after task anyway
        packing = bundles.packed(plan, runner, alone)
        plan, scoutings = scouts.sent_ahead(packing.plan, packing.unmeasured, packing.alone)
        state = replace(state, bundles=[*state.bundles, *packing.bundles])
    folder = runner.write(plan)
    scouts.begin(folder, scoutings)
    _record(plan, folder, state)
    return folder


def _record(plan: Plan, folder: Path, state: RunState) -> None:
    """Add the round to the run, with what later rounds need of this host."""
    may_have_bundles = state.bundles or any(map(scouts.were_sent, [*state.rounds, folder]))
    if may_have_bundles or _may_go_on(plan.campaign, state):
        store_software(plan, for_later_rounds=True)
        shell_variables.save(plan.campaign, folder)
    replace(state, rounds=[*state.rounds, folder], tried={*state.tried, *planned_tasks(folder)}).save()


def _start(runner: Runner, folder: Path) -> Round:
    try:
        return runner.start(campaign_of(folder), folder)
    except SrmflowError:
        RunState.discard(folder)
        forget_secrets(folder)
        raise


def _changed(old: Workflow, new: Workflow) -> str:
    """A sample or step whose code differs. Its jobs would make a mixture."""
    versions = {series.prefix: (series.group.code, series.values) for series in old.series}
    for series in new.series:
        if versions.get(series.prefix) not in (None, (series.group.code, series.values)):
            return series.prefix
    return ""


def _is_ending(folder: Path) -> bool:
    return bool(breaker.stopped(folder)) or (folder / CANCELLED).exists()


def _unfinished(runner: Runner, folders: Sequence[Path]) -> list[Path]:
    return [folder for folder in folders if runner.may_live(folder) and not (folder / _FINISHED).exists()]


def _tasks_of(folders: Sequence[Path]) -> set[str]:
    return set[str]().union(*map(planned_tasks, folders))


@contextmanager
def _submit_lock(campaign: Campaign) -> Iterator[None]:
    """Lets rounds start and end one at a time, where the file system has locks."""
    with ExitStack() as stack:
        with suppress(OSError):
            lock = stack.enter_context((make_state_folder(campaign) / ".submit.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
