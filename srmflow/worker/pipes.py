"""Makes `sh -c "a | b"` fail when `a` does, unless SIGPIPE ended it.

A shell gives a pipe the status of its last command, so `./sim | gzip` succeeds with half a file. `pipefail`
alone would also fail `yes | head`, and silently skip what follows it after `&&`. So bash runs the text as
usual, and looks at each pipe's statuses afterwards. `pipefail` serves only where there is no bash.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

_SHELLS = ("sh", "dash", "ash", "bash", "ksh", "zsh")
_PREFIXES = ("env", "mpiexec", "mpirun", "nice", "nohup", "srun", "stdbuf", "taskset", "time", "timeout")
_PIPE = re.compile(r"(?<![|>])\|(?!\|)")
_ALLOWED_TO_FAIL = re.compile(_PIPE.pattern + r"\s*([^\s|<>]+)[^|;\n]*\|\|\s*(?:true|:)(?!\w)")
"""Finds the last program of a pipe that has `|| true` after it."""
_SIGPIPE = 141

# A subshell inherits the DEBUG trap but not the one on EXIT. A trap would change $_, and show under `set -x`.
# A pipe that may fail runs under `pipefail`, so that its `true` is the next command if it did.
_WATCH = f"""srmflow_check() {{
    if [ "$srmflow_shell" != "$BASHPID" ]; then srmflow_shell=$BASHPID; trap "$srmflow_trap" EXIT; fi
    local next=${{1%% *}}; shift
    if [[ -o pipefail && ( $next == true || $next == : ) ]]; then set --; fi
    if [[ $srmflow_allowed == *" $next "* ]]; then set -o pipefail; else set +o pipefail; fi
    [ $# -gt 2 ] && [ "${{@: -2:1}}" = 0 ] || return 0
    while [ $# -gt 2 ]; do
        if [ "$1" != 0 ] && [ "$1" != {_SIGPIPE} ]; then
            trap - DEBUG RETURN; srmflow_check() {{ :; }}
            echo "srmflow: a command before a | ended with status $1." \\
                "If that is no fault, write it as (COMMAND || true)." >&3
            exit "$1"
        fi
        shift
    done
}}
srmflow_shell=$BASHPID
srmflow_trap='{{ srmflow_check "$BASH_COMMAND" "${{PIPESTATUS[@]}}" "$_"; }} 3>&2 2>/dev/null'
set -T; trap "$srmflow_trap" DEBUG RETURN
eval "$srmflow_text"$'\\n''exit'"""
_AS_DASH = "set +o posix +B; shopt -s xpg_echo\n"
"""bash as the stand-in for another sh, where `echo` reads backslashes and braces are plain text."""


def failing_with_its_pipes(arguments: Sequence[str]) -> list[str]:
    """The command, with the text that it gives to a shell wrapped, if that has a pipe."""
    words = list(arguments)
    names = [os.path.basename(word) for word in words]
    shell = next((index for index, name in enumerate(names) if name in _SHELLS), None)
    if shell is None or (shell and names[0] not in _PREFIXES):
        return words
    place = _place_of_text(words, shell + 1)
    if place and _PIPE.search(words[place]) and "pipefail" not in " ".join(words[shell : place + 1]):
        words[place] = _wrapped(words[place], names[shell], words[shell + 1 : place])
    return words


def _place_of_text(words: Sequence[str], place: int) -> int | None:
    """The first word after a shell's options, if -c is among them."""
    has_text = False
    while place < len(words) and words[place].startswith(("-", "+")):
        has_text = has_text or bool(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", words[place]))
        place += 2 if re.fullmatch(r"[-+][a-zA-Z]*[oO]", words[place]) else 1
    return place if has_text and place < len(words) else None


def _wrapped(text: str, shell: str, options: Sequence[str]) -> str:
    allowed = f" {' '.join(_ALLOWED_TO_FAIL.findall(text))} "
    watched = f"srmflow_allowed={shlex.quote(allowed)}\n{_WATCH}"
    lines = [
        f"srmflow_text={shlex.quote(text)}",
        f'if [ "${{BASH_VERSION-}}" ]; then eval {shlex.quote(watched)}; exit; fi',
    ]
    if shell in ("sh", "dash", "ash"):  # --posix keeps bash from reading $BASH_ENV
        bash = shlex.join(["bash", "--posix", *options, f"srmflow_text=$1; shift; {_AS_DASH}{watched}"])
        lines.append(f'if command -v bash >/dev/null; then exec {bash} "$0" "$srmflow_text" "$@"; fi')
    lines += ["if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi", 'eval "$srmflow_text"']
    if "&&" not in text:  # then a pipe that SIGPIPE has ended keeps nothing from running
        lines.append(f"srmflow_status=$?; [ $srmflow_status = {_SIGPIPE} ] || exit $srmflow_status")
    return "\n".join(lines)
