"""Opens a campaign's storage, and lays out its tasks with the seeds that they have there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from srmflow.campaign.description.reading import described_campaign
from srmflow.campaign.key_errors import at
from srmflow.campaign.load import check_tasks, load_campaign
from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import UsageError
from srmflow.planning.replicas import without_replicas
from srmflow.planning.reported import CACHE
from srmflow.planning.rucio_datasets import with_rucio_files
from srmflow.planning.transferred import with_transferred
from srmflow.planning.until import with_growth
from srmflow.planning.upstream import follow
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.ownership import refuse_unclaimed
from srmflow.tasks.samples import Upstream
from srmflow.tasks.spec import Spec
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow

SEEN = "seen"
"""In the state folder: what the storage's manifest has shown so far."""

Progress = Callable[[int, int], None]
"""Told how much of a long operation is done, and how much there is. Any thread may call it."""


def silent(done: int, total: int) -> None:
    """A `Progress` for callers that show none."""


@contextmanager
def connected(campaign: Campaign) -> Iterator[Store]:
    """The campaign's store, which remembers in the state folder what the manifest has shown."""
    with campaign.spec.connect() as store:
        if not campaign.spec.described:
            store.seen.kept_in = campaign.state_dir / campaign.spec.name / SEEN
        try:
            yield store
        finally:
            if store.seen.is_unsaved:
                with suppress(OSError):  # a folder that cannot be written costs only this check
                    make_state_folder(campaign)
                    store.seen.save()


@contextmanager
def opened(campaign: Campaign) -> Iterator[tuple[Store, Workflow]]:
    """The campaign's store and workflow. It binds no seed: call `bind_seeds` before recording a result."""
    cache = None if campaign.spec.described else campaign.state_dir / campaign.spec.name / CACHE
    with connected(campaign) as store:
        yield store, _lay_out(store, campaign.spec, (), cache)


def bind_seeds(store: Store, workflow: Workflow) -> Workflow:
    """The workflow, once its seeds are on the storage."""
    if workflow.ledger.is_binding:
        return workflow
    return Workflow(workflow.spec, ledger.publish(store, workflow.spec))


def _lay_out(store: Store, spec: Spec, readers: Sequence[str], cache: Path | None = None) -> Workflow:
    """The workflow, by the storage's ledger. `readers` are the storages of the campaigns that wait for it."""
    if spec.storage in readers:
        raise UsageError(f"the campaign at {spec.storage} would read its own outputs", "Use a step for that.")
    stored = ledger.load(store)
    if not spec.described:
        spec = _with_members(store, spec, stored, [*readers, spec.storage])
    workflow = Workflow(spec, ledger.projected(stored, spec))
    refuse_unclaimed(store, workflow)
    if any(sample.until for sample in spec.samples):
        workflow = Workflow(with_growth(store, workflow, cache), workflow.ledger)
    return with_transferred(workflow)


def _with_members(store: Store, spec: Spec, stored: ledger.Ledger, readers: Sequence[str]) -> Spec:
    """The spec with what only servers can tell of its lists: Rucio's files, other campaigns', replicas."""
    samples = []
    with ExitStack() as stack:
        asked: dict[tuple[str, str], tuple[Store, Survey]] = {}
        for sample in spec.samples:
            known = stored.chunks_of(sample.origin)
            with at(f"{sample.table}.files"):
                if upstream := sample.upstream:
                    if upstream[:2] not in asked:
                        other = upstream_campaign(upstream, spec).spec
                        there = stack.enter_context(other.connect())
                        asked[upstream[:2]] = there, survey(there, _lay_out(there, other, readers))
                    sample = follow(sample, known, *asked[upstream[:2]])
                elif sample.rucio:
                    sample = (
                        sample if sample.members else with_rucio_files(sample, known, spec.transfer.timeout)
                    )
                elif sample.source == "files":
                    sample = without_replicas(store, sample, known)
            samples.append(sample)
    spec = replace(spec, samples=tuple(samples))
    if any(sample.rucio or sample.upstream for sample in samples):  # the loader saw only stand-ins
        check_tasks(spec)
    return spec


def upstream_campaign(upstream: Upstream, reader: Spec) -> Campaign:
    if upstream.storage:
        return described_campaign(upstream.storage, transfer=reader.transfer)
    return load_campaign(upstream.file)
