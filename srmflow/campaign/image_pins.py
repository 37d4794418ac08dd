"""Turns an image's tag, which can move, into the address of the image that it means today."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

from srmflow.campaign.remembered import recall, remember
from srmflow.errors import UsageError

_TAGGED = re.compile(
    r"(?P<name>(?:docker|oras)://(?:(?P<host>localhost|[^/@]+[.:][^/@]+)/)?(?P<path>[^:@]+))"
    r"(?::(?P<tag>[^:@/]+))?"
)
_DOCKER_HUB = "registry-1.docker.io"
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_SECONDS = 10
_LARGEST_ANSWER = 4 << 20
_log = logging.getLogger(__name__)


def has_tag(address: str) -> bool:
    """Whether it names an image of a registry by anything but its digest."""
    return bool(_TAGGED.fullmatch(address))


def pin(address: str) -> str:
    """The address with a digest in place of its tag, or the version of a file on the web.

    If the server does not answer, this is its last answer, or else empty. So it is for any other address.
    """
    tagged = _TAGGED.fullmatch(address)
    if not (tagged or address.startswith(("http://", "https://"))):
        return ""
    try:
        found = f"{tagged['name']}@{_digest(tagged)}" if tagged else _version_of_file(address)
    except (OSError, ValueError) as error:
        found = recall(f"image {address}")
        instead = f" It is taken to be {found}, as before." if found else ""
        _log.warning("warning: cannot ask which image %s is: %s.%s", address, error, instead)
    remember(f"image {address}", found)
    return found


def require_pinned(address: str) -> None:
    """Refuse an address that still has a tag. Jobs that pulled by it could get several images."""
    if address.startswith("library://") and not re.search(r":sha256\.[0-9a-f]{64}$", address):
        raise UsageError(
            f"environment.container: srmflow cannot ask a library which image {address} is",
            f"Write `sha256.DIGEST` in place of its tag. Or run `apptainer build image.sif {address}`, "
            "and name that file.",
        )
    if tagged := _TAGGED.fullmatch(address):
        raise UsageError(
            f"environment.container: the registry did not say which image {address} is",
            f"Correct the address, or write it as {tagged['name']}@sha256:DIGEST. "
            f"Or run `apptainer build image.sif {address}`, and name that file.",
        )


def _digest(image: re.Match[str]) -> str:
    host, path = image["host"] or "docker.io", image["path"]
    if host in ("docker.io", "index.docker.io"):
        host, path = _DOCKER_HUB, path if "/" in path else f"library/{path}"
    plain = re.fullmatch(r"(localhost|127\.0\.0\.1)(:\d+)?", host) or os.environ.get("APPTAINER_NOHTTPS")
    url = f"{'http' if plain else 'https'}://{host}/v2/{path}/manifests/{image['tag'] or 'latest'}"
    headers = {"Accept": ", ".join(_MANIFESTS)}
    try:
        answer, _ = _ask("HEAD", url, headers)  # registries count only a GET as a pull
    except HTTPError as refusal:
        if refusal.code != 401:
            raise
        headers["Authorization"] = f"Bearer {_guest_token(refusal.headers['WWW-Authenticate'] or '', path)}"
        answer, _ = _ask("HEAD", url, headers)
    digest = answer["Docker-Content-Digest"] or ""
    if re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
        return digest
    return f"sha256:{hashlib.sha256(_ask('GET', url, headers)[1]).hexdigest()}"


def _guest_token(challenge: str, path: str) -> str:
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    if not (challenge.lower().startswith("bearer") and re.match(r"https?://", fields.get("realm", ""))):
        raise ValueError("the registry wants a login")
    query = urlencode({"service": fields.get("service", ""), "scope": f"repository:{path}:pull"})
    answer = json.loads(_ask("GET", f"{fields['realm']}?{query}", {})[1])
    return str(answer.get("token") or answer.get("access_token"))


def _version_of_file(url: str) -> str:
    answer = _ask("HEAD", url, {})[0]
    return str(answer["ETag"] or answer["Last-Modified"] or answer["Content-Length"] or "")


def _ask(method: str, url: str, headers: Mapping[str, str]) -> tuple[Any, bytes]:
    """The answer's headers and body."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    try:
        with urlopen(Request(url, headers=dict(headers), method=method), timeout=_SECONDS) as answer:
            return answer.headers, answer.read(_LARGEST_ANSWER)
    except HTTPError as error:
        error.close()
        raise
    except HTTPException as error:
        raise ValueError(repr(error)) from None
