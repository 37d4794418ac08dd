"""The public Python API. Import it from `srmflow`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from srmflow.campaign import load, model
from srmflow.maintenance.audit.audit import Audit, Finding, audit
from srmflow.planning import plan, planner
from srmflow.planning.access import opened
from srmflow.results.outputs import FinishedOutput, finished_outputs
from srmflow.runners.condor import dag

__all__ = ["Audit", "Campaign", "Finding", "FinishedOutput", "Plan", "load_campaign"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the storage held when it was asked. Tasks are named by their ids."""

    total: int
    done: int
    missing: tuple[str, ...]
    excluded: tuple[str, ...]
    stale: tuple[str, ...]
    """Done, by older code or from older inputs."""
    _plan: plan.Plan = field(repr=False, compare=False)

    def write_dag(self) -> Path | None:
        """A new DAG of the missing tasks, for `condor_submit_dag`. None if there are none."""
        return dag.write_dag(self._plan) if self.missing else None


class Campaign:
    """A checked campaign file, as `load_campaign` returns it. Each method asks the storage afresh."""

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
            yield from finished_outputs(store, workflow, tasks or None)


def load_campaign(file: str | os.PathLike[str] = "srmflow.toml") -> Campaign:
    """Read and check a campaign file, without asking the storage. Raises `UsageError`."""
    return Campaign(load.load_campaign(file))
