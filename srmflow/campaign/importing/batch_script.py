"""Turns a script for Slurm or PBS into a campaign. The script itself stays as it is."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from srmflow.campaign.importing.batch_directives import Directives, read_directives
from srmflow.campaign.importing.batch_start import INDEX, Start, start_script, stored_name
from srmflow.campaign.importing.fitting import literal
from srmflow.campaign.importing.writing import DEFAULT_STORAGE, campaign_name, comments, quoted, toml_table
from srmflow.errors import UsageError
from srmflow.tasks.paths import is_pattern

_INDICES = ("SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID")
_JOB_IDS = ("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_ARRAY_JOB_ID", "PBS_JOBID")
_CPUS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NP", "PBS_NUM_PPN")
_LARGEST_SHIPPED = 10 << 20
_LEAVES_FOLDER = re.compile(r"""\.\./|\b(?:cd|pushd)\s+["']?(?:\.\.|/|~|\$\{?HOME\b)""")
_REMARKS = {
    r"\b(srun|mpirun|mpiexec)\b": "it starts its program with {0}, which may work only on the cluster",
    r"\b(sbatch|qsub)\b": "it calls {0}, whose jobs srmflow cannot follow. Make them steps",
    r'(?:=|")(\$\{?[1@])': "if it takes arguments, as {0} suggests, add them at the end of `command`",
    r"\b(SLURM_ARRAY_TASK_(?:COUNT|MIN|MAX))": "{0} keeps its value if you change `count`",
}


def convert_script(
    source: Path, text: str, file: Path, *, storage: str | None, outputs: Sequence[str]
) -> tuple[dict[Path, str], list[str]]:
    """Returns the files to write, and notes. `outputs` are the results' names, as the script gives them."""
    found, source = read_directives(text), Path(os.path.abspath(source))
    commands = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("#"))
    submitted_from = _submit_folder(source, commands)
    folder = submitted_from / found.folder
    if found.scheduler == "pbs" and not found.folder and "PBS_O_WORKDIR" not in commands:
        folder = Path.home()
    if not found.indices and any(name in commands for name in _INDICES):
        found.indices = [1]
        found.notes.append("its array was given on the command line, so set `count` and `first` yourself")
    results = _results(found, outputs, folder)
    in_place = _may_work_in_place(found, commands, list(results.values()))
    older = [INDEX.sub("[0-9]*", name) + ("*" if name.endswith("/") else "") for name in results]
    named = {
        path
        for path in _named_files(commands, folder) - {source}
        if not any(fnmatchcase(str(path.relative_to(folder)), pattern) for pattern in older)
    }
    shipped = {source.name: source} | {str(path.relative_to(folder)): path for path in sorted(named)}
    start = Start(
        script=source.name,
        text=commands,
        interpreter=_interpreter(found, text),
        folder=folder,
        in_place=in_place,
        results=results,
        stdin=_template(found, found.streams.get("input", "")),
        variables=_variables(found, commands, submitted_from, in_place=in_place or folder != submitted_from),
        is_from_windows=re.search(rb"^\xef\xbb\xbf|\r\n", source.read_bytes()) is not None,
    )
    notes = list(dict.fromkeys([*found.notes, *_notes(start)]))
    starter = file.with_name(f"{file.stem}-start.sh")
    files = {starter: start_script(start)}
    ship = {starter.name: starter.name}
    ship |= {name: os.path.relpath(path, file.absolute().parent) for name, path in shipped.items()}
    lines = [
        *comments(source, notes),
        f"name = {quoted(campaign_name(found.name or source.stem))}",
        f"storage = {quoted(storage or DEFAULT_STORAGE)}",
        *toml_table("submit", {"scheduler": found.scheduler}),
        *_events(found, start, starter, files),
        *toml_table("events.ship", ship),
        *toml_table("environment.vars", {name: literal(value) for name, value in found.variables.items()}),
        *toml_table("resources", found.resources),
        *toml_table(found.scheduler, found.options),
    ]
    return {file: "\n".join(lines) + "\n", **files}, notes


