"""How the real servers are configured. In every URL the path is the file's absolute path."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from testgrid.pki import Pki
from testgrid.server import Server
from testgrid.tokens import AUDIENCE, ISSUER, Issuer
from testgrid.tools import tool, user_name

_CHECKSUMS = "xrootd.chksum max 64 adler32"
_TAPE_LIBRARY = """#!/bin/sh
case $1 in
statx) [ -e "$2.tape" ] && printf '0\\nf rw-r--r-- 1 0 0 1 1 1 %s 512 1\\n' "$(wc -c <"$2.tape")" || echo 2 ;;
*) for path; do [ ! -e "$path.tape" ] || mv "$path.tape" "$path"; done ;;
esac
"""


def gridftp(folder: Path, port: int, pki: Pki, exports: Sequence[Path]) -> Server:
    folder.mkdir()
    command = [
        str(tool("conda/sbin/globus-gridftp-server")),
        *("-c", "/dev/null", "-p", str(port), "-hostname", "localhost", "-disable-usage-stats"),
        *("-control-interface", "127.0.0.1", "-data-interface", "127.0.0.1"),
        *("-restrict-paths", ",".join(map(str, exports))),
    ]
    env = {
        "X509_USER_CERT": str(pki.host_cert),
        "X509_USER_KEY": str(pki.host_key),
        "X509_CERT_DIR": str(pki.certificates),
        "GRIDMAP": str(pki.gridmap),
        "GLOBUS_USAGE_OPTOUT": "1",
    }
    return Server(command, env, port, folder / "log")


def xrootd(
    folder: Path,
    port: int,
    pki: Pki,
    exports: Sequence[Path],
    *,
    checksums: bool = True,
    more: Sequence[str] = (),
) -> Server:
    """root and davs on one port, for the holder of a proxy."""
    folder.mkdir()
    (folder / "authdb").write_text(f"u {user_name()} / a\n")
    own = [
        _gsi(pki),
        f"http.gridmap {pki.gridmap}",
        _CHECKSUMS * checksums,
        *more,
    ]
    return _xrootd(folder, port, pki, exports, own, {})


def third_party_xrootd(folder: Path, port: int, pki: Pki, data: Path) -> Server:
    """root and davs on one port. It fetches files when told to, and lets anybody read."""
    folder.mkdir()
    (folder / "authdb").write_text(f"u * / rl\nu {user_name()} / a\n")
    own = [
        _gsi(pki),
        f"http.gridmap {pki.gridmap}",
        _CHECKSUMS,
        f"ofs.tpc pgm {tool('conda/bin/xrdcp')} --server",
        "http.exthandler xrdtpc libXrdHttpTPC.so",
        "tpc.allow local",
        "tpc.allow private",
    ]
    return _xrootd(folder, port, pki, [data], own, {"X509_USER_PROXY": str(pki.proxy())})


def tape_xrootd(folder: Path, port: int, pki: Pki, data: Path) -> Server:
    """A file NAME.tape stands for NAME on tape: offline, but not backed up. A recall renames it."""
    library = folder.with_name(f"{folder.name}-library")
    library.write_text(_TAPE_LIBRARY)
    library.chmod(0o755)
    more = [
        f"oss.rsscmd {library}",
        f"oss.stagecmd {library}",
        f"ofs.preplib libXrdOfsPrepGPI.so -admit stage -run {library}",
        f"all.export {data} stage check nodread",
    ]
    return xrootd(folder, port, pki, [data], more=more)


def _gsi(pki: Pki) -> str:
    return (
        f"sec.protocol gsi -certdir:{pki.certificates} -cert:{pki.host_cert} -key:{pki.host_key}"
        f" -crl:0 -gmapopt:2 -gridmap:{pki.gridmap} -vomsat:0"
    )


def token_xrootd(folder: Path, port: int, pki: Pki, data: Path, issuer: Issuer) -> Server:
    """root and davs on one port, for the holder of a token. Paths in scopes start at `data`."""
    folder.mkdir()
    (folder / "authdb").touch()
    (folder / "scitokens.cfg").write_text(
        f"[Global]\naudience = {AUDIENCE}\nonmissing = deny\n"
        f"[Issuer test]\nissuer = {ISSUER}\nbase_path = {data}\n"
    )
    own = [
        "sec.protocol ztn",
        f"ofs.authlib libXrdAccSciTokens.so config={folder}/scitokens.cfg",
        "http.header2cgi Authorization authz",
        _CHECKSUMS,
    ]
    return _xrootd(folder, port, pki, [data], own, {"XDG_CACHE_HOME": str(issuer.cache_home)})


def _xrootd(
    folder: Path, port: int, pki: Pki, exports: Sequence[Path], own: list[str], env: dict[str, str]
) -> Server:
    lines = [
        "if exec xrootd",  # a cluster's cmsd reads the same file
        f"xrd.port {port}",
        f"xrd.protocol http:{port} libXrdHttp.so",
        f"xrd.tls {pki.host_cert} {pki.host_key}",
        f"xrd.tlsca certdir {pki.certificates}",
        "fi",
        *(f"all.export {path}" for path in exports),
        # This folder holds a Unix socket, so its name must be short. It goes with the sandbox.
        f"all.adminpath {tempfile.mkdtemp(prefix='xrd-')}",
        f"all.pidpath {folder}",
        "xrootd.seclib libXrdSec.so",
        "ofs.authorize",
        f"acc.authdb {folder}/authdb",
        *own,
    ]
    (folder / "config").write_text("\n".join(lines) + "\n")
    command = [str(tool("conda/bin/xrootd")), "-c", str(folder / "config")]
    env = {"X509_CERT_DIR": str(pki.certificates), **env}
    return Server(command, env, port, folder / "log", ready=f":{port} initialization completed")
