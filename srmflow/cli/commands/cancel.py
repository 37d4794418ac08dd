from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def cancel(context: Context) -> Result:
    """Remove the campaign's DAG and its jobs from the queue. Finished tasks stay done.

    \b
    srmflow cancel
    srmflow cancel && srmflow submit
    """
    from srmflow.operations.cancel import cancel

    result = cancel(context)
    if result.cluster is None:
        terminal.say(f"{result._name} is not in the queue.")
    else:
        terminal.say(f"Removed cluster {result.cluster} and its jobs. `srmflow submit` resumes the campaign.")
    return result
