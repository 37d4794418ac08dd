"""Keeps credentials out of what the storage learns of a campaign. A file in doubt stays at home."""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from srmflow.storage.credentials import discover
from srmflow.storage.redact import mask
from srmflow.tasks.members import hidden

REDACTED = "[redacted]"
_NAMES = (
    *("x509up*", "bt_u*", "krb5cc*", "id_rsa", "id_e*sa", "id_ed25519", "*token", "*.use"),
    *(
        ".netrc",
        ".pgpass",
        ".env",
        "*.env",
        "*token.txt",
        ".git",
        ".git-credentials",
        ".ssh",
        ".globus",
        ".aws",
    ),
    *("*.keytab", "*.p12", "*.pfx", "*.jks"),
)
_KEY = re.compile(r"PRIVATE KEY( BLOCK)?-----")
_WORD = "(?:token|password|passwd|_pass|secret|(?:api|access|secret)_?key)"
_ASSIGNED = re.compile(
    rf"""{_WORD}["']?\s*[=:,]\s*["']([^\s"'${{/]{{6,}})["']""",
    re.IGNORECASE,
)
_SETTING = re.compile(
    rf"""^[\w \t.-]*{_WORD}[ \t]*[=:][ \t]*[^\s"'`${{/~]{{6,}}\s*$""", re.IGNORECASE | re.MULTILINE
)
_SOURCE_CODE = (".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".jl", ".r")
"""Where a word without quotes is the name of a variable."""


def secrets_in(text: str) -> list[str]:
    """Those that `mask` cannot know: the user's own, and what is quoted after a word such as `password`."""
    own = [one.content for one in discover() if one.content and one.content in text]
    return [*own, *_ASSIGNED.findall(text)]


def may_hold_credential(name: str, data: bytes) -> bool:
    if any(fnmatchcase(part, glob) for part in PurePosixPath(name).parts for glob in _NAMES):
        return True
    text = data.decode("latin-1")
    if not name.lower().endswith(_SOURCE_CODE) and _SETTING.search(text):
        return True
    return bool(_KEY.search(text) or secrets_in(text)) or mask(text) != text


def screened_text(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return mask(text)


def screened_json(text: str, secrets: Sequence[str]) -> Any:
    """A string that holds a credential gives way to its digest, as it does in the ledger."""

    def screen(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: screen(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(screen, value))
        return hidden(value) if isinstance(value, str) and screened_text(value, secrets) != value else value

    return screen(json.loads(text))
