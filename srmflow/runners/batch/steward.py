"""Takes turns at a plan. `wrappers/srmflow-batch` runs this on the nodes, and `runner.py` on a login host."""

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Literal, cast

from srmflow.errors import SchedulerError
from srmflow.planning.access import Progress, silent
from srmflow.runners import credential_copies, registry, rounds
from srmflow.runners.base import Runner
from srmflow.runners.batch import collecting, judging, submit_hosts, tape
from srmflow.runners.batch.filling import Filling, ready_nodes
from srmflow.runners.batch.follow_up import FollowUp
from srmflow.runners.batch.job_settings import SETTINGS
from srmflow.runners.batch.lock import TURNS, Busy, locked
from srmflow.runners.batch.order import Order
from srmflow.runners.batch.packing import pack_waiting
from srmflow.runners.batch.queue import Queue, SubmitRefused
from srmflow.runners.batch.state import ENDED, STATE, UNSETTLED, BatchState
from srmflow.runners.batch.turn import Turn
from srmflow.runners.folder import CANCELLED, jobs_ended
from srmflow.runners.policy import breaker, downtime, scouts
from srmflow.runners.policy.timing import CANCEL_SECONDS, OUTAGE_SECONDS
from srmflow.runners.tape.recall import WAITING
from srmflow.storage.atomic_write import atomic_write

Who = Literal["submit", "login", "steward", "job"]
"""Who takes a turn. `submit` and `job` never end a round, since that plans again and runs `on_end`."""

_MOST_CRASHES = 5
_BETWEEN_TURNS, _EARLY_TURN = 30, 5
"""Seconds after a turn, from which a job that ends takes the next. A failure or packing makes it early."""
_NO_ROOM_SECONDS = 60


class QueueRunner(Runner):
    """A runner over a plain queue, which is all that a steward must know of `BatchRunner`."""

    queue: type[Queue]


def take_turn(runner: QueueRunner, folder: Path, who: Who) -> None:
    """Judge, submit and follow up once. If it raises SchedulerError, what was done is on record."""
    order = Order.load(folder)
    queue = runner.queue(order.wrapper)
    with locked(folder, wait=who != "job") as confirm_lock:
        if (folder / ENDED).exists():
            return
        turn = Turn(folder, order, BatchState.load(folder), queue, queue.poll(), confirm_lock)
        follow_up = FollowUp(folder, order, queue, turn.jobs)
        if not (folder / CANCELLED).exists() and turn.state.crashes < _MOST_CRASHES:
            follow_up.keep_timers_queued()
            collecting.excuse_standstill(turn, (folder / STATE).stat().st_mtime)
            with _counting_crashes(turn, who):
                _advance(runner, turn, follow_up, who)
            if who in ("submit", "steward") and not (folder / ENDED).exists():
                follow_up.insist_on_a_steward()
        elif who in ("login", "steward"):
            _abandon(runner, turn, follow_up)


def take_turns(
    runner: QueueRunner, folder: Path, progress: Progress, *, only_if_needed: bool = False
) -> None:
    """Take turns from a login host until the round has ended, or until the nodes have shown that they can."""
    began = answered = last_turn = time.monotonic()
    ended_before, written, state = jobs_ended(folder), 0, BatchState.load(folder)
    while not (folder / ENDED).exists():
        if only_if_needed and submit_hosts.refusal(folder) == "":
            return
        if written != (written := (folder / STATE).stat().st_mtime_ns):
            state = BatchState.load(folder)
        progress(len(state.outcomes) - state.outcomes.count(UNSETTLED), len(state.outcomes))
        now, ended, queued = time.monotonic(), jobs_ended(folder), len(state.queued())
        is_worth_it = (ended - ended_before) * 2 >= queued and now - last_turn > min(
            1 + (now - began) / 60, 30
        )
        is_last = ended - ended_before >= queued > 0
        if is_last or is_worth_it or now - last_turn > min(5 + (now - began) / 10, _BETWEEN_TURNS):
            try:
                take_turn(runner, folder, "login")
                answered = time.monotonic()
            except SchedulerError as error:
                if isinstance(error, SubmitRefused) or now - answered > OUTAGE_SECONDS:
                    raise
            last_turn, ended_before = time.monotonic(), ended
        else:
            time.sleep(min(0.2 + (now - began) / 300, 2))
    state = BatchState.load(folder)
    progress(len(state.outcomes) - state.outcomes.count(UNSETTLED), len(state.outcomes))


@contextmanager
def _counting_crashes(turn: Turn, who: Who) -> Iterator[None]:
    """Count the turn as crashed until it has ended, since a kill leaves no chance afterwards.

    A job's turn does not count. It has only the memory that its task asked for, and a steward may do better.
    """
    crash = int(who != "job")
    turn.state.crashes += crash
    turn.save()
    try:
        yield
    except (SchedulerError, KeyboardInterrupt):
        turn.state = BatchState.load(turn.folder)  # as it was last saved, and not half changed
        turn.state.crashes -= crash
        turn.save()
        raise
    turn.state.crashes = 0
    turn.save()


