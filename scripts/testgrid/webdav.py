"""Apache, nginx and rclone: WebDAV and TLS, and otherwise as they come. Paths start at `data`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from testgrid.pki import Pki
from testgrid.server import Server
from testgrid.tools import tool


def apache(folder: Path, port: int, pki: Pki, data: Path) -> Server:
    modules = tool("web/root/usr/lib/apache2/modules")
    names = ("mpm_event", "authz_core", "ssl", "dav", "dav_fs")
    config = _write(
        folder,
        *(f"LoadModule {name}_module {modules}/mod_{name}.so" for name in names),
        *("ServerName localhost", f"Listen 127.0.0.1:{port}", "PidFile pid", "ErrorLog log"),
        *("SSLEngine on", f"SSLCertificateFile {pki.host_cert}", f"SSLCertificateKeyFile {pki.host_key}"),
        *(f"DocumentRoot {data}", "DavLockDB locks", "<Location />", "Dav On", "</Location>"),
    )
    command = [*_debian("apache2"), "-d", folder, "-f", config, "-DFOREGROUND"]
    libraries = {"LD_LIBRARY_PATH": str(command[2])}  # where it looks for the driver of its lock database
    return Server(command, libraries, port, folder / "log")


def nginx(folder: Path, port: int, pki: Pki, data: Path) -> Server:
    spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = _write(
        folder,
        f"load_module {tool('web/root/usr/lib/nginx/modules/ngx_http_dav_ext_module.so')};",
        *("daemon off;", "pid pid;", "events {}", "http {", "access_log off;"),
        *(f"{name}_temp_path {name};" for name in spools),
        *("server {", f"listen 127.0.0.1:{port} ssl;", f"root {data};", "client_max_body_size 0;"),
        f"ssl_certificate {pki.host_cert}; ssl_certificate_key {pki.host_key};",
        *("dav_methods PUT DELETE MKCOL COPY MOVE;", "dav_ext_methods PROPFIND OPTIONS;", "}}"),
    )
    return Server([*_debian("nginx"), "-p", folder, "-e", "log", "-c", config], {}, port, folder / "log")


def rclone(folder: Path, port: int, pki: Pki, data: Path, options: Sequence[str] = ()) -> Server:
    """It caches folders, so restart it after changing a file behind its back."""
    folder.mkdir()
    command: list[str | Path] = [tool("rclone/bin/rclone"), "serve", "webdav", data, *options]
    command += [f"--addr=127.0.0.1:{port}", f"--cert={pki.host_cert}", f"--key={pki.host_key}"]
    return Server(command, {}, port, folder / "log")


STOCK: dict[str, Callable[..., Server]] = {"apache": apache, "nginx": nginx, "rclone": rclone}
STOCK["uncached-rclone"] = partial(rclone, options=["--dir-cache-time=0"])
"""Each folder that it has seen then keeps it busy, so stop it after use."""


def _write(folder: Path, *lines: str) -> Path:
    folder.mkdir()
    (folder / "config").write_text("\n".join(lines) + "\n")
    return folder / "config"


def _debian(program: str) -> list[str | Path]:
    """Run by the loader that was unpacked with it."""
    loader = next(tool("web/root/usr/lib").glob("*-linux-gnu/ld-linux-*.so.?"))
    return [loader, "--library-path", loader.parent, tool(f"web/root/usr/sbin/{program}")]
