"""The submit commands by which a job tells a site how much it needs."""

import math
import re
from collections.abc import Mapping
from typing import Any

UNITS = {"request_memory": "MB", "request_disk": "KB"}
"""What HTCondor takes a bare number for. Some sites refuse one."""
_HOUR = 3600
_TIME_LIMITS = {
    "MaxRuntime": 1,
    "RequestRuntime": 1,
    "MaxWallTimeMins": 60,
    "MaxWallTime": 60,
    "BatchRuntime": 1,
    "AllowedExecuteDuration": 1,
    "AllowedJobDuration": 1,
}
"""Attributes of a job, each with its unit in seconds."""
_TIME_CLASSES = {
    "JobFlavour": {
        "espresso": _HOUR // 3,
        "microcentury": _HOUR,
        "longlunch": 2 * _HOUR,
        "workday": 8 * _HOUR,
        "tomorrow": 24 * _HOUR,
        "testmatch": 72 * _HOUR,
        "nextweek": 168 * _HOUR,
    },
    "JobDurationCategory": {"Medium": 20 * _HOUR, "Long": 40 * _HOUR},
}
_SPELLING = {name.lower(): name for name in (*_TIME_LIMITS, *_TIME_CLASSES)}
_NUMBER = re.compile(r"\d+(\.\d+)?")

DECLARED_SECONDS = " ?: ".join(f"({unit} * MY.{name})" for name, unit in _TIME_LIMITS.items())
"""The time that a job has asked of the site, as a ClassAd expression."""


def time_attribute(key: str) -> str:
    """The time limit that a submit command or an attribute's name stands for, or nothing."""
    return _SPELLING.get(re.sub(r"^\+|^my\.|_", "", key.lower()), "")


def for_the_site(key: str, value: str) -> str:
    """The value as the site gets it: a request with its unit, a time limit with room for staging."""
    if key in UNITS and _NUMBER.fullmatch(value):
        return value + UNITS[key]
    if time_attribute(key) or key.lower().startswith(("+", "my.")):
        return re.sub(r"(?i)\$(INT)?\(max_runtime\)", "$INT(srmflow_job_seconds)", value)
    return value


def declared_seconds(commands: Mapping[str, Any]) -> float | None:
    """The time that a job's ad, or a campaign's commands, ask of the site. A list counts by its last."""
    limits = _time_limits(commands)
    numbers = [value * _TIME_LIMITS[name] for name, value in limits.items() if not isinstance(value, str)]
    classes = [_TIME_CLASSES[name][value] for name, value in limits.items() if isinstance(value, str)]
    return min(numbers or classes, default=None)


def longer(ad: Mapping[str, Any], factor: float) -> dict[str, str]:
    """The time limits of a job, raised. A named class becomes the first that is long enough, or the last."""
    raised = {}
    for name, value in _time_limits(ad).items():
        if isinstance(value, str):
            classes = _TIME_CLASSES[name]
            enough = (other for other, seconds in classes.items() if seconds >= factor * classes[value])
            raised[name] = f'"{next(enough, list(classes)[-1])}"'
        else:
            raised[name] = str(math.ceil(value * factor))
    return raised


def _time_limits(commands: Mapping[str, Any]) -> dict[str, float | str]:
    found: dict[str, float | str] = {}
    for key, value in commands.items():
        name, text = time_attribute(key), str(value[-1] if isinstance(value, list) and value else value)
        if name in _TIME_LIMITS and _NUMBER.fullmatch(text):
            found[name] = float(text)
        for known in _TIME_CLASSES.get(name, ()):
            if text.strip('"').lower() == known.lower():
                found[name] = known
    return found
