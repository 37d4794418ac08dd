"""Writes a campaign's files again, from what its storage keeps of them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from srmflow.campaign.description import campaign_text
from srmflow.campaign.description.contents import software_of
from srmflow.campaign.description.reading import Description, fetch_labelled, fetch_zip
from srmflow.campaign.importing.writing import refuse_taken
from srmflow.campaign.screening import REDACTED
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.worker import archives, software


def rebuild(
    store: Store, found: Description, file: Path, storage: str | None
) -> tuple[list[Path], list[str]]:
    """Returns what was written beside `file`, and notes. With no `storage`, it stays where it is."""
    notes = [f"the storage has no copy of {name}: {reason}" for name, reason in found.left_out.items()]
    text = campaign_text.with_strings_replaced(found.file, found.places)
    text = campaign_text.relocated(text, storage or store.root, "" if storage else store.manifest)
    if REDACTED in text:
        notes.append(f"a credential in {file} was not stored: look for {REDACTED}")
    with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
        draft, archive = Path(scratch, "draft"), Path(scratch, "archive")
        fetch_zip(store, found, archive)
        archives.unpack(archive, "zip", draft)
        notes += _add_software(store, found, draft, archive)
        (draft / file.name).unlink(missing_ok=True)  # it may be a link
        (draft / file.name).write_text(text, encoding="utf-8")
        tops = sorted(os.listdir(draft), key=lambda name: (name != file.name, name))
        refuse_taken([file.with_name(name) for name in tops])
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            return [Path(shutil.move(draft / name, file.with_name(name))) for name in tops], notes
        except OSError as error:
            raise UsageError(
                f"cannot write {file}: {error}", "Choose a folder that you may write to."
            ) from None


def _add_software(store: Store, found: Description, draft: Path, archive: Path) -> Iterator[str]:
    for one in software_of(found.spec.groups):
        local = draft / urls.relative_path(found.software[one.digest])
        if not software.stored(store, one):
            yield f"the storage has no copy of {local.relative_to(draft)}: no job has needed it"
        elif not local.exists() and local.resolve().is_relative_to(draft.resolve()):
            fetch_labelled(store, software.FOLDER, one.digest, archive if one.kind == "folder" else local)
            if one.kind == "folder":
                archives.unpack(archive, "tar", local)
