"""From a list of jobs to the [events] table that runs them."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from srmflow.campaign.importing.fitting import Fitter, is_cell, literal
from srmflow.campaign.importing.jobs import NUMBER, SourceFile, SourceJob
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.tasks.paths import is_pattern
from srmflow.tasks.workflow import placeholders

_SEARCHED_BYTES = 4 << 20


@dataclass
class Events:
    """Its texts are templates, but for `ship`."""

    command: list[str] = field(default_factory=list)
    ship: dict[str, str] = field(default_factory=dict)
    logs: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    checkpoint: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    condor: dict[str, str] = field(default_factory=dict)


class Builder:
    """Finds one template for each part of the jobs."""

    def __init__(self, found: SourceFile, source: Path, home: Path) -> None:
        """`source` is the folder of the old file, and `home` that of the campaign."""
        self.fitter = Fitter(found.numbers, found.columns)
        self._found, self._source, self._home = found, source, home
        self._events = Events()
        self._by_htcondor: list[str] = []
        self._note = found.notes.append

    def build(self) -> Events:
        events, jobs = self._events, self._found.jobs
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
            self._note("it keeps no file, so its standard output is stored as the result")
            events.outputs[events.logs.setdefault("stdout", "stdout.txt")] = f"{{{NUMBER}}}/stdout.txt"
        if "*" not in events.outputs and events.outputs.keys() - events.logs.values():
            self._note(
                "a missing or empty output now fails its job, unless it is `optional` or `allow_empty`"
            )
        events.command = self._command()
        events.checkpoint = [self._item("checkpoint", index) for index in self._places("checkpoint")]
        if len({frozenset(job.variables) for job in jobs}) > 1:
            raise UsageError("the jobs differ in the names of their variables", "Give all to each job.")
        events.variables = self._table(lambda job: job.variables)
        events.condor = {key: literal(value) for key, value in self._found.condor.items()}
        events.condor |= self._table(lambda job: job.condor)
        if self._by_htcondor:
            events.condor["transfer_input_files"] = ", ".join(self._by_htcondor)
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

    def _item(self, part: str, index: int) -> str:
        return self._fit(lambda job: getattr(job, part)[index], f"{part.removesuffix('s')}{index + 1}")

    def _table(self, table: Callable[[SourceJob], Mapping[str, str]]) -> dict[str, str]:
        def entry(key: str) -> str:
            """A cell that reaches HTCondor may hold no quote, so those stay in the template."""
            is_quoted = all(re.fullmatch('".*"', table(job).get(key, "")) for job in self._found.jobs)
            quote, inner = ('"', slice(1, -1)) if is_quoted else ("", slice(None))
            template = self._fit(lambda job: table(job).get(key, "")[inner], f"{key.lstrip('+')}_value")
            return quote + template + quote

        return {key: entry(key) for key in {key: None for job in self._found.jobs for key in table(job)}}

    def _command(self) -> list[str]:
        """The jobs' command. It has a shell only for standard input, or arguments that no column can hold."""
        program = self._fit(lambda job: job.executable, "program")
        command = [*self._interpreter(program), program]
        stdin = self._fit(lambda job: job.stdin, "stdin")
        words = [job.arguments for job in self._found.jobs]
        if len(set(map(len, words))) == 1 and all(
            len(set(column)) == 1 or all(map(is_cell, column)) for column in zip(*words, strict=True)
        ):
            command += [self._item("arguments", index) for index in range(len(words[0]))]
        else:
            line = self._fit(lambda job: " ".join(map(_for_shell, job.arguments)), "arguments")
            command = ["/bin/sh", "-c", f'exec "$@" {line}', "job", *command]
        return ["/bin/sh", "-c", 'exec "$@" < "$0"', stdin, *command] if stdin else command

    def _interpreter(self, program: str) -> list[str]:
        """The words of the #! line of a script that is not executable. HTCondor would have made it so."""
        source = self._events.ship.get(program.removeprefix("./"))
        if source and not os.access(self._home / source, os.X_OK):
            with suppress(OSError, UnicodeDecodeError), (self._home / source).open("rb") as script:
                if (line := script.readline(256)).startswith(b"#!"):
                    return list(map(literal, line[2:].decode().strip().split(maxsplit=1)))
        return []

    def _input(self, index: int) -> None:
        def address(job: SourceJob) -> str:
            path = job.inputs[index][1]
            return path if urls.is_absolute(path) else os.path.normpath(self._source / path)

        jobs = self._found.jobs
        name, first = jobs[0].inputs[index][0], address(jobs[0])
        is_shared = len({(job.inputs[index][0], address(job)) for job in jobs}) == 1
        is_known = urls.is_local(first) or first.partition(":")[0].lower() in urls.SCHEMES
        if not is_known or name.startswith("x509up"):  # a proxy is no code, and must not be copied
            self._by_htcondor.append(self._fit(address, f"source{index + 1}"))
            self._note(f"{first} is left to HTCondor, so `srmflow run` does not bring it")
        elif urls.is_local(first) and is_shared:
            self._ship(name, Path(first))
        elif name[-1:] in ("", "/"):
            raise UsageError(f"jobs cannot take the contents of {first}", "Name the folder without a slash.")
        else:
            name = self._fit(lambda job: job.inputs[index][0], f"name{index + 1}")
            slash = "/" if os.path.isdir(first) else ""
            self._events.inputs[name + slash] = self._fit(address, f"source{index + 1}") + slash
            if urls.is_local(first):
                self._note(
                    f"each job reads its own input, such as {first}, where it lies now: "
                    "unless the pool mounts that folder, copy those files to the storage"
                )

    def _ship(self, name: str, path: Path) -> None:
        if not os.path.exists(path):
            self._note(f"{path} does not exist: add it to `ship` once it does")
        elif name[-1:] in ("", "/") and path.is_dir():
            self._note(f"`ship` names what {path} holds today")
            for child in sorted(path.iterdir()):
                self._ship(posixpath.normpath(name + child.name), child)
        else:
            is_near = path.is_relative_to(self._home) or path.is_relative_to(self._source)
            entry = os.path.relpath(path, self._home) if is_near else str(path)
            if self._events.ship.get(name, entry) != entry:
                self._note(f"two inputs are named {name}, and only {entry} is kept")
            self._events.ship[name] = entry

    def _output(self, index: int) -> None:
        """Add an output. It keeps its path if no other job has it, so that `adopt` finds old results."""
        jobs = self._found.jobs
        name, (own, first) = (
            self._fit(lambda job: job.outputs[index][0], f"output{index + 1}"),
            jobs[0].outputs[index],
        )
        is_outside = any(
            urls.is_absolute(path) or ".." in path.split("/")
            for path in {job.outputs[index][1] for job in jobs}
        )
        if is_outside:
            self._note(f"{first} lies outside `storage`, so that output gets a new place")
        if own.endswith("/"):
            self._note(f"the files of {own} stay together in a folder")
        elif (os.path.isdir(self._source / first) and not first.endswith("/")) or self._makes_folder(own):
            name += "/"
        elif "." not in posixpath.basename(own) and own not in ("*", jobs[0].stdout, jobs[0].stderr):
            self._note(f'if the output {own} is a folder, write "{own}/"')

        def place(job: SourceJob) -> str:
            own, path = job.outputs[index]
            if path.endswith("/"):
                path += posixpath.basename(own)
            path = posixpath.basename(path) if is_outside else posixpath.normpath(path)
            return posixpath.dirname(path) if is_pattern(own) else path

        to = self._fit(place, f"path{index + 1}")
        if len(set(map(place, jobs))) < len(jobs) or not placeholders(to):
            to = posixpath.join(f"{{{NUMBER}}}", to)
        # A pattern owns its folder, so the job's other outputs must not lie in it.
        self._events.outputs[name] = posixpath.join(to, "files/") if is_pattern(name) else to

    def _makes_folder(self, output: str) -> bool:
        """Whether the job's programs seem to make this output as a folder. HTCondor takes either."""
        if is_pattern(output):
            return False
        name = re.sub(r"\d+", lambda _: r"(?:\d+|[$%{][\w{}]+)", re.escape(output))
        arguments = list(self._found.jobs[0].arguments)
        if output in arguments:
            name += rf"|\$\{{?{arguments.index(output) + 1}\}}?|sys\.argv\[{arguments.index(output) + 1}\]"
        texts = [" ".join(arguments)]
        for entry in self._events.ship.values():
            with suppress(OSError), (self._home / entry).open(encoding="latin-1") as file:
                texts.append(file.read(_SEARCHED_BYTES))
        made = rf"""(?:mkdir|makedirs)\b(?:\(f?["']?|(?: +[^\s;&|<>]+){{0,9}}? +["']?)(?:{name})(?![\w.-])"""
        used = rf"""(?<![\w./-])(?:\./)?(?:{name})(?:["']?/|["']?\)\.mkdir)"""
        return any(re.search(made, text) or re.search(used, text) for text in texts)


def _for_shell(word: str) -> str:
    return f"'{word}'" if "," in word and shlex.quote(word) == word else shlex.quote(word)
