"""The commands that start and end runs."""

import typer

from srmflow.cli import options
from srmflow.cli.options import flag
from srmflow.operations.base import Context, Result


@options.command()
def run(
    context: Context,
    tasks: options.Tasks = None,
    jobs: int = typer.Option(1, "-j", "--jobs", min=1, max=1024, metavar="N", help="Jobs at once."),
    pilot: options.Pilot = None,
    set_aside: options.SetAside = False,
    no_check: bool = flag("--no-check", help="Start even if an input is missing."),
) -> Result:
    """Run the missing tasks on this machine, without a scheduler.

    Jobs work under $TMPDIR. If you name one task, you see its output.

    \b
    srmflow run -j 8
    srmflow run events/17
    """
    from srmflow.operations.run import run

    return run(
        context, tasks or (), jobs=jobs, pilot=pilot, set_aside=set_aside, no_check=no_check, echo=True
    )


@options.command()
def submit(
    context: Context,
    tasks: options.Tasks = None,
    pilot: options.Pilot = None,
    wait: bool = flag("--wait", help="Stay until the run ends. Ctrl-C leaves it running."),
    set_aside: options.SetAside = False,
    no_check: bool = flag("--no-check", help="Submit without the trials of `srmflow check`."),
) -> Result:
    """Check the setup, and hand the missing tasks to the scheduler.

    \b
    srmflow submit
    srmflow submit --pilot 3 --wait
    srmflow submit events/17 events/20-29
    srmflow submit --wait && srmflow audit
    """
    from srmflow.operations.submit import submit

    return submit(context, tasks or (), pilot=pilot, wait=wait, set_aside=set_aside, no_check=no_check)


@options.command(connections=True)
def plan(
    context: Context,
    missing: bool = flag("--missing", help="Ask the storage, and plan only what is missing."),
    set_aside: options.SetAside = False,
) -> Result:
    """Write a new DAG, and say how to submit it.

    \b
    srmflow plan --missing
    srmflow plan --missing --json | jq -r '.missing[]'
    """
    if missing:
        context.head_start()

    from srmflow.operations.plan import plan

    return plan(context, missing=missing, write=True, set_aside=set_aside)


@options.command()
def renew(context: Context) -> Result:
    """Hand your present proxy and token to the run in the queue.

    \b
    srmflow renew
    voms-proxy-init --voms example.org --valid 96:00 && srmflow renew
    """
    from srmflow.operations.renew import renew

    return renew(context)


@options.command()
def cancel(context: Context) -> Result:
    """End the campaign's run and its jobs. What is done stays done.

    \b
    srmflow cancel
    srmflow cancel && srmflow submit
    """
    from srmflow.operations.cancel import cancel

    return cancel(context)
