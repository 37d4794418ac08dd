"""Notes on the storage that say from where a campaign is run, so that any address leads to its jobs."""

import json
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.manifest import names
from srmflow.manifest.listing import list_folder
from srmflow.storage.store import Store

FOLDER = f"{names.ROOT}/_submitters"


class Submitter(NamedTuple):
    host: str
    state_dir: str
    name: str
    storage: str
    """As the campaign file spells it, which is how the scheduler knows its jobs."""

    @classmethod
    def here(cls, campaign: Campaign) -> "Submitter":
        spec = campaign.spec
        return cls(socket.gethostname(), str(campaign.state_dir.absolute()), spec.name, spec.storage)

    @property
    def mark(self) -> Path:
        """A file in its state folder. Another cluster may have another folder at the same path."""
        return Path(self.state_dir, self.name, f".run-from-{names.digest(self.host)}")


def note_submitter(store: Store, campaign: Campaign) -> None:
    here = Submitter.here(campaign)
    with suppress(OSError):  # writing the plan will report it
        make_state_folder(campaign)
        here.mark.touch()
    text = json.dumps(here._asdict())
    head, there = f"{names.digest(text)}~", store.sizes(FOLDER)
    if not any(name.startswith(head) and size == len(text) for name, size in there.items()):
        store.write(lambda: f"{FOLDER}/{head}{store.clock.token()}", text.encode())


def submitters(store: Store) -> set[Submitter]:
    """Read the notes. A torn one is passed over: its writer started no job before it wrote a whole one."""
    found, notes = set(), list_folder(store.wary(), FOLDER)  # a hidden note would hide its jobs
    for data in store.map(lambda name: store.read(f"{FOLDER}/{name}"), notes):
        with suppress(ValueError, TypeError, KeyError):
            fields = json.loads(data or b"")
            found.add(Submitter(*(str(fields[key]) for key in Submitter._fields)))
    return found
