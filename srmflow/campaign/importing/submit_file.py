"""Reads an HTCondor submit file. Each command is converted, passed on, named in a note, or refused."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import htcondor2

from srmflow.campaign.importing import macros
from srmflow.campaign.importing.jobs import NUMBER, SourceFile, SourceJob, check_count, variable
from srmflow.campaign.importing.macros import expand
from srmflow.campaign.importing.submit_job import Value, read_job
from srmflow.campaign.importing.submit_settings import FOR_ALL, settle
from srmflow.campaign.submit_keys import check_submit_command
from srmflow.campaign.submit_values import environment_variables
from srmflow.campaign.templates import RESERVED
from srmflow.errors import UsageError

_CONVERTED = (
    *("executable", "arguments", "shell", "input", "output", "error", "initialdir", "environment"),
    *("transfer_input_files", "transfer_output_files", "transfer_output_remaps", "preserve_relative_paths"),
    *("transfer_checkpoint_files", *FOR_ALL),
)
_SYNONYMS = {
    **{name.replace("_", ""): name for name in _CONVERTED if "_" in name},
    "cmd": "executable",
    "args": "arguments",
    "env": "environment",
    "userlog": "log",
    "stdin": "input",
    "stdout": "output",
    "stderr": "error",
    **dict.fromkeys(("initial_dir", "iwd", "job_iwd"), "initialdir"),
}
_LEFT_OUT = {
    **dict.fromkeys(("on_exit_hold", "on_exit_remove"), "a failed job is tried again, up to `retries` times"),
    **dict.fromkeys(
        (
            "stream_output",
            "stream_error",
            "stream_input",
            "transfer_output",
            "transfer_error",
            "transfer_input",
        ),
        "input and output are files in the job's folder, and `srmflow logs` shows the output",
    ),
    "log": "srmflow keeps HTCondor's log in its state folder",
    "hold": "use `srmflow plan` to prepare jobs without starting them",
    "remote_initialdir": "the job starts in a new folder",
    "checkpoint_destination": "checkpoints are kept on the storage",
}
_COMMAND = re.compile(
    r"request_?(cpus|memory|disk|gpus)$|request_|my\.|accounting_"
    r"|(requirements|rank|getenv|priority|batch_name|notify_user|concurrency_limits)$"
)
"""These stay commands even where they also serve as macros."""
_REMARKS = {
    r"\$\w*\((Cluster(Id)?|JobId)\b": "$(Cluster) became 0: a result must not depend on its submission",
    r"\$\((SUBMIT_\w+|YEAR|MONTH|DAY)\)": "macros that describe the submission were filled in now",
    r"\$RANDOM_": "$RANDOM_ values were drawn once. {seed} gives each event a seed of its own",
    r"\$\$\(": "$$() is not filled in from the machine. The job can read the file $_CONDOR_MACHINE_AD",
}
_LATER = "\ue002"
"""Stands for `$ENV(` in what is passed on, so that no value of today is written down."""


def read_submit_file(text: str, folder: Path) -> SourceFile:
    notes: list[str] = []
    jobs: list[SourceJob] = []
    rows: list[dict[str, str]] = []
    settings: list[dict[str, str]] = []
    process, program, pattern = 0, "", None
    with contextlib.chdir(folder):
        for submit in macros.statements(text, notes):
            statement = _Statement(submit, notes)
            if statement.program != program:  # it starts a new cluster
                process, program = 0, statement.program
            for row in statement.rows:
                jobs.append(statement.job(str(process), row))
                process += 1
            if statement.rows:
                pattern = pattern or statement.pattern()
                rows += statement.rows
                settings.append(statement.settings())
                notes += statement.remarks()
                check_count(len(jobs))
        if not program:
            raise UsageError(
                "it names no executable", "Give an HTCondor submit file, or a file that ends in .jdl."
            )
        check_count(len(jobs))
        assert pattern
        columns = {_column(name): [row.get(name, "") for row in rows] for name in rows[0]}
        found = SourceFile(pattern, jobs, range(len(jobs)), columns, notes=notes)
        settle(found, {key: _only(key, {one[key] for one in settings}) for key in FOR_ALL})
    return found


class _Statement:
    """One queue statement, with the commands above it."""

    def __init__(self, submit: htcondor2.Submit, notes: list[str]) -> None:
        self._commands = {key: submit[key] for key in submit}
        self._used = set(macros.references(" ".join([*self._commands.values(), submit.getQArgs()])))
        self._notes = notes
        self.rows = [
            item | {name: str(number) for name, number in self._counters(index, step)}
            for item, index, step in macros.queued(submit, notes)
        ]
        self._items = list(self.rows[0]) if self.rows else []
        keys = [*self._commands, *self._items]
        self._keys = {_name(key): key for key in sorted(keys, key=lambda key: key.lower() not in _SYNONYMS)}
        self._now = htcondor2.Submit(self._commands)
        self._deferred = {
            key: re.sub(r"\$ENV\(([^()]+)\)", rf"{_LATER}\1{_LATER}", value) for key, value in submit.items()
        }
        self._later = htcondor2.Submit(self._deferred)
        program = self._keys.get("shell") or self._keys.get("executable", "")
        self.program = self._commands.get(program, program)
        self._fill("0", self.rows[0] if self.rows else {})
        self._passed = [key for name, key in self._keys.items() if self._is_passed(name, key)]

    def _counters(self, index: int, step: int) -> list[tuple[str, int]]:
        counters = (("Step", step), ("Row", index), ("ItemIndex", index))
        return [(name, number) for name, number in counters if name.lower() in self._used]

    def job(self, process: str, row: Mapping[str, str]) -> SourceJob:
        self._fill(process, row)
        return read_job(
            self._value(self._now), {_spelled(key): _kept(self._later, key) for key in self._passed}
        )

    def pattern(self) -> SourceJob:
        """A job with its variables not filled in, as a guess at the templates. Functions are left out."""
        shadow = htcondor2.Submit({key: _without_functions(value) for key, value in self._deferred.items()})
        _assign(shadow, variable(NUMBER), {name: variable(_column(name)) for name in self._items})
        return read_job(self._value(shadow), {_spelled(key): _kept(shadow, key) for key in self._passed})

    def settings(self) -> dict[str, str]:
        settings = {}
        for key in FOR_ALL:
            values = {self._value(self._now)(key)}
            if "$" in self._commands.get(self._keys.get(key, ""), "$" if key in self._keys else ""):
                for process, row in enumerate(self.rows):
                    self._fill(str(process), row)
                    values.add(self._value(self._now)(key))
            settings[key] = _only(key, values)
        return settings

    def remarks(self) -> Iterator[str]:
        kept = {key: value for key, value in self._commands.items() if _name(key) not in _LEFT_OUT}
        text = " ".join(kept.values())
        yield from (remark for sign, remark in _REMARKS.items() if re.search(sign, text, re.IGNORECASE))
        for name, key in self._keys.items():
            if name in _CONVERTED and key not in self._passed and "$ENV(" in _kept(self._later, key):
                if re.search(r"\$ENV\(\w*(TOKEN|PASSWORD|SECRET)\b", _kept(self._later, key)):
                    raise UsageError(
                        f"$ENV() in `{key}` would write a credential into the campaign",
                        "Let the job read it from a file, or from `environment`.",
                    )
                yield f"$ENV() in `{key}` was replaced by today's value"
        for name in sorted(self._used):
            probe = htcondor2.Submit({"probe": f"$({name})"})
            if name not in self._now and f"$({name})" in text.lower() and not expand(probe, "probe"):
                yield f"$({name}) is not defined, so it is empty"
        for key, value in kept.items():
            if macros.FUNCTION.search(value) and not expand(self._now, key):
                yield f"HTCondor cannot work out `{key} = {value}`, so it is empty"
        if not self._value(self._now)("transfer_output_files"):
            yield 'it names no outputs, so new files are stored unless hidden: name them in place of "*"'

    def _fill(self, process: str, row: Mapping[str, str]) -> None:
        _assign(self._now, process, row)
        _assign(self._later, process, row)

    def _value(self, submit: htcondor2.Submit) -> Value:
        return lambda name: expand(submit, self._keys[name]) if name in self._keys else ""

    def _is_passed(self, name: str, key: str) -> bool:
        """Whether the command goes to [condor]. One that is left out gets its note."""
        value = _kept(self._later, key)
        is_macro = key.lower() in self._used or key in self._items
        if name in _LEFT_OUT:
            self._notes.append(f"`{key}` was left out: {_LEFT_OUT[name]}")
            return False
        if name == "environment":
            if "$ENV(" not in value and all(map(_is_plain, environment_variables(value).items())):
                return False
        elif name in _CONVERTED or (is_macro and not _COMMAND.match(name)):
            return False
        try:
            check_submit_command(_spelled(key), value)
        except UsageError as error:
            self._notes.append(f"`{key} = {value}` was left out: {error.message}. {error.remedy}".rstrip("."))
            return False
        return bool(self._commands.get(key, key))


def _kept(submit: htcondor2.Submit, key: str) -> str:
    """A value as [condor] takes it."""
    value = re.sub(r"(?<!\$)\$\(", "$(DOLLAR)(", expand(submit, key))
    return re.sub(rf"{_LATER}(.+?){_LATER}", r"$ENV(\1)", value)


def _is_plain(entry: tuple[str, str]) -> bool:
    """Whether `vars` takes this variable."""
    name, value = entry
    return bool(re.fullmatch(r"(?!SRMFLOW_)[A-Za-z_]\w*", name, re.ASCII)) and not re.search(
        rf"\$\{{*({name}|SRMFLOW_)", value
    )


def _name(key: str) -> str:
    return _SYNONYMS.get(key.lower(), key.lower())


def _spelled(key: str) -> str:
    return "environment" if _name(key) == "environment" else re.sub(r"(?i)^MY\.", "+", key)


def _column(name: str) -> str:
    name = re.sub(r"\W", "_", name.lower(), flags=re.ASCII)
    return f"{name}_" if name in (*RESERVED, NUMBER) else name


def _without_functions(value: str) -> str:
    return macros.FUNCTION.sub("$(", re.sub(r"\$INT\((\w+)[^()]*\)", r"$(\1)", value))


def _assign(submit: htcondor2.Submit, process: str, row: Mapping[str, str]) -> None:
    numbers = {
        "Process": process,
        "ProcId": process,
        "Cluster": "0",
        "ClusterId": "0",
        "JobId": f"0.{process}",
    }
    for name, value in (numbers | dict(row)).items():
        submit[name] = value


def _only(key: str, values: set[str]) -> str:
    if len(values) > 1:
        raise UsageError(f"`{key}` differs from job to job", "Convert each kind of job by itself.")
    return values.pop()
