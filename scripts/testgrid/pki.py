"""A throwaway certificate authority, with one host, one user and that user's proxies."""

import itertools
import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testgrid.tools import run, tool, user_name

_HOUR = 3600
_YEAR = 365 * 24 * _HOUR
_CA = "/O=Example/CN=Example CA"
_USER = "/O=Example/CN=tester"
_VO = "example.org"
_EXTENSIONS = """\
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical,CA:TRUE
keyUsage = critical,keyCertSign,cRLSign
[user]
basicConstraints = critical,CA:FALSE
keyUsage = critical,digitalSignature,keyEncipherment
[host]
basicConstraints = critical,CA:FALSE
keyUsage = critical,digitalSignature,keyEncipherment
subjectAltName = DNS:localhost,IP:127.0.0.1
[proxy]
keyUsage = critical,digitalSignature,keyEncipherment
proxyCertInfo = critical,language:id-ppl-inheritAll
"""


def openssl(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    # conda's OpenSSL can set a validity to the second; Debian 12's cannot.
    return run(tool("conda/bin/openssl"), *arguments, stdin=stdin)


def create_key(path: Path) -> None:
    openssl("genrsa", "-out", path, "2048")


class Pki:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificates = folder / "certificates"
        self.host_cert = folder / "host.pem"
        self.host_key = folder / "host.key"
        self.gridmap = folder / "grid-mapfile"
        self._serials = itertools.count(1000)

        self.certificates.mkdir(parents=True)
        (folder / "openssl.cnf").write_text(_EXTENSIONS)
        with ThreadPoolExecutor() as threads:
            list(threads.map(create_key, (folder / f"{n}.key" for n in ("ca", "host", "user", "proxy"))))
        for kind, subject in (("ca", _CA), ("host", "/O=Example/CN=localhost"), ("user", _USER)):
            certificate = self._issue(kind, subject, None if kind == "ca" else "ca", -_YEAR, _YEAR)
            (folder / f"{kind}.pem").write_bytes(certificate)
        self._trust(folder / "ca.pem")
        self.gridmap.write_text(f'"{_USER}" {user_name()}\n')

    def proxy(self, seconds: int = 7 * 24 * _HOUR, voms_seconds: int | None = None) -> Path:
        """A new RFC 3820 proxy file that expires in `seconds`; a negative number gives an expired one.

        With `voms_seconds` it carries a VOMS attribute certificate with that lifetime.
        """
        number = next(self._serials)
        path = self.folder / f"proxy-{number}.pem"
        path.touch(0o600)
        if voms_seconds is None:
            certificate = self._issue("proxy", f"{_USER}/CN={number}", "user", min(seconds, 0) - 300, seconds)
            rest = ((self.folder / name).read_bytes() for name in ("proxy.key", "user.pem"))
            path.write_bytes(certificate + b"".join(rest))
        else:
            self._voms_proxy(path, seconds, voms_seconds)
        return path

    def revoking(self, kind: str, folder: Path, *, overdue: bool = False) -> Path:
        """A copy of `certificates` in `folder`, with a list that revokes the "host" or the "user"."""
        copy = Path(shutil.copytree(self.certificates, folder / "certificates"))
        (folder / "index").touch()
        (folder / "ca.cnf").write_text(f"[ca]\ndefault_ca = own\n[own]\ndatabase = {folder}/index\n")
        signer = ("-cert", self.folder / "ca.pem", "-keyfile", self.folder / "ca.key")
        authority = ("ca", "-config", folder / "ca.cnf", "-md", "sha256", *signer)
        openssl(*authority, "-revoke", self.folder / f"{kind}.pem")
        state, expiry, _, rest = (folder / "index").read_text().split("\t", 3)
        long_ago = "200101000000Z"  # XRootD heeds a revocation only from the next second on
        (folder / "index").write_text("\t".join([state, expiry, long_ago, rest]))
        period: tuple[str, ...] = ("-crldays", "30")
        if overdue:
            period = ("-crl_lastupdate", "20200101000000Z", "-crl_nextupdate", "20200201000000Z")
        openssl(*authority, "-gencrl", *period, "-out", next(copy.glob("*.0")).with_suffix(".r0"))
        return copy

    def _issue(self, kind: str, subject: str, issuer: str | None, start: int, end: int) -> bytes:
        now = time.time()
        first, last = (time.strftime("%Y%m%d%H%M%SZ", time.gmtime(now + offset)) for offset in (start, end))
        signer = ("-CA", f"{self.folder}/{issuer}.pem", "-CAkey", f"{self.folder}/{issuer}.key")
        return openssl(
            *("req", "-new", "-x509", "-config", f"{self.folder}/openssl.cnf", "-extensions", kind),
            *("-key", f"{self.folder}/{kind}.key", "-subj", subject, "-set_serial", str(next(self._serials))),
            *("-not_before", first, "-not_after", last),
            *(signer if issuer else ()),
        )

    def _trust(self, authority: Path) -> None:
        name = openssl("x509", "-in", authority, "-noout", "-subject_hash").decode().strip()
        (self.certificates / f"{name}.0").write_bytes(authority.read_bytes())
        (self.certificates / f"{name}.signing_policy").write_text(
            f"access_id_CA X509 '{_CA}'\npos_rights globus CA:sign\ncond_subjects globus '\"/O=Example/*\"'\n"
        )

    def _voms_proxy(self, path: Path, seconds: int, voms_seconds: int) -> None:
        # Lifetimes are whole hours here, so each starts as far in the past as makes it end on time.
        hours, voms_hours = (max(math.ceil(s / _HOUR), 0) + 1 for s in (seconds, voms_seconds))
        run(
            tool("conda/bin/voms-proxy-fake"),
            *("-quiet", "-rfc", "-newformat", "-certdir", self.certificates, "-out", path),
            *("-cert", self.folder / "user.pem", "-key", self.folder / "user.key"),
            *("-hostcert", self.host_cert, "-hostkey", self.host_key),
            *("-voms", _VO, "-uri", "localhost:15000", "-fqan", f"/{_VO}/Role=NULL/Capability=NULL"),
            *("-hours", str(hours), "-pastproxy", str(hours * _HOUR - seconds)),
            *("-vomslife", str(voms_hours), "-pastac", str(voms_hours * _HOUR - voms_seconds)),
        )
