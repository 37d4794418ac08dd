"""Reads an HTCondor submit file."""

import posixpath
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import classad2
import htcondor2

from srmflow.campaign.importing import macros
from srmflow.campaign.importing.jobs import NUMBER, OPEN, Description, SourceJob, variable
from srmflow.campaign.importing.macros import assign, expand
from srmflow.campaign.submit_keys import check_submit_command
from srmflow.campaign.templates import RESERVED
from srmflow.errors import UsageError
from srmflow.storage import urls

_POLICY = {"max_retries": "retries", "max_materialize": "max_jobs"}
_CONVERTED = {
    *(
        "executable",
        "arguments",
        "args",
        "shell",
        "input",
        "output",
        "error",
        "log",
        "initialdir",
        "initial_dir",
    ),
    *("transfer_executable", "transfer_input_files", "transfer_output_files", "transfer_output_remaps"),
    *("should_transfer_files", "when_to_transfer_output", "output_destination", *_POLICY),
}
_OURS = {
    **dict.fromkeys(
        ("x509userproxy", "use_x509userproxy"), "srmflow sends the proxy that X509_USER_PROXY names"
    ),
    **dict.fromkeys(("on_exit_hold", "on_exit_remove"), "a failed job is tried again, up to `retries` times"),
}
_COMMAND = re.compile(r"request_|my\.|accounting_|requirements$|rank$|universe$|environment$|.*_image$")
"""These stay commands even where they also serve as macros."""
_INSTALLED = ("/bin/", "/usr/", "/cvmfs/")
_STREAMS = {"output": ".stdout", "error": ".stderr"}
"""Hidden, so that the pattern for all new files does not store them a second time."""


def read_submit_file(text: str, folder: Path) -> Description:
    notes: list[str] = []
    submit = macros.parse(text, notes)
    commands = {key: submit[key] for key in submit}
    if not expand(submit, "executable") and not {"shell", "executable"} & set(map(str.lower, commands)):
        raise UsageError(
            "it names no executable", "Give an HTCondor submit file, or a file that ends in .jdl."
        )
    used = macros.references(" ".join([*commands.values(), submit.getQArgs()]))
    repeats, items = macros.queued(submit, folder)
    rows = [
        item
        | {
            name: str(n)
            for name, n in (("Step", step), ("Row", row), ("ItemIndex", row))
            if name.lower() in used
        }
        for row, item in enumerate(items)
        for step in range(repeats)
    ]
    names = {name: _column(name) for name in rows[0]}
    # In the pattern, a number's format is left to the fitting, and other functions spoil it.
    shadow = htcondor2.Submit({key: _without_functions(value) for key, value in commands.items()})
    pattern = _job(shadow, variable(NUMBER), {name: variable(column) for name, column in names.items()})
    jobs = [_job(submit, str(number), row) for number, row in enumerate(rows)]
    columns = {column: [row[name] for row in rows] for name, column in names.items()}
    found = Description(
        pattern, jobs, range(len(jobs)), columns, notes=notes + _remarks(commands, used, submit)
    )
    for key in commands:
        _carry(found, key, expand(submit, key), OPEN in expand(shadow, key), key.lower() in used)
    return found


def _column(name: str) -> str:
    name = re.sub(r"\W", "_", name.lower())
    return f"{name}_" if name in (*RESERVED, NUMBER) else name


def _without_functions(value: str) -> str:
    return macros.FUNCTION.sub("$(", re.sub(r"\$INT\((\w+)[^()]*\)", r"$(\1)", value))


