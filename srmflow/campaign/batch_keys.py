"""Which options a campaign may pass to `sbatch` and `qsub`, and how their tables are merged."""

import re
from collections.abc import Mapping
from typing import Any

from srmflow.campaign.key_errors import at
from srmflow.campaign.model import per_attempt
from srmflow.errors import UsageError

_ARRAY = "Use `count` and `max_jobs`. srmflow makes the arrays."
_LOGS = "Remove it: `srmflow logs` shows what a job prints, and `stdout` keeps it as a result."
_ORDER = "Use `after` on a step."
_FOLDER = "Remove it: each task runs in a folder of its own, below `scratch` of [submit]."
_VARIABLES = "Name the variables under [environment]."
_OWN = "Remove it: srmflow sets it, or could not follow such jobs."

RESERVED = {
    "slurm": {
        "array": _ARRAY,
        **dict.fromkeys(("output", "error", "input", "open-mode"), _LOGS),
        **dict.fromkeys(("dependency", "kill-on-invalid-dep"), _ORDER),
        "chdir": _FOLDER,
        **dict.fromkeys(("export", "export-file", "get-user-env"), _VARIABLES),
        **dict.fromkeys(("requeue", "no-requeue"), "Use `retries`."),
        **dict.fromkeys(("signal", "time-min"), "Use `checkpoint`, whose payload gets SIGTERM in time."),
        **dict.fromkeys(
            ("clusters", "cluster"), "Set SLURM_CLUSTERS in your shell, so that all commands go there."
        ),
        "wrap": "Say what to run with `command` and `ship`.",
        **dict.fromkeys(("job-name", "parsable", "wait", "test-only", "hold", "begin", "quiet"), _OWN),
    },
    "pbs": {
        **dict.fromkeys("Jt", _ARRAY),
        **dict.fromkeys("oejk", _LOGS),
        **dict.fromkeys("dwD", _FOLDER),
        **dict.fromkeys("vV", _VARIABLES),
        **dict.fromkeys("NSIXCahrz", _OWN),
    },
}
"""Options that would break a run, each with what to do instead."""

_PBS_FLAGS = {"queue": "q", "account": "A", "project": "P"}
_MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}


def merge_options(
    scheduler: str, key: str, below: Mapping[str, Any], above: Mapping[str, Any]
) -> dict[str, Any]:
    """`above` over `below`, checked and in one spelling. `key` is the name of the table `above`."""
    own: dict[str, Any] = {}
    for name, value in above.items():
        with at(f"{key}.{name}"):
            for option, given in _spelled(scheduler, name, value).items():
                _check(scheduler, option, given)
                own[option] = given
    replaced = _MEMORY if own.keys() & _MEMORY else set()  # they exclude each other
    return {name: value for name, value in below.items() if name not in replaced} | own


def _spelled(scheduler: str, name: str, value: Any) -> dict[str, Any]:
    name = name.lstrip("-")
    if scheduler == "slurm":
        return {name.replace("_", "-").lower(): value}
    if name != "l":
        return {_PBS_FLAGS.get(name, name): value}
    if not isinstance(value, str) or not all("=" in entry for entry in value.split(",")):
        raise UsageError(
            "it is no list such as walltime=2:00:00,mem=4gb", "Give each resource a key of its own."
        )
    return {key.strip(): text for key, _, text in (entry.partition("=") for entry in value.split(","))}


def _check(scheduler: str, name: str, value: object) -> None:
    if not re.fullmatch(r"[a-z][a-z-]+" if scheduler == "slurm" else r"[A-Za-z][\w-]*", name, re.ASCII):
        example = (
            "sbatch's long options, such as `partition`" if scheduler == "slurm" else "`queue` or `walltime`"
        )
        raise UsageError(f"{name!r} is not the name of an option", f"Use {example}.")
    if remedy := RESERVED[scheduler].get(name):
        raise UsageError(f"`{name}` cannot be set", remedy)
    if value == []:
        raise UsageError(f"`{name}` is an empty list", "Give a value for each attempt.")
    for text in per_attempt(value):
        if not text.isprintable():
            raise UsageError(f"`{name}` has a line break or a control character", "Write it on one line.")
        if re.search(r"\{\w+\}", text):
            raise UsageError(
                f"`{name}` cannot hold a placeholder", "Give the sample or step a table of its own."
            )
        if name == "W" and re.search(r"\b(depend|block)=", text):
            raise UsageError("`W` cannot hold `depend` or `block`", _ORDER)
