"""Codes and messages as gfal2's plugins give them."""

import errno
from pathlib import Path

import pytest

from srmflow.storage.classify import Trouble, blame_credentials, presentable
from srmflow.storage.credentials import Credential
from srmflow.storage.faults import Fault
from srmflow.storage.gfal.classify import classify

FTP = "globus_ftp_client: the server responded with an error"
COPY = "Error on XrdCl::CopyProcess::Run(): [ERROR]"
CASES = [
    ("file", "stat", "ENOENT", "errno reported by local system call No such file or directory", "ABSENT"),
    ("file", "upload", "ENOTDIR", "errno reported by local system call Not a directory", "EXISTS"),
    ("root", "stat", "ENOENT", "Failed to stat file (No such file or directory)", "ABSENT"),
    ("root", "listdir", "ENOENT", "Failed reading directory: [ERROR] Operation expired", "TRANSIENT"),
    (
        "root",
        "listdir",
        "EILSEQ",
        "Failed reading directory: Error response: permission denied",
        "PERMISSION",
    ),
    ("root", "stat", "EBADE", "Failed to stat file (Invalid exchange)", "CREDENTIAL"),
    ("root", "stat", "ECONNREFUSED", "Failed to stat file (Connection refused)", "TRANSIENT"),
    ("root", "checksum", "ENOTSUP", "Could not get the checksum (Operation not supported)", "UNSUPPORTED"),
    ("root", "upload", "ENOSPC", f"{COPY} Server responded with an error: [3009] Unable to write", "QUOTA"),
    ("root", "upload", "EDEADLK", f"{COPY} Server responded with an error: [3003] is locked", "TRANSIENT"),
    ("root", "download", "ENOSPC", f"{COPY} Local error: no space left on device", "LOCAL_DISK"),
    ("root", "download", "ENOSPC", f"{COPY} Server responded with an error: [3009] full", "TRANSIENT"),
    ("srm", "download", "ENOENT", "Result HTTP 404 : File not found  after 1 attempts", "TRANSIENT"),
    ("srm", "upload", "EEXIST", "Last attempt: HTTP 403 : Permission refused  (destination)", "PERMISSION"),
    ("srm", "upload", "EEXIST", "DESTINATION EXISTS The destination file exists", "EXISTS"),
    ("srm", "upload", "EIO", "Last attempt: HTTP 507 : Insufficient Storage", "QUOTA"),
    ("srm", "upload", "EACCES", "HTTP 401 : Authentication Error", "CREDENTIAL"),
    ("srm", "upload", "EACCES", "(Neon): SSL handshake failed: Connection timed out", "TRANSIENT"),
    ("srm", "upload", "EHOSTDOWN", "Result Could not connect to server after 1 attempts", "TRANSIENT"),
    ("srm", "upload", "EHOSTDOWN", "SSL error: ssl/tls alert certificate expired", "CREDENTIAL"),
    ("srm", "upload", "EHOSTDOWN", "certificate verification failed: issuer is not trusted", "CREDENTIAL"),
    ("srm", "checksum", "ENOSYS", "checksum calculation for ADLER32 not supported", "UNSUPPORTED"),
    ("gsiftp", "stat", "ENOENT", "Could not open the user certificate", "CREDENTIAL"),
    ("gsiftp", "stat", "ENOENT", f"{FTP} 550 File not found", "ABSENT"),
    ("gsiftp", "upload", "ECOMM", f"{FTP} 500 System error in open: No such file or directory", "ABSENT"),
    ("gsiftp", "upload", "ECOMM", f"{FTP} 500 System error in write: No space left on device", "QUOTA"),
    ("gsiftp", "upload", "ECOMM", f"{FTP} 500 System error in write: Disk quota exceeded", "QUOTA"),
    ("gsiftp", "stat", "EACCES", f"{FTP} 530 530-Login incorrect", "CREDENTIAL"),
    ("gsiftp", "checksum", "ECOMM", f"{FTP} 500 Unknown checksum algorithm requested.", "UNSUPPORTED"),
    ("srm", "stat", "ENOENT", "srm_ifce : 2 [SE][Ls][SRM_INVALID_PATH] No such file", "ABSENT"),
    ("srm", "download", "ENOENT", f"{FTP} 550 No such file or directory", "TRANSIENT"),
    ("srm", "stat", "EBUSY", "srm_ifce : 16 [SE][Ls][SRM_FILE_BUSY] no space left to answer", "TRANSIENT"),
    ("srm", "download", "EIDRM", "[SE][PrepareToGet][SRM_FILE_LOST]", "CORRUPT"),
    ("srm", "upload", "EDQUOT", "[SE][PrepareToPut][SRM_EXCEED_ALLOCATION]", "QUOTA"),
    ("srm", "rename", "EEXIST", "[SE][Mv][SRM_DUPLICATION_ERROR]", "EXISTS"),
    ("srm", "stat", "ECOMM", "CGSI-gSOAP reports Could NOT load client credentials", "CREDENTIAL"),
    ("srm", "stat", "ECOMM", "CGSI-gSOAP reports could not open connection", "TRANSIENT"),
    ("srm", "stat", "EPROTONOSUPPORT", "Protocol not supported or path/url invalid", "CLIENT"),
]


@pytest.mark.parametrize(("scheme", "operation", "code", "message", "fault"), CASES)
def test_classification(scheme, operation, code, message, fault):
    seen = classify(operation, f"{scheme}://se.example.org/store/a", getattr(errno, code), message)
    assert seen.fault is Fault[fault]


def test_a_path_is_not_read_as_a_cause():
    url = "gsiftp://se.example.org/store/no%20such%20file"
    message = f"{FTP} 451 Cannot open /store/no such file: try later"
    assert classify("stat", url, errno.ECOMM, message).fault is Fault.TRANSIENT


OLD_PROXY = Credential("proxy", Path("/proxy"), 100)
GOOD_TOKEN = Credential("token", None, 300, content="secret")


@pytest.mark.parametrize(
    ("scheme", "found", "seen", "fault"),
    [
        ("srm", [OLD_PROXY], Fault.ABSENT, Fault.CREDENTIAL),
        ("srm", [OLD_PROXY, GOOD_TOKEN], Fault.TRANSIENT, Fault.CREDENTIAL),
        ("srm", [OLD_PROXY], Fault.LOCAL_DISK, Fault.LOCAL_DISK),
        ("davs", [OLD_PROXY, GOOD_TOKEN], Fault.ABSENT, Fault.ABSENT),
        ("davs", [], Fault.PERMISSION, Fault.CREDENTIAL),
        ("root", [], Fault.PERMISSION, Fault.PERMISSION),
        ("root", [], Fault.ABSENT, Fault.ABSENT),
        ("file", [OLD_PROXY], Fault.ABSENT, Fault.ABSENT),
    ],
)
def test_when_the_credential_is_to_blame(scheme, found, seen, fault):
    assert blame_credentials(Trouble(seen, ""), f"{scheme}://se.example.org/a", found, 200).fault is fault


def test_details_hold_no_secret():
    detail = "a secret\n/f?authz=Bearer%20abc&x=1 Bearer 0123456789abcdef eyJhbGciOiJ9.eyJ4.c2ln\x0f"
    assert presentable(detail, [GOOD_TOKEN]) == "a * /f?authz=*&x=1 Bearer * *".replace("*", "[redacted]")
    assert len(presentable("x " * 5000, [])) <= 600