def _job(submit: htcondor2.Submit, number: str, row: Mapping[str, str]) -> SourceJob:
    assign(submit, {"Process": number, "ProcId": number, "Cluster": "0", "ClusterId": "0", **row})
    value = partial(expand, submit)
    home = value("initialdir") or value("initial_dir")
    streams = {key: value(key) for key in ("input", *_STREAMS) if value(key) not in ("", "/dev/null")}
    listed = [*_listed(value("transfer_input_files")), *filter(None, [streams.get("input")])]
    inputs = [path if urls.is_absolute(path) else posixpath.join(home, path) for path in listed]
    program, arguments = value("executable"), _arguments(value("arguments") or value("args"))
    if value("shell"):
        program, arguments = "/bin/sh", ["-c", value("shell")]
    elif value("transfer_executable").lower() not in ("false", "no") and not program.startswith(_INSTALLED):
        inputs, program = [program, *inputs], f"./{posixpath.basename(program)}"
    pairs = (entry.partition("=") for entry in value("transfer_output_remaps").strip('"').split(";"))
    remaps = {name.strip(): to.strip() for name, _, to in pairs}
    outputs = {
        name: remaps.get(name, posixpath.basename(name.rstrip("/")))
        for name in (_listed(value("transfer_output_files")) if "transfer_output_files" in submit else ["*"])
    }
    outputs |= {name: to for name, to in remaps.items() if name and "*" in outputs}
    logs = {key: name for key, name in _STREAMS.items() if key in streams}
    if "error" in logs and streams["error"] == streams.get("output"):
        logs["error"] = logs["output"]
    outputs |= {name: streams[key] for key, name in logs.items()}
    places = [to if urls.is_absolute(to) else posixpath.join(home, to) for to in outputs.values()]
    stdin = posixpath.basename(streams.get("input", ""))
    return SourceJob(
        program,
        arguments,
        inputs,
        list(outputs),
        places,
        stdin,
        logs.get("output", ""),
        logs.get("error", ""),
    )


def _listed(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.strip('"').split(","))))


def _arguments(text: str) -> list[str]:
    if not (len(text) > 1 and text[0] == text[-1] == '"'):
        return text.replace('\\"', '"').split()
    words = classad2.ExprTree("argsToList(text, 2)").eval(
        classad2.ClassAd({"text": text[1:-1].replace('""', '"')})
    )
    if not isinstance(words, list):
        raise UsageError(f"a quote is not closed in `arguments = {text}`", "Close it.")
    return words


def _carry(found: Description, key: str, value: str, varies: bool, is_macro: bool) -> None:
    name = key.lower()
    if name in _POLICY and value.isdecimal():
        found.policy[_POLICY[name]] = int(value)
    elif name == "output_destination" and not varies:
        found.storage = value
    elif name in _OURS:
        found.notes.append(f"`{key}` was left out: {_OURS[name]}")
    elif name in _CONVERTED - {"output_destination"} or not value or (is_macro and not _COMMAND.match(name)):
        return
    elif varies:
        found.notes.append(f"`{key}` was left out: it differs from job to job, and [condor] holds for all")
    else:
        try:
            check_submit_command(key, value)
            found.condor[re.sub(r"^MY\.", "+", key)] = value
        except UsageError as error:
            found.notes.append(f"`{key} = {value}` was left out: {error.message}. {error.remedy}".rstrip("."))


def _remarks(commands: Mapping[str, str], used: set[str], submit: htcondor2.Submit) -> list[str]:
    text = " ".join(value for key, value in commands.items() if key.lower() != "log")
    remarks = {
        r"\$\((Cluster(Id)?)\)": "$(Cluster) became 0: a result must not depend on its submission",
        r"\$ENV\(": "$ENV() was replaced by today's value",
        r"\$RANDOM_": "$RANDOM_ values were drawn once. {seed} gives each event a seed of its own",
        r"\$\$\(": "$$() is not filled in from the machine. The job can read the file $_CONDOR_MACHINE_AD",
    }
    notes = [remark for sign, remark in remarks.items() if re.search(sign, text, re.IGNORECASE)]
    notes += [
        f"$({name}) is not defined, so it is empty" for name in sorted(used) if _is_unset(name, submit, text)
    ]
    failed = [
        key for key, value in commands.items() if macros.FUNCTION.search(value) and not expand(submit, key)
    ]
    notes += [f"HTCondor cannot work out `{key} = {commands[key]}`, so it is empty" for key in failed]
    if "transfer_output_files" not in submit:
        notes.append('it names no outputs, so all new files are stored: name them in place of "*"')
    return notes


def _is_unset(name: str, submit: htcondor2.Submit, text: str) -> bool:
    probe = htcondor2.Submit({"probe": f"$({name})"})
    return name not in submit and f"$({name})" in text.lower() and not expand(probe, "probe")
