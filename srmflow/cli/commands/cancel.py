from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def cancel(context: Context) -> Result:
    """End the campaign's run and its jobs. Finished tasks stay done.

    \b
    srmflow cancel
    srmflow cancel && srmflow submit
    """
    from srmflow.operations.cancel import cancel

    result = cancel(context)
    terminal.say(result._sentence)
    return result
