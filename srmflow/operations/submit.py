from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from srmflow.operations.check import heed
from srmflow.operations.context import Context
from srmflow.operations.plan import headline, tally_fields
from srmflow.operations.run import Run, begin, conclude, whole
from srmflow.preflight.check import preflight
from srmflow.render.text import some
from srmflow.runners.condor import scheduler
from srmflow.runners.condor.dag import write_dag
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Submission(Run):
    """The whole campaign when it was submitted or, after waiting, at the end."""

    dag: Path | None = None
    cluster: int | None = None


def submit(
    context: Context, tasks: Sequence[str], *, pilot: int | None, wait: bool, set_aside: bool, no_check: bool
) -> Submission:
    campaign = context.runnable()

    def vet(store: Store, state: Survey) -> None:
        scheduler.refuse_if_live(campaign)
        if not no_check:
            advice = "Nothing was submitted. If the jobs will fare better than this machine, pass --no-check."
            heed(context, preflight(campaign, store, state), advice)

    prepared = begin(context, campaign, vet, tasks, pilot=pilot, set_aside=set_aside)
    plan, everything = prepared.plan, whole(prepared)
    fields = tally_fields(everything)
    if not plan.missing:
        return Submission(**fields, warnings=context.warnings)
    dag = write_dag(plan)
    cluster = scheduler.submit(plan.campaign, dag)
    chosen = "" if prepared.only is None else f" {some(plan.missing)}"
    context.say(headline(everything))
    context.say(f"Submitted{chosen} as cluster {cluster}. Follow it with `srmflow status`.")
    if wait:
        with context.progress("Jobs") as progress:
            scheduler.wait(cluster, dag, lambda done, failed, total: progress(done + failed, total))
        fields = conclude(prepared, dag.parent, pilot=pilot)
    return Submission(**fields, dag=dag, cluster=cluster, warnings=context.warnings)
