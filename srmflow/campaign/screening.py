"""Keeps credentials out of what the storage learns of a campaign. A file in doubt stays at home."""

import json
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from srmflow.storage.credentials import own_secrets
from srmflow.storage.redact import ISSUED_TOKEN, SECRET_WORD, is_secret, mask
from srmflow.tasks.members import hidden

REDACTED = "[redacted]"
_CREDENTIAL_FILES = (
    *("x509up*", "bt_u*", "krb5cc*", "id_rsa", "id_e*sa", "id_ed25519", ".netrc", ".pgpass"),
    *(".git-credentials", ".ssh", ".globus", ".aws", "*.keytab", "*.p12"),
)
_NAMES = (*_CREDENTIAL_FILES, "*token", "*token.txt", "*.use", "*.env", ".git", "*.pfx", "*.jks")
_WHOLE_KEY = re.compile(r"^-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----", re.MULTILINE)
_SECRET_VARIABLE = re.compile(
    r"""^(export +)?\w*(PASS|TOKEN|SECRET|KEY)\w*[ \t]*=[ \t]*["']?[^\s"'$/~]""", re.IGNORECASE | re.MULTILINE
)
_SECRET_IN_LINE = re.compile(rf"""((?:(?i:{SECRET_WORD})|[A-Z]_PASS|[A-Z]_KEY)["']?\s*[=:]\s*)\S+""")
_TOKEN_IN_LINE = re.compile(rf"\b(?:{ISSUED_TOKEN.pattern})[\w+/=-]*")
_NAMED_SECRET = re.compile(r"[\w.-]*(token|password|passwd|secret|api_?key)(\.txt|\.use)?", re.IGNORECASE)
_KEY = re.compile(r"PRIVATE KEY( BLOCK)?-----")
_WORD = "(?:token|password|passwd|secret|(?:api|access|secret)_?key)"
_ASSIGNED = re.compile(rf"""{_WORD}["']?\s*[=:,]\s*["']([^\s"'${{/]{{6,}})["']""", re.IGNORECASE)
_SETTING = re.compile(
    rf"""^[\w \t.-]*{_WORD}[ \t]*[=:][ \t]*[^\s"'`${{/~]{{6,}}\s*$""", re.IGNORECASE | re.MULTILINE
)
_SOURCE_CODE = (".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".jl", ".r")
"""Where a word without quotes is the name of a variable."""


def secrets_in(text: str) -> list[str]:
    """The secrets that `mask` cannot know: the user's own, and what follows a word such as `password`."""
    own = [secret for secret in own_secrets() if secret in text]
    return [*own, *_ASSIGNED.findall(text)]


def may_hold_credential(name: str, data: bytes) -> bool:
    if any(fnmatchcase(part, glob) for part in PurePosixPath(name).parts for glob in _NAMES):
        return True
    text = data.decode("latin-1")
    if not name.lower().endswith(_SOURCE_CODE) and _SETTING.search(text):
        return True
    return bool(_KEY.search(text) or secrets_in(text)) or mask(text) != text


def is_credential(name: str, data: bytes, own: Sequence[bytes]) -> bool:
    """Whether a file is plainly a credential. `own` are the user's proxy and token.

    It guesses less than `may_hold_credential`, since it is asked about other people's source code too.
    """
    path, text = PurePosixPath(name), data.decode("latin-1")
    if not text.strip():
        return False
    if any(secret in data for secret in own) or _WHOLE_KEY.search(text):
        return True
    if any(fnmatchcase(part, glob) for part in path.parts for glob in _CREDENTIAL_FILES):
        return True
    if path.name == ".env" or path.suffix == ".env":
        return bool(_SECRET_VARIABLE.search(text))
    return bool(_NAMED_SECRET.fullmatch(path.name)) and len(text.split()) == 1


def screened_text(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return mask(text)


def screened_line(line: str) -> str:
    """A line of the user's own script or settings, for a message or a report that they may pass on."""
    return _SECRET_IN_LINE.sub(rf"\1{REDACTED}", _TOKEN_IN_LINE.sub(REDACTED, mask(line)))


def screened_values(values: Mapping[str, str]) -> dict[str, str]:
    """A task's named values, for a table that is passed on. `mask` keeps the rest of an address."""
    return {
        name: REDACTED if is_secret(name, value) and mask(value) == value else mask(value)
        for name, value in values.items()
    }


def screened_json(text: str, secrets: Sequence[str]) -> Any:
    """Parse JSON. A string that holds a credential gives way to its digest, as it does in the ledger."""

    def screen(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: screen(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(screen, value))
        return hidden(value) if isinstance(value, str) and screened_text(value, secrets) != value else value

    return screen(json.loads(text))
