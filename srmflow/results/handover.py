"""Gives a reader of a storage the campaign behind it: to go on with, or to run anew on another storage."""

from pathlib import Path

from srmflow.campaign.description import read_description
from srmflow.campaign.importing.rebuild import rebuild
from srmflow.campaign.load import load_campaign
from srmflow.errors import UsageError
from srmflow.results.copy.campaign import copy_ground, input_sources
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.workflow import Workflow


def take_over(store: Store, file: Path, storage: str | None, code: str = "") -> tuple[list[Path], list[str]]:
    """Returns what was written, and notes. A new `storage` gets the seeds, and the inputs of the old one."""
    found = read_description(store, code)
    written, notes = rebuild(store, found, file, storage)
    workflow = Workflow(found.spec, ledger.projected(ledger.load(store), found.spec))
    if storage:
        failures = copy_ground(store, workflow, urls.resolve(storage, file.absolute().parent))
        notes += [f"the input {one.url} was not copied: {one.detail}" for one in failures]
    else:
        needs = "seeds" if all(map(urls.is_absolute, input_sources(workflow))) else "seeds and inputs"
        notes.append(f"it works on {store.root}. For a storage of your own with its {needs}, give --storage")
    try:
        groups = load_campaign(file).spec.groups
    except UsageError:
        return written, notes  # the caller loads it, and says what it lacks
    codes = {group.key: group.code for group in found.spec.groups}
    if changed := [group.key for group in groups if group.code != codes.get(group.key)]:
        notes.append(f"the code of {', '.join(changed)} is not the same as the author's")
    return written, notes
