"""Lengths of time, as people write them."""

from __future__ import annotations

import re

_UNITS = {"": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_WORDS = (("days", 86400), ("h", 3600), ("min", 60))
_FOR_EVER = 1e8
"""Three years. Timers and HTCondor's integers overflow at some tens of times that."""
_PART = r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]*)\s*"


def duration(length: float) -> str:
    """Seconds in words, such as `90 min` or `2.5 h`."""
    word, unit = next((pair for pair in _WORDS if length >= 2 * pair[1]), ("s", 1))
    return f"{round(length / unit, 1 if length < 10 * unit else 0):,g} {word}"


def seconds(text: str) -> float:
    """`90`, `90s`, `1h30m`, `2 days` or `70:00:00`. Raises ValueError."""
    if clock := re.fullmatch(r"(\d{1,6}):([0-5]\d):([0-5]\d)", text.strip()):
        return min(int(clock[1]) * 3600.0 + int(clock[2]) * 60 + int(clock[3]), _FOR_EVER)
    parts = re.findall(_PART, text.lower())
    units = [unit if len(unit) < 3 else unit.removesuffix("s") for _, unit in parts]
    if (
        not parts
        or re.sub(_PART, "", text.lower())
        or set(units) - set(_UNITS)
        or (len(parts) > 1 and "" in units)
    ):
        raise ValueError(f"{text!r} is not a length of time")
    return min(sum(float(number) * _UNITS[unit] for (number, _), unit in zip(parts, units)), _FOR_EVER)
