from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import UsageError

_OURS = b'<meta name="generator" content="srmflow">'


def report(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Default: report.html in the state folder."),
    ] = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Write an HTML page of progress, failures and resources.

    The page needs no other file and no network.

    \b
    srmflow report
    srmflow report -o ~/public_html/auau.html
    """
    import time

    from srmflow.cli.render.page.render import render
    from srmflow.monitoring.report import gather

    campaign = options.load(file, connections)
    path = output or campaign.state_dir / campaign.spec.name / "report.html"
    _refuse_other_file(path)
    found = gather(campaign)
    for gap in found.diagnosis.status.warnings:
        terminal.warn(gap)
    page = render(found, file, time.time())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}", "Name another file with -o.") from error
    if as_json:
        terminal.emit_json({"report": str(path)})
    else:
        terminal.say(f"Wrote {path}")


def _refuse_other_file(path: Path) -> None:
    """A slip such as `-o srmflow.toml`, meant as `-c`, must cost nothing."""
    if str(path) == "-":
        raise UsageError("-o -: the page is written to a file", "Name one that ends in .html.")
    with suppress(OSError):  # the write will say what is wrong with the path
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _OURS not in file.read(1024):
                    raise UsageError(f"-o {path}: that file is no report of srmflow's", "Name another.")
