"""Refuses an archive whose Python packages were installed with `pip install -e`.

Such an archive holds only the path of their source, which jobs may not see, and which can change unnoticed.
"""

import re
from pathlib import Path

from srmflow.errors import UsageError

_POINTER = re.compile(r"(^|/)(site|dist)-packages/[^/]+(\.pth|\.egg-link|_finder\.py)$")
_OUTER_PATH = re.compile(rb"^(/.*?)\s*$|^MAPPING\b.*?: '(/[^']*)'", re.MULTILINE)
_ON_EVERY_MACHINE = ("/usr/", "/cvmfs/")


def may_point_outside(name: str) -> bool:
    return bool(_POINTER.search(name))


def refuse_editable(name: str, content: bytes) -> None:
    """Refuse a file of the archive that points to code outside it. See `may_point_outside`."""
    for plain, mapped in _OUTER_PATH.findall(content):
        path = (plain or mapped).decode(errors="replace")
        if not path.startswith(_ON_EVERY_MACHINE):
            raise UsageError(
                f"it has an editable package, whose code stays in {path} (see {Path(name).name})",
                "Install that package into the archive: `pip install` without -e, again after each edit.",
            )
