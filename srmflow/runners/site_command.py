"""`command` under [submit]: a site's wrapper for condor_submit, sbatch or qsub."""

import shlex
import shutil
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError


def site_command(campaign: Campaign) -> list[str]:
    """The command as words, with its program's full path if this machine has it."""
    try:
        program, *arguments = shlex.split(campaign.submit_command)
    except ValueError as error:
        raise UsageError(
            f"submit.command is no command: {campaign.submit_command!r}", "Correct it."
        ) from error
    if "/" in program:
        program = str(campaign.file.absolute().parent / Path(program).expanduser())
    return [shutil.which(program) or program, *arguments]
