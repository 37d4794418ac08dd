"""Turns a dict into a campaign file, since later rounds, `on_end` and the command line all need a file."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from srmflow.campaign.load import load_campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import UsageError


def as_toml(table: Mapping[str, Any]) -> str:
    if not isinstance(table, Mapping):
        raise UsageError("make_campaign takes a dict", "For a file, call load_campaign.")
    return tomlkit.dumps(_plain(table, ()))


def _plain(value: Any, keys: tuple[str, ...]) -> Any:
    """A value as TOML takes it, also from paths, tuples, ranges, and numpy's numbers and arrays."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float):
        return value
    if len(keys) < 10 and isinstance(value, list | tuple | range):
        return [_plain(inner, (*keys, str(index))) for index, inner in enumerate(value)]
    if len(keys) < 10 and isinstance(value, Mapping):
        # Among the outputs a table may come before a text, which only an inline table keeps in that order.
        table = tomlkit.inline_table() if "outputs" in keys[1:] else {}
        table.update({str(key): _plain(inner, (*keys, str(key))) for key, inner in value.items()})
        return table
    what = "None" if value is None else f"a {type(value).__name__}"
    raise UsageError(
        f"{'.'.join(keys)}: a campaign cannot hold {what}",
        "Give text, a number, a list or a dict, or leave the key out.",
    )


def save(text: str, folder: Path) -> Path:
    """Check the campaign, and return `folder/.srmflow-NAME.toml`, beside which its relative paths start.

    That is a link into the state folder, where neither git nor other users see the variables.
    """
    try:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix=".srmflow-", dir=folder) as draft:
            print(text, file=draft, flush=True)
            try:
                campaign = load_campaign(draft.name)
            except UsageError as error:
                name = Path(draft.name).name
                message = error.message.replace(draft.name, name).removeprefix(f"{name}: ")
                raise UsageError(message.replace(name, "the dict"), error.remedy) from None
        file = make_state_folder(campaign) / "from-dict.toml"
        link = folder / f".srmflow-{campaign.spec.name}.toml"
        file.write_text(text, encoding="utf-8")
        if link.is_symlink():
            link.unlink()
        link.symlink_to(os.path.relpath(file.resolve(), folder.resolve()))
    except OSError as error:
        raise UsageError(f"cannot write in {folder}: {error.strerror}", "Name another folder.") from None
    return link


def restore(text: str, link: Path) -> None:
    """Save the campaign again, if another dict has been given the same name since."""
    if not link.exists() or link.read_text(encoding="utf-8") != text:
        save(text, link.parent)
