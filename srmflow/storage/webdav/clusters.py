"""Listings through a redirector. One data server answers, and it knows only its own disk.

That is the whole folder only if the servers share a file system. So a second one is asked too, until some
file has shown on both. A front host may also send each path to the one server that owns it, as EOS's does.
So servers count as a cluster only once they were named for the same path, or hold the same folder.
"""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Callable, NamedTuple
from urllib.parse import urlsplit

from srmflow.storage.backend import FOLDER, Listing
from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.http.session import Response
from srmflow.storage.urls import server_of

_ASKS, _MOST_ASKS, _SECONDS = 12, 400, 2.0
"""A redirector that names one data server so often, or so long, is taken to have no other.

It may go on naming the one that has had the least work, until that one has caught up.
"""
_LISTINGS = 4


class View(NamedTuple):
    """A folder as one server shows it."""

    listing: Listing | None
    """None if it is absent."""
    url: str

    def names(self) -> set[str]:
        """With "" for the folder itself."""
        return {"", *self.listing.names} if self.listing else set()

    def files(self) -> set[str]:
        return {name for name, size, _ in zip(*self.listing or ((), (), ())) if size != FOLDER}


class Clusters:
    def __init__(self, view: Callable[[str], View], ask_front: Callable[[str], Response]) -> None:
        """`view` lists a folder through redirects. `ask_front` asks about a path, and follows none."""
        self._view, self._ask_front = view, ask_front
        self._lock = threading.Lock()
        self._unproven: dict[str, set[str]] = {}
        """By redirector, the data servers to compare. Empty for a server whose listings are whole."""
        self._named: dict[str, set[str]] = {}
        """By redirector, the servers that it has named, as long as that was never two for the same path."""

    def listing(self, url: str) -> Listing | None:
        """A folder's entries, or None if it is absent. PARTIAL if each server lists only its own disk."""
        front, first = server_of(url), self._view(url)
        if first.listing and server_of(first.url) == front:
            return first.listing
        servers = self._servers_to_compare(url, server_of(first.url))
        if servers and server_of(first.url) == front:  # a redirector remembers a miss for too long
            with suppress(Trouble):
                first = self._view(min(servers) + urlsplit(url).path)
        for server in servers - {server_of(first.url)}:
            is_cluster = front not in self._named
            second = self._second(url, server, first, insist=is_cluster)
            if second.listing is None and not is_cluster:
                continue
            if first.files() & second.files() and server_of(first.url) != server_of(second.url):
                self._unproven[front] = set()
                self._named.pop(front, None)
                break
            if first.names() != second.names() and _differ(first, second, self._view(first.url)):
                raise Trouble(Fault.PARTIAL, "it redirects to data servers that each list their own disk")
        return first.listing

    def _servers_to_compare(self, url: str, seen: str) -> set[str]:
        """The data servers behind the server of `url`, unless there is no need to compare them."""
        with self._lock:
            if (front := server_of(url)) not in self._unproven:
                self._unproven[front] = self._discover(url)
                if len(self._unproven[front]) < 2:
                    self._named[front], self._unproven[front] = self._unproven[front], set()
            if (named := self._named.get(front)) is not None and seen != front:
                named.add(seen)
                if len(named) > 1:
                    self._unproven[front] = set(named)
            return self._unproven[front]

    def _discover(self, url: str) -> set[str]:
        """The data servers that are named for the topmost folder, which the most of them have."""
        front, parts = server_of(url), urlsplit(url).path.strip("/").split("/")
        servers: set[str] = set()
        for depth in range(1, len(parts) + 1):
            folder = "/".join([front, *parts[:depth], ""])
            until = time.monotonic() + _SECONDS
            for ask in range(_MOST_ASKS):
                # XRootD's way to ask for another host. If there is none, its answer is no redirect.
                avoid = f"?tried={urlsplit(min(servers)).hostname}" if ask == 1 else ""
                reply = self._ask_front(folder + avoid)
                if server_of(reply.redirect() or front) != front:
                    servers.add(server_of(reply.redirect()))
                elif not avoid:
                    break
                if len(servers) > 1:
                    return servers
                if ask >= _ASKS and time.monotonic() > until:
                    break
            if reply.status in (207, 401, 405) or reply.redirect():
                break
        return servers

    def _second(self, url: str, server: str, first: View, *, insist: bool) -> View:
        """The folder as another data server shows it, through the redirector if it wants a grant."""
        with suppress(Trouble):
            return self._view(server + urlsplit(url).path)
        if not insist:
            return View(None, server)
        views = (self._view(url) for _ in range(_LISTINGS))
        return next((view for view in views if server_of(view.url) != server_of(first.url)), first)


def _differ(before: View, other: View, after: View) -> bool:
    """Whether two servers differ in a way that a change of the folder meanwhile does not explain."""
    return not before.names() & after.names() <= other.names() <= before.names() | after.names()
