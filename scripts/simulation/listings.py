"""Listings that come back empty or cut, as often as chance has it.

Two kinds of cut are left out, since they look just like a healthy storage's answer. One hides the same
entries of a task for the third time in a row. The other is a job's first listing, if it shows other tasks and
nothing of its own task, whose files cannot be found by name either. That job would compute again.
"""

from simulation.chance import Question
from simulation.disk import url_of
from simulation.scheduler import Scheduler
from srmflow.manifest import names

MANIFEST = url_of(names.ROOT)
FAULTS = ("empty listing", "listing's start", "listing's end", "listing with a gap")
_JOBS = ("worker", "stranded worker", "newer code")
_OTHER_TASKS = ("1~", "other")

Row = tuple[str, int, float]
"""A name, a size and a time. A folder's rows are in the order in which its files were made."""


def spoil(scheduler: Scheduler, url: str, rows: list[Row], leaves_no_file: bool) -> tuple[str, list[Row]]:
    """The fault, if any, and the rows that the current process is shown."""
    process, chance = scheduler.current, scheduler.chance
    fault, shown = "", rows
    if way := chance.deviation(Question.LISTING, len(FAULTS) if rows[1:] else 1):
        at = 1 + chance.deviation(Question.CUT, len(rows) - 2) if way > 1 and rows[2:] else 1
        fault, shown = FAULTS[way - 1], ([], rows[:at], rows[at:], rows[: at - 1] + rows[at:])[way - 1]
    if not url.startswith(MANIFEST):
        return fault, shown
    answers, answer = process.answers.setdefault(url, []), _own(shown)
    if shown and answer != _own(rows):
        is_first_of_a_job = process.role in _JOBS and not answers
        if answers[-2:] == [answer, answer] or (is_first_of_a_job and leaves_no_file and not answer):
            fault, shown = "", rows
    answers.append(_own(shown))
    return fault, shown


def _own(rows: list[Row]) -> set[str]:
    return {name for name, _, _ in rows if not name.startswith((names.PROBE, *_OTHER_TASKS))}
