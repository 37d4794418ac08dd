"""Works out what submit commands give a payload: variables, files and its standard input."""

import json
import logging
import os
import re
from dataclasses import asdict, replace
from pathlib import Path

from srmflow.campaign import shipping, submit_values
from srmflow.campaign.variable_kinds import OF_THE_MACHINE, OF_THE_USER, WHERE_SOFTWARE_IS
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.runners.submit_commands import Commands, commands_of, macro
from srmflow.tasks.spec import Group
from srmflow.tasks.workflow import placeholders
from srmflow.worker.scratch import Delivery, delivery_file

_JOBS_PATH = "/usr/local/bin:/usr/bin:/bin"
_FINDING_MODULES = ("MODULEPATH", "MODULESHOME")
_DOLLAR = "\0"
"""Stands for $(DOLLAR) until the macros are expanded."""
_LATER = "\1"
"""Stands for what only HTCondor can expand, such as $(Cluster)."""
_OF_THE_CLIENTS = re.compile(r"(XRD|GFAL|GLOBUS|X509|OPENSSL|AWS|LD|LC)_\w+|Xrd\w+|LANG")
_BEFORE_THE_PAYLOAD = (OF_THE_MACHINE, OF_THE_USER, WHERE_SOFTWARE_IS, _OF_THE_CLIENTS)
"""Variables that the site or the worker may read."""
_log = logging.getLogger(__name__)


def write_delivery(folder: Path, group: str, delivery: Delivery) -> str:
    """Write the file if one is needed, and return its name. Unlike a job's ad, it is private."""
    if replace(delivery, variables=({},)) == Delivery() and not any(delivery.variables):
        return ""
    file = folder / delivery_file(group)
    file.touch(mode=0o600)
    file.write_text(json.dumps(asdict(delivery)))
    return file.name


def for_pool(group: Group, commands: Commands) -> Delivery:
    """What HTCondor cannot deliver: its `getenv` sees only DAGMan's variables, and `input` reads once.

    And its `environment` stands in the job's ad, which anybody may read.
    """
    return Delivery(
        inherited=_inherited(group, commands),
        variables=tuple(private_variables(commands, attempt) for attempt in range(commands.attempts)),
        stdin=os.path.basename(_input(commands)),
    )


def private_variables(commands: Commands, attempt: int) -> dict[str, str]:
    """Those of `environment` that need not stand in the job's ad."""
    given = submit_values.environment_variables(_template(commands, "environment", attempt, on_pool=True))
    return {
        name: value
        for name, value in given.items()
        if _LATER not in name + value and not any(kind.fullmatch(name) for kind in _BEFORE_THE_PAYLOAD)
    }


def deliver_here(plan: Plan, folder: Path) -> None:
    """Write each group's delivery for a runner without HTCondor, whose jobs see this machine's files."""
    groups = {group.key: group for group in plan.campaign.spec.groups}
    for key, commands in commands_of(plan).items():
        write_delivery(folder, key, without_pool(groups[key], commands, plan.campaign.policies[key].retries))


def without_pool(group: Group, commands: Commands, retries: int) -> Delivery:
    """What a payload would have on a pool, and the variables that say where software is.

    It goes without those in a container, or with `getenv = false`.
    """
    inherited, getenv = _inherited(group, commands), commands.text("getenv") or ""
    is_bare = group.environment.container or group.environment.image or getenv.lower() in ("false", "0")
    kept = [OF_THE_USER] if is_bare else [OF_THE_USER, WHERE_SOFTWARE_IS]
    hidden = [name for name in _inheritable() - inherited.keys() if not any(k.fullmatch(name) for k in kept)]
    if "PATH" in hidden:
        inherited["PATH"] = _JOBS_PATH
    if os.path.exists(proxy := commands.text("x509userproxy") or ""):
        inherited["X509_USER_PROXY"] = proxy
    attempts = range(retries + 1 if commands.text("environment") else 1)
    files, stdin = _files(commands), _input(commands)
    if stdin:
        if not (placeholders(stdin) or os.path.isfile(stdin.format())):
            raise UsageError(f"condor.input: there is no file {stdin}", "Correct its path.")
        files.append(stdin)
    variables = tuple(_variables(commands, attempt) for attempt in attempts)
    return Delivery(inherited, sorted(hidden), variables, tuple(files), os.path.basename(stdin))


def _inheritable() -> set[str]:
    return {name for name in os.environ if not OF_THE_MACHINE.fullmatch(name)}


def _inherited(group: Group, commands: Commands) -> dict[str, str]:
    own = {name for attempt in range(commands.attempts) for name in _variables(commands, attempt)}
    getenv = commands.text("getenv") or ""
    return {
        name: os.environ[name]
        for name in sorted(_inheritable() - own)
        if submit_values.getenv_takes(getenv, name)
        or (group.environment.modules and name in _FINDING_MODULES)
    }


def _variables(commands: Commands, attempt: int) -> dict[str, str]:
    return submit_values.environment_variables(_template(commands, "environment", attempt))


def _input(commands: Commands) -> str:
    text = _template(commands, "input")
    return "" if text == os.devnull else text


def _files(commands: Commands) -> list[str]:
    files = []
    for entry in submit_values.listed_files(_template(commands, "transfer_input_files")):
        if placeholders(entry):
            files.append(entry)
        elif os.path.exists(path := entry.format()):
            list(shipping.files_of({path: Path(path)}))  # refuses a loop of links
            files.append(entry)
        else:
            _log.warning(
                "warning: `run` goes without %s of `transfer_input_files`: it is no file here.", entry
            )
    return files


def _template(commands: Commands, name: str, attempt: int = 0, *, on_pool: bool = False) -> str:
    """A command's text with its macros expanded, in the form that `str.format` takes."""
    ours = {macro(number): template for number, (template, _) in enumerate(commands.templates)}
    ours["dollar"] = _DOLLAR
    if not on_pool:
        ours |= dict.fromkeys(("attempt", "retry"), str(attempt))
        ours |= dict.fromkeys(("cluster", "clusterid", "process", "procid"), "0")

    def value_of(macro_name: str) -> str:
        if macro_name in ours:
            return ours[macro_name]
        text = commands.text(macro_name, attempt)
        if on_pool and macro_name != name and (text is None or macro_name.startswith("request")):
            return _LATER  # a request may grow from attempt to attempt
        return (text or "").replace("{", "{{").replace("}", "}}")

    text = submit_values.expand_macros(value_of(name), value_of)
    if on_pool:
        text = re.sub(r"\$[\w.]*[(\[]", _LATER, text)
    return text.replace(_DOLLAR, "$")
