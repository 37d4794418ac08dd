"""The calls to gfal2. They run in the child: see `child/server.py`."""

import contextlib
import errno
import itertools
import math
import os
import queue
import re
import stat
import threading
import time
from array import array
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import gfal2

ENTRIES_PER_PART = 10000
XROOTD_GIVES_UP_SECONDS = 59
MANIFEST_SECONDS, OTHER_FOLDER_SECONDS = 0.25, 15
TIMEOUTS = (
    ("CORE", "NAMESPACE_TIMEOUT"),
    ("CORE", "CHECKSUM_TIMEOUT"),
    ("SRM PLUGIN", "CONN_TIMEOUT"),
    ("SRM PLUGIN", "OPERATION_TIMEOUT"),
    ("GRIDFTP PLUGIN", "OPERATION_TIMEOUT"),
    ("HTTP PLUGIN", "OPERATION_TIMEOUT"),
)
NO_SUCH_ATTRIBUTE = (errno.ENODATA, errno.ENOSYS, errno.ENOTSUP)
CONTEXTS_LOCK = threading.Lock()  # creating and freeing a context changes global state in Globus


def new_context() -> Any:
    context = gfal2.creat_context()
    context.set_opt_boolean("HTTP PLUGIN", "RETRIEVE_BEARER_TOKEN", False)
    context.set_opt_integer("CORE", "COPY_BUFFERSIZE", 2 << 20)
    if "X509_USER_PROXY" in os.environ:  # for the HTTP doors of an SRM server
        for key in ("CERT", "KEY"):
            context.set_opt_string("X509", key, os.environ["X509_USER_PROXY"])
    return context


def cache_key(url: str) -> str:
    return re.sub("/+", "/", unquote(url)).rstrip("/")


@contextlib.contextmanager
def local_url(path: str) -> "Iterator[str]":
    """The xrootd plugin decodes `%` and cuts at `?`, so an unusual path is reached through a descriptor."""
    if re.fullmatch(r"[A-Za-z0-9/._+-]+", path):
        yield "file://" + path
        return
    folder, name = os.path.split(path)
    target, rest = (path, "") if os.path.exists(path) else (folder, "/" + name)
    descriptor = os.open(target, os.O_RDONLY)
    try:
        yield f"file:///proc/self/fd/{descriptor}{rest}"
    finally:
        os.close(descriptor)


def describe(error: Any) -> "list[Any]":
    if isinstance(error, gfal2.GError):
        return [error.code, error.message]
    return [getattr(error, "errno", None) or 0, f"{type(error).__name__}: {error}"]


def read_bytes(file: Any, size: int) -> Any:
    try:
        return file.read(size).encode()
    except UnicodeDecodeError as error:
        return error.object


def open_xrootd_folder(context: Any, url: str) -> "Callable[[], Any]":
    """The folder's `readpp`, once the server has answered.

    The plugin sleeps for a minute if the answer comes just as it begins to wait, which is common for a
    small folder. So a listing that takes far longer than its opening did is asked for once more.
    """
    answers: queue.Queue[Any] = queue.Queue()

    def wait_for_answer(folder: Any) -> None:
        try:
            started = -math.inf
            first = (None, None)
            # After a minute without an answer, it reports the end of the folder and no error.
            while first[0] is None and time.monotonic() - started > XROOTD_GIVES_UP_SECONDS:
                started, first = time.monotonic(), folder.readpp()
            answers.put(itertools.chain([first], iter(folder.readpp, None)).__next__)
        except Exception as error:
            answers.put(error)

    def ask() -> float:
        started = time.monotonic()
        threading.Thread(target=wait_for_answer, args=(context.opendir(url),), daemon=True).start()
        return time.monotonic() - started

    usual = MANIFEST_SECONDS if "/_srmflow" in url else OTHER_FOLDER_SECONDS
    try:
        answer = answers.get(timeout=usual + 10 * ask())
    except queue.Empty:
        ask()
        answer = answers.get()
    if isinstance(answer, Exception):
        raise answer
    return answer  # type: ignore[no-any-return]


