"""From the bytes of a campaign file to its tables."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from srmflow.campaign import schema
from srmflow.campaign.batch_keys import merge_options
from srmflow.campaign.key_errors import choices
from srmflow.errors import UsageError

T = TypeVar("T")

MAX_CAMPAIGN_BYTES = 1 << 20
MAX_KEY_PARTS = 100
_KEY_PART = re.compile(r"""[\w-]++|"(?:[^"\\]|\\.)*+"?|'[^']*+'?""")
_DOTTED = re.compile(rf"(?:{_KEY_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_KEY_PART.pattern}))*+")
_TABLES: dict[str, Any] = {
    "events": schema.EventsTable,
    "submit": schema.SubmitTable,
    "transfer": schema.TransferTable,
}
_INNER = {
    "environment": schema.EnvironmentTable,
    "checkpoint": schema.CheckpointTable,
    "files": schema.UpstreamTable,
    "until": schema.UntilTable,
    "metrics": schema.MetricsTable,
}
_TYPES = {"array": "a list", "object": "a table", "str": "text", "int": "a whole number"}
_TYPES |= {"float": "a number", "bool": "true or false"}


def read_text(path: Path, limit: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
    if len(text) > limit:
        raise UsageError(f"{path} is larger than {limit >> 20} MiB", "Split the campaign.")
    return text


def parse_campaign(file: Path) -> schema.CampaignTable:
    if not os.path.lexists(file):
        raise UsageError(
            f"there is no {file}", "Name the campaign with -c FILE, or start one with `srmflow init`."
        )
    text = read_text(file, MAX_CAMPAIGN_BYTES)
    _refuse_deep_keys(file, text)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{file} is not valid TOML: {error}",
            "Give each table once: `outputs = {...}` and `[events.outputs]` are two ways to write one."
            if "twice" in str(error)
            else "Text and names with dots need straight quotes. A backslash needs single ones: 'a\\b'. "
            "Pasted text may hold a no-break space.",
        ) from None
    # msgspec's messages leave out the keys of a free table, so those are checked one by one first.
    for key, table, kind in _groups(document):
        if isinstance(table, dict) and isinstance(outputs := table.get("outputs"), dict):
            for name, output in outputs.items():
                if isinstance(output, dict):
                    _convert(output, schema.OutputTable, f'{key}.outputs."{name}"')
        _convert(table, kind, key)
    campaign = _convert(document, schema.CampaignTable, "")
    if not campaign.samples and "events" not in document:
        raise UsageError("events: this key is required", "Add it.")
    spelled = tomllib.loads(text, parse_float=str)
    _keep_spellings(campaign, spelled)
    for name, sample in campaign.samples.items():
        _inherit(sample, campaign.events, spelled["samples"][name])
    return campaign


