import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from srmflow.errors import UsageError
from srmflow.monitoring.report import gather
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.page.render import render

_OURS = b'<meta name="generator" content="srmflow">'


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    report: Path


def report(context: Context, output: Path | None) -> Report:
    campaign = context.campaign()
    path = output or campaign.state_dir / campaign.spec.name / "report.html"
    _refuse_other_file(path)
    found = gather(campaign)
    context.warn(*found.diagnosis.status.warnings)
    page = render(found, context.file, time.time())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}", "Name another file with -o.") from error
    return Report(report=path, warnings=context.warnings)


def _refuse_other_file(path: Path) -> None:
    """A slip such as `-o srmflow.toml`, meant as `-c`, must cost nothing."""
    if str(path) == "-":
        raise UsageError("-o -: the page is written to a file", "Name one that ends in .html.")
    with suppress(OSError):  # the write will say what is wrong with the path
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _OURS not in file.read(1024):
                    raise UsageError(f"-o {path}: that file is no report of srmflow's", "Name another.")
