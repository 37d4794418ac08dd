"""Turns what a client saw into a StorageError that names a dead credential as the cause, and no secret."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from srmflow.storage.credentials import Credential, discover
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.redact import redact
from srmflow.storage.urls import scheme_of

CA_HINT = "check X509_CERT_DIR or /etc/grid-security/certificates"
_ACCEPTED = {"srm": ("proxy",), "gsiftp": ("proxy",), "file": (), "dav": (), "http": (), "s3": ()}


class Trouble(Exception):
    """A failure deep in a client, where the operation and its URL are not known. See `explained`."""

    def __init__(self, fault: Fault, detail: str, remedy: str = "") -> None:
        super().__init__(detail)
        self.fault, self.detail, self.remedy = fault, detail, remedy


def untrusted(detail: str) -> Trouble:
    remedy = "Point X509_CERT_DIR at a folder that holds the certificate of the server's CA."
    return Trouble(Fault.CREDENTIAL, f"the server's CA is not trusted here; {CA_HINT} ({detail})", remedy)


def misnamed(detail: str) -> Trouble:
    """For a certificate of another host. It is retried, since a site may have other servers."""
    remedy = "Use the host name that the certificate has. If the storage redirected there, tell the site."
    return Trouble(Fault.TRANSIENT, f"the server's certificate does not name its host ({detail})", remedy)


def malformed(why: str) -> Trouble:
    return Trouble(Fault.TRANSIENT, f"its answer is malformed: {why}")


@contextmanager
def explained(operation: str, url: str) -> Iterator[None]:
    """Turn a `Trouble` into a StorageError. An OSError is the local disk's: the network's are `Trouble`."""
    try:
        yield
    except Trouble as trouble:
        raise failure(operation, url, trouble) from None
    except OSError as error:
        raise StorageError(Fault.LOCAL_DISK, operation, url, str(error)) from error


def failure(operation: str, url: str, seen: Trouble) -> StorageError:
    found = discover()
    seen = blame_credentials(seen, url, found, time.time())
    return StorageError(seen.fault, operation, url, presentable(seen.detail, found), seen.remedy)


def blame_credentials(seen: Trouble, url: str, found: Sequence[Credential], now: float) -> Trouble:
    """What was seen, or CREDENTIAL if the credential is dead, since no answer can then be trusted."""
    kinds = _ACCEPTED.get(scheme_of(url), ("proxy", "token"))
    if not kinds or seen.remedy or seen.fault in (Fault.CLIENT, Fault.LOCAL_DISK):
        return seen
    problems = [credential.problem(now) for credential in found if credential.kind in kinds]
    if problems and all(problems):
        return Trouble(Fault.CREDENTIAL, "; ".join(problems))
    anonymous = seen.fault is Fault.PERMISSION and scheme_of(url) in ("davs", "https")
    if not problems and (anonymous or seen.fault is Fault.CREDENTIAL):
        return Trouble(Fault.CREDENTIAL, f"found no {' or '.join(kinds)} ({seen.detail})")
    if any(problems) and seen.fault in (Fault.CREDENTIAL, Fault.PERMISSION):
        return Trouble(seen.fault, f"{''.join(problems)} ({seen.detail})")
    return seen


def presentable(detail: str, found: Sequence[Credential]) -> str:
    """One line of bounded length, free of secrets."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", redact(detail, found)).split())
    return line if len(line) <= 600 else f"{line[:350]} ... {line[-245:]}"
