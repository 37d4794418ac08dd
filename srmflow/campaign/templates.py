"""Checks `{placeholders}` before anything is filled in."""

import re
from collections.abc import Mapping
from string import Formatter

from srmflow.campaign.key_errors import choices
from srmflow.errors import UsageError

RESERVED = ("event", "seed", "inputs", "input")
_BRACES = "For a brace itself, write {{ or }}."


def checked(template: str, examples: Mapping[str, object]) -> str:
    """The template, if it is valid. `examples` has a value of the right type for each allowed placeholder."""
    if "\0" in template:
        raise UsageError("the text holds a NUL character", "Remove it.")
    try:
        fields = [(name, form, how) for _, name, form, how in Formatter().parse(template) if name is not None]
    except ValueError:
        raise UsageError(f"{template!r} has a brace without its partner", _BRACES) from None
    for name, form, how in fields:
        if name not in examples:
            known = [f"{{{example}}}" for example in examples]
            hint = choices(f"{{{name}}}", known) if known else "None is available here."
            raise UsageError(f"unknown placeholder {{{name}}}", f"{hint} {_BRACES}")
        if how or (form and not (isinstance(examples[name], int) and re.fullmatch(r"(0\d{1,2})?d?", form))):
            raise UsageError(
                f"the format of {{{name}}} in {template!r} is not valid",
                "Only {event} and {seed} take one, to pad them with zeros: {event:05d}.",
            )
    return template


def as_texts(values: Mapping[str, object]) -> dict[str, str]:
    """Values as a command gets them. A boolean is spelled as in TOML."""
    return {name: str(one).lower() if isinstance(one, bool) else str(one) for name, one in values.items()}
