"""Writes the script that starts a converted batch script, with the variables and the folder that it knows.

A batch script declares no inputs, so it must see the folder that it was submitted from. If each job's results
have names of their own, it works right there. Otherwise jobs would overwrite each other's, so it gets links.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

INDEX = re.compile(r"\{event(?::(\d+d))?\}")
"""In the name of a result, with its padding."""

_MODULE = """for init in ${MODULESHOME:+"$MODULESHOME/init/bash"} /etc/profile; do
    [ "$(type -t module)" ] || [ ! -r "$init" ] || . "$init" </dev/null >&2
done"""
_PLAIN_TEXT = r"""sed -i '1s/^\xef\xbb\xbf//; s/\r$//' "$script"  # it was saved on Windows"""
_IN_PLACE = """# An older file must not pass for this job's result, so it waits under another name.
cd "$folder" || exit
for file in "${results[@]}"; do [ ! -e "$file" ] || mv -T -- "$file" "$file.before-$$" || exit; done
trap : TERM INT
RUN
status=$?
cd "$folder" || exit
for i in "${!results[@]}"; do
    file=${results[i]} kept=$job/${stored[i]}
    if [ -e "$file" ]; then mkdir -p -- "${kept%/*}" && mv -T -- "$file" "$kept" || status=1; fi
    [ ! -e "$file.before-$$" ] || mv -nT -- "$file.before-$$" "$file"
done
exit $status"""
_AMONG_LINKS = """# The job's own folder gets a link to all that the old one has, but for older results.
for file in "${results[@]}"; do
    while [[ $file == */* ]]; do
        file=${file%/*}
        [ ! -d "$folder/$file" ] || mkdir -p -- "$file"
    done
done
mapfile -d '' folders < <(find . -type d -print0)
for inner in "${folders[@]}"; do
    find -H "$folder/$inner" -mindepth 1 -maxdepth 1 -exec ln -st "$inner" {} + 2>/dev/null
done
for file in "${results[@]}"; do find . -type l -path "./${file/%\\//\\/*}" -delete; done
exec RUN"""


@dataclass(frozen=True, kw_only=True)
class Start:
    script: str
    """Its name in the job's folder."""
    text: str
    interpreter: Sequence[str]
    folder: Path
    """Where it started."""
    in_place: bool
    results: Mapping[str, str]
    """Each name in the job's folder, with the name that the script gives it."""
    stdin: str
    variables: Mapping[str, str]
    """As words of the shell."""
    is_from_windows: bool


def start_script(start: Start) -> str:
    return "\n".join(_lines(start)) + "\n"


def _lines(start: Start) -> Iterator[str]:
    yield "#!/bin/bash"
    yield "# Starts the batch script as its scheduler did. Arguments: the array index, then the script's."
    yield "index=$1 job=$PWD"
    yield "shift"
    yield f"script=$job/{shlex.quote(start.script)} folder={shlex.quote(str(start.folder))}"
    yield f"results=({' '.join(map(_word, start.results.values()))})  # as under [events.outputs]"
    if start.in_place:
        yield f"stored=({' '.join(map(_word, start.results))})"
    yield from (f"export {name}={value}" for name, value in start.variables.items())
    if start.is_from_windows:
        yield _PLAIN_TEXT
    if re.search(r"\b(module|ml)\s", start.text):
        yield _MODULE
    run = f'{shlex.join(start.interpreter)} "$script" "$@"' + (
        f" <{_word(start.stdin)}" if start.stdin else ""
    )
    yield (_IN_PLACE if start.in_place else _AMONG_LINKS).replace("RUN", run)


def _word(name: str) -> str:
    """For the shell, with the index filled in and all else as text."""
    texts = INDEX.split(name)
    indices = [f'"$(printf %{padding} "$index")"' if padding else '"$index"' for padding in texts[1::2]]
    quoted = [shlex.quote(text) if text else "" for text in texts[::2]]
    return "".join(text + index for text, index in zip(quoted, [*indices, ""], strict=True))


def stored_name(name: str) -> str:
    """A result outside the folder goes by its last name."""
    return posixpath.basename(name) if name.startswith(("/", "../")) else name
