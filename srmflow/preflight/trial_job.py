"""Sends one job the way that a task would go, and tells what it found. See `worker/trial.py`."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, SrmflowError
from srmflow.planning.access import opened, silent
from srmflow.planning.plan import make_plan
from srmflow.runners import journal, on_end, registry
from srmflow.runners.folder import tail
from srmflow.tasks.workflow import Workflow
from srmflow.worker.causes import CAUSES
from srmflow.worker.outcome import CheckResult

_MOST_IDLE = 3600.0


def try_job(campaign: Campaign) -> list[CheckResult]:
    trial, runner = _stand_in(campaign), registry.for_campaign(campaign)
    try:
        with opened(campaign) as (_, workflow):
            workflow = Workflow(replace(workflow.spec, name=trial.spec.name), workflow.ledger)
        first = islice((task.id for task in workflow if task.group.is_events), 1)
        runner.cancel(trial)  # of a check that was killed
        shutil.rmtree(campaign.state_dir / trial.spec.name, ignore_errors=True)
        folder = runner.write(make_plan(trial, workflow, None, set(first)), trial=True)
        runner.wait(runner.start(trial, folder), silent)
    except SrmflowError as error:
        return [CheckResult("job", "failure", error.message, error.remedy)]
    finally:
        with suppress(SchedulerError):
            runner.cancel(trial)
    return [replace(one, check=f"job {one.check}".strip()) for one in _findings(folder)]


def _stand_in(campaign: Campaign) -> Campaign:
    """The campaign of the trial, under another name. Its `on_end` tries Python on the scheduler's host."""
    spec = replace(campaign.spec, name=f"{campaign.spec.name}+check")
    policies = {
        key: replace(
            policy,
            retries=0,
            max_idle=min(policy.max_idle, _MOST_IDLE),
            condor={name: value for name, value in policy.condor.items() if name.lower() != "output"},
        )
        for key, policy in campaign.policies.items()
    }
    submit = msgspec.structs.replace(campaign.submit, on_end=["true"])
    return replace(campaign, spec=spec, policies=policies, submit=submit)


def _findings(folder: Path) -> Iterator[CheckResult]:
    for log in folder.glob("logs/**/*.*"):
        for line in log.read_text(errors="replace").splitlines():
            with suppress(ValueError, TypeError):  # a site's wrapper may print too
                yield CheckResult(**json.loads(line))
    results = journal.read_journal(folder)
    for failed in (result for result in results if result.status == "failed"):
        message = f"{failed.host}: {failed.message}".removeprefix(": ")
        yield CheckResult(failed.cause, "failure", message, CAUSES[failed.cause].remedy)
    if not results:
        why = registry.of_folder(folder).cut_short(folder) or "the run ended without it"
        yield CheckResult("", "failure", f"the job did not run: {why}", f"Read the logs in {folder}.")
    said = tail(folder / on_end.LOG).strip()
    if said and not said.startswith(on_end.FAILED):
        message = f"the scheduler's host cannot run srmflow, which judges failures: {said.splitlines()[-1]}"
        yield CheckResult(
            "scheduler", "failure", message, "Install srmflow in a folder that this host shares."
        )
