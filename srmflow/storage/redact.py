"""Takes credentials out of text that others wrote: a client's messages, a payload's output, a table."""

from __future__ import annotations

import re
from collections.abc import Iterable

from srmflow.storage.credentials import Credential, discover, s3_secrets

_SECRET = re.compile(
    r"eyJ[\w-]{8,}(\.[\w-]*)*"
    r"|(?i:(?<=authz=)|(?<=access_token=)|(?<=signature=))[^\s&]+|(?i:(?<=bearer ))\S{16,}"
)
_KEY_BODY = re.compile(r"(?<=PRIVATE KEY-----\n)(?:[A-Za-z0-9+/=]+\r?\n)+|^\S+\n(?=-----END )", re.MULTILINE)
_MAYBE_BASE64 = re.compile(r"^[A-Za-z0-9+/=]{40,}$|[\w-]{100,}", re.MULTILINE)
"""The end of a stream can begin inside a key or a token, and so show nothing else of it."""
_PEM_LINES = re.compile(r"^[A-Za-z0-9+/]{64}(?:\n[A-Za-z0-9+/]{64})+$", re.MULTILINE)
"""They are judged together, since a single line of a key or a certificate need not look random."""
_RUN_OF_A_KIND = re.compile(r"[a-z]+|[A-Z]+|[0-9]+")
_RUNS_IF_RANDOM = 0.4
"""For each character. Base64 has about 0.64, and even a path with mixed case has under 0.3."""
_CREDENTIAL = re.compile(
    r"""(?P<user>://[^\s/:@"]*:)[^\s/<"]+(?=@)|\beyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*"""
    r"|(?P<key>(?i:[?&][\w.-]{0,20}(?:authz|sig|signature|key|credential)="
    r"""|(?<![^\s?&;>"'])[\w.-]{0,30}(?:token|password|passwd|secret|api_?key)="""
    r"""|authorization: (?:bearer|basic) ))[^\s&<"'\\$][^\s&<"'\\]*"""
)
_HINT = re.compile(r"[=@]|eyJ|: [Bb]")
SECRET_WORD = "token|pass(word|wd|phrase)|secret|credentials?|(api|access|secret|private)_?key|(db|sql)_?pass"
"""Not any `pass` or `key`: experiments have reconstruction passes, and histograms have keys."""
_NAME_OF_A_SECRET = re.compile(f"({SECRET_WORD})$", re.IGNORECASE)
ISSUED_TOKEN = re.compile(r"(gh[pousr]_|github_pat_|glpat-|zteos64:)\S{20}|hf_[A-Za-z]{34}$|MDA[\w-]{100}")
"""Of GitHub, GitLab, EOS and Hugging Face, and macaroons."""


def is_secret(name: str, value: str) -> bool:
    """Whether a named value is a credential, by its name or its form.

    Randomness is no sign here: the names of datasets, such as TTTo2L2Nu_CP5, have as much.
    """
    if _NAME_OF_A_SECRET.search(name) and not re.fullmatch(r"[\d.]{0,5}", value):
        return True
    return bool(ISSUED_TOKEN.match(value)) or mask(value) != value


def mask(text: str) -> str:
    """Hides only what cannot be anything else, so it is safe on paths, JSON and HTML."""
    if not _HINT.search(text):
        return text
    return _CREDENTIAL.sub(lambda found: f"{found['user'] or found['key'] or ''}[redacted]", text)


def redact(text: str, credentials: Iterable[Credential] | None = None) -> str:
    """Also hides what may be a credential. `credentials` default to the user's."""
    if not text:
        return text
    text = _PEM_LINES.sub(_unless_plain, text)
    for credential in discover() if credentials is None else credentials:
        if credential.kind == "token" and credential.content:
            text = text.replace(credential.content, "[redacted]")
        elif credential.kind == "proxy":  # a line of it need not look random
            for line in _MAYBE_BASE64.findall(credential.content):
                text = text.replace(line, "[redacted]")
    for secret in s3_secrets():
        text = text.replace(secret, "[redacted]")
    text = _SECRET.sub("[redacted]", _KEY_BODY.sub("[redacted]\n", mask(text)))
    return _MAYBE_BASE64.sub(_unless_plain, text)


def _unless_plain(found: re.Match[str]) -> str:
    return "[redacted]" if _looks_random(found[0]) else found[0]


def _looks_random(text: str) -> bool:
    """Whether it looks like Base64. A hash has letters of one case, and a path or a name has words."""
    if text in (text.lower(), text.upper()):
        return False
    return len(_RUN_OF_A_KIND.findall(text)) >= _RUNS_IF_RANDOM * len(text)
