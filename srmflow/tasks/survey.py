"""`Survey`: what one look at the storage found. `surveying` makes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from srmflow.manifest.done import Expectation, Verdict
from srmflow.manifest.history import History
from srmflow.manifest.layout import Target
from srmflow.manifest.names import RecordName
from srmflow.manifest.shortcut import Records
from srmflow.tasks.acceptances import Acceptance, Change
from srmflow.tasks.fingerprints import Fingerprints
from srmflow.tasks.readiness import Readiness, Standing
from srmflow.tasks.series import Task
from srmflow.tasks.takeover import Claim
from srmflow.tasks.workflow import Workflow


@dataclass
class StoredFiles:
    """The tasks whose recorded files are not simply at their final paths."""

    in_place: set[str] = field(default_factory=set)
    """Done tasks whose files may lie under their upload names."""
    dropped: dict[str, frozenset[str]] = field(default_factory=dict)
    """Done tasks, and the keys of their outputs that were deleted on purpose."""
    dormant: dict[str, History] = field(default_factory=dict)
    """Unfinished tasks that have dropped outputs. If its parents come back the same, one is done again."""
    lost: dict[str, RecordName] = field(default_factory=dict)
    """Tasks that would be done if the storage still had their files."""


@dataclass
class InTheWay:
    """The files that stand where tasks are going to write."""

    paths: dict[str, list[str]] = field(default_factory=dict)
    """Tasks that may run, and the files at their paths."""
    unrecorded: dict[str, dict[str, int]] = field(default_factory=dict)
    """Those of the tasks that never had a record, with the sizes of the files."""
    claims: dict[str, list[Claim]] | None = None
    """For some of the tasks, who else has recorded the files. None if nobody has looked."""


@dataclass
class Survey:
    """The state of each task: done, unfinished or excluded. Some of the done ones are stale."""

    workflow: Workflow
    fingerprints: Fingerprints
    done: Records = field(default_factory=Records)
    unfinished: dict[str, Verdict] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)
    """Left out on record, with the steps that then have nothing to work on."""
    stale: list[str] = field(default_factory=list)
    """Done, but by older code, from older inputs, or from a parent that is stale."""
    stale_itself: set[str] = field(default_factory=set)
    """Those of `stale` that would come out differently if they alone ran again."""
    changes: dict[str, tuple[Change, ...]] = field(default_factory=dict)
    """The stale events, each with its changes that nobody has accepted."""
    accepted: dict[str, tuple[Acceptance, ...]] = field(default_factory=dict)
    """The events that would be stale but for these acceptances."""
    files: StoredFiles = field(default_factory=StoredFiles)
    in_the_way: InTheWay = field(default_factory=InTheWay)
    has_records: bool = False

    @property
    def standing(self) -> Standing:
        return Standing(self.workflow, self.done, self.excluded)

    def readiness(self, task: Task) -> Readiness:
        return self.standing.readiness(task)

    def expectation(self, task: Task, targets: Sequence[Target] | None = None) -> Expectation:
        targets = self.workflow.targets(task) if targets is None else targets
        return Expectation(targets, None if task.group.is_events else partial(self._is_current, task))

    def _is_current(self, task: Task, name: RecordName) -> bool:
        parents, short = self.readiness(task)
        return not short and self.fingerprints.is_current(task, name, parents, self.done)
