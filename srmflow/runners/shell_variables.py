"""Keeps what a campaign takes from the submitter's shell, for rounds that start with nobody logged in."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.runners.delivery import for_pool
from srmflow.runners.submit_commands import Commands
from srmflow.storage.atomic_write import atomic_write
from srmflow.worker.scratch import delivery_file

_FILE = "variables.json"
IN_A_PATH = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
"""A variable in `scratch`, as `${NAME}` or `$NAME`."""


def save(campaign: Campaign, folder: Path) -> None:
    atomic_write(folder / _FILE, json.dumps(_taken(campaign)), mode=0o600)


@contextmanager
def as_submitted(campaign: Campaign, folder: Path) -> Iterator[None]:
    """Inside the block, those variables are as they were saved, and not as this process has them."""
    own, saved = _taken(campaign), json.loads((folder / _FILE).read_bytes())
    _exchange(own, saved)
    try:
        yield
    finally:
        _exchange(saved, own)


def files_in(folder: Path) -> list[Path]:
    """The saved variables, and those that were written for the jobs. They may hold secrets."""
    return [folder / _FILE, *folder.glob(delivery_file("*"))]


def _taken(campaign: Campaign) -> dict[str, str]:
    """The variables that `getenv`, `$ENV()` or `scratch` names, and those that give `sbatch` its options."""
    in_scratch = {found[1] or found[2] for found in IN_A_PATH.finditer(campaign.submit.scratch)}
    taken = {
        name: value for name, value in os.environ.items() if name in in_scratch or name.startswith("SBATCH_")
    }
    for group in campaign.spec.groups:
        policy = campaign.policies[group.key]
        text = repr(policy.condor)
        taken |= {name: value for name, value in os.environ.items() if f"$ENV({name}" in text}
        taken |= for_pool(group, Commands(policy.condor)).inherited
    return taken


def _exchange(old: dict[str, str], new: dict[str, str]) -> None:
    for name in old:
        os.environ.pop(name, None)
    os.environ.update(new)
