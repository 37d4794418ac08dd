"""What every operation returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

ONLY_SHOWN = "Nothing was deleted. Pass --yes to do it."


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

    def __str__(self) -> str:
        return self._text

    def to_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return _fields(self, [*self._NOT_IN_JSON, "exit_status"])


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
