"""Reads the #SBATCH or #PBS lines of a batch script, and gives each a place in a campaign or a note."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from srmflow.campaign.batch_keys import RESERVED, merge_options
from srmflow.campaign.batch_units import pbs_megabytes, pbs_seconds, slurm_megabytes, slurm_seconds
from srmflow.campaign.importing.jobs import check_count
from srmflow.errors import UsageError

_MARKS = {"slurm": r"#SBATCH(?=\s|$)", "pbs": r"\s*#PBS(?=\s|$)"}
_SLURM_SHORT = {
    "a": "array",
    "A": "account",
    "b": "begin",
    "B": "extra-node-info",
    "c": "cpus-per-task",
    "C": "constraint",
    "d": "dependency",
    "D": "chdir",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "m": "distribution",
    "M": "clusters",
    "n": "ntasks",
    "N": "nodes",
    "o": "output",
    "O": "overcommit",
    "p": "partition",
    "q": "qos",
    "Q": "quiet",
    "s": "oversubscribe",
    "S": "core-spec",
    "t": "time",
    "v": "verbose",
    "w": "nodelist",
    "W": "wait",
    "x": "exclude",
}
_SLURM_LONG = {*_SLURM_SHORT.values(), *RESERVED["slurm"], "mail-type", "mail-user", "mem", "gres"}
_PBS_AS_SLURM = {
    "J": "array",
    "t": "array",
    "N": "job-name",
    "o": "output",
    "e": "error",
    "v": "export",
    "d": "chdir",
    "w": "chdir",
    "m": "mail-type",
    "M": "mail-user",
}
"""So that one set of rules serves both."""
_PBS_SWITCHES = "VhXIzfn"


@dataclass
class Directives:
    """What the lines say, in a campaign's terms."""

    scheduler: str
    indices: Sequence[int] = ()
    """Empty if the script is no array."""
    name: str = ""
    folder: str = ""
    """Where the job starts, if a line says so."""
    shell: str = ""
    streams: dict[str, str] = field(default_factory=dict)
    """The files of `input`, `output` and `error`, as the script spells them."""
    variables: dict[str, str] = field(default_factory=dict)
    events: dict[str, str | int] = field(default_factory=dict)
    resources: dict[str, str | int] = field(default_factory=dict)
    options: dict[str, str | bool] = field(default_factory=dict)
    """For [slurm] or [pbs]."""
    notes: list[str] = field(default_factory=list)


def scheduler_of(text: str) -> str:
    """slurm, pbs, or nothing."""
    return next((name for name, mark in _MARKS.items() if re.search(f"(?m)^{mark}", text)), "")


def read_directives(text: str) -> Directives:
    found = Directives(scheduler_of(text))
    if found.scheduler == "slurm" and re.search(f"(?m)^{_MARKS['pbs']}", text):
        found.notes.append("its #PBS lines were left out, since it has #SBATCH lines")
    split = _slurm_options if found.scheduler == "slurm" else _pbs_options
    options = dict(pair for words in _lines(text, found) for pair in split(words))
    for name, value in options.items():
        if not _settle_job(found, name, value):
            try:
                _settle_request(found, name, value)
            except ValueError as error:
                raise UsageError(f"{name}: {error}", "Correct that line.") from None
    if options.get("j") in ("oe", "eo"):
        found.streams.pop("error", None)
    merge_options(found.scheduler, found.scheduler, {}, found.options)  # refuses what a campaign would
    return found


def _lines(text: str, found: Directives) -> Iterator[list[str]]:
    """The words of each directive. The scheduler reads none after the first command."""
    in_head = True
    for number, line in enumerate(text.splitlines(), 1):
        mark = re.match(_MARKS[found.scheduler], line)
        if mark and in_head:
            try:
                yield shlex.split(line[mark.end() :], comments=True)
            except ValueError:
                raise UsageError(f"line {number}: a quote is not closed", "Close it.") from None
        elif re.match(_MARKS[found.scheduler], line.lstrip()):
            where = "is indented" if in_head else "follows a command"
            found.notes.append(f"line {number} {where}, so the scheduler passed over it, and it was left out")
        elif line.strip() and not line.lstrip().startswith("#"):
            in_head = False


