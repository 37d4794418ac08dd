"""Run thousands of batch jobs, keep their results on grid storage, and know which are done.

The names here are the whole public API. They load on first use, since every command imports this module.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from srmflow.errors import SrmflowError as SrmflowError
from srmflow.errors import UsageError as UsageError
from srmflow.version import __version__ as __version__

if TYPE_CHECKING:
    from srmflow.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name[0].isupper() or name in ("load_campaign", "make_campaign", "open_storage", "__all__"):
            api = import_module("srmflow.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'srmflow' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
