"""The public Python API: a thin face of `operations`. Import it from `srmflow`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from srmflow.campaign import from_dict
from srmflow.errors import SrmflowError, UsageError
from srmflow.maintenance.audit.claims import Finding
from srmflow.operations.accept import Accepted, accept
from srmflow.operations.adopt import Adoption, adopt
from srmflow.operations.audit import Audit, audit
from srmflow.operations.base import Context, Result
from srmflow.operations.cancel import Cancellation, cancel
from srmflow.operations.check import Checks, check
from srmflow.operations.clean import Cleaning, Removal, clean, remove
from srmflow.operations.copy import Copy, copy
from srmflow.operations.diff import Diff, diff
from srmflow.operations.drop import Dropped, drop
from srmflow.operations.exclude import Excluded, Exclusions, exclude
from srmflow.operations.export import Export, export
from srmflow.operations.fetch import Fetched, fetch
from srmflow.operations.logs import Logs, logs
from srmflow.operations.outputs import finished_outputs
from srmflow.operations.plan import Plan, plan
from srmflow.operations.redo import Redo, redo
from srmflow.operations.renew import Renewal, renew
from srmflow.operations.report import Report, report
from srmflow.operations.run import Run, run
from srmflow.operations.status import Status, status
from srmflow.operations.submit import Submission, submit
from srmflow.operations.trace import Trace, trace
from srmflow.operations.undescribe import Undescribed, undescribe
from srmflow.operations.urls import Urls, urls
from srmflow.operations.why import Explanation, why
from srmflow.render.progress_bar import progress_bar
from srmflow.results.copy.campaign import CopyFailure
from srmflow.results.outputs import FinishedOutput
from srmflow.version import __version__
from srmflow.worker.wrap import storage_root

__all__ = ["Campaign", "SrmflowError", "UsageError", "__version__", "load_campaign", "make_campaign"]
__all__ += ["Adoption", "Audit", "Cancellation", "Checks", "Cleaning", "Copy", "CopyFailure", "Dropped"]
__all__ += ["Excluded", "Exclusions", "Explanation", "Export", "Fetched", "Finding", "FinishedOutput", "Logs"]
__all__ += ["Plan", "Redo", "Removal", "Renewal", "Report", "Result", "Run", "Status", "Submission", "Urls"]
__all__ += ["Accepted", "Diff", "Trace", "Undescribed", "open_storage"]

Address = str | os.PathLike[str]
Globs = str | Sequence[str]


class Campaign:
    """A method for each command, with its options as keywords. `tasks` are ids, steps, globs or ranges.

    Each call reads the campaign's files and asks the storage afresh, so an edit counts at once.
    """

    def __init__(self, context: Context, text: str = "") -> None:
        self._template, self._text = context, text
        self._spec = self._context().campaign().spec

    def _context(self) -> Context:
        if self._text:
            from_dict.restore(self._text, self._template.file)
        return replace(self._template, progress=progress_bar, warnings=[])

    def __repr__(self) -> str:
        return f"<Campaign {self.name} at {self.storage}>"

    @property
    def name(self) -> str:
        return (self._spec if self._spec.described else self._context().without_tasks().spec).name

    @property
    def storage(self) -> str:
        return (self._spec if self._spec.described else self._context().without_tasks().spec).storage

    def check(self, *, no_scheduler: bool = False, job: bool = False) -> Checks:
        """Try the setup before any job does."""
        return check(self._context(), no_scheduler=no_scheduler, job=job)

    def plan(self) -> Plan:
        """Which tasks are missing. Changes no task and no seed."""
        return plan(self._context(), missing=True, write=False)

    def run(
        self,
        *tasks: str,
        jobs: int = 1,
        pilot: int | None = None,
        set_aside: bool = False,
        no_check: bool = False,
    ) -> Run:
        """Run the missing tasks on this machine. A task that fails raises nothing: see `missing`."""
        return run(self._context(), tasks, jobs=jobs, pilot=pilot, set_aside=set_aside, no_check=no_check)

    def submit(
        self,
        *tasks: str,
        pilot: int | None = None,
        wait: bool = False,
        set_aside: bool = False,
        no_check: bool = False,
    ) -> Submission:
        """Check the setup, and hand the missing tasks to the scheduler."""
        return submit(self._context(), tasks, pilot=pilot, wait=wait, set_aside=set_aside, no_check=no_check)

    def status(self, *, watch: bool = False, interval: float = 15) -> Status:
        """Count the tasks in each state. With `watch`, wait until no run is at work."""
        context = self._context()
        if not watch:
            return next(status(context, interval))
        with context.progress("Tasks") as progress:
            for now in status(context, interval):
                progress(now.done, now.total)
        return now

    def why(self, *tasks: str) -> Explanation:
        """Why tasks failed or wait, and what to do about it."""
        return why(self._context(), tasks)

    def logs(self, task: str, *, follow: bool = False) -> Logs:
        """A task's standard output and error. With `follow`, wait until its job has ended."""
        return logs(self._context(), task, follow=follow)

    def report(self, output: Address | None = None) -> Report:
        """Write the campaign's HTML page."""
        return report(self._context(), None if output is None else Path(output))

    def renew(self) -> Renewal:
        """Hand the present proxy and token to the jobs in the queue."""
        return renew(self._context())

    def cancel(self) -> Cancellation:
        """Remove the campaign's jobs from the queue. What is done stays done."""
        return cancel(self._context())

    def audit(
        self, level: Literal["list", "checksum", "read"] = "checksum", *, repair: bool = False
    ) -> Audit:
        """Hold the manifest against the storage. `repair` has the damaged results made again."""
        return audit(self._context(), level, repair=repair)

    def adopt(self, *, trust: bool = False, dry_run: bool = False, keep_outliers: bool = False) -> Adoption:
        """Record the events that an older script left on the storage."""
        return adopt(self._context(), trust=trust, dry_run=dry_run, keep_outliers=keep_outliers)

    def redo(
        self, *tasks: str, stale: bool = False, code: str = "", all: bool = False, dry_run: bool = False
    ) -> Redo:
        """Have done tasks run again."""
        return redo(self._context(), tasks, stale=stale, code=code, everything=all, dry_run=dry_run)

    def diff(self, *tasks: str) -> Diff:
        """The versions of the code that made the results, each against today's."""
        return diff(self._context(), tasks)

    def accept(self, *tasks: str, code: str = "", reason: str = "") -> Accepted:
        """Put on record that stale results are as good as today's."""
        return accept(self._context(), tasks, code=code, reason=reason)

    def trace(self, task: str, *more: str) -> Trace:
        """What made a result, back to the seeds."""
        return trace(self._context(), (task, *more))

    def undescribe(self, *, yes: bool = False) -> Undescribed:
        """The campaign files and scripts on the storage. With `yes`, they are deleted."""
        return undescribe(self._context(), yes=yes)

    @overload
    def exclude(self, *tasks: str, reason: str = "", undo: bool = False) -> Excluded: ...
    @overload
    def exclude(self, *tasks: str, list: Literal[True]) -> Exclusions: ...
    def exclude(
        self, *tasks: str, reason: str = "", undo: bool = False, list: bool = False
    ) -> Excluded | Exclusions:
        """Leave tasks out, on record."""
        return exclude(self._context(), tasks, reason=reason, undo=undo, only_list=list)

    def outputs(self, *tasks: str) -> Iterator[FinishedOutput]:
        """The files of the done tasks, in task order."""
        with finished_outputs(self._context(), tasks, ()) as found:
            yield from found.outputs()

    def fetch(
        self,
        *tasks: str,
        to: Address = "fetched",
        names: Globs = (),
        set_aside: bool = False,
        dry_run: bool = False,
    ) -> Fetched:
        """Download the results, each verified against its record."""
        return fetch(self._context(), tasks, _globs(names), to=Path(to), set_aside=set_aside, dry_run=dry_run)

    def urls(
        self,
        *tasks: str,
        names: Globs = (),
        via: str | None = None,
        format: Literal["lines", "coffea"] = "lines",
        tree: str | None = None,
    ) -> Urls:
        """The addresses of the results, or a fileset of them."""
        return urls(self._context(), tasks, _globs(names), via=via, form=format, tree=tree)

    def export(self, *tasks: str, names: Globs = ()) -> Export:
        """A table of the done tasks' outputs."""
        return export(self._context(), tasks, _globs(names))

    def copy(self, to: Address, *, manifest: Address | None = None) -> Copy:
        """Make a verified copy that is a whole campaign, or bring one up to date."""
        return copy(self._context(), os.fspath(to), None if manifest is None else os.fspath(manifest))

    def drop(
        self,
        task: str,
        *more: str,
        names: Globs = (),
        yes: bool = False,
        adopted: bool = False,
        stale: bool = False,
    ) -> Dropped:
        """Outputs to do without, which `names` picks by globs. With `yes`, they are deleted."""
        return drop(self._context(), (task, *more), _globs(names), yes=yes, adopted=adopted, stale=stale)

    def clean(
        self,
        *,
        yes: bool = False,
        older_than: str = "1d",
        set_aside: bool = False,
        redone: bool = False,
        adopted: bool = False,
        force: bool = False,
    ) -> Cleaning:
        """Old plans, and the uploads that dead attempts left. With `yes`, they are deleted."""
        return clean(
            self._context(),
            older_than,
            yes=yes,
            set_aside=set_aside,
            redone=redone,
            adopted=adopted,
            force=force,
        )

    def remove(self, *, yes: bool = False, adopted: bool = False, force: bool = False) -> Removal:
        """All that the campaign has on its storage, as `clean --all`. With `yes`, it is deleted."""
        return remove(self._context(), yes=yes, adopted=adopted, force=force)


def _globs(names: Globs) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def open_storage(storage: Address, *, manifest: Address | None = None) -> Campaign:
    """The campaign as its storage describes it. That takes read access, and no campaign file."""
    records = None if manifest is None else storage_root(os.fspath(manifest), "the manifest")
    return Campaign(Context(storage=storage_root(os.fspath(storage), "the storage"), manifest=records))


def make_campaign(table: Mapping[str, Any], folder: Address = ".") -> Campaign:
    """From a dict with the keys of a campaign file. Relative paths start at `folder`. Raises `UsageError`."""
    text = from_dict.as_toml(table)
    return Campaign(Context(file=from_dict.save(text, Path(os.path.abspath(folder)))), text)


def load_campaign(file: Address = "srmflow.toml") -> Campaign:
    """Read and check a campaign file, without asking the storage. Raises `UsageError`."""
    return Campaign(Context(file=Path(os.path.abspath(file))))
