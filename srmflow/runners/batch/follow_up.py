"""Keeps stewards in the queue, so that a run goes on with nobody logged in.

`next` waits for one of the arrays to end. `timer` waits for some minutes: it finds jobs that are held, and
makes up for a `next` that was lost. `spare` waits for some hours, and makes up for a lost `timer`.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.errors import SchedulerError
from srmflow.runners.batch import arrays
from srmflow.runners.batch.order import Order
from srmflow.runners.batch.queue import ArrayRequest, BatchJob, Queue, SubmitRefused
from srmflow.runners.batch.state import BatchState

ROLES = ("next", "timer", "spare")
_TIMER_SECONDS = range(30, 900)
_SPARE_SECONDS = 6 * 3600
_LONGEST_REST = 30
_MOST_FOLLOWED = 20


class FollowUp:
    def __init__(self, folder: Path, order: Order, queue: Queue, jobs: Sequence[BatchJob]) -> None:
        self._folder, self._order, self._queue = folder, order, queue
        self._age = time.time() - order.written
        ours = {role: [job for job in jobs if job.name == f"{order.prefix}.{role}"] for role in ROLES}
        self._held = [
            job.id for some in ours.values() for job in some if job.state == "held" and not job.held_by_user
        ]
        self._waiting = {
            role: [job.id for job in some if job.state == "idle" or job.held_by_user]
            for role, some in ours.items()
        }
        self.timer_due = 0.0
        """If a timer was submitted here."""

    def keep_timers_queued(self) -> None:
        """Submit `timer` and `spare` unless they wait. Call this before anything else can fail."""
        self._queue.cancel(self._held)
        if not self._waiting["timer"]:
            shortest_idle = min(rules.max_idle for rules in self._order.rules.values())
            usual = min(max(self._age / 2, _TIMER_SECONDS.start), _TIMER_SECONDS.stop)
            self._set_timer(min(usual, max(shortest_idle / 2, 2)))
        if not self._waiting["spare"]:
            self._submit("spare", delay=_SPARE_SECONDS)

    def queue_next(self, state: BatchState, pause: float | None) -> None:
        """Submit `next`. `pause` is the time after which a turn is needed even if no job ends."""
        state.timer_due = self.timer_due or state.timer_due
        if pause is not None and state.timer_due > time.time() + 2 * pause:
            self._set_timer(pause)
            state.timer_due = self.timer_due
        arrays = [number for number, array in state.arrays.items() if array.id][:_MOST_FOLLOWED]
        if not arrays and (pause is not None or state.arrays):
            return
        is_released = not state.followed or not set(state.followed) <= state.arrays.keys()
        if not self._waiting["next"] or not (is_released or arrays == state.followed):
            # The longer a run lasts, the less often it needs to bother the scheduler.
            rest = int(min(self._age / 60, _LONGEST_REST))
            self._submit("next", delay=rest, after=[state.arrays[number].id for number in arrays])
            state.followed = arrays

    def insist_on_a_steward(self) -> None:
        """Raises SchedulerError if none waits, since the user's other jobs fill the queue."""
        if not any(self._waiting.values()):
            raise SchedulerError(
                f"{self._queue.title} has no room for another job of yours",
                "Submit again when some of your jobs have ended.",
            )

    def cancel_stewards(self) -> None:
        self._queue.cancel([job for some in self._waiting.values() for job in some])

    def _set_timer(self, seconds: float) -> None:
        self._submit("timer", delay=max(1, round(seconds)))
        self.timer_due = time.time() + seconds

    def _submit(self, role: str, *, delay: int, after: Sequence[str] = ()) -> None:
        """Replace the waiting steward of this role. In a full queue, the spare gives up its place."""
        request = steward_request(self._folder, self._order, role, delay=delay, after=after)
        self._queue.cancel(self._waiting[role])
        self._waiting[role] = []
        try:
            self._waiting[role] = [self._queue.submit(request)]
        except SubmitRefused as refusal:
            if refusal.objection != "jobs":
                refusal.remedy = (
                    "That was the short job that follows the others. Set `steward` under [submit]."
                )
                raise
            if role != "spare" and self._waiting["spare"]:
                self._queue.cancel(self._waiting["spare"])
                self._waiting["spare"] = []
                with suppress(SubmitRefused):
                    self._waiting[role] = [self._queue.submit(request)]


def steward_request(
    folder: Path, order: Order, role: str, *, delay: int, after: Sequence[str] = ()
) -> ArrayRequest:
    return ArrayRequest(
        name=f"{order.prefix}.{role}",
        script=arrays.script(folder, "steward"),
        output=Path(os.devnull),
        size=order.steward_size,
        options=order.steward_options,
        after=after,
        delay=delay,
        urgent=True,
    )
