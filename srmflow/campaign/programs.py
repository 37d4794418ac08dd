"""Makes sure that a command's program, or the script that it interprets, will be in the job's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from srmflow.campaign.model import Policy
from srmflow.campaign.submit_values import text_of
from srmflow.errors import UsageError

SCRIPTS = (".py", ".sh", ".pl", ".jl", ".R", ".C")
INTERPRETER = re.compile(r"(ba|da|z|t?c)?sh|python[\d.]*|perl|julia|Rscript|root")


def check_program(
    command: Sequence[str], policy: Policy, inputs: Sequence[str], base: Path
) -> tuple[str, ...]:
    """The command, with ./ before a shipped program. Any other bare name is left to the machine's PATH."""
    program, *arguments = command
    if not program.strip():
        raise UsageError("the program's name is empty", 'Write a list, such as ["./run.sh", "{event}"].')
    if source := shipped_file(program, policy):
        if source.is_dir() or not os.access(source, os.X_OK):
            raise UsageError(f"{program} is not an executable file", f"Run `chmod +x {source}`.")
        return (program if "/" in program else f"./{program}", *arguments)
    if " " in program and not os.path.exists(program):
        raise UsageError(f"{program!r} is taken as one program's name", "Give each argument its own string.")
    if not text_of(policy.condor, "transfer_input_files"):
        _check_arrives(_own_file(program, arguments, base), policy, inputs, base)
    return tuple(command)


def shipped_file(word: str, policy: Policy) -> Path | None:
    path = Path(os.path.normpath(word))
    found = (
        source / path.relative_to(name) for name, source in policy.ship.items() if path.is_relative_to(name)
    )
    return next(filter(os.path.exists, found), None)


def _own_file(program: str, arguments: Sequence[str], base: Path) -> str:
    """The file of the user's that the command needs in order to start, as far as one can tell."""
    if INTERPRETER.fullmatch(os.path.basename(program)):
        script = next((word for word in arguments if not word.startswith("-")), "")
        return script if script.endswith(SCRIPTS) and " " not in script else ""
    return program if "/" in program or (program.endswith(SCRIPTS) and os.path.isfile(base / program)) else ""


def _check_arrives(word: str, policy: Policy, inputs: Sequence[str], base: Path) -> None:
    if not word or re.search(r"^/|[{$]", word) or shipped_file(word, policy):
        return
    name = os.path.normpath(word)
    if not any(map(Path(name).is_relative_to, inputs)):
        fix = (
            f'Add "{name}" to `ship`.' if os.path.isfile(base / name) else f"There is no such file in {base}."
        )
        raise UsageError(f"{word} would not be in the job's folder", fix)