def _submit_folder(source: Path, commands: str) -> Path:
    """This folder, as for `sbatch jobs/run.sh`, unless the files that the script names lie beside it."""
    here, beside = Path.cwd(), source.parent
    if source.is_relative_to(here) and len(_named_files(commands, here)) >= len(
        _named_files(commands, beside)
    ):
        return here
    return beside


def _named_files(commands: str, folder: Path) -> set[Path]:
    """The small files that the script reads by name. They are shipped, so that an edit of one is noticed."""
    reading = re.sub(r">\s*\S+", " ", re.sub(r"\$\{?(SLURM_SUBMIT_DIR|PBS_O_WORKDIR)\}?\"?/", " ", commands))
    words = {posixpath.normpath(word) for word in re.findall(r"[\w./+$-]{1,200}", reading)}
    paths = {folder / word for word in words if not word.startswith(("/", ".."))}
    return {
        path
        for path in paths
        if os.path.isfile(path) and not path.is_symlink() and path.stat().st_size <= _LARGEST_SHIPPED
    }


def _template(found: Directives, name: str) -> str:
    """A file's name with `{event}` for the array index in any spelling, and `*` for the id of the job."""
    index = "{event}" if found.indices else "*"
    name = re.sub(rf"\$\{{?({'|'.join(_INDICES)})\}}?|%a|\^array_index\^|\{{index\}}", index, name)
    name = re.sub(r"%0?([1-9])a", r"{event:0\1d}", name)
    name = re.sub(rf"\$\{{?({'|'.join(_JOB_IDS)})\}}?|%\d*[AjJNu]", "*", name)
    return re.sub(r"%x|\$\{?(SLURM_JOB_NAME|PBS_JOBNAME)\}?", lambda _: found.name or "*", name)


def _results(found: Directives, outputs: Sequence[str], folder: Path) -> dict[str, str]:
    """Each name in the job's folder, with the name that the script gives it."""
    results = {}
    for output in outputs:
        name = _template(found, os.path.expanduser(output))
        if not name or re.search(r"[${}]", INDEX.sub("", name)):
            raise UsageError(
                f"--output {output!r}: only the array index can be filled in",
                "Write {event} for it, and * for all else that differs from job to job.",
            )
        name = posixpath.normpath(name).removeprefix(f"{folder}/") + ("/" if name.endswith("/") else "")
        first = INDEX.sub(lambda index: format([*found.indices, 0][0], index[1] or ""), name)
        if os.path.isdir(folder / first):
            name = name.rstrip("/") + "/"
        results[stored_name(name)] = name
    logs = {_template(found, name) for key, name in found.streams.items() if key != "input"}
    return {stored: name for stored, name in results.items() if name not in logs}


def _may_work_in_place(found: Directives, commands: str, names: Sequence[str]) -> bool:
    are_files = not any(is_pattern(name) or name.endswith("/") for name in names)
    if are_files and all(map(INDEX.search, names)):
        return True
    if not any(name.startswith(("/", "../")) for name in names) and not _LEAVES_FOLDER.search(commands):
        return False
    if are_files and len(found.indices) <= 1:
        return True
    raise UsageError(
        "the script reaches outside its folder, where one job's results could be taken for another's",
        "With --output, name files that have the array index in their names, such as 'out_{event}.root'.",
    )


def _interpreter(found: Directives, text: str) -> list[str]:
    first = text.lstrip().partition("\n")[0]
    return first[2:].strip().split(maxsplit=1) if first.startswith("#!") else [found.shell or "/bin/bash"]


