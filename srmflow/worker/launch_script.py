"""The shell script that sets variables, loads modules, sources `setup` and then becomes the command."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

# A job's shell is no login shell, so it may not know `module`. A site's profile also sets MODULEPATH.
_FIND_MODULE = """for srmflow_init in ${MODULESHOME:+"$MODULESHOME/init/bash"} /etc/profile \\
    /usr/share/{lmod/lmod,Modules,modules}/init/bash; do
    [ "$(type -t module)" = function ] || [ ! -r "$srmflow_init" ] || . "$srmflow_init" </dev/null >&2
done
[ "$(type -t module)" ] || { echo "there is no module command here" >&2; exit 127; }"""
# Old releases of Environment Modules report a failure only in words.
_LOAD = """srmflow_before=${{LOADEDMODULES-}}
module load {name} </dev/null >&2 || exit
[[ ${{LOADEDMODULES-}} != "$srmflow_before" || $srmflow_before == *{family}* ]] || exit"""
# A harmless command may fail, and so may any in a script that the user did not write. Not so a command
# that is missing, or one that should have changed the environment. After a function, BASH_COMMAND is the last
# command inside it, so its name is sought in the script's line. A subshell can only leave a note.
_WATCH_SETUP = r"""srmflow_failed() {{
    local file=$3 line part word fatal= calls= plain= IFS=$' \t\n'
    [[ $file == /* ]] || file=$PWD/$file
    [[ $file != /cvmfs/* && -f $file && ( ${{file%/*}} == {beside} || $file == {folder}/* ) ]] || return 0
    case $1:${{2%% *}} in
    *:source | *:. | *:cd | *:pushd | *:eval) fatal=1 ;;
    12[67]:*) [[ $2 == *[2\&]'> /dev/null'* || $2 == *'> /dev/null 2>&1'* ]] || fatal=1 ;;
    esac
    mapfile -t -s $(($4 - 1)) -n 1 line <"$file"
    while read -r -d ';' word part; do
        case $word in then | else | do) word=${{part%% *}} ;; esac
        case $word:$(type -t -- "$word") in source:* | .:* | *:function | *:alias) calls=1 ;; esac
        [ "$word" != "${{2%% *}}" ] || plain=1
    done <<<"${{line[*]//&&/;}};"
    [[ $fatal || $calls && ! $plain ]] || return 0
    echo "srmflow: line $4 of ${{file##*/}} failed: ${{line[*]}}" >&2
    : >|{failed}
    exit "$1"
}}
shopt -s expand_aliases; set -E; trap 'srmflow_failed $? "$BASH_COMMAND" "${{BASH_SOURCE-}}" $LINENO' ERR"""
# The script may change folder, as CMSSW's does. With `||` on its line, its `set -e` would have no effect.
_SOURCE = """. {script} </dev/null >&2
srmflow_status=$?; trap - ERR; [ $srmflow_status = 0 ] || exit $srmflow_status
[ ! -e {failed} ] || exit 1"""
# PATH would pass over such a file, and find the machine's own program.
_CHECK_ARCHIVE = """for srmflow_file in {programs}/"$1" {programs}/python3; do
    if {{ [ -L "$srmflow_file" ] || [ -f "$srmflow_file" ]; }} && [ ! -x "$srmflow_file" ]; then
        echo "its bin/${{srmflow_file##*/}} is not executable, or a link to a file that is not here" >&2
        exit 126
    fi
done"""
# bash stays, so it must outlive a signal in order to report what the function made of it.
_CALL_FUNCTION = """case $(type -t -- "$1") in function | alias)
    trap : TERM INT HUP QUIT XCPU USR1 USR2; eval "$1" '"${@:2}"'; exit ;;
esac"""


def launch_script(
    folder: Path,
    stage_file: Path,
    *,
    variables: Mapping[str, str],
    programs: Path | None,
    modules: Sequence[str],
    setup: str,
    exports_functions: bool = False,
) -> str:
    """The script. It takes the command as its arguments, and needs bash for `modules` or a `setup`.

    `programs` comes first on PATH. `stage_file` gets the last stage that was reached: archive, modules,
    setup, program or command. Variables are set by the script, or those of a container's image would win.
    """

    def stage(name: str) -> str:
        return f"echo {name} >|{_quoted(stage_file)}"

    exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines = list(exports)
    if programs:
        lines += [stage("archive"), _CHECK_ARCHIVE.format(programs=_quoted(programs))]
    if modules or setup:  # a sourced script would see the command's arguments as its own
        lines.append('srmflow_command=("$@"); set --')
    if modules:  # the site's profile may have replaced some of the variables
        lines += [stage("modules"), _FIND_MODULE, *exports, *map(_load, modules)]
    if programs:
        lines.append(f'export PATH={_quoted(programs)}:"$PATH"')
    if setup:
        script, failed = folder / setup, _quoted(stage_file.with_name("failed"))
        watch = _WATCH_SETUP.format(beside=_quoted(script.parent), folder=_quoted(folder), failed=failed)
        lines += [stage("setup"), watch, _SOURCE.format(script=_quoted(script), failed=failed)]
    if modules or setup:
        lines.append(f'cd {_quoted(folder)} && set -- "${{srmflow_command[@]}}" || exit')
    lines += [stage("program"), 'command -v "$1" >/dev/null || exit', stage("command")]
    if modules or setup:
        if exports_functions:
            lines.append("unset -f srmflow_failed; export -f $(compgen -A function) >/dev/null")
        lines.append(_CALL_FUNCTION)
    return "\n".join([*lines, 'exec "$@"\n'])


def _load(module: str) -> str:
    return _LOAD.format(name=shlex.quote(module), family=shlex.quote(module.partition("/")[0]))


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
