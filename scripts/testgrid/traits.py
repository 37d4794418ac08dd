"""Rules for a `Front`: what sites that we cannot run are known to do, and faults on demand."""

import json
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from testgrid.front import Call, Reply, Reset, Rule

DISCOVERY = "/.well-known/wlcg-tape-rest-api"


def refuse(methods: str, status: int, path: str = "") -> Rule:
    return lambda call: (
        Reply(status) if call.method in methods.split() and re.search(path, call.path) else None
    )


def tape_discovery(endpoint: str) -> Rule:
    text = json.dumps({"sitename": "test", "endpoints": [{"uri": endpoint, "version": "v1"}]}).encode()
    return lambda call: Reply(200, body=text) if call.path == DISCOVERY else None


def eos(call: Call) -> Reply | None:
    """In front of a server that makes no parent folders."""
    if call.path == DISCOVERY:
        return Reply(500)
    if call.method == "PROPFIND" and "Depth" not in call.headers:
        return Reply(400)
    if call.method == "MOVE" and (reply := call.forward()):
        return Reply(409) if reply.status == 404 else reply
    return None


def omit(name: str) -> Rule:
    """As EOS does with an entry whose stat fails. `name` is a pattern."""

    def rule(call: Call) -> Reply | None:
        if call.method != "PROPFIND" or call.headers["Depth"] == "0":
            return None
        reply = call.forward()
        entry = rf"(?s)<D:response[^>]*>\s*<D:href>[^<]*{name}.*?</D:response>"
        return replace(reply, body=re.sub(entry.encode(), b"", reply.body))

    return rule


def folder_alone(path: str, times: int) -> Rule:
    """As dCache answers a listing that fails: with the folder and none of its entries, so many times."""
    left = iter(range(times))

    def rule(call: Call) -> Reply | None:
        is_listing = call.method == "PROPFIND" and call.headers["Depth"] == "1"
        if is_listing and re.search(path, call.path) and next(left, None) is not None:
            call.headers.replace_header("Depth", "0")
            return call.forward()
        return None

    return rule


def no_listing(call: Call) -> Reply | None:
    """As for a token that may create but not read folders."""
    return Reply(403) if call.method == "PROPFIND" and call.headers["Depth"] != "0" else None


def object_store(call: Call) -> Reply | None:
    """No folders, and no rename."""
    if call.method == "PROPFIND":
        reply = call.forward()
        return Reply(404) if reply.status == 301 or b"collection" in reply.body else reply
    return Reply(501) if call.method == "MOVE" else None


@dataclass
class RateLimit:
    """As dCache's: 429 beyond so many requests a second."""

    per_second: int
    refused: int = 0
    _counts: Counter[int] = field(default_factory=Counter)

    def __call__(self, call: Call) -> Reply | None:
        self._counts[second := int(time.monotonic())] += 1
        if self._counts[second] <= self.per_second:
            return None
        self.refused += 1
        return Reply(429)


@dataclass
class TapeService:
    """The WLCG tape REST API under /tape. `cold` has the paths that are only on tape."""

    cold: set[str]
    waits: bool = False
    """Whether a read of one hangs, or else is refused."""
    most: int = 500
    """A request to stage more files is refused, as dCache does."""
    _requests: list[list[str]] = field(default_factory=list)

    def __call__(self, call: Call) -> Reply | None:
        if call.method == "GET" and unquote(call.path) in self.cold:
            if self.waits:
                call.hang()
            return Reply(403)
        answer: object
        if call.path == "/tape/archiveinfo":
            asked = json.loads(call.read())["paths"]
            answer = [{"path": path, "locality": self._locality(path)} for path in asked]
        elif call.path == "/tape/stage":
            asked = [file["path"] for file in json.loads(call.read())["files"]]
            if len(asked) > self.most:
                return Reply(403)
            self._requests.append(asked)
            answer = {"requestId": str(len(self._requests) - 1)}
        elif call.path.startswith("/tape/stage/"):
            asked = self._requests[int(call.path.rpartition("/")[2])]
            answer = {"files": [{"path": path, "onDisk": path not in self.cold} for path in asked]}
            self.cold -= set(asked)
        else:
            return None
        return Reply(201 if call.path == "/tape/stage" else 200, body=json.dumps(answer).encode())

    def _locality(self, path: str) -> str:
        recalled = any(path in request for request in self._requests)
        return "TAPE" if path in self.cold else "DISK_AND_TAPE" if recalled else "DISK"


@dataclass
class Fault:
    """Hits the first request with this method whose path matches."""

    kind: str
    """hang, reset, lose-reply, cut, flip, or a status"""
    method: str
    path: str
    hit: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, call: Call) -> Reply | None:
        if call.method != self.method or not re.search(self.path, call.path) or not self.hit.acquire(False):
            return None
        if self.kind.isdigit():
            return Reply(int(self.kind))
        if self.kind == "hang":
            call.hang()
        if self.kind == "lose-reply":
            call.forward()
        if self.kind in ("reset", "lose-reply"):
            raise Reset
        if call.method == "PUT":
            call.body = call.read()[:-1] if self.kind == "cut" else _flipped(call.read())
            return call.forward()
        reply = call.forward()
        return replace(reply, cut=True) if self.kind == "cut" else replace(reply, body=_flipped(reply.body))


def _flipped(data: bytes) -> bytes:
    return data[:-1] + bytes([data[-1] ^ 1])
