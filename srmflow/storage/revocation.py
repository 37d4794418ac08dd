"""Refuses a server whose certificate is on a revocation list in X509_CERT_DIR.

OpenSSL's own check is not used: it refuses a server whose CA has no list, and reads no list that is overdue.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from srmflow.storage import x509
from srmflow.storage.classify import Trouble
from srmflow.storage.faults import REVOKED, Fault

_LONGEST_CHAIN = 10


def authorities_folder() -> str:
    return os.environ.get("X509_CERT_DIR") or "/etc/grid-security/certificates"


def has_lists() -> bool:
    return any(Path(authorities_folder()).glob("*.r0"))


def refuse_if_revoked(certificate: bytes, host: str) -> None:
    """Raise if a certificate in DER is revoked, or that of a CA above it which the folder has."""
    with suppress(ValueError, IndexError, StopIteration):
        for _ in range(_LONGEST_CHAIN):
            issuer, serial = x509.issuer_and_serial(certificate)
            stem = f"{authorities_folder()}/{x509.name_hash(issuer)}"
            for path in _numbered(f"{stem}.r"):
                if serial in _revoked(path, path.stat().st_mtime_ns):
                    remedy = "Tell the site. srmflow sends nothing there until it has a new certificate."
                    raise Trouble(Fault.CREDENTIAL, f"{REVOKED}: {host}, by the list {path}", remedy)
            above = x509.der_of(next(_numbered(f"{stem}.")).read_bytes())
            if above == certificate:
                return
            certificate = above


def _numbered(stem: str) -> Iterator[Path]:
    """OpenSSL's names for the files of CAs with the same hash."""
    number = 0
    while os.access(f"{stem}{number}", os.R_OK):
        yield Path(f"{stem}{number}")
        number += 1


@functools.lru_cache(maxsize=16)
def _revoked(path: Path, mtime: int) -> frozenset[bytes]:
    """The serial numbers on a list. A file that is no list counts as a missing one."""
    try:
        return frozenset(x509.revoked_serials(x509.der_of(path.read_bytes())))
    except (ValueError, IndexError):
        return frozenset()
