"""Runs the campaign's `on_end`, with a summary of the DAG. See `wrappers/srmflow-dag`."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from srmflow.campaign.model import Campaign
from srmflow.runners import journal
from srmflow.runners.policy import breaker
from srmflow.worker.result import Result

LOG = "on-end.log"
FAILED = "srmflow: on_end failed"
_ORDER = "on-end.json"
_REMOVED = 4
"""Of DAGMan's $DAG_STATUS."""
_SECONDS = 300


def leave_order(campaign: Campaign, tasks: int, folder: Path) -> None:
    about = {"name": campaign.spec.name, "campaign": str(campaign.file.absolute()), "planned": tasks}
    (folder / _ORDER).write_text(json.dumps({"command": campaign.on_end, "about": about}))


def summary(
    name: str, planned: int, results: Sequence[Result], stopped: str, removed: bool
) -> dict[str, Any]:
    last = {result.task: result for result in results}.values()
    causes = Counter(result.cause for result in last if result.status == "failed")
    done = len(last) - causes.total()
    outcome = "done" if done >= planned else "removed" if removed else "stopped" if stopped else "failed"
    how = {"removed": " The DAG was removed.", "stopped": f" {stopped}"}.get(outcome, "")
    return {
        "outcome": outcome,
        "done": done,
        "failed": causes.total(),
        "causes": dict(causes.most_common()),
        "message": f"{name}: {done:,} of {planned:,} planned tasks done, {causes.total():,} failed.{how}",
    }


def main(folder: Path, dag_status: int) -> None:
    order = json.loads((folder / _ORDER).read_bytes())
    about, results = order["about"], journal.read_journal(folder)
    found = summary(about["name"], about["planned"], results, breaker.stopped(folder), dag_status == _REMOVED)
    cluster = int(os.environ.get("CONDOR_ID", "0").partition(".")[0])
    text = json.dumps({**about, **found, "cluster": cluster, "plan": str(folder)}) + "\n"
    try:
        home = Path(about["campaign"]).parent
        subprocess.run(order["command"], input=text.encode(), cwd=home, timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{FAILED}: {error}")


if __name__ == "__main__":
    main(Path.cwd(), int(sys.argv[1]))
