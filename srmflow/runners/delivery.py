"""Does for `getenv` what `condor_submit` would, and under `run` also for `environment` and input files."""

import json
import logging
import os
import re
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from srmflow.planning.plan import Plan
from srmflow.runners.submit_commands import Commands, commands_of, macro
from srmflow.tasks.spec import Group
from srmflow.tasks.workflow import placeholders
from srmflow.worker.scratch import Delivery, delivery_file

_THE_MACHINES = re.compile(
    r"(?i:_CONDOR_)|SRMFLOW_|X509_USER_|X509_CERT_|BEARER_TOKEN|APPTAINER_|SINGULARITY_"
    r"|(TMPDIR|TMP|TEMP|PWD|CUDA_VISIBLE_DEVICES)$"
)
"""Variables that come from the job's machine or from the worker, whatever `getenv` says."""
_JOBS_PATH = "/usr/local/bin:/usr/bin:/bin"
_MACRO = re.compile(r"\$\((\w+)(?::([^()]*))?\)")
_DEEPEST = 20
_log = logging.getLogger(__name__)


def write_delivery(folder: Path, group: str, delivery: Delivery) -> str:
    """Returns the file's name, if one is needed. Unlike a job's ad, only its owner can read it."""
    if delivery == Delivery():
        return ""
    file = folder / delivery_file(group)
    file.touch(mode=0o600)
    file.write_text(json.dumps(asdict(delivery)))
    return file.name


def for_pool(commands: Commands) -> Delivery:
    """HTCondor's own `getenv` sees only the few variables that DAGMan has."""
    own = {name for attempt in range(commands.attempts) for name in _variables(commands, attempt)}
    names = (name for name in _inheritable() - own if _is_wanted(name, commands.text("getenv") or "false"))
    return Delivery(inherited={name: os.environ[name] for name in sorted(names)})


def deliver_here(plan: Plan, folder: Path) -> None:
    groups = {group.key: group for group in plan.campaign.spec.groups}
    for key, commands in commands_of(plan).items():
        write_delivery(folder, key, _for_run(groups[key], commands, plan.campaign.policies[key].retries))


def _for_run(group: Group, commands: Commands, retries: int) -> Delivery:
    """Without `getenv`, a payload has the shell's variables, as by hand. One in a container has none."""
    contained = group.environment.container or group.environment.image
    getenv = commands.text("getenv") or ("false" if contained else "true")
    hidden = sorted(name for name in _inheritable() if not _is_wanted(name, getenv))
    given = {"PATH": _JOBS_PATH} if "PATH" in hidden else {}
    attempts = range(retries + 1 if commands.text("environment") else 1)
    if commands.text("input"):
        _log.warning("warning: `input` under [condor] has no effect under `run`.")
    if os.path.exists(proxy := commands.text("x509userproxy") or ""):
        given["X509_USER_PROXY"] = proxy
    return Delivery(given, hidden, tuple(_variables(commands, one) for one in attempts), _files(commands))


def _inheritable() -> set[str]:
    return {name for name in os.environ if not _THE_MACHINES.match(name)}


def _is_wanted(name: str, getenv: str) -> bool:
    """A boolean, or names with `*` in any case. One with `!` in front is left out."""
    words = re.findall(r"[^\s,;]+", getenv.lower())
    if words in (["true"], ["1"], ["false"], ["0"]):
        return words[0] in ("true", "1")
    wanted = [word for word in words if word[0] != "!"] or ["*"]
    unwanted = [word[1:] for word in words if word[0] == "!"]
    taken, refused = (any(fnmatchcase(name.lower(), word) for word in some) for some in (wanted, unwanted))
    return taken and not refused


def _variables(commands: Commands, attempt: int) -> dict[str, str]:
    """`environment`, in its quoted syntax or in the old one with semicolons."""
    text = _template(commands, "environment", attempt)
    if len(text) > 1 and text[0] == text[-1] == '"':
        words = re.findall(r"(?:'[^']*'|[^\s'])+", text[1:-1].replace('""', '"'))
        entries = [
            re.sub(r"'((?:[^']|'')*)'", lambda part: part[1].replace("''", "'"), word) for word in words
        ]
    else:
        entries = [entry.strip() for entry in text.split(";")]
    return {name: value for name, sign, value in (entry.partition("=") for entry in entries) if sign}


def _files(commands: Commands) -> tuple[str, ...]:
    files = []
    for entry in filter(
        None, map(str.strip, _template(commands, "transfer_input_files").strip('"').split(","))
    ):
        if placeholders(entry) or os.path.exists(entry.format()):
            files.append(entry)
        else:
            _log.warning(
                "warning: `run` goes without %s of `transfer_input_files`: it is no file here.", entry
            )
    return tuple(files)


def _template(commands: Commands, name: str, attempt: int = 0) -> str:
    """A command's text with its macros expanded, in the form that `str.format` takes."""
    ours = {macro(number): template for number, (template, _) in enumerate(commands.templates)}
    ours |= {"dollar": "$", "attempt": str(attempt), "retry": str(attempt)}
    ours |= dict.fromkeys(("cluster", "clusterid", "process", "procid"), "0")

    def expand(name: str, depth: int) -> str:
        if name in ours or depth > _DEEPEST:
            return ours.get(name, "")
        text = (commands.text(name, attempt) or "").replace("{", "{{").replace("}", "}}")
        return _MACRO.sub(lambda found: expand(found[1].lower(), depth + 1) or found[2] or "", text)

    return expand(name, 0)
