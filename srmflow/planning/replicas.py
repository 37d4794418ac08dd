"""Finds a file that a list gives at several servers, so that it counts once.

An address cannot tell: sites put their own folders before a path, and two sites may each hold an `out.root`
of their own. So the servers are asked, but only about files that share a name, and only until they are known.
"""

import json
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from srmflow.campaign.remembered import recall, remember
from srmflow.errors import SrmflowError, first_few
from srmflow.storage import transfer, urls
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store
from srmflow.tasks.samples import Member, Sample

_READ_WHOLE = 1 << 20
"""Smaller files are compared by their bytes, since short texts often share an Adler-32."""
_log = logging.getLogger(__name__)


def without_replicas(store: Store, sample: Sample, known: Sequence[Sequence[Member]]) -> Sample:
    """The sample with one address for each file. Those that its `known` events have always stay."""
    recorded = {member["file"] for chunk in known for member in chunk}
    doubtful = [files for files in _namesakes(sample) if not recorded.issuperset(files)]
    try:
        found = store.map(lambda files: _replicas(store, files, recorded), doubtful)
    except StorageError as error:
        raise SrmflowError(
            f"{sample.table}.files has one file name at several servers, and may count that file twice: "
            f"{error.message}",
            f"{error.remedy} Or list each file at one server only.",
        ) from None
    if not (surplus := {file for files in found for file in files}):
        return sample
    return replace(sample, members=tuple(one for one in sample.members if one["file"] not in surplus))


def _namesakes(sample: Sample) -> Iterator[list[str]]:
    """The listed files that have one name, where they do not all lie on one server."""
    files = [member["file"] for member in sample.members]
    if _is_spread(files):
        by_name: dict[str, list[str]] = {}
        for file in files:
            by_name.setdefault(urls.split_query(file)[0].rpartition("/")[2], []).append(file)
        yield from (some for some in by_name.values() if _is_spread(some))


def _is_spread(files: Sequence[str]) -> bool:
    return len(set(map(_server, files))) > 1


def _server(file: str) -> str:
    """Empty for a local path, and a dot for one below the campaign's storage."""
    return urls.server_of(file) if urls.is_absolute(file) else "."


def _replicas(store: Store, files: Sequence[str], recorded: Collection[str]) -> list[str]:
    """Those that repeat a file of another server. They are remembered, since a server may be down later."""
    key = f"replicas {sorted(map(store.url, files))}"
    if remembered := recall(key):
        groups: list[list[str]] = json.loads(remembered)
    elif groups := _with_equal_bytes(store, files):
        remember(key, json.dumps(groups))
        _log.warning("warning: the list has one file as %s. It counts once.", first_few(groups[0], 3))
    surplus = []
    for equal in groups:
        kept = min(equal, key=lambda file: (file not in recorded, file))
        surplus += [file for file in equal if _server(file) != _server(kept) and file not in recorded]
    return surplus


def _with_equal_bytes(store: Store, files: Sequence[str]) -> list[list[str]]:
    """The sets of equal files on several servers. A file that is not there is left to its job."""
    by_size: dict[int, list[str]] = {}
    for file in files:
        if not file.endswith("/") and (size := store.size(file)):
            by_size.setdefault(size, []).append(file)
    by_content: dict[object, list[str]] = {}
    for size, some in by_size.items():
        if _is_spread(some):
            measure = transfer.measure_stored if size <= _READ_WHOLE else transfer.checksum
            for file in some:
                by_content.setdefault((size, measure(store, file, size)), []).append(file)
    return [some for some in by_content.values() if _is_spread(some)]
