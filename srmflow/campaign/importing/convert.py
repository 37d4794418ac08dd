"""Turns an HTCondor submit file, the JDL of gLite or DIRAC, or a batch script into a campaign."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.importing.batch_directives import scheduler_of
from srmflow.campaign.importing.batch_script import convert_script
from srmflow.campaign.importing.events import Builder, Events
from srmflow.campaign.importing.fitting import Fitter
from srmflow.campaign.importing.jobs import SourceFile
from srmflow.campaign.importing.writing import DEFAULT_STORAGE, campaign_name, comments, quoted, toml_table
from srmflow.campaign.key_errors import at
from srmflow.campaign.parse import MAX_CAMPAIGN_BYTES, read_text
from srmflow.errors import UsageError
from srmflow.tasks.paths import is_pattern
from srmflow.tasks.workflow import placeholders

_DAG = re.compile(r"(?im)^[ \t]*(?:JOB|NODE|FINAL|SPLICE|SUBDAG[ \t]+EXTERNAL)[ \t]+[^\s=]+[ \t]+([^\s=]+)")


class Conversion(NamedTuple):
    files: dict[Path, str]
    notes: list[str]
    """What was not carried over, or not exactly."""


def convert(source: Path, file: Path, storage: str | None, outputs: Sequence[str] = ()) -> Conversion:
    """The files of the new campaign. It writes nothing, and runs nothing that `source` names."""
    text = read_text(source, MAX_CAMPAIGN_BYTES)
    if scheduler_of(text):
        with at(source.name):
            return Conversion(*convert_script(source, text, file, storage=storage, outputs=outputs))
    if outputs:
        raise UsageError(
            f"--output is for a batch script, and {source} has no #SBATCH or #PBS line", "Leave it out."
        )
    folder, home = (Path(os.path.abspath(path)).parent for path in (source, file))
    with at(source.name):
        found = _read(source, text, folder)
        builder = Builder(found, folder, home)
        events = builder.build()
    fitter, table = builder.fitter, file.with_name(f"{file.stem}-events.csv")
    notes = list(dict.fromkeys(found.notes))
    own = {key: value for key, value in events.condor.items() if placeholders(value)}
    container = {"container": found.container} if found.container else {}
    lines = [
        *comments(source, notes),
        f"name = {quoted(campaign_name(source.stem))}",
        f"storage = {quoted(storage or found.storage or DEFAULT_STORAGE)}",
        "\n[events]",
        *([f"table = {quoted(table.name)}"] if fitter.has_table else _count(found.numbers)),
        *_events(found, events, fitter),
        *toml_table("events.inputs", _finished(events.inputs, fitter)),
        *_outputs(events, fitter),
        *toml_table("events.condor", {key: _for_condor(fitter.finish(value)) for key, value in own.items()}),
        *toml_table("environment", container),
        *toml_table("environment.vars", _finished(events.variables, fitter)),
        *toml_table(
            "condor", {key: _for_condor(value) for key, value in events.condor.items() if key not in own}
        ),
    ]
    files = {file: "\n".join(lines) + "\n"}
    return Conversion(files | ({table: fitter.table()} if fitter.has_table else {}), notes)


def _read(source: Path, text: str, folder: Path) -> SourceFile:
    if re.search(r"[\x00-\x08\x0b-\x1f\ue000-\ue002]", text):
        raise UsageError("it holds control characters", "Save it as plain UTF-8 text.")
    if node := _DAG.search(re.split(r"(?im)^[ \t]*queue\b", text)[0]):  # items may look like nodes
        example = "" if node[1] == "{" else f", such as {node[1]}"
        raise UsageError(
            "this is a DAG, and only the submit file of its jobs can be converted",
            f"Convert the submit file of its first nodes{example}, with their VARS as `queue ... from`. "
            "Then add each later kind of node under [steps].",
        )
    try:
        from srmflow.campaign.importing.jdl import is_jdl, read_jdl
        from srmflow.campaign.importing.submit_file import read_submit_file
    except ImportError as error:
        raise UsageError(
            f"a conversion needs HTCondor's Python package: {error}",
            "Run `pip install htcondor`, or convert the file on a Linux machine.",
        ) from None
    return (read_jdl if is_jdl(source, text) else read_submit_file)(text, folder)


def _count(numbers: range) -> list[str]:
    count = f"count = {len(numbers)}"
    return [count, f"first = {numbers.start}"] if numbers.start else [count]


def _events(found: SourceFile, events: Events, fitter: Fitter) -> Iterator[str]:
    def listed(templates: list[str]) -> str:
        return f"[{', '.join(quoted(fitter.finish(template)) for template in templates)}]"

    yield f"command = {listed(events.command)}"
    yield from (f"{key} = {quoted(fitter.finish(name))}" for key, name in events.logs.items())
    yield from (f"{key} = {value}" for key, value in found.policy.items())
    if events.checkpoint:
        yield f"checkpoint = {{ files = {listed(events.checkpoint)}, exit_code = {found.checkpoint_code} }}"
    if any(name != entry for name, entry in events.ship.items()):
        yield from toml_table("events.ship", events.ship)
    elif events.ship:
        yield f"ship = [{', '.join(map(quoted, events.ship))}]"


def _outputs(events: Events, fitter: Fitter) -> Iterator[str]:
    """The lines of [events.outputs]. Where HTCondor took all new files, each is optional."""
    yield "\n[events.outputs]"
    for name, path in events.outputs.items():
        value = quoted(fitter.finish(path))
        if name in events.logs.values():
            value = f"{{ to = {value}, allow_empty = true }}"
        elif is_pattern(name) or "*" in events.outputs:
            value = f"{{ to = {value}, optional = true, allow_empty = true }}"
        yield f"{quoted(fitter.finish(name))} = {value}"


def _finished(templates: Mapping[str, str], fitter: Fitter) -> dict[str, str]:
    return {fitter.finish(key): fitter.finish(value) for key, value in templates.items()}


def _for_condor(template: str) -> str:
    """A template as [condor] takes it. ClassAds have braces, so only those around a name stay doubled."""
    return re.sub(
        r"(\{\{[^\W\d]\w*\}\}|\{[^\W\d][\w:]*\})|([{}])\2", lambda found: found[1] or found[2], template
    )
