"""Finds the file that holds all that an attempt wrote to standard error."""

import functools
from collections import defaultdict
from pathlib import Path

from srmflow.monitoring.task_states import Activity
from srmflow.runners.condor.layout import node_name
from srmflow.worker.result import Result


def log_of(activity: Activity, attempt: Result) -> str | None:
    """None if there is none of its own, as for the later tasks of a bundle."""
    plan = next(folder for folder, journal in activity.journals.items() if attempt in journal)
    logs = _logs_by_node(plan)
    found = logs.get(node_name([attempt.task]).rstrip("~")) or logs.get(attempt.task.replace("/", ":"))
    if not found or not attempt.host:
        return None
    return str(min(found, key=lambda file: abs(file.stat().st_mtime - attempt.ended)))


@functools.cache
def _logs_by_node(plan: Path) -> dict[str, list[Path]]:
    """HTCondor's are NODE.CLUSTER.err, and those of `run` are NODE.ATTEMPT.log."""
    logs: dict[str, list[Path]] = defaultdict(list)
    for file in (*plan.glob("logs/*/*.err"), *plan.glob("logs/*.log")):
        logs[file.name.rsplit(".", 2)[0].rstrip("~")].append(file)
    return logs
