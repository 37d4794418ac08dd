"""What the storage keeps of its campaign, so that the results can be read with no campaign file.

A description holds the checked model and the campaign file. It names a zip of the lists and shipped files,
which descriptions share for as long as those do not change.
"""

import gzip
import hashlib
import json
import logging
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.campaign import screening, shipping
from srmflow.campaign.model import Campaign, Policy
from srmflow.campaign.parse import MAX_CAMPAIGN_BYTES, read_text
from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest import names
from srmflow.manifest.record import BadRecord, NewerFormat, parse_json
from srmflow.storage import urls
from srmflow.storage.settings import Transfer
from srmflow.storage.store import Store, connect
from srmflow.tasks.spec import Group, Software, Spec
from srmflow.worker import checksummed

FOLDER = f"{names.ROOT}/_campaign"
MAX_BYTES = 50 << 20
"""Of lists and shipped files together. The smallest are kept first."""
_MAX_UNPACKED = 1 << 30
_OTHERS_READ = 0o044
_WITHDRAWN = "none"
"""The digest of a description which says only that the campaign no longer describes itself."""
_log = logging.getLogger(__name__)


class Description(NamedTuple):
    """One version of a campaign, as its storage keeps it."""

    spec: Spec
    policies: Mapping[str, Policy]
    file: str
    """The campaign file's text, with `storage` and `manifest` left empty."""
    files: str
    """The label of the zip."""
    places: Mapping[str, str]
    """For each path in `file` that leads out of the campaign's folder, its name in the zip."""
    left_out: Mapping[str, str]
    """Files, each with the reason."""
    software: Mapping[str, str]
    """The name of each archive and image, by its digest."""


def describe(store: Store, campaign: Campaign, spec: Spec) -> None:
    """Store a description, unless the newest says the same. No run depends on it, so a failure only warns.

    `spec` is the workflow's, which has what other campaigns feed into this one.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
            _describe(store, replace(campaign, spec=spec), Path(scratch))
    except (SrmflowError, OSError) as error:
        _log.warning("warning: the storage did not get a description of the campaign: %s", error)


def _describe(store: Store, campaign: Campaign, scratch: Path) -> None:
    listed = checksummed.listed(store, FOLDER)
    newest = next(_descriptions(store, listed), None)
    if not (campaign.describe or newest):
        return
    draft = _Draft(campaign) if campaign.describe else None
    number, _, digest = newest.label.partition("~") if newest else ("0", "", "")
    if digest == (digest := draft.digest if draft else _WITHDRAWN):
        return
    content: dict[str, Any] = {}
    if draft:
        content = draft.screened(scratch / "files.zip")
        if not any(one.label == content["files"] and one.is_whole(store) for one in listed):
            checksummed.send(store, scratch / "files.zip", FOLDER, content["files"])
        for name, reason in list(content["left_out"].items())[:5]:
            _log.warning("warning: the storage keeps no copy of %r: %s", name, reason)
    (scratch / "json").write_bytes(gzip.compress(json.dumps({"format": 2, **content}).encode(), 3))
    checksummed.send(store, scratch / "json", FOLDER, f"{int(number) + 1}~{digest}")


class _Draft:
    """Its digest is quick to take. The search for credentials waits until something is to be stored."""

    def __init__(self, campaign: Campaign) -> None:
        self._base, self._readers = campaign.file.parent, campaign.file.stat().st_mode & _OTHERS_READ
        spec = replace(campaign.spec, storage="", manifest="", transfer=Transfer())
        policies = {key: replace(policy, ship={}) for key, policy in campaign.policies.items()}
        self._model = json.dumps({"spec": spec, "policies": policies}, default=_fields)
        self._text = relocated(read_text(campaign.file, MAX_CAMPAIGN_BYTES), "", "")
        self._left_out: dict[str, str] = {}
        self._roots: dict[str, Path] = {}
        shipped = (path for policy in campaign.policies.values() for path in policy.ship.values())
        for path in dict.fromkeys(Path(os.path.normpath(path)) for path in (*campaign.sources, *shipped)):
            if self._roots.setdefault(self._name(path), path) != path:
                self._left_out[str(path)] = "another file has its name"
        self._software = {one.digest: Path(one.source) for one in software_of(spec.groups)}
        self._files: dict[str, tuple[Path, str]] = {}
        sizes = {(name, path): path.stat().st_size for name, path in shipping.files_of(self._roots)}
        total = 0
        for name, path in sorted(sizes, key=sizes.__getitem__):
            if (total := total + sizes[name, path]) > MAX_BYTES:
                self._left_out[name] = f"the campaign's files pass {MAX_BYTES >> 20} MiB"
            else:
                self._files[name] = path, f"{_digest(path.read_bytes())} {os.access(path, os.X_OK)}"
        self._label = _digest(sorted((name, what) for name, (_, what) in self._files.items()))
        self.digest = _digest([self._model, self._text, self._label, self._left_out])

    def _name(self, path: Path) -> str:
        """As for a shipped file, so that the fingerprint of a rebuilt campaign is the same."""
        path = Path(os.path.normpath(path))
        return path.relative_to(self._base).as_posix() if path.is_relative_to(self._base) else path.name

    def screened(self, archive: Path) -> dict[str, Any]:
        """The description's fields. Writes the zip."""
        left_out = dict(self._left_out)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            for name, (path, _) in sorted(self._files.items()):
                if screening.may_hold_credential(name, path.read_bytes()):
                    left_out[name] = "it may hold a credential"
                elif self._readers and not path.stat().st_mode & _OTHERS_READ:
                    left_out[name] = "only its owner may read it"
                else:
                    packed.write(path, name)
        known = {os.path.normpath(path) for path in (*self._roots.values(), *self._software.values())}
        places = {}
        for text in re.findall(r"""["']((?:\.\.)?/[^"'\n]*|~[^"'\n]*)["']""", self._text):
            if (place := os.path.normpath(self._base / os.path.expanduser(text))) in known:
                places[text] = self._name(Path(place))
        secrets = screening.secrets_in(self._text)
        return {
            **screening.screened_json(self._model, secrets),
            "file": screening.screened_text(self._text, secrets),
            "files": f"files~{_digest([self._label, sorted(left_out)])}",
            "places": places,
            "left_out": left_out,
            "software": {digest: self._name(path) for digest, path in self._software.items()},
        }


