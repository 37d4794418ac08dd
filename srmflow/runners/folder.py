"""A plan's folder under the state folder. Each plan has a new one, which appears whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.shipping import left_behind
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.runners import roster
from srmflow.runners.bundle import write_bundle
from srmflow.worker.job import JOB_FILE, job_text, ship_folder

WORKER = "srmflow-worker"


def plan_folders(campaign: Campaign) -> list[Path]:
    """Oldest first."""
    return sorted((campaign.state_dir / campaign.spec.name).glob("plan-*"))


@contextmanager
def new_plan_folder(plan: Plan) -> Iterator[tuple[Path, Path]]:
    """Yields a draft that holds what workers need, and the name it gets if the block succeeds."""
    home = plan.campaign.state_dir / plan.campaign.spec.name
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    name = f"plan-{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{nanoseconds // 1000:06d}"
    draft = home / f".{name}-{os.getpid()}"
    try:
        draft.mkdir(parents=True)
        write_bundle(draft / WORKER)
        (draft / JOB_FILE).write_text(job_text(plan.workflow))
        roster.note_tasks(draft, (task for node in plan.nodes for task in node.tasks))
        for group in {node.group for node in plan.nodes}:
            snapshot(plan.campaign, group, draft / ship_folder(group))
        yield draft, home / name
        draft.rename(home / name)
    except OSError as error:
        raise UsageError(
            f"cannot write the plan under {home}: {error}",
            "Free space there, or set `state_dir` under [submit].",
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def snapshot(campaign: Campaign, group: str, folder: Path) -> None:
    """Copy a group's shipped files, so that edits do not reach jobs that wait in the queue."""
    folder.mkdir()
    for name, source in campaign.policies[group].ship.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, folder / name, ignore=left_behind, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder / name)