def _advance(runner: QueueRunner, turn: Turn, follow_up: FollowUp, who: Who) -> None:
    folder, state = turn.folder, turn.state
    _set_due(folder, turn.now)
    credential_copies.follow(folder)
    collecting.collect(turn)
    pause = _fill(turn, strict=who == "submit")
    has_work = UNSETTLED in state.outcomes and not breaker.stopped(folder)
    if not state.arrays and not has_work and who in ("login", "steward"):
        if rounds.finish(runner, folder) != "waiting":
            end(folder, "")
            follow_up.cancel_stewards()
            return
        pause = downtime.pause(folder)
    elif not state.arrays and has_work and pause is None:
        pause = _NO_ROOM_SECONDS  # the user's other jobs fill the queue
    follow_up.queue_next(state, pause)


def _fill(turn: Turn, *, strict: bool) -> float | None:
    """Submit what may start. Returns the seconds after which a turn is needed even if no job ends."""
    folder, stopped_series = turn.folder, breaker.stopped_series(turn.folder)
    is_down = downtime.still_down(folder)
    if is_down or breaker.stopped(folder):
        turn.withdraw(lambda node: True)
        return downtime.pause(folder) if is_down else None
    if stopped_series:
        turn.withdraw(lambda node: turn.is_withdrawn(node, stopped_series))
    recalling, pause = tape.poll(folder, turn.order)
    if scouts.is_due(folder):
        pack_waiting(turn, ready_nodes(turn, recalling))
    Filling(turn, strict=strict).fill(ready_nodes(turn, recalling))
    if not turn.state.arrays:
        ready_nodes(turn, recalling)  # which settles the children of jobs that were refused
    return judging.VERDICT_SECONDS if turn.tries_a_shorter_time else pause


def _set_due(folder: Path, now: float) -> None:
    for claim in (folder / TURNS).glob("due-*"):
        claim.rmdir()
    atomic_write(folder / TURNS / "due", f"{now + _BETWEEN_TURNS:.0f} {now + _EARLY_TURN:.0f}\n")


def _abandon(runner: QueueRunner, turn: Turn, follow_up: FollowUp) -> None:
    """End the round before its time. The results of the jobs that had ended are kept in the journal."""
    folder, why = turn.folder, "the run was cancelled"
    if (folder / CANCELLED).exists():
        turn.journal_the_ended()
    else:
        why = f"{_MOST_CRASHES} stewards in a row crashed: see {folder / 'steward.log'}"
        breaker.stop(folder, f"Stopped starting jobs: {why}. Submit again.")
    follow_up.cancel_stewards()
    remove_jobs(turn.queue, [f"{turn.order.prefix}.{number}" for number in turn.state.arrays])
    try:
        rounds.finish(runner, folder, removed=True)
    finally:
        end(folder, why)


def remove_jobs(queue: Queue, names: list[str]) -> None:
    """Cancel the jobs of these names, and give them some time to leave."""
    deadline, cancelled = time.monotonic() + CANCEL_SECONDS, set[str]()
    while time.monotonic() < deadline:
        left = {job.array_id for job in queue.poll() if job.name in names and job.state != "ended"}
        if not left:
            return
        queue.cancel(sorted(left - cancelled))
        time.sleep(1 if cancelled else 0.2)
        cancelled |= left


def end(folder: Path, why: str) -> None:
    """Mark the round as over. `why` is empty unless it has ended before its time."""
    atomic_write(folder / ENDED, why)
    for name in (WAITING, SETTINGS):
        (folder / name).unlink(missing_ok=True)


def _on_a_node(runner: QueueRunner, folder: Path, who: Who) -> None:
    order = Order.load(folder)
    queue, deadline = runner.queue(order.wrapper), time.monotonic() + OUTAGE_SECONDS
    if (folder / ENDED).exists() or (
        submit_hosts.may_be_refused(folder, order) and submit_hosts.probe(folder, order, queue)
    ):
        return None
    while True:
        try:
            return take_turn(runner, folder, who)
        except SubmitRefused as refusal:
            if refusal.objection == "host":
                submit_hosts.note(folder, refusal.message)
            raise
        except SchedulerError as error:
            if who == "job" or isinstance(error, Busy) or time.monotonic() > deadline:
                raise
            print(f"{time.ctime()}: {error.message}", flush=True)
            time.sleep(_BETWEEN_TURNS)
        except OSError:  # A full disk may not even take the lock. The next timer may find room again.
            FollowUp(folder, order, queue, queue.poll()).keep_timers_queued()
            raise


def main(folder: Path, role: str) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the lock is given back
    runner = cast(QueueRunner, registry.of_folder(folder))
    if role == "trial":
        order = Order.load(folder)
        print(json.dumps(asdict(submit_hosts.report(folder, order, runner.queue(order.wrapper)))))
    elif role == "keeper":
        take_turns(runner, folder, silent, only_if_needed=True)
    else:
        with suppress(Busy):
            _on_a_node(runner, folder, "job" if role == "job" else "steward")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2])
    except SchedulerError as failure:
        sys.exit(f"{time.ctime()}: {failure.message}")