def digest_of(campaign: Campaign) -> str:
    """It changes with any edit of what a description holds."""
    return _Draft(campaign).digest


def software_of(groups: Iterable[Group]) -> set[Software]:
    environments = [group.environment for group in groups]
    return {one for each in environments for one in (each.archive, each.image) if one}


def _fields(value: Any) -> dict[str, Any]:
    return {one.name: getattr(value, one.name) for one in fields(value)}


def _digest(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()[:32]


def relocated(text: str, storage: str, manifest: str) -> str:
    """A campaign file with other addresses. Without a `manifest`, it has no such key."""

    def line(key: str) -> re.Pattern[str]:
        return re.compile(rf"""^[ \t]*["']?{key}["']?[ \t]*=.*\n""", re.MULTILINE)

    cut = table.start() if (table := re.search(r"^[ \t]*\[", text, re.MULTILINE)) else len(text)
    keys = {"storage": storage} | ({"manifest": manifest} if manifest else {})
    lines = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
    return line("storage").sub(lambda _: lines, line("manifest").sub("", text[:cut], 1), 1) + text[cut:]


def _descriptions(
    store: Store, listed: list[checksummed.ChecksummedFile]
) -> Iterator[checksummed.ChecksummedFile]:
    """The whole ones, newest first: by number, and then by the time in their tokens."""
    numbered = [one for one in listed if re.fullmatch(r"\d{1,9}~\w+", one.label)]
    numbered.sort(key=lambda one: (int(one.label.partition("~")[0]), one.path.rpartition("~")[2]))
    return (one for one in reversed(numbered) if one.is_whole(store))


def is_described(store: Store) -> bool:
    newest = next(_descriptions(store, checksummed.listed(store, FOLDER)), None)
    return newest is not None and not newest.label.endswith(f"~{_WITHDRAWN}")


def read_description(store: Store, code: str = "") -> Description:
    """The newest, or the newest in which a group has the fingerprint `code`."""
    for stored_file in _descriptions(store, checksummed.listed(store, FOLDER)):
        if stored_file.label.endswith(f"~{_WITHDRAWN}"):
            break
        found = _read(store, stored_file)
        if not code or any(code in (group.code, group.code_1) for group in found.spec.groups):
            return found
    if code:
        raise UsageError(
            f"{store.url(FOLDER)} describes no code with the fingerprint {code}",
            "Take it from the column `code` of `srmflow export`.",
        )
    raise UsageError(
        f"there is no description of a campaign at {store.url(FOLDER)}",
        "Check the address, and give --manifest if the records lie elsewhere. The campaign's owner stores "
        "a description with `srmflow run` or `submit`, unless the campaign says `describe = false`.",
    )


def _read(store: Store, stored_file: checksummed.ChecksummedFile) -> Description:
    """Somebody else may have written it. Its `[transfer]` could start a program here, so it is not heeded."""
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
        known = {one.name for one in fields(Policy)}
        policies = {
            key: Policy(**{name: policy[name] for name in known & policy.keys()})
            for key, policy in stored["policies"].items()
        }
        return Description(spec, policies, *(stored[name] for name in Description._fields[2:]))
    except (KeyError, TypeError):
        raise NewerFormat(url) from None


def campaign_on(store: Store) -> Campaign:
    """It has no files on this machine, so it cannot be run."""
    found = read_description(store)
    return Campaign(Path(os.devnull), found.spec, found.policies, Path(os.devnull))


def described_campaign(storage: str, manifest: str = "", transfer: Transfer | None = None) -> Campaign:
    """For normalised addresses."""
    with connect(storage, transfer or Transfer(), manifest) as store:
        return campaign_on(store)
