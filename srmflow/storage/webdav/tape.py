"""The WLCG tape REST API: which files are only on tape, and requests to bring them to disk."""

from __future__ import annotations

import io
import json
import posixpath
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from srmflow.storage.backend import RECALL_SECONDS, Recall
from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.http.connection import Deadline, HttpRequest
from srmflow.storage.http.session import HttpSession, is_usable
from srmflow.storage.urls import server_of

BRIEF_SECONDS = 5.0
_USUAL_SECONDS = 30.0
_REST_SECONDS = 600
_PATHS_A_REQUEST = 1000
_LONGEST_ANSWER = 16 << 20
_PLACEHOLDER = re.compile(r"(.*\.)?example\.(org|com|net)")
"""Some packages ship a discovery file that names such a host, and sites without tape leave it so."""


class Tape:
    def __init__(self, session: HttpSession, timeout: float) -> None:
        self._session, self._timeout = session, min(timeout, _USUAL_SECONDS)
        self._lock = threading.RLock()
        self._endpoints: dict[str, str] = {}
        self._failed: dict[str, float] = {}

    def endpoint(self, url: str, seconds: float | None = None) -> str:
        """The address of the server's tape service, or nothing if it has none."""
        with self._lock:
            if (server := server_of(url)) not in self._endpoints:
                self._endpoints[server] = self._discover(server, seconds)
            return self._endpoints[server]

    def holds(self, url: str) -> bool:
        """Whether a file is only on tape, asked briefly. A server that fails that is not asked again soon."""
        with self._lock:
            if time.monotonic() < self._failed.get(server_of(url), 0):
                return False
            try:
                return bool(self.offline([url], False, min(BRIEF_SECONDS, self._timeout)))
            except Trouble:
                self._failed[server_of(url)] = time.monotonic() + _REST_SECONDS
                return False

    def offline(self, urls: Sequence[str], copies: bool, seconds: float | None = None) -> list[str]:
        wanted, found = ("TAPE", "DISK_AND_TAPE") if copies else ("TAPE",), set()
        if not (endpoint := self.endpoint(urls[0], seconds)):
            return []
        for start in range(0, len(urls), _PATHS_A_REQUEST):
            paths = list(map(_path, urls[start : start + _PATHS_A_REQUEST]))
            with self._answer(f"{endpoint}/archiveinfo", {"paths": paths}, seconds) as files:
                found |= {_tidy(file["path"]) for file in files or () if file.get("locality") in wanted}
        return [url for url in urls if _path(url) in found]

    def recall(self, urls: Sequence[str]) -> str:
        if not (endpoint := self.endpoint(urls[0])):
            return ""
        files = [{"path": _path(url), "diskLifetime": f"PT{RECALL_SECONDS}S"} for url in urls]
        with self._answer(f"{endpoint}/stage", {"files": files}) as answer:
            return str(answer["requestId"])

    def poll(self, urls: Sequence[str], token: str) -> list[Recall]:
        if not token:
            return [Recall.ONLINE] * len(urls)
        with self._answer(f"{self.endpoint(urls[0])}/stage/{quote(token, safe='')}") as answer:
            states = {_tidy(file["path"]): _state(file) for file in answer["files"]} if answer else {}
        return [states.get(_path(url), Recall.FAILED) for url in urls]

    def _discover(self, server: str, seconds: float | None) -> str:
        """Ask for the tape service's address. Servers without one answer in many ways, 500 among them."""
        request = HttpRequest("GET", f"{server}/.well-known/wlcg-tape-rest-api")
        with self._session.open(request, Deadline(seconds or self._timeout)) as response:
            if response.status in (502, 503, 504):
                raise response.trouble()
            text = response.content(_LONGEST_ANSWER) if response.status == 200 else b""
        try:
            offered = {one["version"]: one for one in json.loads(text)["endpoints"]}
            uri = str((offered.get("v1") or offered["v0"])["uri"])
        except (ValueError, KeyError, TypeError, RecursionError):
            return ""
        is_real = is_usable(uri) and not _PLACEHOLDER.fullmatch(urlsplit(uri).hostname or "")
        return uri.rstrip("/") if is_real else ""

    @contextmanager
    def _answer(self, url: str, question: object = None, seconds: float | None = None) -> Iterator[Any]:
        """The service's JSON, or None for a 404. An answer of the wrong shape may fail in the block."""
        request = HttpRequest("GET", url)
        if question:
            body = io.BytesIO(json.dumps(question).encode())
            request = HttpRequest("POST", url, {"Content-Type": "application/json"}, body)
        with self._session.open(request, Deadline(seconds or self._timeout)) as response:
            response.require(200, 201, 404)
            text = b"null" if response.status == 404 else response.content(_LONGEST_ANSWER)
        try:
            yield json.loads(text)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise Trouble(Fault.TRANSIENT, "the answer of its tape service is malformed") from None


def _state(file: Any) -> Recall:
    if file.get("onDisk") or file.get("state") == "COMPLETED":
        return Recall.ONLINE
    return (
        Recall.FAILED if file.get("error") or file.get("state") in ("FAILED", "CANCELLED") else Recall.WAITING
    )


def _path(url: str) -> str:
    return _tidy(unquote(urlsplit(url).path))


def _tidy(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
