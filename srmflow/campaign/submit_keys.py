"""Which submit commands a campaign may pass to HTCondor."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from srmflow.campaign import schema
from srmflow.campaign.submit_values import command_name, listed_files
from srmflow.errors import UsageError

_COMMAND = "Say what to run with `command` and `ship`."
_TRANSFER = "Remove it: srmflow needs HTCondor to carry the worker and its result file."
_RETRIES = "Use `retries`. DAGMan makes the attempts."
_QUEUE = "Use `count` and `max_jobs`. Each node of the DAG is one job."
_SYNTAX = "It is a word of the submit language. Give plain commands only."

RESERVED = {
    **dict.fromkeys(("executable", "cmd", "arguments", "args", "shell"), _COMMAND),
    **dict.fromkeys(("queue", "max_materialize", "materialize_max_idle", "max_idle"), _QUEUE),
    **dict.fromkeys(("initialdir", "initial_dir", "iwd"), "Set `state_dir` under [submit]."),
    **dict.fromkeys(("output_destination", "output_directory"), "Name the results under `outputs`."),
    **dict.fromkeys(("max_retries", "retry_until", "success_exit_code"), _RETRIES),
    **dict.fromkeys(("if", "elif", "else", "endif", "include", "use", "warning"), _SYNTAX),
    "noop_job": "Remove it: such a job would succeed without running.",
    "attempt": "srmflow sets `$(attempt)`. Choose another name.",
    "max_runtime": "Set it under [events] or the step. `$(max_runtime)` then gives it in seconds.",
    "dagman_log": "Remove it: DAGMan sets it.",
    "env": "Write `environment`.",
}
"""Commands that would break the DAG, in lower case, each with what to do instead."""

_OWN_ATTRIBUTES = {
    "requirements": "Write `requirements`.",
    "periodicremove": "Write `periodic_remove`.",
    "environment": "Write `environment`.",
    "transferinput": "Write `transfer_input_files`.",
    "transferoutput": "Write `transfer_output_files`.",
    **{name: RESERVED[name] for name in ("cmd", "arguments", "args", "iwd", "env")},
}
_ONLY = {
    "should_transfer_files": (("yes", "true", "if_needed"), _TRANSFER),
    "transfer_executable": (("true", "yes"), _TRANSFER),
    "when_to_transfer_output": (("on_exit", "on_exit_or_evict"), _TRANSFER),
    "universe": (("vanilla", "container", "docker", "grid"), "Use vanilla, container, docker or grid."),
}
TRANSLATED = ("checkpoint_exit_code", "transfer_checkpoint_files")
"""They become a `checkpoint`, and do not reach HTCondor."""
_USE_CHECKPOINT = "saves nothing of the payload's folder. Use `checkpoint`."
_OUTSIDE = "runs outside the payload's folder and its [environment]. Use `setup` or `validate`."
_CAUTIONS = (
    (r"checkpoint_destination=", "has no effect: checkpoints go to the campaign's storage."),
    (r"(\+|my\.)(success)?checkpoint(exit|sig)|(\+|my\.)wantftoncheckpoint=", _USE_CHECKPOINT),
    (r"when_to_transfer_output=on_exit_or_evict", _USE_CHECKPOINT),
    (r"(\+|my\.)(pre|post)cmd=", _OUTSIDE),
    (
        r"(on_exit_|periodic_)\w+=.*\bexit(code|signal|bysignal|status)\b",
        "sees the worker's exit status, not the payload's. `retries` does what most such rules are for.",
    ),
    (
        r"(remove_)?kill_sig=(?!(sig)?(term|int|hup|quit|xcpu|usr1|usr2)$|(1|2|3|10|12|15|24)$)",
        "names a signal that the worker cannot pass on to the payload.",
    ),
    (r"get_?env=(yes|on|y|t)$", "names a variable, as it does for condor_submit. To get all, write true."),
    (r"remote_?initial_?dir=", "has no effect: the payload starts in a folder of its own."),
)
_MERGED = ("transfer_input_files", "transfer_output_files", "transfer_output_remaps", "periodic_remove")
_UNDERSCORED = {name.replace("_", ""): name for name in (*_MERGED, *_ONLY, *RESERVED) if "_" in name}
"""HTCondor takes `TransferInputFiles` too, but prefers srmflow's own `transfer_input_files`."""
_KEY = re.compile(r"(\+|my\.)?([a-z_][a-z0-9_]*(?:\.[a-z0-9_]+)*)", re.ASCII | re.IGNORECASE)