def _slurm_options(words: list[str]) -> Iterator[tuple[str, str]]:
    """By their long names. A switch has an empty value."""
    while words:
        word = words.pop(0)
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
            meant = [known for known in _SLURM_LONG if known.startswith(name)]
            name = meant[0] if len(meant) == 1 else name
        elif word[:1] == "-" and word[1:2] in _SLURM_SHORT:
            name, value = _SLURM_SHORT[word[1]], word[2:]
        else:
            raise UsageError(
                f"`#SBATCH {word}` cannot be converted", "Give one job, with options such as --time=60."
            )
        if not value and "=" not in word and words and not words[0].startswith("-"):
            value = words.pop(0)
        yield name, value


def _pbs_options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each resource of `-l` comes under its own name."""
    while words:
        word = words.pop(0)
        if not re.match("-[A-Za-z]", word):
            raise UsageError(f"`#PBS {word}` is no option", "Write it like -l walltime=1:00:00.")
        letter, value = word[1], word[2:]
        if not value and words and letter not in _PBS_SWITCHES:
            value = words.pop(0)
        if letter == "l":
            yield from (entry.partition("=")[::2] for entry in value.split(","))
        else:
            yield _PBS_AS_SLURM.get(letter, letter), value


def _settle_job(found: Directives, name: str, value: str) -> bool:
    """Options that say what runs, and where. False if this is none of them."""
    if name == "array":
        _settle_array(found, value)
    elif name in ("input", "output", "error"):
        if value != "/dev/null":
            found.streams[name] = value
    elif name == "export":
        entries = [entry.partition("=") for entry in value.split(",")]
        found.variables |= {key: text for key, is_set, text in entries if is_set}
    elif name in ("job-name", "chdir", "S"):
        setattr(found, {"job-name": "name", "chdir": "folder", "S": "shell"}[name], value)
    elif name in ("mail-type", "mail-user"):
        found.notes.append("mail was left out. `on_end` under [submit] tells you once, when all has ended")
    elif name == "wrap":
        raise UsageError("with --wrap the script's own lines do not run", "Put that command into the script.")
    elif name == "W" and re.search(r"\b(depend|block)=", value):
        found.notes.append(f"`-W {value}` was left out. Use `after` on a step")
    else:
        return name in ("j", "V")  # the streams are joined anyway, and variables get a note of their own
    return True


def _settle_request(found: Directives, name: str, value: str) -> None:
    """What holds on every scheduler goes to [resources], and the rest stays this scheduler's."""
    is_slurm = found.scheduler == "slurm"
    seconds, megabytes = (slurm_seconds, slurm_megabytes) if is_slurm else (pbs_seconds, pbs_megabytes)
    if remedy := RESERVED[found.scheduler].get(name):
        option = f"{'--' if is_slurm else '-'}{name} {value}".strip()
        found.notes.append(f"`{option}` was left out. {remedy.removeprefix('Remove it: ').rstrip('.')}")
    elif name == ("time" if is_slurm else "walltime") and (limit := seconds(value)):
        found.events["max_runtime"] = f"{limit // 3600}:{limit // 60 % 60:02}:{limit % 60:02}"
    elif name == "mem" and (size := megabytes(value)):
        found.resources["memory"] = f"{size}MB" if size % 1024 else f"{size // 1024}GB"
    elif name in ("cpus-per-task", "ncpus") and value.isdecimal():
        found.resources["cpus"] = int(value)
    elif gpus := re.fullmatch(r"(?:n?gpus=|gres=gpu:)(\d+)", f"{name}={value}"):
        found.resources["gpus"] = int(gpus[1])
    else:
        found.options[name] = value or True


def _settle_array(found: Directives, value: str) -> None:
    ranges, _, limit = value.partition("%")
    parts = [
        re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", part) for part in ranges.split(",")
    ]
    if not all(parts) or not re.fullmatch(r"([1-9]\d{0,8})?", limit):
        raise UsageError(f"the array {value!r} is no list of numbers", "Write it like 1-100, or 1-100%10.")
    spans = [range(int(one[1]), int(one[2] or one[1]) + 1, int(one[3] or 1)) for one in parts if one]
    check_count(sum(map(len, spans)))
    found.indices = sorted({index for span in spans for index in span})
    if limit:
        found.events["max_jobs"] = int(limit)