def _variables(found: Directives, commands: str, submitted_from: Path, *, in_place: bool) -> dict[str, str]:
    """What the scheduler set. Those of the real job stay, with stand-ins if the script names them."""
    is_slurm, indices = found.scheduler == "slurm", found.indices
    home = shlex.quote(str(submitted_from)) if in_place else '"$job"'
    variables = {"SLURM_SUBMIT_DIR" if is_slurm else "PBS_O_WORKDIR": home}
    if indices:
        variables |= dict.fromkeys(_INDICES[:1] if is_slurm else _INDICES[1:], '"$index"')
    if indices and is_slurm:
        extent = {"COUNT": len(indices), "MIN": indices[0], "MAX": indices[-1]}
        variables |= {f"SLURM_ARRAY_TASK_{name}": str(number) for name, number in extent.items()}
    if found.name:
        variables["SLURM_JOB_NAME" if is_slurm else "PBS_JOBNAME"] = shlex.quote(found.name)
    stand_ins = dict.fromkeys(_JOB_IDS, "$$") | dict.fromkeys(_CPUS, str(found.resources.get("cpus", 1)))
    for name in dict.fromkeys(re.findall(r"\b(?:(?:SLURM|PBS)_\w+|NCPUS\b)", commands)):
        if name in stand_ins:
            variables[name] = f'"${{{name}:-{stand_ins[name]}}}"'
        elif name not in variables:
            found.notes.append(f"{name} is set only if the scheduler sets it, and then as for srmflow's job")
    return variables


def _notes(start: Start) -> Iterator[str]:
    if not start.results:
        yield "only what it prints is stored. To store its files too, convert it again with --output NAME"
    if start.in_place:
        yield f"it works in {start.folder}, which the machines must have. Its results move to the storage"
    else:
        yield (
            f"each job works in a folder of its own, with links to all in {start.folder}, which the machines "
            "must have. Of the new files there, only those under [events.outputs] are kept"
        )
    yield "only the files under [events.ship] count as its code, so only their edits make results stale"
    yield "it no longer gets the variables of your shell: set those that it needs under [environment.vars]"
    for pattern, remark in _REMARKS.items():
        if found := re.search(pattern, start.text):
            yield remark.format(found[1])


def _events(found: Directives, start: Start, starter: Path, files: dict[Path, str]) -> Iterator[str]:
    """[events] and its outputs. Indices with gaps need a table, which is added to `files`."""
    indices = found.indices or [0]
    logs, outputs = _outputs(found, start)
    lines = [f'command = [{quoted(literal(f"./{starter.name}"))}, "{{event}}"]']
    lines += toml_table("events", {**logs, **found.events})[1:]
    lines += ["\n[events.outputs]", *(f"{quoted(name)} = {value}" for name, value in outputs.items())]
    yield "\n[events]"
    if indices[-1] - indices[0] + 1 == len(indices):
        yield from (f"count = {len(indices)}", f"first = {indices[0]}", *lines)
        return
    paddings = dict.fromkeys(padding for line in lines for padding in INDEX.findall(line))
    rows = [
        [f"index{padding}" for padding in paddings],
        *([format(index, padding) for padding in paddings] for index in indices),
    ]
    table = starter.with_name(starter.name.replace("-start.sh", "-events.csv"))
    files[table] = "".join(f"{','.join(row)}\n" for row in rows)
    yield f"table = {quoted(table.name)}"
    yield from (INDEX.sub(lambda index: f"{{index{index[1] or ''}}}", line) for line in lines)


def _outputs(found: Directives, start: Start) -> tuple[Mapping[str, str], dict[str, str]]:
    """The keys `stdout` and `stderr`, and the outputs as TOML. Each path holds the index."""
    outputs = {}
    for name in start.results:
        if is_pattern(name):
            outputs[name] = quoted("{event}/files/")
        else:
            outputs[name] = quoted(name if INDEX.search(name) else f"{{event}}/{name}")
    streams = {key: name for key, name in found.streams.items() if key != "input"}
    if not outputs:
        streams.setdefault("output", "stdout.txt")
    if streams.get("error", "") in ("", streams.get("output")):
        streams.pop("error", None)
        logs = dict.fromkeys(("stdout", "stderr"), ".stdout") if streams else {}
    else:
        logs = {"stderr": ".stderr"} | ({"stdout": ".stdout"} if "output" in streams else {})
    for key, given in streams.items():
        path = stored_name(posixpath.normpath(_template(found, given) + (key if given.endswith("/") else "")))
        path = re.sub(r"\$\{?(\w+)\}?", r"\1", path).replace("*", "job")
        path = path if INDEX.search(path) else f"{{event}}/{path}"
        outputs[".stdout" if key == "output" else ".stderr"] = (
            f"{{ to = {quoted(path)}, allow_empty = true }}"
        )
    return logs, outputs
