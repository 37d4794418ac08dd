"""HTCondor as a `Runner`. A round is a DAG."""

import glob
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from srmflow.campaign.model import Campaign, Policy
from srmflow.planning.access import Progress
from srmflow.planning.plan import Plan
from srmflow.runners import rounds
from srmflow.runners.base import HTCONDOR, Observation, QueuedJob, Round, Runner, Tail
from srmflow.runners.condor import checks, dag_state, layout, scheduler
from srmflow.runners.condor.dag import by_hand, write_dag
from srmflow.runners.condor.site_limits import declared_seconds
from srmflow.runners.condor.tail import STREAMS, CondorTail
from srmflow.runners.condor.tools import Schedd
from srmflow.worker.outcome import CheckResult
from srmflow.worker.result import AttemptResult


class CondorRunner(Runner):
    name, release_command = HTCONDOR, "condor_release"

    def is_here(self) -> bool:
        return bool(shutil.which("condor_submit_dag"))

    def check(self, campaign: Campaign) -> Iterator[CheckResult]:
        return checks.check(campaign)

    def write(self, plan: Plan, *, trial: bool = False) -> Path:
        return write_dag(plan, trial=trial).parent

    def write_dag(self, plan: Plan) -> Path:
        dag = write_dag(plan, describing=True)
        rounds.begin_by_hand(plan, dag.parent)
        return dag

    def by_hand(self, dag: Path) -> str:
        return by_hand(dag)

    def start(self, campaign: Campaign, folder: Path) -> Round:
        return scheduler.submit(campaign, folder)

    def wait(self, started: Round, progress: Progress) -> None:
        scheduler.wait(started, progress)

    def observe(self, campaign: Campaign) -> Observation:
        return scheduler.observe(campaign)

    def cancel(self, campaign: Campaign) -> Round | None:
        return scheduler.cancel(campaign)

    def was_started(self, folder: Path) -> bool:
        return dag_state.was_submitted(folder)

    def may_live(self, folder: Path) -> bool:
        return dag_state.may_live(folder)

    def cut_short(self, folder: Path) -> str:
        return dag_state.cut_short(folder)

    def logs(self, folder: Path, first_task: str, attempt: AttemptResult) -> list[Path]:
        """The logs nearest in time to the attempt. They are named NODE.CLUSTER, with no attempt."""
        node = layout.node_name([first_task]).rstrip("~")
        alike = folder.glob(f"logs/*/{glob.escape(node)}[.~]*.err")
        errors = [file for file in alike if file.name.rsplit(".", 2)[0].rstrip("~") == node]
        nearest = sorted(errors, key=lambda file: abs(file.stat().st_mtime - attempt.ended))[:1]
        return [file for error in nearest for file in (error.with_suffix(".out"), error) if file.exists()]

    def tails(self, campaign: Campaign, job: QueuedJob, scratch: Path) -> Sequence[Tail]:
        return [CondorTail(campaign, job, stream, scratch) for stream in STREAMS]

    def explain(self, job: QueuedJob) -> list[str]:
        from srmflow.runners.condor.matching import explain_idle  # loads the ClassAd library

        return explain_idle(job.id, Schedd(job.server))

    def cores(self, policy: Policy) -> int:
        """`request_cpus` of the first attempt, if that is a plain number."""
        asked = next((v for key, v in policy.condor.items() if re.fullmatch("(?i)request_?cpus", key)), "")
        text = str(asked[0] if isinstance(asked, list) else asked).strip()
        return int(text) if text.isdecimal() else super().cores(policy)

    def time_limit(self, policy: Policy) -> float | None:
        return declared_seconds(policy.condor)
