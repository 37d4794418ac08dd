"""Run thousands of HTCondor jobs, keep their results on grid storage, and know which are done.

The names here are the whole public API. They load on first use, since every command imports this module.
"""

from typing import TYPE_CHECKING

from srmflow.errors import SrmflowError, UsageError
from srmflow.version import __version__

if TYPE_CHECKING:
    from srmflow.api import (
        Audit,
        Campaign,
        Copy,
        CopyFailure,
        Dropped,
        Finding,
        FinishedOutput,
        Plan,
        Removal,
        load_campaign,
        open_storage,
    )

__all__ = [
    "Audit",
    "Campaign",
    "Copy",
    "CopyFailure",
    "Dropped",
    "Finding",
    "FinishedOutput",
    "Plan",
    "Removal",
    "SrmflowError",
    "UsageError",
    "__version__",
    "load_campaign",
    "open_storage",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'srmflow' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("srmflow.api"), name)

    def __dir__() -> list[str]:
        return __all__
