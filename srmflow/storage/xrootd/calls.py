"""The calls to XRootD's bindings. They run in the child: see `child/server.py`.

They use the compiled module, whose answers are plain dicts: wrapper objects cost a listing a third more.
"""

import contextlib
import os
import tempfile
import threading
from array import array
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import XRootD.client
from pyxrootd import client as bindings

LARGE = 1 << 24
IS_FOLDER, IS_OFFLINE, IS_BACKED_UP = 2, 8, 128
IS_MANAGER = 2
WITH_STAT, MAKE_PATH, READ, CHECKSUM, STAGE = 1, 1, 16, 3, 8
HOST_NAMES = 256 | 1  # by name, as their certificates need, and one of those that share a file system
NOT_FOUND, UNSUPPORTED, REDIRECT_LIMIT = 3011, 3013, 306


class Refused(Exception):
    """Its arguments are a code and a message."""


def checked(answer: Any) -> Any:
    """A server's error has its own number, from 3000 up. The library's are below 1000."""
    status, result = answer
    if not status["ok"]:
        raise Refused(status["errno"] if status["code"] == 400 else status["code"], status["message"].strip())
    return result


def describe(error: Any) -> "list[Any]":
    return list(error.args) if isinstance(error, Refused) else [0, f"{type(error).__name__}: {error}"]


def literal(url: str) -> str:
    path, mark, query = url.partition("?")
    return unquote(path) + mark + query


def path_of(url: str) -> str:
    return "/" + literal(url).split("/", 3)[3].lstrip("/")


def is_manager(protocol: Any) -> bool:
    """The bindings of release 5 give both numbers with their bytes reversed. A version has only two bytes."""
    flags = protocol["hostinfo"] & 0xFFFFFFFF
    if protocol["version"] & 0xFFFF0000:
        flags = int.from_bytes(flags.to_bytes(4, "big"), "little")
    return bool(flags & IS_MANAGER)


@contextlib.contextmanager
def local_url(path: str) -> "Iterator[str]":
    """The library cuts a path at `?`, so such a one is reached through a link."""
    if "?" not in path:
        yield "file://localhost" + path
        return
    with tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
        os.symlink(path, folder + "/link")
        yield f"file://localhost{folder}/link"


