"""Finds and reads the descriptions on a storage."""

import gzip
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from srmflow.campaign.description.contents import MAX_BYTES, OUTLINE
from srmflow.campaign.model import Campaign, Policy
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.record import BadRecord, NewerFormat, parse_json
from srmflow.storage import urls
from srmflow.storage.settings import Transfer
from srmflow.storage.store import Store, connect
from srmflow.tasks.spec import Spec
from srmflow.worker import checksummed
from srmflow.worker.checksummed import ChecksummedFile

DESCRIPTIONS = f"{names.ROOT}/_campaign"
WITHDRAWN = "none"
"""The digest of a description which says only that the campaign no longer describes itself."""
_MAX_UNPACKED = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Description:
    """One version of a campaign, as its storage keeps it. An outline has only `spec`."""

    spec: Spec
    file: str
    """The campaign file's text, with no addresses."""
    files: str
    """The label of the zip."""
    places: Mapping[str, str]
    """For each path in `file` that leads out of the campaign's folder, its name in the zip."""
    left_out: Mapping[str, str]
    """Files, each with the reason."""
    software: Mapping[str, str]
    """The name of each archive and image, by its digest."""
    versions: Mapping[str, object] = field(default_factory=dict)
    """Each group's `Version`, as JSON. The first release stored none."""


def newest_first(store: Store, listed: Sequence[ChecksummedFile]) -> Iterator[ChecksummedFile]:
    """The whole descriptions: by number, and then by the time in their tokens."""
    numbered = [one for one in listed if re.fullmatch(r"\d{1,9}~\w+", one.label)]
    numbered.sort(key=lambda one: (int(one.label.partition("~")[0]), one.path.rpartition("~")[2]))
    return (one for one in reversed(numbered) if one.is_whole(store))


def holds_scripts(stored_file: ChecksummedFile) -> bool:
    """Whether a file of `DESCRIPTIONS` shows commands, variables or shipped files."""
    return not stored_file.label.partition("~")[2].startswith((OUTLINE, WITHDRAWN))


def _newest(store: Store) -> ChecksummedFile | None:
    newest = next(newest_first(store, checksummed.listed(store, DESCRIPTIONS)), None)
    return None if newest is None or newest.label.endswith(f"~{WITHDRAWN}") else newest


def is_described(store: Store) -> bool:
    return _newest(store) is not None


def read_description(store: Store) -> Description:
    """The newest description. Raises `UsageError` if there is none."""
    if newest := _newest(store):
        return _read(store, newest)
    raise UsageError(
        f"no campaign is described at {store.url(DESCRIPTIONS)}",
        "Check the address, and give --manifest if the records lie elsewhere. Its owner's "
        "`srmflow run` or `submit` describes it there, unless the campaign says `describe = false`.",
    )


def with_scripts(store: Store) -> Iterator[Description]:
    """The descriptions that hold the campaign file and its scripts, newest first."""
    return (_read(store, one) for one in newest_first(store, stored_scripts(store)))


def stored_scripts(store: Store) -> list[ChecksummedFile]:
    """The files of descriptions that show commands, variables or shipped files, torn ones too."""
    return [one for one in checksummed.listed(store, DESCRIPTIONS) if holds_scripts(one)]


def _read(store: Store, stored_file: ChecksummedFile) -> Description:
    """Read a description. Somebody else may have written it, so its `[transfer]` is not heeded."""
    url = store.url(stored_file.path)
    try:
        with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
            stored_file.fetch(store, Path(scratch, "json"))
            with gzip.open(Path(scratch, "json")) as file:
                stored = parse_json(file.read(_MAX_UNPACKED), url)
    except (OSError, EOFError, zlib.error) as error:
        raise BadRecord(f"cannot unpack {url}: {error}", "Delete it, and let the owner run again.") from None
    try:
        spec = replace(Spec.from_json(stored["spec"]), described=True)
        spec = replace(spec, storage=store.root, manifest=store.manifest, transfer=store.settings)
        for output in (output for group in spec.groups for output in group.outputs):
            urls.relative_path(output.to)
        return Description(
            spec=spec,
            versions=stored.get("versions", {}),
            **{name: stored[name] for name in ("file", "files", "places", "left_out", "software")},
        )
    except (KeyError, TypeError):
        raise NewerFormat(url) from None


def campaign_on(store: Store) -> Campaign:
    """The campaign that a storage describes. It has no files on this machine, so it cannot be run."""
    spec = read_description(store).spec
    policies = {group.key: Policy() for group in spec.groups}
    return Campaign(Path(os.devnull), spec, policies, Path(os.devnull))


def described_campaign(storage: str, manifest: str = "", transfer: Transfer | None = None) -> Campaign:
    """`campaign_on`, for normalised addresses."""
    with connect(storage, transfer or Transfer(), manifest) as store:
        return campaign_on(store)


def fetch_zip(store: Store, found: Description, local: Path) -> None:
    """Download a description's lists and shipped files."""
    fetch_labelled(store, DESCRIPTIONS, found.files, local)
    with zipfile.ZipFile(local) as packed:
        if sum(one.file_size for one in packed.infolist()) > 2 * MAX_BYTES:
            raise UsageError(f"the files in {store.url(DESCRIPTIONS)} are too large to be ours")


def fetch_labelled(store: Store, folder: str, label: str, local: Path) -> None:
    """Download a description's zip, or a piece of software."""
    for stored_file in checksummed.listed(store, folder):
        if stored_file.label == label and stored_file.is_whole(store):
            return stored_file.fetch(store, local)
    raise UsageError(f"{store.url(folder)} has lost {label}", "Ask the campaign's owner for its files.")
