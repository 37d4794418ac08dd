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
    from srmflow.planning.access import bind_seeds, opened, silent
    from srmflow.planning.plan import make_plan
    from srmflow.planning.planner import refuse_old_results
    from srmflow.planning.selection import select
    from srmflow.runners.local import run_plan
    from srmflow.storage.trace import is_verbose
    from srmflow.tasks.survey import survey

    campaign = options.load(file)
    with opened(campaign) as (store, workflow):
        only = {task.id for task in select(workflow, tasks)} if tasks else None
        state = survey(store, workflow)
        if not set_aside:
            refuse_old_results(state, only)
        if state.unfinished:
            workflow = bind_seeds(store, workflow)
    plan = make_plan(campaign, workflow, state, only)
    summary.warn_of_old_work(plan)
    if excluded := sorted(state.excluded.intersection(only or ())):
        terminal.warn(f"excluded, so not run: {terminal.some(excluded)}. See `srmflow exclude --undo`.")
    if not plan.missing:
        summary.conclude(make_plan(campaign, workflow, state), None, only, as_json)
        return
    if is_verbose() or (only and len(only) == 1):
        folder = run_plan(plan, jobs, silent, echo=True)
    else:
        with terminal.progress("Running") as progress:
            folder = run_plan(plan, jobs, progress)
    summary.conclude(plan, folder, only, as_json)
