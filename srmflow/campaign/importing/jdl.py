"""Reads the JDL of gLite and of DIRAC. Both are ClassAds, but they count a job's parameters differently."""

import glob
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import classad2

from srmflow.campaign.importing.glue import translate
from srmflow.campaign.importing.jobs import NUMBER, SourceFile, SourceJob, check_count, variable
from srmflow.campaign.templates import RESERVED
from srmflow.errors import UsageError
from srmflow.storage import urls

Marks = dict[str, list[str]]
"""For each mark that stands for a parameter, its value in each job."""

_STRING = r'"(?:[^"\\]|\\.)*"'
_DOT = "__"
"""In place of the dot in DIRAC's `Parameters.NAME`, which no ClassAd may have."""
_OF_JOB = (
    *("executable", "arguments", "stdinput", "stdoutput", "stderror", "environment", "executionenvironment"),
    *("inputsandbox", "inputsandboxbaseuri", "outputsandbox", "outputsandboxdesturi", "outputdata"),
)
_OF_ALL = re.compile(
    r"(job)?type|outputsandboxbasedesturi|parameter(s|start|step|factor)(__\w+)?|(shallow)?retrycount"
    r"|cpunumber|numberofprocessors|requirements|rank"
)
_DIRAC = ("Parameters", "JobName", "JobGroup", "CPUTime", "Site", "BannedSites", "OutputPath", "Platform")
_REMEDIES = {
    "inputdata": ": srmflow asks no catalogue, so give the files' URLs under `files` or `inputs`",
    "outputse": ": give that element's URL as `storage`",
    "outputpath": ": make it part of `storage`",
    "cputime": ": `max_runtime` limits the time on the clock",
}


def is_jdl(path: Path, text: str) -> bool:
    """Whether it is JDL. Some submit files are called .jdl too, but have `queue` or no semicolons."""
    if re.search(r'(?im)^[ \t]*(queue\b(?!\s*=)|executable[ \t]*=[^";\n]+$)', text):
        return False
    return path.suffix.lower() == ".jdl" or bool(re.search(r'(?i)\bexecutable\s*=\s*"[^"]*"\s*;', text))


def read_jdl(text: str, folder: Path) -> SourceFile:
    ad = _parse(text)
    kinds = [kind.lower() for kind in (*_texts(ad, "Type"), *_texts(ad, "JobType"))]
    if other := [kind for kind in kinds if kind not in ("job", "normal", "parametric", "user")]:
        raise UsageError(
            f"a job of type {other[0]} cannot be converted", "Convert one node, and add [steps]."
        )
    if not _text(ad, "Executable"):
        raise UsageError("it names no Executable", 'Add one, as in Executable = "run.sh";')
    if "dirac-jobexec" in _text(ad, "Executable"):
        raise UsageError("its job is a workflow that only DIRAC can run", "Name your own script instead.")
    is_glite = "parametric" in kinds or "_PARAM_" in str(ad)
    is_dirac = not is_glite and ("user" in kinds or any(name in ad for name in _DIRAC))
    numbers, marks = _dirac_marks(ad) if is_dirac else _glite_marks(ad)
    counts = [[str(number).zfill(width) for number in numbers] for width in (0, len(str(numbers[-1])))]
    names = {mark: NUMBER if values in counts else _column(mark) for mark, values in marks.items()}
    texts = {name: _texts(ad, name) for name in _OF_JOB}
    if is_dirac:
        for name, default in (("stdoutput", "std.out"), ("stderror", "std.err")):
            if not texts[name] and default in texts["outputsandbox"]:
                texts[name] = [default]
    else:
        texts["outputdata"] = []

    def job(value: Callable[[str], str]) -> SourceJob:
        sign = "|".join(map(re.escape, marks))
        filled = {
            name: [re.sub(sign, lambda found: value(found[0]), word) for word in words]
            for name, words in texts.items()
        }
        return _job(filled, folder)

    found = SourceFile(
        job(lambda mark: variable(names[mark])),
        [job(dict(zip(marks, row, strict=True)).__getitem__) for row in zip(*marks.values(), strict=True)],
        numbers,
        {names[mark]: values for mark, values in marks.items() if names[mark] != NUMBER},
    )
    _carry(ad, found)
    found.notes += _remarks(ad, texts, is_dirac=is_dirac)
    return found


