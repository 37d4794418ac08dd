"""Keeps each version that is run in the state folder: `versions/CODE.json`, and its texts by SHA-256."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign.model import Campaign
from srmflow.campaign.screening import is_credential
from srmflow.campaign.state_folder import make_state_folder
from srmflow.campaign.versions.version import Version, codes_of, files_of, git_commit, version_of
from srmflow.storage.atomic_write import atomic_write

LARGEST_TEXT = 1 << 20
_MAX_BYTES = 50 << 20
"""Of the texts of one version."""
_FOLDER = "versions"
_log = logging.getLogger(__name__)


def keep_todays(campaign: Campaign) -> None:
    """Keep today's version of each group. No run depends on it, so a failure only warns."""
    new = [group for group in campaign.spec.groups if recall(campaign, group.code) is None]
    try:
        commit = git_commit(campaign.file.parent) if new else None
        for group in new:
            version = replace(version_of(campaign, group), commit=commit)
            room = _MAX_BYTES
            for name, path in files_of(campaign, group).items():
                if (size := path.stat().st_size) <= min(room, LARGEST_TEXT):
                    keep_text(campaign, name, path.read_bytes())
                    room -= size
            for code in codes_of(group):
                keep(campaign, code, version)
    except OSError as error:
        _log.warning("warning: `srmflow diff` will not know this version of the code: %s", error)


def has_kept_others(campaign: Campaign) -> bool:
    """Whether a version that is not today's has been run from this state folder."""
    todays = {code for group in campaign.spec.groups for code in codes_of(group)}
    return any(path.stem not in todays for path in _path(campaign, "any").parent.glob("*.json"))


def keep(campaign: Campaign, code: str, version: Version) -> None:
    _write_once(campaign, f"{code}.json", msgspec.json.encode(version))


def keep_text(campaign: Campaign, name: str, data: bytes) -> None:
    if as_text(name, data) is not None:
        _write_once(campaign, hashlib.sha256(data).hexdigest(), data)


def as_text(name: str, data: bytes) -> str | None:
    """A file's text, or None if `diff` does not show it: a large file, a binary one, or a credential."""
    if len(data) > LARGEST_TEXT or b"\0" in data or is_credential(name, data, ()):
        return None
    return data.decode(errors="replace")


def recall(campaign: Campaign, code: str) -> Version | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path(campaign, f"{code}.json").read_bytes(), type=Version)
    return None


def recall_text(campaign: Campaign, sha256: str) -> bytes | None:
    with suppress(OSError):
        return _path(campaign, sha256).read_bytes()
    return None


def _path(campaign: Campaign, name: str) -> Path:
    """Names come from the storage too, and so must not lead out of the folder."""
    return campaign.state_dir / campaign.spec.name / _FOLDER / Path(name).name


def _write_once(campaign: Campaign, name: str, data: bytes) -> None:
    if not (path := _path(campaign, name)).exists():
        (make_state_folder(campaign) / _FOLDER).mkdir(exist_ok=True)
        atomic_write(path, data)
