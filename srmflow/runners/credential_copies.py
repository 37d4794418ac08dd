"""A plan's own copies of the credentials. The scheduler may not see the files that they came from."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.errors import SrmflowError
from srmflow.storage import credentials
from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.credentials import Credential
from srmflow.storage.faults import REMEDIES, Fault
from srmflow.storage.s3_account import find_account

FILES = {"proxy": "srmflow-proxy", "token": "srmflow-token", "keys": "srmflow-s3-keys"}


def _all() -> list[Credential]:
    return [*credentials.discover(), credentials.find_keys()]


def usable() -> list[Credential]:
    return [found for found in _all() if not found.problem()]


def copy_into(folder: Path, found: Sequence[Credential]) -> dict[str, str]:
    """Copy the credentials into the folder. Returns the names of the files, by kind."""
    for credential in found:
        atomic_write(folder / FILES[credential.kind], credential.content + "\n", mode=0o600)
        atomic_write(folder / f"{FILES[credential.kind]}.source", source_of(credential))
    return {credential.kind: FILES[credential.kind] for credential in found}


def source_of(credential: Credential) -> str:
    """The file in which the user renews it. A later round finds only the copy of the round before."""
    note = Path(f"{credential.path}.source")
    return note.read_text() if note.stem in FILES.values() and note.exists() else str(credential.path or "")


def follow(folder: Path) -> None:
    """Copy each credential that was renewed where it came from, if this host sees that file.

    Under the same name in this host's /tmp there may be an older file, or somebody else's.
    """
    for name in FILES.values():
        with suppress(OSError):
            source = Path((folder / f"{name}.source").read_text())
            found = source.stat()
            if (
                found.st_size
                and found.st_uid == os.getuid()
                and found.st_mtime > (folder / name).stat().st_mtime
            ):
                atomic_write(folder / name, source.read_text(), mode=0o600)


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in FILES.values()]


def renew(folder: Path) -> list[Credential]:
    """Replaces the plan's copies, but never by a credential that is of no use. Returns the new ones."""
    kinds = [kind for kind, name in FILES.items() if os.path.lexists(folder / name)]
    has_keys = bool(find_account().access_key)
    fresh = [found for found in usable() if found.kind in kinds and (found.kind != "keys" or has_keys)]
    if kinds and not fresh:
        problems = [found.problem() for found in _all() if found.kind in kinds and found.problem()]
        raise SrmflowError(
            "; ".join(problems) or f"found no {' or '.join(kinds)}", REMEDIES[Fault.CREDENTIAL]
        )
    copy_into(folder, fresh)
    return fresh