class PageChecksums:
    """Switches the library's CRC-32C of each page, which doubles the cost of a copy.

    Large uploads do without, since srmflow compares their Adler-32 afterwards. The switch is the whole
    process's, so it is on while any other copy runs. XRD_CPUSEPGWRTRD overrides it.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @contextlib.contextmanager
    def wanted(self, is_wanted: bool) -> "Iterator[None]":
        self.add(int(is_wanted))
        try:
            yield
        finally:
            self.add(-int(is_wanted))

    def add(self, users: int) -> None:
        with self.lock:
            self.users += users
            XRootD.client.EnvPutInt("CpUsePgWrtRd", int(self.users > 0))


PAGE_CHECKSUMS = PageChecksums()


class Client:
    """For one call at a time. The library shares its connections among all."""

    def call(self, operation: str, seconds: int, arguments: "list[Any]", part: "Callable[..., None]") -> Any:
        self.seconds, self.send_part = min(seconds, 65535), part
        return getattr(self, operation)(*arguments)

    def ask(self, url: str, method: str, *arguments: Any) -> Any:
        server = bindings.FileSystem("/".join(url.split("/")[:3]))
        return checked(getattr(server, method)(*arguments, timeout=self.seconds))

    def stat(self, url: str) -> "list[int]":
        info = self.status(url)
        return [-1 if info["flags"] & IS_FOLDER else info["size"], info["modtime"]]

    def status(self, url: str) -> Any:
        """A redirector tells servers apart by host. Between two on one host, a miss goes round in circles."""
        try:
            return self.ask(url, "stat", path_of(url))
        except Refused as error:
            if error.args[0] != REDIRECT_LIMIT:
                raise
        return self.ask_each(url, "stat")[0]

    def ask_each(self, url: str, method: str, *arguments: Any) -> "list[Any]":
        """The answers of the data servers that have the path."""
        answers, absent = [], []
        for server in self.data_servers(url):
            try:
                answers.append(self.ask(server, method, path_of(url), *arguments))
            except Refused as error:
                if error.args[0] != NOT_FOUND:
                    raise
                absent.append(error)
        if not answers:
            raise absent[0]
        return answers

    def listdir(self, url: str) -> None:
        """Each data server is asked here, because the library's merged listing hides one that fails."""
        listings = self.ask_each(url, "dirlist", WITH_STAT)
        found = {item["name"]: item["statinfo"] for listing in listings for item in listing["dirlist"]}
        found.pop(".", None)
        found.pop("..", None)
        numbers = [-1 if info["flags"] & IS_FOLDER else info["size"] for info in found.values()]
        numbers += [info["modtime"] for info in found.values()]
        if found:
            self.send_part(len(found), array("q", numbers).tobytes() + "\0".join(found).encode())

    def data_servers(self, url: str) -> "list[str]":
        """`*` asks for all that export the path, so what a redirector remembers plays no part."""
        if not is_manager(self.ask(url, "protocol")):
            return [url]
        try:
            places = self.ask(url, "locate", "*" + path_of(url), HOST_NAMES)
        except Refused as error:
            if error.args[0] not in (NOT_FOUND, UNSUPPORTED):
                raise
            return [url]
        servers = []
        for place in places:
            there = f"{url.partition(':')[0]}://{place['address']}/{url.split('/', 3)[3]}"
            is_another_manager = place["is_manager"] and there.split("/")[2] != url.split("/")[2]
            servers += self.data_servers(there) if is_another_manager else [there]
        return servers or [url]

    def checksum(self, url: str) -> str:
        path = path_of(url)
        answer = self.ask(url, "query", CHECKSUM, path + ("&" if "?" in path else "?") + "cks.type=adler32")
        kind, _, value = answer.decode(errors="replace").strip("\0\n ").partition(" ")
        return str(value) if kind.lower().startswith("adler") else ""

    def read(self, url: str) -> bool:
        if self.on_tape(url):
            return False
        file = bindings.File()
        checked(file.open(literal(url), READ, timeout=self.seconds))
        try:
            self.send_part(0, checked(file.read(timeout=self.seconds)))
        finally:
            file.close(timeout=self.seconds)
        return True

    def upload(self, path: str, url: str) -> None:
        with local_url(path) as source:
            self.copy(source, literal(url), by_page=os.path.getsize(path) < LARGE)

    def download(self, url: str, path: str) -> bool:
        """False for a file that is only on tape, which a copy would wait for."""
        if self.on_tape(url):
            return False
        with local_url(path) as destination:
            self.copy(literal(url), destination, force=True)
        return True

    def third_party_copy(self, source: str, url: str) -> None:
        self.copy(literal(source), literal(url), thirdparty="only")

    def copy(self, source: str, destination: str, by_page: bool = True, **options: Any) -> None:
        process = XRootD.client.CopyProcess()
        process.add_job(source, destination, **options)
        checked((vars(process.prepare()), None))
        with PAGE_CHECKSUMS.wanted(by_page):
            status, results = process.run()
        checked((vars(results[0].get("status", status) if results else status), None))

    def rename(self, url: str, to: str) -> None:
        self.ask(url, "mv", path_of(url), path_of(to))

    def remove(self, url: str) -> None:
        self.ask(url, "rm", path_of(url))

    def remove_folder(self, url: str) -> None:
        self.ask(url, "rmdir", path_of(url))

    def makedirs(self, url: str) -> None:
        self.ask(url, "mkdir", path_of(url), MAKE_PATH, 0o755)

    def on_tape(self, url: str, copies: bool = False) -> bool:
        return bool(self.status(url)["flags"] & (IS_OFFLINE | IS_BACKED_UP if copies else IS_OFFLINE))

    def is_backed_up(self, url: str) -> bool:
        return bool(self.status(url)["flags"] & IS_BACKED_UP)

    def recall(self, urls: "list[str]") -> None:
        self.ask(urls[0], "prepare", [path_of(url) for url in urls], STAGE)
