"""The ledger gives each event its seed and its share of a list, once and for all.

The storage has no lock, so two planners may each add an entry. Every entry names the one before it, and the
longest chain counts. Its seeds are used only once empty entries have put it out of any rival's reach.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from srmflow.manifest import names
from srmflow.manifest.listing import list_folder
from srmflow.manifest.record import BadRecord, NewerFormat, parse_json
from srmflow.storage import urls
from srmflow.storage.faults import REMEDIES, Fault
from srmflow.storage.store import LEDGER, Store
from srmflow.tasks.ledger_contents import Ledger as Ledger
from srmflow.tasks.ledger_contents import addition, empty_entry
from srmflow.tasks.seeds import IdentityError as IdentityError
from srmflow.tasks.spec import Spec

FOLDER = LEDGER
_ROUNDS = 20
_RESTORE = "Restore it: it holds the events' seeds."


def load(store: Store) -> Ledger:
    """Read the ledger. A listing may miss an entry that appears meanwhile, so a gap gets a second look."""
    if (ledger := _follow(store) or _follow(store)) is None:
        raise lacks_entry(store)
    return ledger


def lacks_entry(store: Store) -> BadRecord:
    return BadRecord(f"{store.url(FOLDER)} lacks an entry", _RESTORE)


def entries(store: Store) -> dict[tuple[int, str], str]:
    """The paths of the whole entries, by number and digest. They are named `NUMBER~LENGTH~DIGEST~TOKEN`."""
    paths: dict[tuple[int, str], str] = {}
    for name, size in list_folder(store, FOLDER).items():
        fields = name.split("~")
        if len(fields) == 4 and fields[0].isdecimal() and fields[1] == str(size):
            paths[int(fields[0]), fields[2]] = f"{FOLDER}/{name}"
    return paths


def _follow(store: Store) -> Ledger | None:
    """Add up the longest chain, or return None if it has a gap. Of equal ones, the highest digest counts."""
    if not (paths := entries(store)):
        return Ledger(is_assumed=False)
    rivals = dict(zip(paths, store.map(lambda place: _read(store, place[1], paths[place]), paths)))
    top, last = max(paths)
    chain, digest = [], last
    for number in range(top, -1, -1):
        if (number, digest) not in rivals:
            return None
        chain.append(rivals.pop((number, digest)))
        digest = chain[-1]["after"]
    contested = bool(chain[0]["runs"]) or any(number > top - 2 for number, _ in rivals)
    ledger = Ledger(last=last, format=chain[0]["format"], provisional=contested, is_assumed=False)
    for entry in reversed(chain):
        ledger.add(entry)
    ledger.stored, ledger.unclaimed = dict(ledger.given), not ledger.owner
    store.expect_ledger()
    return ledger


def _read(store: Store, digest: str, path: str) -> dict[str, Any]:
    data = store.read(path) or b""
    try:
        entry = parse_json(data, store.url(path))
    except NewerFormat:
        raise
    except BadRecord:
        entry = {}
    if not entry or names.digest(data.decode(errors="replace")) != digest:
        raise BadRecord(f"{store.url(path)} is damaged", _RESTORE)
    return entry


def projected(ledger: Ledger, spec: Spec) -> Ledger:
    """The ledger as it will be once it covers `spec`. Writes nothing."""
    entry = addition(ledger, spec)
    if not (ledger.is_assumed or ledger.provisional or (ledger.is_binding and not entry)):
        last, to_write = ledger.last, [entry] if entry else []
        if not entry or entry["runs"]:
            to_write.append(empty_entry(ledger.identity or to_write[0]["identity"]))
        for number, one in enumerate(to_write, ledger.entries):
            ledger.awaited.append((number, last := names.digest(_text(one, last))))
    if entry:
        ledger.add(entry)
        ledger.provisional = True
    return ledger


def confirmed(store: Store, ledger: Ledger) -> Ledger | None:
    """A projected ledger as a binding one, if a listing shows that it has been published since.

    That spares each job of a plan reading it, with its lists.
    """
    awaited = {(number, digest) for number, digest in ledger.awaited}
    if not awaited or {place for place in entries(store) if place[0] >= min(awaited)[0]} != awaited:
        return None
    store.expect_ledger()
    return replace(ledger, provisional=False, format=names.FORMAT, stored=dict(ledger.given), awaited=[])


def _text(entry: Mapping[str, Any], after: str) -> str:
    return json.dumps({**entry, "after": after})


def publish(store: Store, spec: Spec) -> Ledger:
    """The ledger on the storage, extended there if it does not cover `spec`."""
    for _ in range(_ROUNDS):
        ledger = load(store)
        if (entry := addition(ledger, spec)) is None and ledger.is_binding:
            return ledger
        if not ledger.entries and store.manifest and urls.is_local(store.root):
            store.backend("").makedirs(store.root)  # no worker will: without it, the storage counts as gone
        entry = entry or empty_entry(ledger.identity)
        _write(store, ledger.entries, _text(entry, ledger.last))
    raise BadRecord(f"{store.url(FOLDER)} does not show what was written to it", REMEDIES[Fault.PARTIAL])


def _write(store: Store, number: int, text: str) -> None:
    head = f"{FOLDER}/{number}~{len(text)}~{names.digest(text)}~"
    store.write(lambda: head + store.clock.token(), text.encode())
