"""The user's X.509 proxy and bearer token: where they are, and until when they hold."""

from __future__ import annotations

import binascii
import functools
import json
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from srmflow.storage import x509
from srmflow.storage.s3_account import JOB_VARIABLE, find_account

Kind = Literal["proxy", "token", "keys"]
OWN_ONLY = "SRMFLOW_OWN_CREDENTIALS"
"""Set in a job that brought its credential. An access point may add a token that the storage would refuse."""

_SHARED_FOLDER = Path("/tmp")
_SHORTEST_SECRET = 12
"""A shorter S3 key, such as that of a test server, may be an ordinary word."""
_MAX_BYTES = 1 << 20
_TOKEN = re.compile(r"[!-~]+")  # wider than RFC 6750, since those of EOS hold `:` and `%`


@dataclass(frozen=True)
class Credential:
    kind: Kind
    path: Path | None
    """None for a token that is given in BEARER_TOKEN, and for S3 keys outside a job."""
    expires: float | None
    """None for an opaque token, and for a credential with a defect."""
    defect: str = ""
    """Why it cannot be used at all, such as "does not exist"."""
    content: str = field(default="", repr=False)
    """The secret itself."""

    @property
    def name(self) -> str:
        if self.kind == "keys":
            return "the set of S3 keys"
        return f"the {self.kind} {self.path or 'in BEARER_TOKEN'}"

    def problem(self, now: float | None = None) -> str:
        """A sentence on why it is of no use at that time, or "" if it holds."""
        if self.defect:
            return f"{self.name} {self.defect}"
        if self.expires is not None and self.expires <= (time.time() if now is None else now):
            return (
                f"{self.name} expired at {time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(self.expires))} UTC"
            )
        return ""


def discover() -> list[Credential]:
    """The proxy, then the token, read afresh. A file that the environment names is listed even if gone."""
    path = _named("X509_USER_PROXY") or _own(_SHARED_FOLDER / f"x509up_u{os.getuid()}")
    return [found for found in (path and _load("proxy", path), find_token()) if found]


def find_keys() -> Credential:
    """All that a job needs to reach S3. Not part of `discover`: only a campaign on S3 may take them along."""
    account = find_account()
    defect = f"cannot be used: {account.defect}" if account.defect else ""
    return Credential("keys", _named(JOB_VARIABLE), None, defect, account.as_text())


def s3_secrets() -> list[str]:
    return [secret for secret in find_account().secrets if len(secret) >= _SHORTEST_SECRET]


def own_secrets() -> list[str]:
    """The user's proxy, token and secret S3 keys, which must show nowhere."""
    return [*(one.content for one in discover() if one.content), *s3_secrets()]


def find_token() -> Credential | None:
    """The token that WLCG Bearer Token Discovery chooses. If that is of no use, HTCondor's may be."""
    found = _discovered_token()
    if found is not None and not found.problem():
        return found
    delivered = _delivered_token()
    return delivered if delivered and (found is None or not delivered.problem()) else found


def _discovered_token() -> Credential | None:
    if text := os.environ.get("BEARER_TOKEN", "").strip():
        return _parse("token", None, text)
    named = _named("BEARER_TOKEN_FILE")
    usual = [_own(one / f"bt_u{os.geteuid()}") for one in (_named("XDG_RUNTIME_DIR"), _SHARED_FOLDER) if one]
    tokens = (_load("token", path) for path in (named, *usual) if path)
    found = next((token for token in tokens if token.content), None)
    return found or (_load("token", named) if named else None)


def _delivered_token() -> Credential | None:
    if (folder := _named("_CONDOR_CREDS")) is None or os.environ.get(OWN_ONLY):
        return None
    paths = list(folder.glob("*.use"))
    token = _load("token", paths[0] if len(paths) == 1 else folder / "scitokens.use")
    return token if token.content else None


def _named(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).absolute() if value else None


def _own(path: Path) -> Path | None:
    """The path, if the file is the user's own. Anybody can put one under a well-known name in /tmp."""
    try:
        return path if path.is_file() and path.stat().st_uid == os.geteuid() else None
    except OSError:
        return None


def _load(kind: Kind, path: Path) -> Credential:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES).decode("latin-1").strip()
    except FileNotFoundError:
        return Credential(kind, path, None, "does not exist")
    except OSError as error:
        return Credential(kind, path, None, f"cannot be read ({error.strerror})")
    return _parse(kind, path, text) if text else Credential(kind, path, None, "is empty")


@functools.lru_cache(maxsize=4)
def _parse(kind: Kind, path: Path | None, text: str) -> Credential:
    try:
        expires = x509.expiry(text.encode("latin-1")) if kind == "proxy" else _token_expiry(_bare(text))
    except ValueError:
        return Credential(kind, path, None, f"is not a well-formed {kind}", text)
    return Credential(kind, path, expires, "", text if kind == "proxy" else _bare(text))


def _bare(text: str) -> str:
    """HTCondor's OAuth files wrap the token in JSON."""
    token = json.loads(text).get("access_token") if text.startswith("{") else text
    if not isinstance(token, str) or not _TOKEN.fullmatch(token):
        raise ValueError("not a bearer token")
    return token


def _token_expiry(token: str) -> float | None:
    """The `exp` claim of a JWT. Other tokens do not tell."""
    try:
        _, claims, _ = token.split(".")
        expires = float(
            json.loads(binascii.a2b_base64(claims.replace("-", "+").replace("_", "/") + "=="))["exp"]
        )
    except (ValueError, TypeError, KeyError, OverflowError):
        return None
    return expires if 0 <= expires < 1e11 else None
