"""Gives a reader of a storage the campaign behind it: to go on with, or to run anew on another storage."""

from pathlib import Path

from srmflow.campaign.description.reading import DESCRIPTIONS, Description, read_description, with_scripts
from srmflow.campaign.importing.rebuild import rebuild
from srmflow.campaign.load import load_campaign
from srmflow.campaign.versions.version import codes_of
from srmflow.errors import UsageError
from srmflow.results.copy.campaign import copy_seeds_and_inputs, input_sources
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.series import group_of
from srmflow.tasks.spec import Group, Spec
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow


def take_over(store: Store, file: Path, storage: str | None, code: str = "") -> tuple[list[Path], list[str]]:
    """Write the campaign's files, and return them with notes. A new `storage` gets the seeds and inputs."""
    found = _version_with(store, code) if code else _newest_version(store)
    written, notes = rebuild(store, found, file, storage)
    workflow = _workflow(store, found)
    if storage:
        failures = copy_seeds_and_inputs(store, workflow, urls.resolve(storage, file.absolute().parent))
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


def _workflow(store: Store, found: Description) -> Workflow:
    return Workflow(found.spec, ledger.projected(ledger.load(store), found.spec))


def _newest_version(store: Store) -> Description:
    found = read_description(store)
    if not found.file:
        raise UsageError(
            f"{store.url(DESCRIPTIONS)} has only what reading results needs, and not the campaign's scripts",
            "Ask its owner for them, or to write `describe = true` below `name` and call `srmflow run`.",
        )
    return found


def _version_with(store: Store, code: str) -> Description:
    """The version that made the results of this code, with the code of all that they were made from."""
    read_description(store)  # it refuses if the campaign has opted out
    versions = [one for one in with_scripts(store) if _groups_with(one.spec, code)]
    if not versions:
        raise UsageError(
            f"{store.url(DESCRIPTIONS)} has no scripts with the fingerprint {code}",
            "Take it from the column `code` of `srmflow export`. Only `describe = true` stores scripts.",
        )
    if not any(group.after for group in _groups_with(versions[0].spec, code)):
        return versions[0]
    is_standing = False
    for version in versions:
        state = survey(store, _workflow(store, version))
        made = _tasks_made_by(state, code)
        if made and made.isdisjoint(state.stale):
            return version
        is_standing |= bool(made)
    if not is_standing and len({_ancestry(one.spec, code) for one in versions}) == 1:
        return versions[0]  # its results have been replaced since, but only one version can have made them
    raise UsageError(
        f"the code {code} was run on results of several versions, or of one that the storage lacks",
        "Give --code the fingerprint of the events in place of the step's. `srmflow trace` shows it.",
    )


def _groups_with(spec: Spec, code: str) -> list[Group]:
    return [group for group in spec.groups if code in codes_of(group)]


def _tasks_made_by(state: Survey, code: str) -> set[str]:
    names = {group.name for group in _groups_with(state.workflow.spec, code)}
    return {task for task in state.done if group_of(task) in names and state.done[task].code == code}


def _ancestry(spec: Spec, code: str) -> frozenset[str]:
    """The fingerprints of the groups with this code, and of all before them."""
    groups = _groups_with(spec, code)
    for group in groups:  # the list grows
        groups += [parent for parent in spec.parents_of(group) if parent not in groups]
    return frozenset(group.code for group in groups)
