"""Reads a gLite JDL file, which is a ClassAd."""

import glob
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import classad2

from srmflow.campaign.importing.glue import translate
from srmflow.campaign.importing.jobs import NUMBER, Description, SourceJob, check_count, variable
from srmflow.errors import UsageError
from srmflow.storage import urls

_PARAMETER = "_PARAM_"
_STRING = r'"(?:[^"\\]|\\.)*"'
_CONVERTED = {
    *("type", "jobtype", "executable", "arguments", "stdinput", "stdoutput", "stderror", "environment"),
    *(
        "inputsandbox",
        "inputsandboxbaseuri",
        "outputsandbox",
        "outputsandboxdesturi",
        "outputsandboxbasedesturi",
    ),
    *("parameters", "parameterstart", "parameterstep", "retrycount", "shallowretrycount", "cpunumber"),
    *("requirements", "rank"),
}


def is_jdl(path: Path, text: str) -> bool:
    """HTCondor's users call their files .jdl too, but those have a queue statement."""
    if re.search(r"^\s*queue\b(?!\s*=)", text, re.IGNORECASE | re.MULTILINE):
        return False
    return path.suffix.lower() == ".jdl" or bool(re.search(r'(?im)^[\s[]*executable\s*=\s*".*"\s*;', text))


def read_jdl(text: str, folder: Path) -> Description:
    ad = _parse(text)
    kinds = [kind.lower() for kind in (*_texts(ad, "Type"), *_texts(ad, "JobType"))]
    if other := [kind for kind in kinds if kind not in ("job", "normal", "parametric")]:
        raise UsageError(
            f"a job of type {other[0]} cannot be converted", "Convert one node, and add [steps]."
        )
    if not _text(ad, "Executable"):
        raise UsageError("it names no Executable", 'Add one, as in Executable = "run.sh";')
    values = _parameters(ad)
    is_count = isinstance(values, range) and values.step == 1 and values.start >= 0
    numbers = values if isinstance(values, range) and is_count else range(len(values))
    job = _job(ad, folder)
    found = Description(
        _with(job, variable(NUMBER if is_count else "param")),
        [_with(job, str(value)) for value in values],
        numbers,
        {} if is_count else {"param": list(map(str, values))},
    )
    _carry(ad, found)
    return found


def _parse(text: str) -> classad2.ClassAd:
    """JDL also has # comments, and needs no brackets."""
    bare = re.sub(
        rf"({_STRING})|#[^\n]*|//[^\n]*|/\*.*?\*/", lambda found: found[1] or "", text, flags=re.DOTALL
    ).strip()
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
    """A bare word that names no attribute stands for itself, as in `Parameters = {alpha, beta}`."""
    value = item.eval(ad) if isinstance(item, classad2.ExprTree) else item
    return str(item if isinstance(value, classad2.Value) else value)


def _text(ad: classad2.ClassAd, name: str) -> str:
    return " ".join(_texts(ad, name))


def _number(ad: classad2.ClassAd, name: str, default: int) -> int:
    try:
        return int(_text(ad, name) or default)
    except ValueError:
        raise UsageError(f"{name} = {_text(ad, name)} is no whole number", "Correct it.") from None


def _parameters(ad: classad2.ClassAd) -> range | list[str]:
    """A number in `Parameters` is where the values stop, and is not one of them."""
    if isinstance(ad.get("Parameters"), list):
        values: range | list[str] = _texts(ad, "Parameters")
    else:
        start, step = _number(ad, "ParameterStart", 0), _number(ad, "ParameterStep", 1)
        values = range(start, _number(ad, "Parameters", start + 1), step) if step > 0 else []
    check_count(len(values))
    return values


def _job(ad: classad2.ClassAd, folder: Path) -> SourceJob:
    base = _text(ad, "InputSandboxBaseURI")
    inputs = []
    for entry in filter(None, _texts(ad, "InputSandbox")):
        path = re.sub("^file://", "", entry if urls.is_absolute(entry) else posixpath.join(base, entry))
        inputs += sorted(glob.glob(path, root_dir=folder)) or [path]
    program = _text(ad, "Executable")
    if program in map(posixpath.basename, inputs):
        program = f"./{program}"
    stdout, stderr, outputs = _text(ad, "StdOutput"), _text(ad, "StdError"), _texts(ad, "OutputSandbox")
    places = _texts(ad, "OutputSandboxDestURI") or list(map(posixpath.basename, outputs))
    if len(places) != len(outputs):
        raise UsageError("OutputSandboxDestURI and OutputSandbox differ in length", "Give one for each file.")
    arguments = _text(ad, "Arguments")
    if re.search(r"[$`|&<>;*]", arguments):  # gLite's job wrapper hands the line to a shell
        line = f"{shlex.quote(program)} {arguments}"
        return SourceJob(
            "/bin/sh", ["-c", line], inputs, outputs, places, _text(ad, "StdInput"), stdout, stderr
        )
    try:
        return SourceJob(
            program, shlex.split(arguments), inputs, outputs, places, _text(ad, "StdInput"), stdout, stderr
        )
    except ValueError:
        raise UsageError(f"a quote is not closed in the Arguments {arguments}", "Close it.") from None


def _with(job: SourceJob, parameter: str) -> SourceJob:
    def fill(part: str | Sequence[str]) -> object:
        return part.replace(_PARAMETER, parameter) if isinstance(part, str) else list(map(fill, part))

    return SourceJob._make(map(fill, job))


def _carry(ad: classad2.ClassAd, found: Description) -> None:
    found.storage = _text(ad, "OutputSandboxBaseDestURI")
    if re.match(r"gsiftp://localhost(/|$)", found.storage):  # CREAM's way to say "keep them for me"
        found.storage = ""
    if "RetryCount" in ad or "ShallowRetryCount" in ad:
        found.policy["retries"] = min(
            max(0, _number(ad, "RetryCount", 0), _number(ad, "ShallowRetryCount", 0)), 100
        )
    if "CpuNumber" in ad:
        found.condor["request_cpus"] = _number(ad, "CpuNumber", 1)
    variables = _texts(ad, "Environment")
    found.notes += [
        f"Environment: {one} was left out: it is not a fixed text" for one in variables if _varies(one)
    ]
    if fixed := [
        one.replace("'", "''").replace('"', '""').partition("=") for one in variables if not _varies(one)
    ]:
        found.condor["environment"] = '"' + " ".join(f"{name}='{value}'" for name, _, value in fixed) + '"'
    for name in ("requirements", "rank"):
        if name in ad:
            commands, lost = translate(name, repr(ad.lookup(name)))
            found.condor |= commands
            found.notes += [
                f"{name.title()}: `{clause}` was left out: HTCondor has no such attribute" for clause in lost
            ]
    found.notes += [f"{name} was left out" for name in sorted(ad) if name.lower() not in _CONVERTED]


def _varies(text: str) -> bool:
    return _PARAMETER in text or "$" in text
