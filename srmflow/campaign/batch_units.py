"""Times and amounts of memory, as Slurm and PBS write them. Each function raises `ValueError`."""

import math
import re


def slurm_seconds(text: str) -> int:
    """A time as Slurm writes it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. 0 stands for no limit."""
    if text.lower() in ("infinite", "unlimited", "n/a"):
        return 0
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise ValueError(f"{text!r} is no time of Slurm's, such as 1-12:00:00")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def slurm_megabytes(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+)(?:([KMGT])B?)?", text.upper())):
        raise ValueError(f"{text!r} is no size of Slurm's, such as 4G")
    return math.ceil(int(found[1]) * 1024.0 ** ("KMGT".index(found[2] or "M") - 1))


def pbs_seconds(text: str) -> int:
    """A time as PBS writes it: S, M:S or H:M:S, and on Torque D:H:M:S too."""
    if not re.fullmatch(r"\d+(:\d+){0,3}", text):
        raise ValueError(f"{text!r} is no time of PBS, such as 36:00:00")
    parts = reversed(text.split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def pbs_megabytes(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+)([kmgt]?)b?", text.lower())):
        raise ValueError(f"{text!r} is no size of PBS, such as 4gb")
    return math.ceil(int(found[1]) * 1024.0 ** (" kmgt".index(found[2] or " ") - 2))
