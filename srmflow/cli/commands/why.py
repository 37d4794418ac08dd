from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def why(context: Context, tasks: options.Tasks = None) -> Result:
    """Say why tasks failed or wait, and what to do about it.

    Failures are grouped by cause and host. If the storage is down, the journals still answer.

    \b
    srmflow why
    srmflow why events/17
    srmflow why --json | jq -r '.failures[] | select(.blame == "storage") | .tasks[]'
    """
    from srmflow.operations.why import why

    result = why(context, tasks or ())
    terminal.say(str(result))
    return result
