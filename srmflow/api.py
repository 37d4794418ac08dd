"""The public Python API. Import it from `srmflow`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from srmflow.campaign import description, load, model
from srmflow.errors import UsageError
from srmflow.maintenance import drop, removal
from srmflow.maintenance.audit.audit import Audit, Finding, audit
from srmflow.maintenance.drop import Dropped
from srmflow.maintenance.removal import Removal
from srmflow.planning import plan, planner
from srmflow.planning.access import opened
from srmflow.results.copy.campaign import Copy, CopyFailure, copy_campaign
from srmflow.results.outputs import FinishedOutput, finished
from srmflow.runners.condor import dag
from srmflow.worker.wrap import storage_root

__all__ = ["Audit", "Campaign", "Copy", "CopyFailure", "Dropped", "Finding", "FinishedOutput", "Plan"]
__all__ += ["Removal", "load_campaign", "open_storage"]

Address = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the storage held when it was asked. Tasks are named by their ids."""

    total: int
    done: int
    missing: tuple[str, ...]
    excluded: tuple[str, ...]
    stale: tuple[str, ...]
    """Done, by older code or from older inputs."""
    remake: tuple[str, ...]
    """Done, and run again to bring back dropped files that a missing task needs."""
    _plan: plan.Plan = field(repr=False, compare=False)

    def write_dag(self) -> Path | None:
        """A new DAG of the missing tasks, for `condor_submit_dag`. None if there are none."""
        if self._plan.campaign.spec.described:
            raise UsageError(
                "a campaign from `open_storage` has no scripts", "Use `srmflow init --from URL`."
            )
        return dag.write_dag(self._plan, describing=True) if self.missing else None


class Campaign:
    """What `load_campaign` and `open_storage` return. Each method asks the storage afresh."""

    def __init__(self, campaign: model.Campaign) -> None:
        self._campaign = campaign

    def __repr__(self) -> str:
        return f"<Campaign {self.name} at {self.storage}>"

    @property
    def name(self) -> str:
        return self._campaign.spec.name

    @property
    def storage(self) -> str:
        return self._campaign.spec.storage

    def plan(self) -> Plan:
        """Which tasks are unfinished. Changes no task and no seed."""
        made = planner.plan_missing(self._campaign)
        state = made.survey
        assert state is not None
        return Plan(
            total=len(made.workflow),
            done=len(state.done),
            missing=tuple(made.missing),
            excluded=tuple(sorted(state.excluded)),
            stale=tuple(state.stale),
            remake=tuple(made.remake),
            _plan=made,
        )

    def audit(
        self, level: Literal["list", "checksum", "read"] = "checksum", *, repair: bool = False
    ) -> Audit:
        """Hold the manifest against the storage. `repair` retires the records of damaged results."""
        with opened(self._campaign) as (store, workflow):
            return audit(store, workflow, level, repair=repair)

    def outputs(self, *tasks: str) -> Iterator[FinishedOutput]:
        """The files of finished tasks, in task order. `tasks` are ids, steps, globs or ranges."""
        with opened(self._campaign) as (store, workflow):
            yield from finished(store, workflow, tasks or None).outputs()

    def drop(self, task: str, *more: str, names: str | Sequence[str] = (), yes: bool = False) -> Dropped:
        """Outputs to do without, which `names` picks by globs. With `yes`, they are deleted."""
        globs = [names] if isinstance(names, str) else names
        with opened(self._campaign) as (store, workflow):
            return drop.drop(store, workflow, (task, *more), globs, delete=yes)

    def copy(self, to: Address, *, manifest: Address | None = None) -> Copy:
        """Make a verified copy that is a whole campaign, or bring one up to date."""
        with opened(self._campaign) as (store, workflow):
            return copy_campaign(store, workflow, *_addresses(to, manifest), self._campaign)

    def remove(self, *, yes: bool = False) -> Removal:
        """All that the campaign has on its storage. With `yes`, it is deleted."""
        removal.refuse_if_at_work(self._campaign)
        with opened(self._campaign) as (store, workflow):
            found = removal.find_all(store, workflow)
            if yes:
                removal.remove_all(store, found)
        return found


def _addresses(storage: Address, manifest: Address | None) -> tuple[str, str]:
    records = "" if manifest is None else storage_root(os.fspath(manifest), "the manifest")
    return storage_root(os.fspath(storage), "the storage"), records


def open_storage(storage: Address, *, manifest: Address | None = None) -> Campaign:
    """The campaign as its storage describes it. That takes read access, and no campaign file."""
    return Campaign(description.described_campaign(*_addresses(storage, manifest)))


def load_campaign(file: str | os.PathLike[str] = "srmflow.toml") -> Campaign:
    """Read and check a campaign file, without asking the storage. Raises `UsageError`."""
    return Campaign(load.load_campaign(file))
