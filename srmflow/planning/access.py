"""Opens a campaign's storage, and lays out its tasks with the seeds that they have there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from srmflow.campaign.description import described_campaign
from srmflow.campaign.key_errors import at
from srmflow.campaign.load import check_tasks, load_campaign
from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest.names import ROOT
from srmflow.planning.replicas import without_replicas
from srmflow.planning.reported import CACHE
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
    if any(sample.rucio and not sample.members for sample in spec.samples):
        spec = _with_rucio_files(spec, stored)
    if not spec.described and any(sample.upstream for sample in spec.samples):
        spec = _with_upstreams(spec, stored, [*readers, spec.storage])
    if not spec.described:
        spec = _without_replicas(store, spec, stored)
    workflow = Workflow(spec, ledger.projected(stored, spec))
    refuse_unclaimed(store, workflow)
    if any(sample.until for sample in spec.samples):
        return Workflow(with_growth(store, workflow, cache), workflow.ledger)
    return workflow


def _without_replicas(store: Store, spec: Spec, stored: ledger.Ledger) -> Spec:
    samples = (
        without_replicas(store, one, stored.chunks_of(one.origin))
        if one.source == "files" and not one.rucio
        else one
        for one in spec.samples
    )
    return replace(spec, samples=tuple(samples))


def _with_rucio_files(spec: Spec, stored: ledger.Ledger) -> Spec:
    """The spec with its datasets' files. Samples that have theirs already need no login to Rucio."""
    from srmflow.planning.rucio_datasets import with_rucio_files

    samples = list(spec.samples)
    for index, sample in enumerate(samples):
        if sample.rucio and not sample.members:
            with at(f"{sample.table}.files"):
                samples[index] = with_rucio_files(
                    sample, stored.chunks_of(sample.origin), spec.transfer.timeout
                )
    spec = replace(spec, samples=tuple(samples))
    if not any(sample.upstream for sample in samples):  # or else it is checked with those
        check_tasks(spec)
    return spec


def _with_upstreams(spec: Spec, stored: ledger.Ledger, readers: Sequence[str]) -> Spec:
    samples = []
    with ExitStack() as stack:
        asked: dict[tuple[str, str], tuple[Store, Survey]] = {}
        for sample in spec.samples:
            if upstream := sample.upstream:
                with at(f"{sample.table}.files"):
                    if upstream[:2] not in asked:
                        asked[upstream[:2]] = _ask(stack, upstream, spec, readers)
                    known = stored.chunks_of(sample.origin)
                    store, state = asked[upstream[:2]]
                    if known and not state.has_records:
                        raise SrmflowError(
                            f"{sample.table}.files: {store.url(ROOT)} has no records any more",
                            "Point at the place where that campaign's results are now. If they are gone, "
                            "`status`, `fetch` and `copy` still work with --storage URL.",
                        )
                    sample = follow(sample, known, store, state)
            samples.append(sample)
    check_tasks(spec := replace(spec, samples=tuple(samples)))
    return spec


def upstream_campaign(upstream: Upstream, reader: Spec) -> Campaign:
    if upstream.storage:
        return described_campaign(upstream.storage, transfer=reader.transfer)
    return load_campaign(upstream.file)


def _ask(stack: ExitStack, upstream: Upstream, reader: Spec, readers: Sequence[str]) -> tuple[Store, Survey]:
    spec = upstream_campaign(upstream, reader).spec
    store = stack.enter_context(spec.connect())
    return store, survey(store, _lay_out(store, spec, readers))
