from typing import Annotated, Literal

import typer

from srmflow.cli import options, results, site
from srmflow.cli.render import terminal


def export(
    tasks: options.Tasks = None,
    form: Annotated[Literal["csv", "jsonl"], typer.Option("--format", help="CSV, or JSON lines.")] = "csv",
    names: results.Names = None,
    storage: site.Storage = None,
    manifest: site.Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a table of the finished outputs.

    Each row has the URL, size, checksum, seed, host and times.

    \b
    srmflow export > manifest.csv
    srmflow export events --format jsonl | jq .payload_seconds
    """
    from srmflow.results.export import csv_lines, rows

    campaign = site.campaign_of(file, storage, manifest, connections)
    with results.opened_results(campaign, tasks, names) as found, terminal.progress("Reading") as progress:
        table = list(rows(found, progress))  # all or nothing: half a table looks like a whole one
    results.warn_if_unmatched(found, len(table))
    if as_json:
        terminal.emit_json({"outputs": table, "unfinished": found.unfinished})
    elif form == "jsonl":
        for row in table:
            terminal.emit_json(row)
    else:
        for line in csv_lines(found, table):
            terminal.say(line)
