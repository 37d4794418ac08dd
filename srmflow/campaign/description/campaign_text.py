"""Edits a campaign file's text, and keeps its comments and layout."""

from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from srmflow.errors import UsageError

_ADDRESSES = ("storage", "manifest", "fallback")


def relocated(text: str, storage: str, manifest: str = "") -> str:
    """The text with these addresses and no others, so that nothing is written to the author's by mistake."""
    document = _parse(text)
    for key, address in zip(_ADDRESSES, (storage, manifest, ""), strict=True):
        if key != "storage":
            document.pop(key, None)
        if address or key == "storage":
            document[key] = address
    return tomlkit.dumps(document)


def strings_in(text: str) -> list[str]:
    """Every value that is text."""
    return [str(holder[key]) for holder, key in _string_places(_parse(text))]


def with_strings_replaced(text: str, replacements: Mapping[str, str]) -> str:
    """Only whole values are replaced."""
    document = _parse(text)
    for holder, key in list(_string_places(document)):
        if holder[key] in replacements:
            holder[key] = replacements[holder[key]]
    return tomlkit.dumps(document)


def _string_places(holder: Any) -> Iterator[tuple[Any, str | int]]:
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, str):
            yield holder, key
        elif isinstance(value, dict | list):
            yield from _string_places(value)


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
    except (TOMLKitError, RecursionError) as error:
        raise UsageError(f"the campaign file is not valid TOML: {error}", "Ask its author for it.") from None
