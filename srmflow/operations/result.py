"""What every operation returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar


@dataclass(frozen=True, kw_only=True)
class Result:
    """Its fields are the command's JSON, but for those in `_NOT_IN_JSON` and those that start with `_`."""

    _NOT_IN_JSON: ClassVar[Sequence[str]] = ()
    _WARNINGS_IN_JSON: ClassVar[bool] = False
    warnings: Sequence[str]

    @property
    def exit_status(self) -> int:
        """That of the command: 0 if all is well."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        hidden = [*self._NOT_IN_JSON, *(() if self._WARNINGS_IN_JSON else ["warnings"])]
        return _fields(self, hidden)


def _fields(record: Any, hidden: Sequence[str] = ()) -> dict[str, Any]:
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