def _parse(text: str) -> classad2.ClassAd:
    """JDL as a ClassAd. It has # comments and needs no brackets, and 0.10 must not become 0.1."""

    def outside_strings(pattern: str, change: Callable[[str], str], text: str) -> str:
        return re.sub(rf"(?is)({_STRING})|{pattern}", lambda found: found[1] or change(found[0]), text)

    def quote_items(attribute: str) -> str:
        name, _, items = attribute.partition("=")
        return f"{name}=" + outside_strings(r'[^\s,{}"]+', '"{}"'.format, items)

    bare = outside_strings(r"#[^\n]*|//[^\n]*|/\*.*?\*/", lambda _: "", text).strip()
    bare = outside_strings(r"\bParameter\w+\.(?=\w+\s*=)", lambda name: name[:-1] + _DOT, bare)
    bare = outside_strings(rf'\bParameters\w*\s*=\s*\{{(?:{_STRING}|[^";])*\}}', quote_items, bare)
    bare = outside_strings(r"%(?:\(\w+\))?s\b", '"{}"'.format, bare)
    try:
        return classad2.ClassAd(bare if bare.startswith("[") else f"[{bare}]")
    except (ValueError, classad2.ClassAdException):
        raise UsageError(
            "it is not valid JDL", "End each attribute with a semicolon, and put text in straight quotes."
        ) from None


def _texts(ad: classad2.ClassAd, name: str) -> list[str]:
    value = ad.get(name, [])
    return [_word(ad, item) for item in (value if isinstance(value, list) else [value])]


def _word(ad: classad2.ClassAd, item: object) -> str:
    """A bare word that names no attribute stands for itself."""
    try:
        value = item.eval(ad) if isinstance(item, classad2.ExprTree) else item
    except classad2.ClassAdException:
        raise UsageError(f"{str(item)[:80]} cannot be evaluated", "Put text in straight quotes.") from None
    if isinstance(value, list):
        raise UsageError("a list within a list cannot be converted", "Give each job one value.")
    return str(item if isinstance(value, classad2.Value) else value)


def _text(ad: classad2.ClassAd, name: str) -> str:
    return " ".join(_texts(ad, name))


def _number(ad: classad2.ClassAd, name: str, default: int) -> int:
    try:
        return int(_text(ad, name) or default)
    except ValueError:
        raise UsageError(f"{name} = {_text(ad, name)} is no whole number", "Correct it.") from None


def _glite_marks(ad: classad2.ClassAd) -> tuple[range, Marks]:
    """The jobs' numbers and marks. A number in `Parameters` is where the values stop, and is not one."""
    if isinstance(ad.get("Parameters"), list):
        values: range | list[str] = _texts(ad, "Parameters")
    else:
        start, step = _number(ad, "ParameterStart", 0), _number(ad, "ParameterStep", 1)
        values = range(start, _number(ad, "Parameters", start + 1), step) if step > 0 else []
    check_count(len(values[: 1 << 62]))
    is_count = isinstance(values, range) and values.step == 1 and values.start >= 0
    numbers = values if isinstance(values, range) and is_count else range(len(values))
    return numbers, {"_PARAM_": list(map(str, values))}


def _dirac_marks(ad: classad2.ClassAd) -> tuple[range, Marks]:
    """The jobs' numbers and marks. A number in `Parameters` counts the jobs."""
    is_list = isinstance(ad.get("Parameters"), list)
    count = len(_texts(ad, "Parameters")) if is_list else _number(ad, "Parameters", 1)
    check_count(count)
    marks = {"%j": list(map(str, range(count)))}
    if "Parameters" in ad:
        marks["%n"] = [number.zfill(len(str(count - 1))) for number in marks["%j"]]
    for suffix in sorted(
        {found[1] for name in ad if (found := re.fullmatch(r"Parameter[A-Za-z]+(\w*)", name))}
    ):
        if isinstance(ad.get(f"Parameters{suffix}"), list):
            values = _texts(ad, f"Parameters{suffix}")
        else:
            values = list(_series(ad, suffix, count))
        if len(values) != count:
            raise UsageError(f"its lists of parameters do not all have {count} values", "Correct Parameters.")
        marks[f"%({suffix.removeprefix(_DOT)})s" if suffix else "%s"] = values
    return range(count), marks


def _series(ad: classad2.ClassAd, suffix: str, count: int) -> Iterator[str]:
    terms = [
        ad.get(f"Parameter{name}{suffix}", given)
        for name, given in (("Start", 1), ("Step", 0), ("Factor", 1))
    ]
    if not all(type(term) in (int, float) for term in terms):
        raise UsageError("ParameterStart, ParameterStep and ParameterFactor must be numbers", "Correct them.")
    value, step, factor = map(float, terms) if float in map(type, terms) else terms
    for _ in range(count):
        if abs(value) > 1e300:
            raise UsageError("its parameters grow beyond any number", "Lower ParameterFactor.")
        yield str(value)
        value = value * factor + step


