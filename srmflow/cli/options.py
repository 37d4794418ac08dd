"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign

DEFAULT_FILE = Path("srmflow.toml")

CampaignFile = Annotated[Path, typer.Option("-c", "--campaign", metavar="FILE", help="The campaign file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it. Otherwise only show what would be done.")]
Tasks = Annotated[
    list[str] | None,
    typer.Argument(metavar="TASK", help="Ids, steps, globs or ranges: events/17 flow 'events/*/3' 10-20"),
]
SetAside = Annotated[
    bool, typer.Option("--set-aside", help="Move old results without a record away, and compute them again.")
]
Pilot = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Only the first N missing events of each sample and window."),
]
Connections = Annotated[
    int | None, typer.Option(min=1, max=256, metavar="N", help="Storage calls at once. Default: [transfer].")
]


def load(file: Path, connections: int | None = None) -> "Campaign":
    from dataclasses import replace

    from srmflow.campaign.load import load_campaign

    campaign = load_campaign(file)
    for note in campaign.notes:
        terminal.warn(note)
    if connections is None:
        return campaign
    transfer = replace(campaign.spec.transfer, connections=connections)
    return replace(campaign, spec=replace(campaign.spec, transfer=transfer))
