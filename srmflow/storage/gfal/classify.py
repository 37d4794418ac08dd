"""What a gfal2 error means. Each plugin has codes of its own, and some of them mislead."""

from __future__ import annotations

import errno
import re
from urllib.parse import unquote

from srmflow.storage.classify import CA_HINT, Trouble, misnamed, untrusted
from srmflow.storage.faults import Fault
from srmflow.storage.urls import scheme_of

_PLUGINS = {"root": "xrootd", "roots": "xrootd", "gsiftp": "gridftp", "srm": "srm", "file": "file"}
_MISNAMED = r"for a different hostname|no alternative certificate subject|name of the remote (host|entity)"
_UNTRUSTED = (
    r"issuer is not trusted|local trusted ca|untrusted self-signed|unable to get local issuer"
    r"|server certificate verification failed|signing policy|trusted certificates directory"
)
_BAD_CREDENTIAL = (
    r"user certificate|user private key|load client credentials|valid credentials could not|http 401"
    r"|(certificate|credential|proxy|token) (has |is )?(expired|revoked)|could not verify credential"
    r"|alert (unknown ca|bad certificate|certificate)|srm_authentication_failure|error 530"
)
_TEXTS = (
    (r"srm_file_busy|srm_file_unavailable|srm_internal_error", Fault.TRANSIENT),
    (r"no space left|quota (is )?exceeded|http 507|insufficient storage|\[30(09|21)\]", Fault.QUOTA),
    (r"http 412", Fault.EXISTS),
    (r"http (409|423|429|503)", Fault.TRANSIENT),
    (r"http 405", Fault.UNSUPPORTED),
    (r"http 403|permission denied|\[3010\]", Fault.PERMISSION),
    (r"not a directory|not a collection", Fault.ABSENT),
    (r"unknown checksum algorithm|http 501|while expecting 'adler32'|error 50[24] ", Fault.UNSUPPORTED),
)
_CODES = {
    **dict.fromkeys((errno.EEXIST, errno.EISDIR, errno.ENOTEMPTY, 3018), Fault.EXISTS),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), Fault.PERMISSION),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), Fault.QUOTA),
    **dict.fromkeys((errno.ENOSYS, errno.ENOTSUP), Fault.UNSUPPORTED),
    errno.ENOTDIR: Fault.ABSENT,
    errno.EIDRM: Fault.CORRUPT,  # SRM_FILE_LOST: the name is there and the bytes are not
}
# ENOENT also comes from a missing proxy, a stale errno or an SRM site's data server. These are the
# words with which the storage itself says it.
_SAYS_ABSENT = {
    "file": r"no such file",
    "xrootd": r"\(no such file or directory\)|\[3011\]|error response: no such file",
    "gridftp": r"server responded|gridftp open error",
    "srm": r"srm_invalid_path",
}
_NETWORK = r"timed? ?out|could not connect|connection (refused|reset|was closed)|ssl handshake|could not read"


def classify(operation: str, url: str, code: int, message: str) -> Trouble:
    """What an error of the child's `operation` means. An unknown one is TRANSIENT, so never "missing"."""
    plugin = _PLUGINS[scheme_of(url)]
    text = _without_paths(message, url).lower()
    if code == errno.EPROTONOSUPPORT:
        return Trouble(Fault.CLIENT, f"its {plugin} plugin is missing or cannot be loaded")
    if re.search(_MISNAMED, text):
        return misnamed(message)
    if re.search(_UNTRUSTED, text) and "server responded" not in text:
        return untrusted(message)
    if re.search(_BAD_CREDENTIAL, text):
        return Trouble(Fault.CREDENTIAL, message)
    if code == errno.EBADE or re.search(r"\(invalid exchange\)|auth failed", text):
        either = "the server refused the credential, or its CA is not trusted here"
        return Trouble(Fault.CREDENTIAL, f"{either}; {CA_HINT}")
    return Trouble(_for_operation(_fault(plugin, code, text), operation, text), message)


def _fault(plugin: str, code: int, text: str) -> Fault:
    for pattern, fault in _TEXTS:
        if re.search(pattern, text):
            return fault
    if code == errno.ENOENT or (plugin == "gridftp" and "no such file" in text):
        return Fault.ABSENT if re.search(_SAYS_ABSENT[plugin], text) else Fault.TRANSIENT
    if "[se]" not in text and re.search(_NETWORK, text):  # a stalled TLS handshake has the code EACCES
        return Fault.TRANSIENT
    return _CODES.get(code, Fault.TRANSIENT)


def _for_operation(fault: Fault, operation: str, text: str) -> Fault:
    if operation == "download" and (fault is Fault.QUOTA or "local error" in text):
        return Fault.TRANSIENT if re.search(r"server responded|\[se\]", text) else Fault.LOCAL_DISK
    if operation == "upload" and "http 409" in text:  # an SRM server's door lacks the parent folder
        return Fault.ABSENT
    if operation in ("upload", "makedirs") and "not a directory" in text:
        return Fault.EXISTS
    if operation == "upload" and "srm_duplication_error" in text:  # a request that reached the server twice
        return Fault.TRANSIENT
    return fault


def _without_paths(message: str, url: str) -> str:
    """The message without its paths, since a file may be called "permission denied"."""
    path = re.sub(r"^\w+://[^/]*(.*\?SFN=)?/*", "/", url)
    message = message.replace(path, "/").replace(unquote(path), "/")
    return re.sub(r"(?<=[\s:])/\S*", "", message)
