from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def renew(context: Context) -> Result:
    """Hand your present proxy and token to the run in the queue.

    \b
    srmflow renew
    voms-proxy-init --voms example.org --valid 96:00 && srmflow renew
    """
    from srmflow.operations.renew import renew

    result = renew(context)
    terminal.say(result._sentence)
    return result
