from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal


def run(
    tasks: options.Tasks = None,
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", min=1, max=1024, metavar="N", help="Jobs at once.")
    ] = 1,
    set_aside: options.SetAside = False,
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
    from srmflow.planning.plan import make_plan
    from srmflow.planning.prepare import prepare
    from srmflow.runners.local import run_plan
    from srmflow.storage.trace import is_verbose

    campaign = options.load(file)
    plan, state, only = prepare(campaign, lambda store, state: None, tasks or (), set_aside=set_aside)
    summary.warn_of_old_work(plan)
    if excluded := sorted(state.excluded.intersection(only or ())):
        terminal.warn(f"excluded, so not run: {terminal.some(excluded)}. See `srmflow exclude --undo`.")
    if not plan.missing:
        summary.conclude(make_plan(campaign, plan.workflow, state), None, only, as_json)
        return
    if is_verbose() or (only and len(only) == 1):
        folder = run_plan(plan, jobs, silent, echo=True)
    else:
        with terminal.progress("Running") as progress:
            folder = run_plan(plan, jobs, progress)
    summary.conclude(plan, folder, only, as_json)
