"""The preflight: finds in seconds what would otherwise fail every job."""

from collections.abc import Iterator, Sequence

from srmflow.campaign.model import Campaign
from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest.names import PROBE
from srmflow.planning.access import opened
from srmflow.planning.planner import refuse_old_results
from srmflow.preflight import submit_side
from srmflow.preflight.inputs import inputs
from srmflow.preflight.lifetime import lifetimes, need
from srmflow.preflight.variables import withheld_variables
from srmflow.runners import registry
from srmflow.runners.job_credentials import uses_grid
from srmflow.storage import credentials, transfer
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.worker.outcome import CheckResult, storage_failure
from srmflow.worker.parking import FOLDER as PARKED
from srmflow.worker.parking import Parking
from srmflow.worker.probe import probe


def check(campaign: Campaign, *, scheduler: bool) -> list[CheckResult]:
    """All that `srmflow check` tries. A storage that cannot even be opened is one more outcome."""
    try:
        with opened(campaign) as (store, workflow):
            state = survey(store, workflow)
            return [*preflight(campaign, store, state, scheduler=scheduler), *_old_files(state)]
    except StorageError as error:
        loaded = CheckResult("campaign", "ok", campaign.spec.name)
        return [loaded, storage_failure("read", error), *_here(campaign, scheduler)]


def preflight(
    campaign: Campaign, store: Store, state: Survey, *, scheduler: bool = True
) -> list[CheckResult]:
    """Run all the checks. That writes a few small files to the storage, and removes them."""
    size = f"{campaign.spec.name}: {len(state.unfinished):,} of {len(state.workflow):,} tasks to run"
    outcomes = [CheckResult("campaign", "ok", size)]
    if uses_grid(campaign.spec):
        outcomes += lifetimes(credentials.discover(), need(campaign, store, state), store.clock.now())
    return [
        *outcomes,
        *probe(store),
        *_fallback(campaign, store),
        *inputs(store, state),
        *withheld_variables(campaign, state),
        *_here(campaign, scheduler),
    ]


def refusal(outcomes: Sequence[CheckResult]) -> SrmflowError | None:
    """The failures as one error. A missing input or variable is the campaign's fault, the rest the site's."""
    failures = [outcome for outcome in outcomes if outcome.status == "failure"]
    if not failures:
        return None
    is_the_campaigns = all(failure.check in ("inputs", "variables") for failure in failures)
    kind = UsageError if is_the_campaigns else SrmflowError
    remedies = dict.fromkeys(failure.remedy for failure in failures)
    return kind("\n".join(failure.message for failure in failures), "\n".join(remedies))


def _fallback(campaign: Campaign, store: Store) -> Iterator[CheckResult]:
    """Try the fallback. A failure is only a warning, since jobs work without it."""
    if parking := Parking.of(store, campaign.spec):
        spare = parking.store
        try:
            path = spare.write(lambda: f"{PARKED}/{PROBE}{spare.clock.token()}", b"\n")
            transfer.discard(spare, path)
            spare.listing(PARKED)
            yield CheckResult("fallback", "ok", spare.root)
        except StorageError as error:
            message = f"no result can be parked: {error.message}"
            yield CheckResult("fallback", "warning", message, error.remedy)


def _old_files(state: Survey) -> Iterator[CheckResult]:
    try:
        refuse_old_results(state)
    except UsageError as error:
        yield CheckResult("outputs", "warning", error.message, error.remedy)


def _here(campaign: Campaign, scheduler: bool) -> Iterator[CheckResult]:
    yield from submit_side.scripts(campaign)
    if scheduler:
        yield from registry.for_campaign(campaign).check(campaign)
        yield from submit_side.on_end(campaign)