def _refuse_deep_keys(file: Path, text: str) -> None:
    """Refuse a key of very many parts. The parser's time and memory grow with the square of their number."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > MAX_KEY_PARTS and any(
            len(_KEY_PART.findall(key[0])) > MAX_KEY_PARTS for key in _DOTTED.finditer(line)
        ):
            raise UsageError(f"{file}, line {number}: a key has over {MAX_KEY_PARTS} parts", "Correct it.")


def _groups(document: dict[str, Any]) -> Iterator[tuple[str, Any, type[schema.GroupTable]]]:
    yield "events", document.get("events", {}), schema.EventsTable
    for home, kind in (("samples", schema.SampleTable), ("steps", schema.StepTable)):
        if isinstance(tables := document.get(home), dict):
            yield from ((f"{home}.{name}", table, kind) for name, table in tables.items())


def _keep_spellings(campaign: schema.CampaignTable, spelled: dict[str, Any]) -> None:
    """Put back the text of numbers that become text, so that 0.10 does not turn into 0.1."""
    tables = [campaign.events, *campaign.samples.values(), *campaign.steps.values()]
    for group, (_, given, _) in zip(tables, _groups(spelled), strict=True):
        for key in given.keys() & {"command", "validate", "merge", "matrix", "values"}:
            setattr(group, key, given[key])
        group.environment.vars = given.get("environment", {}).get("vars", {})
    campaign.environment.vars = spelled.get("environment", {}).get("vars", {})


def _inherit(sample: schema.SampleTable, events: schema.EventsTable, given: dict[str, Any]) -> None:
    """Give a sample all of [events] that it does not set, but the source, `seed_base` and `until`.

    Tables are merged key by key, except `outputs` and `matrix`.
    """
    for key in events.__struct_fields__:
        if key in ("inputs", "values"):
            setattr(sample, key, getattr(events, key) | getattr(sample, key))
        elif key not in (*given, "count", "files", "table", "fileset", "seed_base", "until"):
            setattr(sample, key, getattr(events, key))
    replaced = {name.lower() for name in sample.condor}
    sample.condor = {k: v for k, v in events.condor.items() if k.lower() not in replaced} | sample.condor
    for name in ("slurm", "pbs"):
        shared = merge_options(name, f"events.{name}", {}, getattr(events, name))
        setattr(sample, name, merge_options(name, name, shared, getattr(sample, name)))
    own = {key: getattr(sample.resources, key) for key in given.get("resources", ())}
    sample.resources = msgspec.structs.replace(events.resources, **own)
    own = {key: getattr(sample.environment, key) for key in given.get("environment", ())}
    own["vars"] = events.environment.vars | sample.environment.vars
    sample.environment = msgspec.structs.replace(events.environment, **own)


def _convert(value: Any, table: type[T], key: str) -> T:
    try:
        return msgspec.convert(value, table)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        where = where.rstrip("`").replace("[...]", "")
        inner = _INNER.get(where.rpartition(".")[2]) or _TABLES.get(where[1:], table)
        raise _key_error(message, (key + where).lstrip("."), inner) from None


def _key_error(message: str, key: str, table: Any) -> UsageError:
    if found := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", message, re.DOTALL):
        name = f"{key}.{found[2]}".lstrip(".")
        if found[1] == "missing required":
            return UsageError(f"{name}: this key is required", "Add it.")
        return UsageError(f"{name}: unknown key", _instead_of(found[2], table))
    message = re.sub(r"`([a-z |]+)`", _in_words, message[0].lower() + message[1:])
    return UsageError(f"{key}: {message}", _correction(message, key))


def _in_words(types: re.Match[str]) -> str:
    names = sorted(types[1].split(" | "), key=lambda name: name == "object")
    return " or ".join(_TYPES.get(name, name) for name in names if name != "null")


def _instead_of(name: str, table: Any) -> str:
    if table is schema.OutputTable:
        return f'{choices(name, table.__struct_fields__)} A file name with a dot needs quotes: "out.dat".'
    homes: dict[str, Any] = {
        "above the first table": schema.CampaignTable,
        "under [steps.NAME]": schema.StepTable,
    }
    homes |= {"under [samples.NAME]": schema.SampleTable} if name == "seeds_of" else {}
    homes |= {f"under [{key}]": home for key, home in _TABLES.items()}
    homes["under [environment]"] = schema.EnvironmentTable
    if places := [place for place, home in homes.items() if name in home.__struct_fields__]:
        return f"It belongs {' or '.join(places)}."
    return choices(name, table.__struct_fields__)


def _correction(message: str, key: str) -> str:
    if key.endswith((".command", ".validate", ".merge")) and key != "submit.command":
        return 'Write a list, such as ["./run.sh", "{event}"].'
    if key.endswith(".min_complete"):
        return 'Write it like 4900 or "95%".'
    for sign, remedy in (
        ("got a table", 'A name with a dot needs quotes: "eos.table" = "...".'),
        ("of length", "Fill it in."),
        ("expected a list", 'Write a list, such as ["a"].'),
        ("expected a table", 'Write a table, such as { "name" = "value" }.'),
        ("expected text", "Put it in quotes."),
        ("got text", "Write it without quotes."),
    ):
        if sign in message:
            return remedy
    return "Correct the value."
