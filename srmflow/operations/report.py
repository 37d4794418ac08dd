import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import UsageError
from srmflow.maintenance import exclusions
from srmflow.monitoring.activity import observe
from srmflow.monitoring.diagnosis import explain
from srmflow.monitoring.falling_errors import falling_errors
from srmflow.monitoring.task_states import surveyed
from srmflow.monitoring.usage import SAMPLE
from srmflow.operations.base import Context, Result
from srmflow.render.page.render import Findings, render
from srmflow.results.figures import last_figures
from srmflow.results.versions import code_versions
from srmflow.tasks.partial import find_partial
from srmflow.tasks.survey import Survey

_MOST_CURVES = 24
_OURS = b'<meta name="generator" content="srmflow">'


class Report(Result):
    report: Path


def report(context: Context, output: Path | None) -> Report:
    campaign = context.campaign()
    folder = Path() if campaign.spec.described else campaign.state_dir / campaign.spec.name
    path = output.expanduser() if output else folder / "report.html"
    _refuse_other_file(path)
    now = surveyed(campaign, observe(campaign), SAMPLE)  # a page must not rest on the journals alone
    assert now.survey
    context.warn(*now.warnings)
    page = render(campaign, explain(now), _findings(campaign, now.survey), context.file, time.time())
    try:
        if not output and not campaign.spec.described:
            make_state_folder(campaign)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}", "Name another file with -o.") from error
    return Report(report=path, warnings=context.warnings, _text=f"Wrote {path}")


def _findings(campaign: Campaign, state: Survey) -> Findings:
    by_reason: dict[str, list[str]] = {}
    with campaign.spec.connect() as store:
        figures, has_more = last_figures(store, state)
        errors = list(islice(falling_errors(campaign, store, state), _MOST_CURVES))
        reasons = exclusions.reasons(store, state.workflow) if state.excluded else {}
    for task, reason in reasons.items():
        by_reason.setdefault(reason, []).append(task)
    return Findings(
        figures=figures,
        has_more_figures=has_more,
        errors=errors,
        partial=find_partial(state),
        versions=code_versions(state),
        exclusions=by_reason,
    )


def _refuse_other_file(path: Path) -> None:
    """Refuse to overwrite what is no report. A slip such as `-o srmflow.toml` must cost nothing."""
    if str(path) == "-":
        raise UsageError("-o -: the page is written to a file", "Name one that ends in .html.")
    with suppress(OSError):  # the write will say what is wrong with the path
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _OURS not in file.read(1024):
                    raise UsageError(f"-o {path}: that file is no report of srmflow's", "Name another.")
