from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.storage.store import Store
    from srmflow.tasks.survey import Survey


def run(
    tasks: options.Tasks = None,
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", min=1, max=1024, metavar="N", help="Jobs at once.")
    ] = 1,
    pilot: options.Pilot = None,
    set_aside: options.SetAside = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Start even if an input is missing.")] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Run the unfinished tasks on this machine, without HTCondor.

    Jobs work under $TMPDIR. If you name one task, you see its output.

    \b
    srmflow run -j 8
    srmflow run events/17
    """
    from srmflow.cli.render import summary
    from srmflow.planning.access import silent
    from srmflow.planning.prepare import prepare
    from srmflow.runners.local import run_plan
    from srmflow.storage.trace import is_verbose

    def vet(store: "Store", state: "Survey") -> None:
        from srmflow.preflight.inputs import inputs

        if not no_check:
            summary.heed([*inputs(store, state)], "Nothing was run. To run all the same, pass --no-check.")

    prepared = prepare(options.load(file), vet, tasks or (), pilot=pilot or 0, set_aside=set_aside)
    plan, only = prepared.plan, prepared.only
    summary.warn_of_choice(prepared)
    if not plan.missing:
        summary.conclude(summary.whole(prepared), None, only, as_json)
        return
    if is_verbose() or (only and len(only) == 1):
        folder = run_plan(plan, jobs, silent, echo=True)
    else:
        with terminal.progress("Running") as progress:
            folder = run_plan(plan, jobs, progress)
    summary.conclude(plan, folder, only, as_json, pilot=bool(pilot))