class Client:
    """One gfal2 context, with its connections, for one call at a time."""

    def __init__(self) -> None:
        with CONTEXTS_LOCK:
            self.context = new_context()
        self.cached: set[str] = set()
        self.listed: set[str] = set()

    def call(self, operation: str, seconds: int, arguments: "list[Any]", part: "Callable[..., None]") -> Any:
        self.seconds, self.send_part = seconds, part
        self.set_timeouts()
        return getattr(self, operation)(*arguments)

    def set_timeouts(self) -> None:
        for group, key in TIMEOUTS:
            self.context.set_opt_integer(group, key, self.seconds)

    def uncached(self, url: str) -> Any:
        """A context that will ask the server. SRM remembers what it has seen by a stat or in a listing."""
        if url.startswith("srm:"):
            key = cache_key(url)
            if key in self.cached or os.path.dirname(key) in self.listed or len(self.cached) > 10000:
                with CONTEXTS_LOCK:
                    self.context = new_context()
                self.cached, self.listed = set(), set()
                self.set_timeouts()
            self.cached.add(key)
        return self.context

    def stat(self, url: str) -> "list[int]":
        try:
            info = self.uncached(url).stat(url)
        except gfal2.GError:
            self.cached.discard(cache_key(url))  # a miss is not remembered, so the connections can stay
            raise
        return [-1 if stat.S_ISDIR(info.st_mode) else info.st_size, info.st_mtime]

    def listdir(self, url: str) -> None:
        if url.startswith("srm:"):
            self.cached.add(cache_key(url))
            self.listed.add(cache_key(url))
        if url.startswith("root"):
            read = open_xrootd_folder(self.context, url)
        else:
            read = self.context.opendir(url).readpp
        while self.list_part(read):
            pass

    def list_part(self, read: "Callable[[], Any]") -> bool:
        """Send some entries as columns, and tell whether more may follow."""
        names, sizes, mtimes = [], array("q"), array("q")
        is_folder = stat.S_ISDIR
        for _ in range(ENTRIES_PER_PART):
            entry, info = read()
            if entry is None:
                break
            try:
                name = entry.d_name
            except UnicodeDecodeError as error:  # SRM delivers non-ASCII names as Latin-1
                name = error.object.decode("latin-1")
            if name not in (".", ".."):
                names.append(name)
                sizes.append(-1 if is_folder(info.st_mode) else info.st_size)
                mtimes.append(info.st_mtime)
        if names:
            self.send_part(len(names), sizes.tobytes() + mtimes.tobytes() + "\0".join(names).encode())
        return entry is not None

    def read(self, url: str) -> bool:
        """Like `download`, for a small file over xrootd, where a copy would log in a second time."""
        with contextlib.suppress(gfal2.GError):
            if self.on_tape(url):
                return False
        file = self.context.open(url, "r")
        while True:
            data = read_bytes(file, 1 << 20)
            if not data:
                return True
            self.send_part(0, data)

    def checksum(self, url: str) -> Any:
        return self.context.checksum(url, "ADLER32")

    def upload(self, path: str, url: str) -> None:
        with local_url(path) as source:
            self.copy(source, url)

    def download(self, url: str, path: str) -> bool:
        """False for a file that is only on tape, which a copy would wait for."""
        try:
            if self.on_tape(url):
                return False
        except gfal2.GError:
            if url.startswith("srm:"):  # elsewhere the question is optional, and the copy has the last word
                raise
        with local_url(path) as destination:
            self.copy(url, destination)
        return True

    def copy(self, source: str, destination: str) -> None:
        parameters = self.context.transfer_parameters()
        parameters.timeout = self.seconds
        self.context.filecopy(parameters, source, destination)

    def third_party_copy(self, source: str, destination: str) -> None:
        """In a context of its own, which may ask the servers for the tokens that they show each other."""
        other = Client()
        other.context.set_opt_boolean("HTTP PLUGIN", "ENABLE_STREAM_COPY", False)
        other.context.set_opt_boolean("HTTP PLUGIN", "RETRIEVE_BEARER_TOKEN", True)
        try:
            other.call("copy", self.seconds, [source, destination], self.send_part)
        finally:
            with CONTEXTS_LOCK:
                del other.context

    def rename(self, url: str, to: str) -> None:
        self.context.rename(url, to)

    def remove(self, url: str) -> None:
        self.context.unlink(url)

    def remove_folder(self, url: str) -> None:
        self.context.rmdir(url)

    def makedirs(self, url: str) -> None:
        try:
            self.uncached(url).mkdir_rec(url, 0o755)
        finally:
            key = cache_key(url) if url.startswith("srm:") else ""
            while "/" in key:
                key = os.path.dirname(key)
                self.cached.add(key)

    def on_tape(self, url: str, copies: bool = False) -> bool:
        if not url.startswith(("srm:", "root")):
            return False
        try:
            status = self.uncached(url).getxattr(url, "user.status")
        except gfal2.GError as error:
            if error.code not in NO_SUCH_ATTRIBUTE:
                raise
            return False
        if url.startswith("root") and status == "UNKNOWN":  # flagged as offline, but not as backed up
            return True
        return bool(status == "NEARLINE" or (copies and status == "ONLINE_AND_NEARLINE"))

    def is_backed_up(self, url: str) -> bool:
        return "NEARLINE" in self.context.getxattr(url, "user.status")

    def recall(self, urls: "list[str]", seconds: int) -> "list[Any]":
        errors, token = self.context.bring_online(urls, seconds, seconds, True)
        return [token, [error and describe(error) for error in errors]]

    def poll(self, urls: "list[str]", token: str) -> "list[Any]":
        return [error and describe(error) for error in self.context.bring_online_poll(urls, token)]
