"""Writes a new plan's folder, which appears whole or not at all. `folder.py` reads it."""

import filecmp
import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.shipping import left_behind
from srmflow.campaign.state_folder import make_state_folder
from srmflow.campaign.versions.kept import keep_todays
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.runners.folder import CAMPAIGN_FILE, RUNNER_FILE, SHARED, TASKS_FILE, WORKER
from srmflow.runners.software import store_software
from srmflow.runners.worker_executable import write_worker
from srmflow.tasks.needs import job_outlook
from srmflow.worker.job import JOB_FILE, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.scratch import POSTPONED


@contextmanager
def new_plan_folder(plan: Plan, runner: str) -> Iterator[tuple[Path, Path]]:
    """Yields a draft that holds what workers need, and the name it gets if the block succeeds."""
    home = plan.campaign.state_dir / plan.campaign.spec.name
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    name = f"plan-{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{nanoseconds // 1000:06d}"
    draft = home / f".{name}-{os.getpid()}"
    store_software(plan)
    try:
        make_state_folder(plan.campaign)
        keep_todays(plan.campaign)
        draft.mkdir()
        (home / SHARED).mkdir(exist_ok=True)
        write_worker(draft / WORKER)
        _share(home / SHARED, draft / WORKER)
        (draft / JOB_FILE).write_text(_job_file(plan).text())
        (draft / RUNNER_FILE).write_text(runner)
        (draft / TASKS_FILE).write_text(
            "\n".join(t for node in plan.nodes for t in node.tasks), encoding="utf-8"
        )
        (draft / POSTPONED).touch()
        (draft / CAMPAIGN_FILE).write_bytes(
            pickle.dumps(_shipping_from(home / name, _with_rucio_files(plan)))
        )
        for group in plan.campaign.policies:
            snapshot(plan.campaign, group, draft / ship_folder(group), partial(_copy_shared, home / SHARED))
        yield draft, home / name
        draft.rename(home / name)
    except OSError as error:
        raise UsageError(
            f"cannot write the plan under {home}: {error}",
            "Free space there, or set `state_dir` under [submit].",
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _job_file(plan: Plan) -> JobFile:
    if plan.survey is None:
        return JobFile(plan.workflow)
    return JobFile(plan.workflow, plan.survey.in_the_way.claims, plan.remake, job_outlook(plan.survey))


def _with_rucio_files(plan: Plan) -> Campaign:
    """The campaign with its datasets' files filled in, for later rounds on hosts without Rucio."""
    spec, asked = plan.campaign.spec, plan.workflow.spec.samples
    samples = tuple(now if own.rucio else own for own, now in zip(spec.samples, asked, strict=True))
    return replace(plan.campaign, spec=replace(spec, samples=samples))


def _shipping_from(folder: Path, campaign: Campaign) -> Campaign:
    policies = {
        key: replace(policy, ship={name: folder / ship_folder(key) / name for name in policy.ship})
        for key, policy in campaign.policies.items()
    }
    return replace(campaign, policies=policies)


def snapshot(
    campaign: Campaign, group: str, folder: Path, copy: Callable[[str, str], object] = shutil.copy
) -> None:
    """Copy a group's shipped files, so that edits do not reach jobs that wait in the queue."""
    folder.mkdir()
    for name, source in campaign.policies[group].ship.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, folder / name, ignore=left_behind, copy_function=copy, dirs_exist_ok=True)
        else:
            copy(str(source), str(folder / name))


def _copy_shared(shared: Path, source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)  # `ship` may name a file and its folder
    shutil.copy(source, target)
    _share(shared, Path(target))


def _share(shared: Path, file: Path) -> None:
    """Let `file` and its equals in other plans be one. AFS has no such links, and so keeps the copies."""
    with file.open("rb") as content:
        twin = shared / f"{hashlib.file_digest(content, 'sha256').hexdigest()}.{file.stat().st_mode:o}"
    link = file.with_name(".srmflow-link")
    with suppress(OSError):
        if twin.exists() and filecmp.cmp(twin, file, shallow=False):  # somebody may have edited a plan
            link.hardlink_to(twin)
            link.replace(file)
        else:
            twin.unlink(missing_ok=True)
            twin.hardlink_to(file)
