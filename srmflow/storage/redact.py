"""Takes credentials out of text that others wrote: a client's messages, a payload's output, a table."""

from __future__ import annotations

import re
from collections.abc import Iterable

from srmflow.storage.credentials import Credential, discover

# The end of a stream can begin inside a key or a token, so any long run of base64 counts as one.
_SECRET = re.compile(
    r"eyJ[\w-]{8,}(\.[\w-]*)*|^[A-Za-z0-9+/=]{40,}$|^\S+(?=\n-----END )|[\w-]{100,}"
    r"|(?i:(?<=authz=)|(?<=access_token=)|(?<=signature=))[^\s&]+|(?i:(?<=bearer ))\S{16,}",
    re.MULTILINE,
)
_LETTER = re.compile(r"[^\W_]")
"""Or a digit. A rule of dashes or equals signs has none."""
_CREDENTIAL = re.compile(
    r"""(?P<user>://[^\s/:@"]*:)[^\s/<"]+(?=@)|\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*"""
    r"|(?P<key>(?i:[?&][\w.-]{0,20}(?:authz|sig|signature|key|credential)="
    r"""|(?<![^\s?&;>"'])[\w.-]{0,30}(?:token|password|passwd|secret|api_?key)="""
    r"""|authorization: (?:bearer|basic) ))[^\s&<"'\\$][^\s&<"'\\]*"""
)
_HINT = re.compile(r"[=@]|eyJ|: [Bb]")


def mask(text: str) -> str:
    """Hides only what cannot be anything else, so it is safe on paths, JSON and HTML."""
    if not _HINT.search(text):
        return text
    return _CREDENTIAL.sub(lambda found: f"{found['user'] or found['key'] or ''}[redacted]", text)


def redact(text: str, credentials: Iterable[Credential] | None = None) -> str:
    """Also hides what may be a credential. `credentials` default to the user's."""
    if not text:
        return text
    for credential in discover() if credentials is None else credentials:
        if credential.kind == "token" and credential.content:
            text = text.replace(credential.content, "[redacted]")
    return _SECRET.sub(lambda found: "[redacted]" if _LETTER.search(found[0]) else found[0], mask(text))
