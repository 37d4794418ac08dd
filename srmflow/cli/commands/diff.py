from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command(storage=True)
def diff(context: Context, tasks: options.Tasks = None) -> Result:
    """Show how the code that made the results differs from today's.

    Each version has a fingerprint, which `accept --code` and `redo --code` take.

    \b
    srmflow diff
    srmflow diff events/0-5
    """
    from srmflow.operations.diff import diff

    result = diff(context, tasks or ())
    terminal.say(str(result))
    return result
