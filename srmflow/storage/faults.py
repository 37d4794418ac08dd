"""The kinds of storage failure. Callers decide by kind, never by a protocol's own code or text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from srmflow.errors import SrmflowError


class Fault(Enum):
    ABSENT = "no such file or folder"
    EXISTS = "the name is taken"
    TRANSIENT = "the storage did not answer properly"
    CORRUPT = "the bytes do not match their size or checksum"
    CREDENTIAL = "the credential is missing, expired or not accepted"
    PERMISSION = "permission denied"
    QUOTA = "the storage is full or the quota is exceeded"
    UNSUPPORTED = "the storage does not support this operation"
    OFFLINE = "the file is only on tape"
    LOCAL_DISK = "the local disk is full or cannot be used"
    CLIENT = "the storage client cannot start"
    PARTIAL = "its listings do not show every file"


OF_ONE_FILE = (Fault.ABSENT, Fault.CORRUPT, Fault.OFFLINE, Fault.PERMISSION)
"""After these, a command that works on many files goes on with the next."""

NOT_ALLOWED = (Fault.PERMISSION, Fault.UNSUPPORTED)
"""The storage does not let this user do this, so srmflow goes another way if it has one."""

REVOKED = "the server's certificate is revoked"
"""Starts the detail of an error after which no other client may try, since that one might not notice."""
PERHAPS_DOWN = "or on a disk server that is down, which XRootD flags alike"
"""The detail of an OFFLINE error for a file of which no copy on tape is known."""

REMEDIES = {
    Fault.ABSENT: "Check the path.",
    Fault.EXISTS: "Something else stands at that path. Move it away.",
    Fault.TRANSIENT: "Check the URL and whether the site is down, then try again.",
    Fault.CORRUPT: "Run `srmflow audit --level read`, and tell the site if it goes on.",
    Fault.CREDENTIAL: "Renew the proxy (`voms-proxy-init`) or the token, then try again.",
    Fault.PERMISSION: "Check the path, and that your account or credential may use it.",
    Fault.QUOTA: (
        "Free some space: `srmflow clean --redone --set-aside --yes` deletes old results, and "
        "`srmflow drop` current ones. What is done is safe."
    ),
    Fault.UNSUPPORTED: "Try another protocol of the same storage.",
    Fault.OFFLINE: "Run `srmflow submit` again to recall it, or ask the site.",
    Fault.LOCAL_DISK: "Free some space there, or raise `disk` under [resources].",
    Fault.PARTIAL: (
        "Keep the records on a storage that lists whole folders: set `manifest = URL` in the campaign. "
        "A cluster also works over root://, with `pip install 'srmflow[xrootd]'`."
    ),
    Fault.CLIENT: (
        "Install gfal2's Python bindings (EL: `dnf install python3-gfal2 gfal2-all`; Debian: "
        "`apt install python3-gfal2 'gfal2-plugin-*'`; conda-forge: `python-gfal2`), "
        "or set SRMFLOW_GFAL2_PYTHON to a Python that has them. "
        "For root://, XRootD's bindings will do: `pip install 'srmflow[xrootd]'`."
    ),
}


class StorageError(SrmflowError):
    """A storage operation failed. `url` and `detail` must be free of credentials."""

    def __init__(self, fault: Fault, operation: str, url: str, detail: str = "", remedy: str = "") -> None:
        because = f"{fault.value}: {detail}" if detail else fault.value
        super().__init__(f"cannot {operation} {url}: {because}", remedy or REMEDIES[fault])
        self.fault = fault
        self.url = url
        self.detail = detail


@contextmanager
def ignoring(*faults: Fault) -> Iterator[None]:
    """Like `contextlib.suppress`, for the storage errors of these kinds."""
    try:
        yield
    except StorageError as error:
        if error.fault not in faults:
            raise
