from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size


@options.command()
def undescribe(context: Context, yes: options.Yes = False) -> Result:
    """Remove the campaign file and scripts from the storage.

    `describe = true` stores them, and so did srmflow before 1.0. No result is touched.

    \b
    srmflow undescribe
    srmflow undescribe --yes
    """
    from srmflow.operations.undescribe import undescribe

    result = undescribe(context, yes=yes)
    what = f"{count(len(result.files), 'file')} ({size(result.bytes)}) with the campaign's file and scripts"
    if not result.files:
        terminal.say("The storage shows no command, variable or script of this campaign.")
    elif result.deleted:
        terminal.say(f"Removed {what}.")
    else:
        terminal.say(f"Would remove {what}. Pass --yes to do so.")
    return result
