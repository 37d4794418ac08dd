"""Runs the campaign's `on_end`, with a summary of the run."""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from srmflow.runners import journal
from srmflow.runners.folder import campaign_of, planned_tasks
from srmflow.runners.policy import breaker
from srmflow.runners.run_state import RunState
from srmflow.worker.result import AttemptResult

LOG = "on-end.log"
FAILED = "srmflow: on_end failed"
_SECONDS = 300


def summary(
    name: str, planned: int, results: Sequence[AttemptResult], stopped: str, removed: bool
) -> dict[str, Any]:
    last = {result.task: result for result in results}.values()
    causes = Counter(result.cause for result in last if result.status == "failed")
    done = len(last) - causes.total()
    outcome = "done" if done >= planned else "removed" if removed else "stopped" if stopped else "failed"
    how = {"removed": " The run was removed.", "stopped": f" {stopped}"}.get(outcome, "")
    return {
        "outcome": outcome,
        "planned": planned,
        "done": done,
        "failed": causes.total(),
        "causes": dict(causes.most_common()),
        "message": f"{name}: {done:,} of {planned:,} planned tasks done, {causes.total():,} failed.{how}",
    }


def tell(run: RunState, folder: Path, *, removed: bool) -> None:
    """Run `on_end`, if the campaign has one. `folder` is that of the round that ended last."""
    campaign = campaign_of(run.rounds[-1])
    if not campaign.submit.on_end:
        return
    results = [result for one in run.rounds for result in journal.read_journal(one)]
    planned = set(run.postponed).union(*map(planned_tasks, run.rounds))
    stopped = max(map(breaker.stopped, run.rounds))
    cluster = os.environ.get("CONDOR_ID", "").partition(".")[0]
    fields = {
        "name": campaign.spec.name,
        "campaign": str(campaign.file),
        **summary(campaign.spec.name, len(planned), results, stopped, removed),
        "cluster": int(cluster) if cluster else None,
        "plan": str(folder),
    }
    with (folder / LOG).open("a") as log:
        try:
            subprocess.run(
                list(map(str, campaign.submit.on_end)),
                input=json.dumps(fields).encode() + b"\n",
                cwd=campaign.file.parent,
                stdout=log,
                stderr=log,
                timeout=_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            print(f"{FAILED}: {error}", file=log)
