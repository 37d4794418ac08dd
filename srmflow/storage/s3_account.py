"""The user's S3 keys, region, endpoint and CAs, from the variables and files that AWS's clients read.

No metadata address is ever asked, and no `credential_process` is run.
"""

from __future__ import annotations

import functools
import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

JOB_VARIABLE = "SRMFLOW_S3_KEYS"
"""In a job, names the plan's file with `Account.as_text`. It wins over the machine's own settings."""
_VARIABLES = {
    "aws_access_key_id": ("AWS_ACCESS_KEY_ID",),
    "aws_secret_access_key": ("AWS_SECRET_ACCESS_KEY",),
    "aws_session_token": ("AWS_SESSION_TOKEN",),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "endpoint_url": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "ca_bundle": ("AWS_CA_BUNDLE",),
}
_PRINTABLE = re.compile("[!-~]*")


@dataclass(frozen=True)
class Account:
    """With no keys, requests go unsigned, which is enough for a public bucket."""

    access_key: str = ""
    secret_key: str = field(default="", repr=False)
    session_token: str = field(default="", repr=False)
    region: str = ""
    endpoint: str = ""
    """Like https://objects.example.org, for addresses that name only a bucket."""
    authorities: str = field(default="", repr=False)
    """The certificates of further CAs, in PEM."""
    defect: str = ""
    """A sentence on why it cannot be used."""

    @property
    def secrets(self) -> list[str]:
        return [secret for secret in (self.secret_key, self.session_token) if secret]

    def as_text(self) -> str:
        return json.dumps(asdict(self))


def find_account() -> Account:
    """Read afresh, so that a file can be renewed while srmflow runs."""
    try:
        if path := os.environ.get(JOB_VARIABLE):
            return Account(**json.loads(_text(Path(path))))
        return _from_aws_settings()
    except OSError as error:
        return Account(defect=f"{error.filename} cannot be read ({error.strerror})")
    except (ValueError, TypeError) as error:
        return Account(defect=f"the S3 settings are malformed: {error}")


def _from_aws_settings() -> Account:
    given = {
        key: value
        for key, names in _VARIABLES.items()
        if (value := next(filter(None, (os.environ.get(name, "").strip() for name in names)), ""))
    }
    name = os.environ.get("AWS_PROFILE") or "default"
    config = _section("AWS_CONFIG_FILE", "~/.aws/config", name, f"profile {name}")
    credentials = _section("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", name)
    # The keys belong together, so all come from the first place that has one of them.
    places = (given, credentials, config)
    keys = next((one for one in places if one.keys() & {"aws_access_key_id", "aws_secret_access_key"}), {})
    access, secret, token = (keys.get(key, "") for key in list(_VARIABLES)[:3])
    rest = {**config, **credentials, **given}
    region, endpoint, bundle = (rest.get(key, "") for key in list(_VARIABLES)[3:])
    if name != "default" and not (keys or config):
        raise ValueError(f"AWS_PROFILE names the profile {name!r}, which no file has")
    if bool(access) != bool(secret):
        raise ValueError(f"the {'secret' if access else 'access'} key is missing")
    if not _PRINTABLE.fullmatch(access + token + region):
        raise ValueError("a key or the region holds a space or another odd character")
    return Account(
        access_key=access,
        secret_key=secret,
        session_token=token,
        region=region,
        endpoint=endpoint if "://" in endpoint or not endpoint else f"https://{endpoint}",
        authorities=_certificates(_text(Path(bundle).expanduser())) if bundle else "",
    )


def _section(variable: str, default: str, *names: str) -> dict[str, str]:
    path = Path(os.path.expanduser(os.environ.get(variable) or default))
    if not os.path.isfile(path):
        return {}
    sections = _sections(_text(path), path)
    return {key: value for name in names for key, value in sections.get(name, {}).items()}


@functools.lru_cache(maxsize=4)
def _sections(text: str, path: Path) -> dict[str, dict[str, str]]:
    import configparser  # most jobs never need it

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:  # its message would quote a line, which may be a key
        raise ValueError(f"{path} is not like `[default]`, followed by lines of `key = value`") from None
    return {name: dict(parser[name]) for name in parser.sections()}


@functools.lru_cache(maxsize=1)
def _certificates(text: str) -> str:
    """Without comments, and without a private key that the same file may hold."""
    found = re.findall("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----", text)
    if not found:
        raise ValueError("the file of AWS_CA_BUNDLE holds no certificate in PEM")
    return "\n".join(found)


def _text(path: Path) -> str:
    status = path.stat()
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=8)
def _read(path: Path, version: tuple[int, int, int]) -> str:
    return path.read_text("utf-8-sig", errors="replace")
