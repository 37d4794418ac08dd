"""What every operation takes, a `Context`, and what it returns, a `Result`.

The methods of `Context` import what they need themselves, so that `--help` and `plan` start quickly.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from srmflow.errors import UsageError
from srmflow.render.text import DEFAULT_FILE

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
    from srmflow.planning.access import Progress
    from srmflow.storage.store import Store
    from srmflow.tasks.workflow import Workflow

ONLY_SHOWN = "Nothing was deleted. Pass --yes to do it."
NO_SCRIPTS = ("a campaign from `open_storage` has no scripts", "Use `srmflow init --from URL`.")


@dataclass(kw_only=True)
class Context:
    """For one call of one operation. A campaign is named by its `file`, or by its `storage`."""

    file: Path = DEFAULT_FILE
    storage: str | None = None
    manifest: str | None = None
    connections: int | None = None
    progress: Callable[[str], AbstractContextManager["Progress"]] = lambda _: nullcontext(lambda *_: None)
    """Opens a progress bar with that label."""
    tell: Callable[[str], None] = lambda _: None
    """Takes news that cannot wait for the result, such as a warning before a long run."""
    say: Callable[[str], None] = lambda _: None
    """Takes a part of the answer that cannot wait, such as the id of a run that is then awaited."""
    ask: Callable[[str], str] | None = None
    """Puts a question to the user, and returns the answer. None unless there is a terminal."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.storage is None and self.manifest is not None:
            raise UsageError("--manifest needs --storage", "A campaign file has the key `manifest`.")
        if self.storage is not None and self.file != DEFAULT_FILE:
            raise UsageError("--storage and --campaign both name a storage", "Give one of them.")

    def warn(self, *texts: str) -> None:
        for text in texts:
            self.warnings.append(text)
            self.tell(f"warning: {text}")

    def head_start(self) -> None:
        """Start the storage's client now, so that it loads while the operation is imported."""
        from srmflow.campaign.head_start import head_start

        head_start(self.file, self.connections)

    def campaign(self) -> "Campaign":
        """Read afresh from its file, or as its storage describes it."""
        from srmflow.campaign.description.reading import campaign_on
        from srmflow.campaign.load import load_campaign

        if self.storage is not None:
            with self.store() as store:
                return campaign_on(store)
        campaign = load_campaign(self.file)
        self.warn(*campaign.notes)
        transfer = campaign.spec.transfer
        transfer = replace(transfer, connections=self.connections or transfer.connections)
        return replace(campaign, spec=replace(campaign.spec, transfer=transfer))

    def runnable(self) -> "Campaign":
        """The campaign with its scripts, which a storage's description lacks."""
        if self.storage is not None:
            raise UsageError(*NO_SCRIPTS)
        return self.campaign()

    def without_tasks(self) -> "Campaign":
        """Enough to find the campaign's jobs, whatever has become of its scripts and lists."""
        from srmflow.campaign.load import load_without_tasks

        return load_without_tasks(self.file) if self.storage is None else self.campaign()

    def store(self) -> AbstractContextManager["Store"]:
        """A connection to `storage`, which need not hold anything yet."""
        from srmflow.storage.settings import Transfer
        from srmflow.storage.store import connect
        from srmflow.worker.wrap import manifest_root, storage_root

        transfer = Transfer(self.connections or Transfer.connections)
        return connect(storage_root(self.storage or ""), transfer, manifest_root(self.manifest))

    @contextmanager
    def open_records(
        self, *, described: bool = True
    ) -> Iterator[tuple["Store", "Workflow | None", "Campaign | None"]]:
        """The store, workflow and campaign, for operations that can do with the records alone.

        There is no workflow and no campaign if `storage` has no description, or if that is not wanted.
        """
        from srmflow.campaign.description.reading import is_described
        from srmflow.manifest.names import ROOT
        from srmflow.planning.access import opened

        if self.storage is not None:
            with self.store() as store:
                if store.stat(ROOT) is None:
                    raise UsageError(
                        f"there is no manifest at {store.url(ROOT)}",
                        "Check --storage, and give --manifest if the records lie elsewhere.",
                    )
                if not (described and is_described(store)):
                    yield store, None, None
                    return
        with opened(campaign := self.campaign()) as (store, workflow):
            yield store, workflow, campaign


def show_storage_calls(wanted: bool) -> None:
    """Log them from now on, in this process and in its children."""
    if wanted:
        from srmflow.storage.trace import VERBOSE

        os.environ[VERBOSE] = "1"


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
@dataclass(frozen=True, kw_only=True)
class Result:
    """It prints as the command's text. Its fields are the command's JSON, but for those in `_NOT_IN_JSON`."""

    _NOT_IN_JSON: ClassVar[Sequence[str]] = ("warnings",)
    warnings: Sequence[str]
    exit_status: int = 0
    """That of the command: 0 if all is well."""
    _text: str = field(default="", repr=False, compare=False)
    _hints: Sequence[str] = field(default=(), repr=False, compare=False)
    """What the command adds on standard error, such as the next thing to do."""

    def __init_subclass__(cls) -> None:
        """Make each kind of result a dataclass like this one."""
        dataclass(cls, frozen=True, kw_only=True)

    def __str__(self) -> str:
        return self._text

    def to_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return {name: value for name, value in _fields(self).items() if name != "exit_status"}


def _fields(record: Any) -> dict[str, Any]:
    hidden = getattr(record, "_NOT_IN_JSON", ())
    names = [one.name for one in fields(record)] if is_dataclass(record) else record._fields
    return {name: _plain(getattr(record, name)) for name in names if name[0] != "_" and name not in hidden}


def _plain(value: object) -> object:
    if isinstance(value, str | int | float | None):
        return value
    if is_dataclass(value) or hasattr(value, "_fields"):
        return _fields(value)
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, Sequence):
        return [_plain(inner) for inner in value]
    return str(value) if isinstance(value, Path) else value
