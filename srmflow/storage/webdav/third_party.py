"""A copy between two WebDAV servers: the destination is told to fetch the file, as in WLCG's HTTP-TPC."""

from __future__ import annotations

import io
import json
import re

from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.http.connection import Deadline, HttpRequest
from srmflow.storage.http.session import HttpSession, http_url, live_credentials

_LONGEST_TAIL = 1 << 16
_PASS = b'{"caveats": ["activity:DOWNLOAD,LIST"], "validity": "PT12H"}'


def pull(session: HttpSession, source: str, url: str, deadline: Deadline) -> None:
    """Copy from server to server. Every failure is UNSUPPORTED, so that a copy through here follows."""
    source, tail = http_url(source), b""
    if not source.startswith("http"):
        raise Trouble(Fault.UNSUPPORTED, "the source is not on WebDAV")
    headers = {
        "Source": source,
        "Credential": "none",
        "Overwrite": "F",
        "RequireChecksumVerification": "false",
    }
    try:
        is_private = source.startswith("https:") and http_url(url).startswith("https:")
        if is_private and (token := _macaroon(session, source, deadline) or live_credentials()[1]):
            headers["TransferHeaderAuthorization"] = f"Bearer {token}"
        with session.open(HttpRequest("COPY", url, headers), deadline) as response:
            response.require(200, 201, 202)
            for chunk in response.chunks:  # reports of progress, and then the verdict
                tail = (tail + chunk)[-_LONGEST_TAIL:]
    except Trouble as trouble:
        raise Trouble(Fault.UNSUPPORTED, str(trouble)) from None
    verdict = tail.decode(errors="replace").strip().rpartition("\n")[2]
    if not verdict.lower().startswith("success"):
        raise Trouble(Fault.UNSUPPORTED, verdict or "it gave no verdict")


def _macaroon(session: HttpSession, source: str, deadline: Deadline) -> str:
    """A pass that lets the destination read this one file, if the source gives such."""
    request = HttpRequest("POST", source, {"Content-Type": "application/macaroon-request"}, io.BytesIO(_PASS))
    with session.open(request, deadline) as response:
        text = response.content(_LONGEST_TAIL) if response.status == 200 else b""
    try:
        macaroon = json.loads(text)["macaroon"]
        return str(macaroon) if re.fullmatch(r"[!-~]+", macaroon) else ""
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
