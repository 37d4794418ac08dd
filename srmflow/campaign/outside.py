"""What a group's results depend on beyond the campaign's files: programs, the shell's variables, images."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.campaign import outside_programs as programs
from srmflow.campaign import submit_values
from srmflow.campaign.environment import Environments
from srmflow.campaign.model import Policy
from srmflow.campaign.programs import shipped_file
from srmflow.campaign.submit_values import Condor, text_of
from srmflow.campaign.templates import checked
from srmflow.campaign.variable_kinds import is_setting
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.tasks.spec import Group
from srmflow.tasks.workflow import placeholders

IMAGE_COMMANDS = {"container_image": "", "docker_image": "docker://"}
"""HTCondor's own, each with what its value lacks of an address."""
_NUMBER = re.compile(r"[-+]?\d{0,6}\.?\d{1,9}([eE][-+]?\d+)?")
_MAY_BE_SECRET = re.compile(r"(?i)pass|pwd|pin|key|auth|cred")

Entry = tuple[str, str]


def outside_of(group: Group, policy: Policy, environments: Environments) -> tuple[Entry, ...]:
    """Each thing by a label, with a text that changes with it and tells no secret."""
    environment, condor = group.environment, policy.condor
    words = [*group.command, *group.merge, environment.setup]
    own = own_programs(words, policy)
    texts = [*words, *map("=".join, environment.vars), *map(programs.script_text, own)]
    found = dict(_images(group, condor, environments))
    if not (
        environment.container or environment.image or any(text_of(condor, key) for key in IMAGE_COMMANDS)
    ):
        outer = programs.programs_named(texts) | programs.programs_linked(environment)
        for command in filter(None, (group.command, group.merge)):
            outer |= programs.program_on_path(command[0], environment, environments.base)
        texts += map(programs.script_text, outer)
        outer |= programs.programs_named(texts)
        libraries = programs.libraries_of(own | outer, dict(environment.vars))
        outer |= {one for one in libraries if not any(map(one.is_relative_to, policy.ship.values()))}
        for path in outer:
            name = str(path).removeprefix(f"{environments.base}/")
            found[f"program {name}"] = f"sha256 {environments.digests(path).today[:32]}"
    for attempt in range(submit_values.attempts_in(condor)):
        for label, text in _of_submit_commands(condor, attempt, texts, environments):
            if text not in found.get(label, "").split(" then "):
                found[label] = f"{found[label]} then {text}" if label in found else text
    return tuple(sorted(found.items()))


def own_programs(words: Sequence[str], policy: Policy) -> set[Path]:
    """The shipped files that a command names."""
    parts = {part for word in words for part in (word, *re.findall(r"[\w./+-]+", word))}
    found = (shipped_file(part, policy) for part in parts if part)
    return {path for path in found if path and os.path.isfile(path)}


def _images(group: Group, condor: Condor, environments: Environments) -> Iterator[Entry]:
    addresses = [head + text for key, head in IMAGE_COMMANDS.items() if (text := text_of(condor, key))]
    addresses.append(environments.unpinned(group.environment.container))
    for address in addresses:
        if "$" not in address and "{" not in address and (pinned := environments.pin(address)):
            yield f"image {address}", pinned


def _of_submit_commands(
    condor: Condor, attempt: int, texts: Sequence[str], environments: Environments
) -> Iterator[Entry]:
    """What the macros and `$ENV()` of the submit commands stand for. `Group.code_2` has only their text."""
    written = text_of(condor, "environment", attempt) or ""
    for name, value in _shell_settings(text_of(condor, "getenv", attempt) or "", texts).items():
        if not re.search(rf"\b{re.escape(name)}=", written):
            yield f"variable {name}", _shown(name, value)
    macros = _with_macros(condor, "environment", attempt)
    if macros != written:
        yield "macros in environment", names.digest(macros)
    for found in submit_values.FROM_SHELL.finditer(macros):
        if is_setting(found[1]):
            yield f"$ENV({found[1]})", _shown(found[1], submit_values.shell_value(found[1], found[2]))
    for key in ("transfer_input_files", "input", *IMAGE_COMMANDS):
        counted = submit_values.listed_files(text_of(condor, key, attempt) or "")
        if key not in map(str.lower, condor):
            counted = []  # `input` is spelled `stdin`
        files = [one for one in _files_under(condor, key, attempt) if one not in counted]
        if given := [
            environments.brought_file(key, one) for one in files if not environments.is_credential(one)
        ]:
            yield key, names.digest(repr(given))


def transferred_files(condor: Condor, examples: Mapping[str, object]) -> tuple[str, ...]:
    """The templates of the local files that submit commands bring, where they have placeholders."""
    found = []
    for attempt in range(submit_values.attempts_in(condor)):
        for file in (
            *_files_under(condor, "transfer_input_files", attempt),
            *_files_under(condor, "input", attempt),
        ):
            with suppress(UsageError):  # a group that lacks the placeholder does not get the file
                if placeholders(checked(file, examples)) and re.match("/(?!cvmfs/)", file):
                    found.append(file)
    return tuple(file for file in dict.fromkeys(found) if not Environments.is_credential(file))


def _files_under(condor: Condor, key: str, attempt: int) -> list[str]:
    text = _with_macros(condor, key, attempt)
    return submit_values.listed_files(
        submit_values.FROM_SHELL.sub(lambda one: submit_values.shell_value(one[1], one[2]), text)
    )


def _with_macros(condor: Condor, key: str, attempt: int) -> str:
    """With the campaign's own macros expanded. A request for resources changes no result."""

    def value_of(name: str) -> str | None:
        return None if name.startswith("request") else text_of(condor, name, attempt)

    return submit_values.expand_macros(text_of(condor, key, attempt) or "", value_of)


def _shell_settings(getenv: str, texts: Sequence[str]) -> Mapping[str, str]:
    """The variables that `getenv` names. Of `true`, only those that the command or its scripts mention."""
    if not getenv:
        return {}
    named = ",".join(
        word for word in submit_values.getenv_words(getenv) if re.match(r"(?!true$)[a-z_]", word)
    )
    mentioned = {word for text in texts for word in re.findall(r"""(?:\$\{*|["'])(\w+)""", text)}
    return {
        name: value
        for name, value in os.environ.items()
        if submit_values.getenv_takes(getenv, name)
        and (name in mentioned or submit_values.getenv_takes(named, name))
        and is_setting(name)
    }


def _shown(name: str, value: str) -> str:
    """A number as it is, for `diff` to show. Any other value might be a secret."""
    is_plain = value == "UNDEFINED" or (_NUMBER.fullmatch(value) and not _MAY_BE_SECRET.search(name))
    return value if is_plain else f"a value with the digest {names.digest(ascii(value))}"