def check_submit_command(key: str, value: object) -> None:
    """Raise UsageError unless the command is safe to pass on. A list holds a value for each attempt."""
    _check_key(key)
    values = value if isinstance(value, list) else [value]
    if not values:
        raise UsageError(f"submit command `{key}` is an empty list", "Give a value for each attempt.")
    for item in values:
        _check_value(key, item)


def caution(key: str, value: object) -> str:
    """A warning, if the command does not do under srmflow what it does under condor_submit."""
    line = f"{key}={str(value).strip()}".lower()
    return next((text for pattern, text in _CAUTIONS if re.match(pattern, line)), "")


def as_checkpoint(condor: Mapping[str, Any]) -> schema.CheckpointTable | None:
    """HTCondor's checkpoint commands as a `checkpoint`. With no list, it saves the outputs, or else all."""
    given = {key.lower(): str(value).strip('" ') for key, value in condor.items()}
    if (code := given.get("checkpoint_exit_code")) is None:
        return None
    if not (code.isdecimal() and 0 < int(code) < 256):
        raise UsageError(f"checkpoint_exit_code cannot be {code}", "Give a status from 1 to 255.")
    listed = given.get("transfer_checkpoint_files") or given.get("transfer_output_files") or "*"
    if "$" in listed:
        raise UsageError("macros are not expanded in the files of a checkpoint", "Use the key `checkpoint`.")
    return schema.CheckpointTable(files=re.findall(r"[^,\s](?:[^,]*[^,\s])?", listed), exit_code=int(code))


def anchored(key: str, value: Any, base: Path) -> Any:
    """The value with full paths for the user's local files, since jobs are submitted from elsewhere."""
    if isinstance(value, list):
        return [anchored(key, item, base) for item in value]
    is_path = command_name(key) in ("container_image", "input", "x509userproxy") and isinstance(value, str)
    if is_path and value and (os.path.exists(base / value) or _is_input_of_each_job(key, value)):
        return str(base / value)
    if key.lower() != "transfer_input_files":
        return value
    entries = listed_files(str(value))
    return ", ".join(
        entry if re.match(r"[/$]|[\w+.-]+://", entry) else f"{base}/{entry}" for entry in entries
    )


def _is_input_of_each_job(key: str, value: str) -> bool:
    return command_name(key) == "input" and bool(re.search(r"[{$]", value)) and not value.startswith("$")


def _check_key(key: str) -> None:
    found = _KEY.fullmatch(key)
    if not found:
        raise UsageError(
            f"{key!r} is not the name of a submit command",
            'Use letters, digits and `_`, as in `request_memory` or `"+ProjectName"`.',
        )
    name = found[2].lower()
    remedy = (_OWN_ATTRIBUTES if found[1] else RESERVED).get(name)
    if not found[1] and name in _UNDERSCORED:
        remedy = RESERVED.get(_UNDERSCORED[name], f"Write `{_UNDERSCORED[name]}`.")
    if name.startswith("srmflow"):
        remedy = "Choose a name that does not start with `srmflow`."
    if remedy:
        raise UsageError(f"submit command `{key}` cannot be set", remedy)


def _check_value(key: str, value: object) -> None:
    subject = f"submit command `{key}`"
    if not isinstance(value, str | int | float):
        raise UsageError(f"{subject} is no string, number or boolean", "Quote it, and a key with a dot too.")
    text = str(value).strip()
    if re.search(r"[\x00-\x08\x0a-\x1f]", str(value)) or text.endswith("\\"):
        raise UsageError(f"{subject} has a line break or a control character", "Write it on one line.")
    if "$$(" in text:
        raise UsageError(f"{subject} contains `$$(`", "Read the file $_CONDOR_MACHINE_AD in the job instead.")
    allowed, remedy = _ONLY.get(key.lower(), ((), ""))
    if allowed and text.lower() not in allowed:
        raise UsageError(f"{subject} cannot be {text}", remedy)
