"""Reads a plan's folder under the state folder. `new_folder.py` writes one for each plan."""

import os
import pickle
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.worker.stagger import OUTCOMES

WORKER = "srmflow-worker"
SHARED = "shared"
"""Beside the plans: a hard link to each file that they ship, named by its content."""
CANCELLED = "cancelled"
"""`cancel` makes this file in each live round."""
CAMPAIGN_FILE = "campaign.pickle"
RUNNER_FILE = "runner"
TASKS_FILE = "tasks.txt"


def plan_folders(campaign: Campaign) -> list[Path]:
    """The folders of the campaign's plans, oldest first."""
    return sorted(
        file.parent for file in (campaign.state_dir / campaign.spec.name).glob(f"plan-*/{RUNNER_FILE}")
    )


def runner_name(folder: Path) -> str:
    return (folder / RUNNER_FILE).read_text()


def campaign_of(folder: Path) -> Campaign:
    """The campaign as it was planned, with the plan's copies of the shipped files."""
    campaign: Campaign = pickle.loads((folder / CAMPAIGN_FILE).read_bytes())
    return campaign


def planned_tasks(folder: Path) -> frozenset[str]:
    return frozenset((folder / TASKS_FILE).read_text(encoding="utf-8").split())


def jobs_ended(folder: Path) -> int:
    """How many of the plan's jobs have ended. The scripts in `wrappers/` write a letter for each."""
    with suppress(FileNotFoundError):
        return (folder / OUTCOMES).stat().st_size
    return 0


def log_file(folder: Path, first_task: str, attempt: int) -> Path:
    """The file that takes all that a job prints, on runners whose jobs see the plan's folder."""
    return folder / "logs" / f"{first_task.replace('/', ':')[-200:]}.{attempt}.log"


def tail(path: Path, size: int = 4096) -> str:
    """The last bytes of a log, which need not exist."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        return file.read().decode(errors="replace")
    return ""
