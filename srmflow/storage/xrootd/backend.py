"""The backend over XRootD's bindings."""

from __future__ import annotations

import re
from collections.abc import Sequence

from srmflow.storage import revocation
from srmflow.storage.backend import Listing, Recall
from srmflow.storage.child.backend import ChildBackend
from srmflow.storage.classify import CA_HINT, Trouble, explained
from srmflow.storage.faults import REVOKED, Fault, ignoring
from srmflow.storage.parallel import parallel_map
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import server_of

# The library's codes, and from 3000 up the protocol's.
_FAULTS = {
    **dict.fromkeys((203, 204, 3030), Fault.CREDENTIAL),
    **dict.fromkeys((3010, 3025), Fault.PERMISSION),
    **dict.fromkeys((3009, 3021), Fault.QUOTA),
    **dict.fromkeys((3016, 3018), Fault.EXISTS),
    **dict.fromkeys((13, 3002, 3013), Fault.UNSUPPORTED),
    **dict.fromkeys((12, 402), Fault.LOCAL_DISK),
    3011: Fault.ABSENT,
}
_TLS_ERROR = 110
_SYSTEM_ERRORS = (3005, 3007)


class XrootdBackend(ChildBackend):
    def __init__(self, settings: Transfer) -> None:
        super().__init__("xrootd", settings)
        self._checked_clusters: set[str] = set()

    def classify(self, operation: str, url: str, code: int, message: str) -> Trouble:
        """What is not recognised is TRANSIENT, so never "missing"."""
        fault = _FAULTS.get(code, Fault.TRANSIENT)
        if fault is Fault.CREDENTIAL and re.search("Secgsi.*has been revoked: kXGS", message):
            return Trouble(fault, f"{REVOKED} ({message})", "Tell the site.")
        if fault is Fault.CREDENTIAL or (code == _TLS_ERROR and re.search("(?i)certificate|verif", message)):
            either = "the server refused the credential, or its CA is not trusted here"
            return Trouble(Fault.CREDENTIAL, f"{either}; {CA_HINT} ({message})")
        if code in _SYSTEM_ERRORS and "; not a directory" in message.lower():
            fault = Fault.EXISTS if operation in ("upload", "makedirs") else Fault.ABSENT
        return Trouble(fault, message)

    def listdir(self, url: str) -> Listing:
        """It logs in at each data server of a cluster, so none of those may be revoked."""
        if server_of(url) not in self._checked_clusters:
            if revocation.has_lists():
                servers = self.call("data_servers", url)
                with explained("list", url):
                    parallel_map(self._refuse_if_revoked, servers, self._settings.connections)
            self._checked_clusters.add(server_of(url))
        return super().listdir(url)

    def makedirs(self, url: str) -> None:
        with ignoring(Fault.EXISTS):
            super().makedirs(url)

    def recall(self, urls: Sequence[str]) -> tuple[str, list[Recall]]:
        """It is polled by each file's flags, since not every server can be asked about a request."""
        self.call("recall", urls[0], [urls])
        return "", [Recall.WAITING] * len(urls)
