"""Reads the values of submit commands as `condor_submit` does: macros, variables and lists of files."""

import os
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from srmflow.campaign.model import SubmitValue
from srmflow.errors import UsageError

Condor = Mapping[str, SubmitValue | list[SubmitValue]]

FROM_SHELL = re.compile(r"\$ENV\((\w+)(?::([^()]*))?\)")
_MACRO = re.compile(r"\$\((\w+)(?::([^()]*))?\)")
_DEEPEST = 20
_SYNONYMS = {"get_env": "getenv", "stdin": "input"}


def command_name(key: str) -> str:
    """The same for all spellings of a command."""
    return _SYNONYMS.get(key.lower(), key.lower())


def text_of(condor: Condor, name: str, attempt: int = 0) -> str | None:
    """A command's value in one attempt. Of two spellings, that of the more specific table counts."""
    values = [value for key, value in condor.items() if command_name(key) == name]
    if not values:
        return None
    value = values[-1]
    return str(value[min(attempt, len(value) - 1)] if isinstance(value, list) else value).strip()


def attempts_in(condor: Condor) -> int:
    """After so many attempts, the commands no longer change."""
    return max((len(value) for value in condor.values() if isinstance(value, list)), default=1)


def expand_macros(text: str, value_of: Callable[[str], str | None], depth: int = 0) -> str:
    """Expand `$(name)` by `value_of`, which takes lower case. A macro for which it gives None stays."""

    def expand(found: re.Match[str]) -> str:
        value = value_of(found[1].lower()) if depth < _DEEPEST else ""
        return found[0] if value is None else expand_macros(value, value_of, depth + 1) or found[2] or ""

    return _MACRO.sub(expand, text)


def shell_value(name: str, default: str | None) -> str:
    """What `$ENV(name:default)` stands for."""
    return os.environ.get(name, "UNDEFINED" if default is None else default)


def listed_files(text: str) -> list[str]:
    """The entries of `transfer_input_files`, or of another list of files."""
    return list(filter(None, (entry.strip() for entry in text.strip().strip('"').split(","))))


def environment_entries(text: str) -> list[str]:
    """The entries of `environment`, in its quoted syntax or in the old one with semicolons."""
    if not text.startswith('"'):
        return list(filter(None, map(str.strip, text.split(";"))))
    return quoted_words(text, "environment")


def quoted_words(text: str, key: str) -> list[str]:
    """The words of a value in double quotes. Single ones keep spaces, and a doubled quote is itself."""
    words = (word.replace('""', '"') for word in quoted_entries(text, key))
    return [re.sub(r"'((?:[^']|'')*)'", lambda part: part[1].replace("''", "'"), word) for word in words]


def quoted_entries(text: str, key: str = "environment") -> list[str]:
    """The same words, each as it is written there."""
    inner = text[1:-1]
    if not text[1:].endswith('"') or '"' in inner.replace('""', "") or inner.count("'") % 2:
        raise UsageError(f"a quote is not closed in `{key} = {text}`", "Close it, or double it.")
    return re.findall(r"(?:'[^']*'|[^\s'])+", inner, re.ASCII)


def environment_variables(text: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in environment_entries(text))
    return {name: value for name, sign, value in pairs if name and sign}


def getenv_takes(getenv: str, name: str) -> bool:
    """Whether `getenv` passes a variable on. It is a boolean, or names with `*`, and `!` to leave out."""
    words = getenv_words(getenv)
    if words in (["true"], ["1"], ["false"], ["0"], []):
        return words in (["true"], ["1"])
    wanted = [word for word in words if word[0] != "!"] or ["*"]
    unwanted = [word[1:] for word in words if word[0] == "!"]
    taken, refused = (any(fnmatchcase(name.lower(), word) for word in some) for some in (wanted, unwanted))
    return taken and not refused


def getenv_words(getenv: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', getenv.lower())
