"""Reads the answer to a PROPFIND as it comes, and trusts neither its XML nor its paths."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from srmflow.storage.backend import FOLDER, Entry, Listing
from srmflow.storage.classify import Trouble, malformed
from srmflow.storage.faults import Fault
from srmflow.storage.http.session import seconds_of_date

QUESTION = (
    b'<?xml version="1.0" encoding="utf-8"?><D:propfind xmlns:D="DAV:"><D:prop>'
    b"<D:resourcetype/><D:getcontentlength/><D:getlastmodified/></D:prop></D:propfind>"
)
UNTOLD = -2
"""Stands for the size of a file that the answer describes without one."""
_LONGEST_ENTRY = 1 << 20
_MOST_ENTRIES = 10_000_000


def entry(chunks: Iterable[bytes]) -> Entry:
    """The entry in the answer to a PROPFIND with depth 0."""
    found = [_entry(response) for response in _responses(chunks, 1)]
    if not found:
        raise malformed("it describes nothing")
    if found[0] is None:
        raise Trouble(Fault.ABSENT, "HTTP 404 within a 207")
    return found[0]


def listing(chunks: Iterable[bytes], url: str) -> Listing:
    """The entries in an answer of depth 1, as the server spelled them: see `Spelling.decoded`."""
    folder = _tidy(unquote(urlsplit(url).path))
    names: list[str] = []
    sizes, mtimes = array("q"), array("q")
    index = -1
    for index, response in enumerate(_responses(chunks, _MOST_ENTRIES)):
        path, found = _path(response, folder), _entry(response)
        parent, _, name = path.rpartition("/")
        if parent == folder or unquote(parent) == folder:
            if found and name:
                names.append(name)
                sizes.append(found.size)
                mtimes.append(found.mtime)
        elif not index or folder in (path, unquote(path)):
            if folder not in (path, unquote(path)):  # behind a proxy, it may have another path
                folder = unquote(path)
            if found is None or found.size != FOLDER:
                raise Trouble(Fault.ABSENT, "it is no folder")
        else:
            raise malformed(f"it lists {path[:200]!r}, which is not in the folder")
    if index < 0:
        raise malformed("it describes nothing")
    return Listing(names, sizes, mtimes)


def size_of(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise malformed(f"it gives the size {text[:40]!r}")
    return int(text)


class _Builder(TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        raise malformed("it declares a document type")  # whose entities could grow without end


def _responses(chunks: Iterable[bytes], most: int) -> Iterator[Element]:
    """The `response` elements. Each is dropped once it has been read, so the tree stays small."""
    builder = _Builder()
    top, parser, unused = builder.start("top", {}), XMLParser(target=builder), 0
    try:
        for chunk in chunks:
            parser.feed(chunk)
            whole = top[0][:-1] if len(top) else []
            unused, most = 0 if whole else unused + len(chunk), most - len(whole)
            if unused > _LONGEST_ENTRY or most < 0:
                raise malformed("it is too long")
            if whole:
                yield from (part for part in whole if part.tag == "{DAV:}response")
                del top[0][:-1]
        parser.close()
    except (ParseError, LookupError, ValueError) as error:
        raise malformed(str(error)) from None
    if top[0].tag != "{DAV:}multistatus":
        raise malformed("it is no multistatus")
    yield from top[0].findall("{DAV:}response")


def _path(response: Element, folder: str) -> str:
    href = (response.findtext("{DAV:}href") or "").lstrip()
    href = href.rstrip() if "\n" in href else href  # a final space may belong to the name
    if href.startswith(("http://", "https://")):
        href = "/" + "".join(href.split("/", 3)[3:])
    if not href:
        raise malformed("an entry has no path")
    return _tidy(href if href.startswith("/") else f"{folder}/{href}")


def _tidy(path: str) -> str:
    while "//" in path:
        path = path.replace("//", "/")
    return path.rstrip("/")


def _entry(response: Element) -> Entry | None:
    """One response's entry, or None if it is gone. A file that is being written may have no size yet."""
    status = response.findtext("{DAV:}status")
    if status and " 404" in status:
        return None
    found: dict[str, Element] = {}
    failure = None
    for group in response.findall("{DAV:}propstat"):
        outcome = group.findtext("{DAV:}status") or ""
        for properties in group.findall("{DAV:}prop"):
            if " 200" in outcome:
                found.update([(item.tag, item) for item in properties])
            elif " 404" not in outcome and any(item.tag != "{DAV:}getlastmodified" for item in properties):
                failure = outcome
    if not found:
        raise malformed(f"it cannot describe an entry ({(status or 'no properties')[:80]})")
    kind, size, time = map(
        found.get, ("{DAV:}resourcetype", "{DAV:}getcontentlength", "{DAV:}getlastmodified")
    )
    mtime = 0 if time is None else seconds_of_date(time.text or "")
    if kind is not None and kind.find("{DAV:}collection") is not None:
        return Entry(FOLDER, mtime)
    if failure is not None:
        raise malformed(f"it cannot tell an entry's size or kind ({failure[:80]})")
    text = "" if size is None else (size.text or "").strip()
    return Entry(size_of(text) if text else UNTOLD, mtime)