def _column(mark: str) -> str:
    name = mark[2:-2].lower() if mark.startswith("%(") else "param"
    return f"{name}_" if name in (*RESERVED, NUMBER) else name


def _job(texts: Mapping[str, list[str]], folder: Path) -> SourceJob:
    text = {name: " ".join(words) for name, words in texts.items()}
    paths = []
    for entry in texts["inputsandbox"]:
        if entry and not _is_logical(entry):
            path = entry if urls.is_absolute(entry) else posixpath.join(text["inputsandboxbaseuri"], entry)
            path = path.removeprefix("file://").rstrip("/")
            paths += sorted(glob.glob(path, root_dir=folder)) or [path]
    inputs = [(posixpath.basename(path), path) for path in paths]
    program = text["executable"]
    if is_shipped := program.removeprefix("./") in dict(inputs):
        program = f"./{program.removeprefix('./')}"
    places = texts["outputsandboxdesturi"] or list(map(posixpath.basename, texts["outputsandbox"]))
    if len(places) != len(texts["outputsandbox"]):
        raise UsageError("OutputSandboxDestURI and OutputSandbox differ in length", "Give one for each file.")
    outputs = list(zip(texts["outputsandbox"], places, strict=True))
    for entry in texts["outputdata"]:
        outputs.append(
            (posixpath.basename(entry) if _is_logical(entry) else entry, posixpath.basename(entry))
        )
    if re.search(r"[$`|&<>;*]", text["arguments"]):  # the job's wrapper hands the line to a shell
        prelude = f"chmod +x {shlex.quote(program)}; " if is_shipped else ""
        program, arguments = "/bin/sh", ["-c", f"{prelude}{shlex.quote(program)} {text['arguments']}"]
    else:
        try:
            arguments = shlex.split(text["arguments"])
        except ValueError:
            raise UsageError(
                f"a quote is not closed in the Arguments {text['arguments']}", "Close it."
            ) from None
    entries = [entry for entry in texts["environment"] if "$" not in entry]
    pairs = (entry.partition("=") for entry in (*entries, *map(unquote, texts["executionenvironment"])))
    variables = {name: value for name, _, value in pairs}
    return SourceJob(
        program,
        arguments,
        inputs,
        outputs,
        stdin=text["stdinput"],
        stdout=text["stdoutput"],
        stderr=text["stderror"],
        variables=variables,
    )


def _is_logical(entry: str) -> bool:
    return entry.lower().startswith(("lfn:", "sb:"))


def _carry(ad: classad2.ClassAd, found: SourceFile) -> None:
    found.storage = _text(ad, "OutputSandboxBaseDestURI")
    if re.match(r"gsiftp://localhost(/|$)", found.storage):  # CREAM's way to say "keep them for me"
        found.storage = ""
    if "RetryCount" in ad or "ShallowRetryCount" in ad:
        found.policy["retries"] = min(
            max(0, _number(ad, "RetryCount", 0), _number(ad, "ShallowRetryCount", 0)), 100
        )
    for name in ("CpuNumber", "NumberOfProcessors"):
        if name in ad:
            found.condor["request_cpus"] = str(_number(ad, name, 1))
    for name in ("requirements", "rank"):
        if name in ad:
            commands, lost = translate(name, repr(ad.lookup(name)))
            found.condor |= commands
            found.notes += [
                f"{name.title()}: `{clause}` was left out: HTCondor has no such attribute" for clause in lost
            ]


def _remarks(ad: classad2.ClassAd, texts: Mapping[str, list[str]], *, is_dirac: bool) -> Iterator[str]:
    for entry in texts["environment"]:
        if "$" in entry:
            yield f"Environment: {entry} was left out: put it in a `setup` script"
    for entry in filter(_is_logical, texts["inputsandbox"]):
        yield f"{entry} was left out: give its URL under `inputs`"
    for name in ("Requirements", "Rank"):
        if name in ad and "_PARAM_" in repr(ad.lookup(name)):
            yield f"_PARAM_ is not filled in within {name}: write a placeholder there"
    if is_dirac and any("%j" in word for words in texts.values() for word in words):
        yield "%j, DIRAC's id of the job, became the job's number"
    for name in sorted(ad):
        if not (texts.get(name.lower()) or _OF_ALL.fullmatch(name.lower())):
            yield f"{name} was left out{_REMEDIES.get(name.lower(), '')}"
