"""Whether the site lets its nodes submit jobs. If not, a process on the login host takes the turns.

The last answer stands in the state folder, so that what `check --job` has found holds for `submit`.
"""

import time
from contextlib import suppress
from pathlib import Path

from srmflow.runners.batch.follow_up import steward_request
from srmflow.runners.batch.lock import TURNS
from srmflow.runners.batch.order import Order
from srmflow.runners.batch.queue import Queue, SubmitRefused
from srmflow.storage.atomic_write import atomic_write
from srmflow.worker.outcome import CheckResult

REMEDY = (
    "`submit` leaves a process on the login host, which submits instead and ends with the run. If the site "
    'ends such processes, let the nodes submit there: command = "ssh LOGIN-HOST {program}" under [submit].'
)
_FILE = "nodes-refused"
_NEVER = 86400
_SILENT_SECONDS = 90
"""Thrice the time between the turns of a login host."""


def refusal(plan_folder: Path) -> str | None:
    """Why a node could not submit when that was last tried. Empty if it could, and None if none has tried."""
    with suppress(FileNotFoundError):
        return (plan_folder.parents[1] / _FILE).read_text(encoding="utf-8")
    return None


def note(plan_folder: Path, said: str) -> None:
    atomic_write(plan_folder.parents[1] / _FILE, said)


def may_be_refused(plan_folder: Path, order: Order) -> bool:
    said = refusal(plan_folder)
    if said is None:
        return not all(rules.sites[0].nodes_may_submit for rules in order.rules.values())
    return bool(said)


def is_stranded(plan_folder: Path) -> bool:
    """Whether the nodes cannot take the plan's turns, and no login host is taking them."""
    if not refusal(plan_folder):
        return False
    with suppress(FileNotFoundError):  # a turn is just removing the file of the last
        last_turn = max(file.stat().st_mtime for file in (plan_folder / TURNS).iterdir())
        return time.time() - last_turn > _SILENT_SECONDS
    return False


def probe(plan_folder: Path, order: Order, queue: Queue) -> str:
    """On a node: submit a job and cancel it. Returns the refusal, or nothing."""
    said = ""
    try:
        queue.cancel([queue.submit(steward_request(plan_folder, order, "probe", delay=_NEVER))])
    except SubmitRefused as refused:
        if refused.objection != "jobs":
            said = refused.message
    note(plan_folder, said)
    return said


def report(plan_folder: Path, order: Order, queue: Queue) -> CheckResult:
    """Whether this node may submit, as an outcome of `check --job`."""
    if said := probe(plan_folder, order, queue):
        remedy = REMEDY.format(program=queue.programs[0])
        return CheckResult("submit", "warning", f"the nodes may not submit jobs: {said}", remedy)
    return CheckResult("submit", "ok", "the nodes may submit jobs, so nobody has to stay logged in")
