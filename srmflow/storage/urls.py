"""Storage addresses: the spellings that people use, and the URL of a path below one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from srmflow.errors import UsageError

SCHEMES = ("srm", "root", "roots", "davs", "dav", "https", "http", "gsiftp", "s3", "file")
_ALIASES = {"xroot": "root", "xroots": "roots"}
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]*):(/+)(.*)", re.DOTALL)
_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(?::(\d{1,5}))?")
_LOGIN = re.compile(r"[\w.-]{1,32}@", re.ASCII)
"""A login name with no password. XRootD and GridFTP take one, and it is no secret."""
_WITH_QUERY = ("root", "dav", "http")
_SECRET_KEY = re.compile(
    r"(?i)auth|token|secret|passw|pwd|credential|cookie|jwt|^(sig|key|code)$|signature|api.?key"
)
_OTHER_WAY = "Give credentials through X509_USER_PROXY or BEARER_TOKEN_FILE."
_SAFE = "/~+=,@:"


def is_absolute(location: str) -> bool:
    return location.startswith("/") or _URL.match(location) is not None


def is_local(url: str) -> bool:
    return url.startswith("/")


def is_s3(url: str) -> bool:
    return url.startswith("s3://")


def scheme_of(url: str) -> str:
    return url.partition(":")[0]


def server_of(url: str) -> str:
    """Such as `root://se.example.org:1094`. Nothing for a local path."""
    return "" if is_local(url) else "/".join(url.split("/", 3)[:3])


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def by_server(urls: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for url in dict.fromkeys(urls):
        groups.setdefault(server_of(url), []).append(url)
    return list(groups.values())


def join(url: str, path: str) -> str:
    """The URL of `path` below `url`. Local paths are taken literally; grid URLs are percent-encoded."""
    if not path:
        return url
    literal, (url, query) = url.startswith(("/", "file:")), split_query(url)
    return url + ("" if url.endswith("/") else "/") + (path if literal else quote(path, safe=_SAFE)) + query


def split_query(url: str) -> tuple[str, str]:
    """The address, and its query with the `?`. SRM's `?SFN=` is part of the address."""
    if "?" not in url or not url.startswith(_WITH_QUERY):
        return url, ""
    address, mark, query = url.partition("?")
    return address, mark + query


def resolve(text: str, base: Path) -> str:
    """Like `normalise`, but a folder may also start at `base` or at `~`."""
    text = text.strip()
    if _URL.match(text):
        return normalise(text)
    if re.match(r"[\w.-]+:", text):
        raise UsageError(
            "the address lacks its protocol or its slashes", "Write it like root://se.example.org//path."
        )
    check_characters(text, grid=False)
    return os.path.normpath(base / os.path.expanduser(text))


def normalise(text: str, *, query: bool = False) -> str:
    """The one spelling of an absolute address: a grid URL, or a local path for `file://` and folders.

    With `query`, it may have one that holds no secret, as the address of an input may.
    """
    text = text.strip()
    if text.startswith("/"):
        return _tidy(text)
    match = _URL.fullmatch(text)
    if match is None:
        raise UsageError("the address is neither a URL nor an absolute path")
    scheme, slashes, rest = match.groups()
    scheme = _ALIASES.get(scheme.lower(), scheme.lower())
    if scheme not in SCHEMES:
        raise UsageError(f"unknown protocol {scheme}://", f"Use one of {', '.join(SCHEMES)}, or a folder.")
    if scheme == "file":
        return _tidy("/" + (rest.removeprefix("localhost/") if len(slashes) == 2 else rest))
    if scheme == "s3":
        rest = _with_host_and_bucket(rest)
    rest = re.sub(r"\\([?=&])", r"\1", rest)  # a shell script escapes these
    if not (query and scheme.startswith(_WITH_QUERY)):
        return _grid_url(scheme, rest)
    rest, _, options = rest.partition("?")
    return _grid_url(scheme, rest) + _harmless_query(options)


def _with_host_and_bucket(rest: str) -> str:
    """An s3 address with its host, which has a dot or a port, or else comes from AWS_ENDPOINT_URL."""
    from srmflow.storage.s3_account import find_account

    first, _, path = rest.partition("/")
    if not re.search("[.:]|^localhost$", first):
        account = find_account()
        if not (host := account.endpoint.partition("://")[2].strip("/")):
            raise UsageError(
                account.defect or f"the address s3://{first} names a bucket, and no server",
                "Write s3://objects.example.org/BUCKET/PATH, or set AWS_ENDPOINT_URL.",
            )
        return f"{host}/{rest}"
    if not path.strip("/."):
        raise UsageError("the s3:// address names no bucket", "Write s3://objects.example.org/BUCKET/PATH.")
    return rest


def _harmless_query(options: str) -> str:
    keys = (unquote(option.partition("=")[0]) for option in re.split("[&;]", options))
    if any(map(_SECRET_KEY.search, keys)) or re.search(r"eyJ[\w-]{8}|(?i:bearer)|[\w-]{100}", options):
        raise UsageError("the URL holds a secret in its `?` query", _OTHER_WAY)
    return "?" + quote(options, safe=_SAFE + "&;%!*()") if options else ""


def _grid_url(scheme: str, rest: str) -> str:
    host, _, path = rest.partition("/")
    service = login = ""
    if scheme.startswith(("root", "gsiftp")) and (found := _LOGIN.match(host)):
        login, host = found[0], host[found.end() :]
    if scheme == "srm" and (found := re.fullmatch(r"([^?]*)\?SFN=(.*)", path, re.IGNORECASE)):
        service, path = f"/{found[1]}?SFN=", found[2]
    # The URL is not quoted back in these two errors, since it may hold a secret.
    if "@" in host or "?" in host + path:
        raise UsageError(
            "a storage URL may hold no user name, password or `?` query (but SRM's `?SFN=`)",
            _OTHER_WAY,
        )
    if not (found := _HOST.fullmatch(host)) or not 0 < int(found[2] or 1) < 1 << 16:
        raise UsageError(
            f"the {scheme}:// URL has no valid host and port", f"Write {scheme}://host.example.org/path."
        )
    path = _tidy("/" + unquote(path))
    check_characters(path, grid=True)
    extra_slash = "/" if scheme.startswith("root") else ""
    return f"{scheme}://{login}{host.lower()}{service}{extra_slash}{quote(path, safe=_SAFE)}"


def _tidy(path: str) -> str:
    return "/" + "/".join(part for part in path.split("/") if part not in ("", "."))


def check_characters(path: str, *, grid: bool) -> None:
    """Refuse what some protocol would store under another name."""
    bad = re.search(r"[^ -~]|[?#;\\]" if grid else r"[\x00-\x1f\x7f]", path)
    if bad:
        raise UsageError(
            f"the path {path!r} holds {bad[0]!r}, which the storage cannot keep faithfully",
            "Use printable ASCII without `?`, `#`, `;` and `\\`.",
        )


def relative_path(text: str, *, grid: bool = False) -> str:
    """A tidy path that stays below its root. A final slash, which marks a folder, is kept."""
    if is_absolute(text) or ".." in text.split("/"):
        raise UsageError(f"the path {text!r} leaves its root", "Write a relative path without `..`.")
    check_characters(text, grid=grid)
    path = _tidy(text)[1:]
    if not path:
        raise UsageError(f"the path {text!r} names nothing", "Name a file or a folder.")
    return f"{path}/" if text.endswith("/") else path
