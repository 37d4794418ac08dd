"""Signature Version 4. The secret key itself is never sent."""

from __future__ import annotations

import hashlib
import hmac
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from srmflow.storage.s3_account import Account

_ALGORITHM = "AWS4-HMAC-SHA256"
_UNSIGNED = "UNSIGNED-PAYLOAD"
"""In place of the body's SHA-256, which would cost another pass. `Content-MD5` is signed instead."""


def signed_headers(
    method: str, url: str, headers: Mapping[str, str], *, account: Account, region: str, now: float
) -> dict[str, str]:
    """`headers` with those that prove the keys. `url` must be encoded as S3 wants, with its query sorted."""
    address, moment = urlsplit(url), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
    complete = {**headers, "x-amz-content-sha256": _UNSIGNED, "x-amz-date": moment}
    if account.session_token:
        complete["x-amz-security-token"] = account.session_token
    covered = {name.lower(): value for name, value in complete.items() if name != "Expect"}
    covered = dict(sorted({**covered, "host": address.netloc}.items()))
    names = ";".join(covered)
    lines = "".join(f"{name}:{value}\n" for name, value in covered.items())
    request = "\n".join([method, address.path, address.query, lines, names, _UNSIGNED])
    scope = f"{moment[:8]}/{region}/s3/aws4_request"
    text = "\n".join([_ALGORITHM, moment, scope, hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{account.secret_key}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    complete["Authorization"] = (
        f"{_ALGORITHM} Credential={account.access_key}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    )
    return complete
