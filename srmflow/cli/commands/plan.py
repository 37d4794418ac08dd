from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal


def plan(
    missing: Annotated[
        bool, typer.Option("--missing", help="Ask the storage, and plan only what is unfinished.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a new DAG, and say how to submit it.

    \b
    srmflow plan --missing
    srmflow plan --missing --json | jq -r '.missing[]'
    """
    if missing:
        from srmflow.campaign.head_start import head_start

        head_start(file, connections)

    from srmflow.cli.render import summary
    from srmflow.planning.planner import plan_all, plan_missing
    from srmflow.runners.condor.dag import by_hand, write_dag

    made = (plan_missing if missing else plan_all)(options.load(file, connections))
    dag = str(write_dag(made, describing=True)) if made.missing else None
    summary.warn_of_old_work(made)
    if as_json:
        if not missing:
            terminal.tell(summary.headline(made))
        terminal.emit_json(summary.fields(made, dag=dag))
        return
    terminal.say(summary.headline(made))
    if dag:
        terminal.say(f"Submit with `srmflow submit`, or by hand:\n  {by_hand(Path(dag))}")
