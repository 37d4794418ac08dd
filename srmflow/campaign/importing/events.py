"""From a list of jobs to the [events] table that runs them."""

import os
import posixpath
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from srmflow.campaign.importing.fitting import Fitter, literal
from srmflow.campaign.importing.jobs import NUMBER, Description, SourceJob
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.tasks.paths import is_pattern
from srmflow.tasks.workflow import placeholders

_UNLINK = "find . -maxdepth 1 -lname './*' -delete"
"""So that no pattern takes the links of the prelude for results."""


@dataclass
class Events:
    """Its texts are templates, but for `ship`."""

    command: list[str] = field(default_factory=list)
    ship: list[str] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)


class Builder:
    def __init__(self, found: Description, source: Path, home: Path) -> None:
        """`source` is the folder of the old file, and `home` that of the campaign."""
        self.fitter = Fitter(found.numbers, found.columns)
        self._found, self._source, self._home = found, source, home
        self._events = Events()
        self._prelude: list[str] = []
        """Shell commands that make the job's folder look as it did."""

    def build(self) -> Events:
        events = self._events
        for index in self._places("inputs"):
            self._input(index)
        for index in self._places("outputs"):
            self._output(index)
        logs = {
            "stdout": self._fit(lambda job: job.stdout, "stdout"),
            "stderr": self._fit(lambda job: job.stderr, "stderr"),
        }
        events.logs = {key: name for key, name in logs.items() if name}
        if not events.outputs:
            self._found.notes.append("it keeps no file, so its standard output is stored as the result")
            events.outputs[events.logs.setdefault("stdout", "stdout.txt")] = f"{{{NUMBER}}}/stdout.txt"
        events.command = self._command()
        return events

    def _places(self, part: str) -> range:
        lengths = {len(getattr(job, part)) for job in self._found.jobs}
        if len(lengths) > 1:
            raise UsageError(f"the jobs differ in their number of {part}", "Convert each kind by itself.")
        return range(lengths.pop())

    def _fit(self, text: Callable[[SourceJob], str], label: str) -> str:
        try:
            guess = text(self._found.pattern)
        except IndexError:  # one variable stands for several words
            guess = ""
        return self.fitter.fit(guess, list(map(text, self._found.jobs)), label)

    def _command(self) -> list[str]:
        command = [self._fit(lambda job: job.executable, "program")]
        command += [self._argument(index) for index in self._places("arguments")]
        stdin = self._fit(lambda job: job.stdin, "stdin")
        if not self._prelude and not stdin:
            return command
        run = '"$@" < "$stdin"' if stdin else '"$@"'
        ending = [run, _UNLINK] if any(map(is_pattern, self._events.outputs)) else [f"exec {run}"]
        script = "; ".join(
            ["set -e", *map(literal, self._prelude), *["stdin=$1; shift"] * bool(stdin), *ending]
        )
        return ["/bin/sh", "-c", script, "job", *filter(None, [stdin]), *command]

    def _argument(self, index: int) -> str:
        return self._fit(lambda job: job.arguments[index], f"argument{index + 1}")

    def _input(self, index: int) -> None:
        def address(job: SourceJob) -> str:
            path = job.inputs[index]
            return path if urls.is_absolute(path) else os.path.normpath(self._source / path)

        addresses = list(map(address, self._found.jobs))
        first, is_shared = addresses[0], len(set(addresses)) == 1
        if urls.is_local(first) and is_shared:
            self._ship(Path(first), contents=self._found.jobs[0].inputs[index].endswith("/"))
        elif urls.is_local(first) or first.partition(":")[0].lower() in urls.SCHEMES:
            name = self._fit(lambda job: posixpath.basename(address(job)), f"name{index + 1}")
            self._events.inputs[name + "/" * os.path.isdir(first)] = self._fit(address, f"source{index + 1}")
            if urls.is_local(first):
                self._found.notes.append(
                    f"each job reads its own input, such as {first}, where it lies now: "
                    "unless the pool mounts that folder, copy those files to the storage"
                )
        elif is_shared:
            earlier = self._found.condor.get("transfer_input_files")
            self._found.condor["transfer_input_files"] = f"{earlier}, {first}" if earlier else first
            self._found.notes.append(f"{first} is left to HTCondor, so `srmflow run` does not bring it")
        else:
            self._found.notes.append(f"inputs such as {first} were left out: srmflow lacks that protocol")

    def _ship(self, path: Path, *, contents: bool) -> None:
        """HTCondor and gLite drop a file's folders, while `ship` keeps those below the campaign's."""
        if not path.exists():
            self._found.notes.append(f"{path} does not exist: add it to `ship` once it does")
            return
        is_below = path.is_relative_to(self._home)
        entry = (
            os.path.relpath(path, self._home) if is_below or path.is_relative_to(self._source) else str(path)
        )
        if entry in self._events.ship:
            return
        self._events.ship.append(entry)
        name = entry if is_below else path.name
        if contents:
            self._prelude.append(
                f"find {shlex.quote(f'./{name}')} -mindepth 1 -maxdepth 1 -exec ln -sf {{}} . ';'"
            )
        elif name != path.name:
            self._prelude.append(f"ln -s {shlex.quote(f'./{name}')} .")
        job = self._found.jobs[0]
        is_program = f"./{path.name}" == job.executable or f"./{path.name} " in " ".join(job.arguments[1:2])
        if is_program and not os.access(path, os.X_OK):
            self._prelude.append(f"chmod +x {shlex.quote(f'./{name}')}")

    def _output(self, index: int) -> None:
        """An output keeps its path if no other job has the same, so that `adopt` finds old results."""
        jobs, label = self._found.jobs, f"output{index + 1}"
        name, places = (
            self._fit(lambda job: job.outputs[index], label),
            [job.destinations[index] for job in jobs],
        )
        is_outside = urls.is_absolute(places[0]) or ".." in places[0].split("/")
        if is_outside:
            self._found.notes.append(f"{places[0]} lies outside `storage`, so that output gets a new place")

        def place(job: SourceJob) -> str:
            path = job.destinations[index]
            path = posixpath.basename(path) if is_outside else posixpath.normpath(path)
            return posixpath.dirname(path) if is_pattern(job.outputs[index]) else path

        to = self._fit(place, f"path{index + 1}")
        if len(set(map(place, jobs))) < len(jobs) or not placeholders(to):
            to = posixpath.join(f"{{{NUMBER}}}", to)
        # A pattern owns its folder, so the job's other outputs must not lie in it.
        self._events.outputs[name] = posixpath.join(to, "files/") if is_pattern(name) else to
