"""Two unrelated servers that speak S3, MinIO and rclone's, each with one bucket."""

import contextlib
import fnmatch
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import quote

from testgrid.pki import Pki
from testgrid.server import Ports, Server
from testgrid.tools import require_sandbox, tool

SERVERS = ("minio", "rclone")
BUCKET = "bucket"


class S3(contextlib.ExitStack):
    """A context manager. Each server starts when it is first asked for. `env` has the clients' settings."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._servers: dict[str, Server] = {}
        self._clients: dict[str, Any] = {}

    def __enter__(self) -> Self:
        require_sandbox()
        self._ports = self.enter_context(Ports())
        self.pki = Pki(self.folder / "pki")
        self.env = {
            "AWS_ACCESS_KEY_ID": os.urandom(10).hex().upper(),
            "AWS_SECRET_ACCESS_KEY": f"{os.urandom(10).hex()}/+{os.urandom(9).hex()}",
            "AWS_CA_BUNDLE": str(self.pki.folder / "ca.pem"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return self

    def host(self, server: str = "minio") -> str:
        return f"localhost:{self.server(server).port}"

    def path(self, key: str, server: str = "minio") -> "Key":
        return Key(self.client(server), self.host(server), key)

    def server(self, name: str = "minio") -> Server:
        if name not in self._servers:
            (folder := self.folder / name).mkdir(parents=True)
            make = self._minio if name == "minio" else self._rclone
            self._servers[name] = make(folder, self._ports.reserve())
            self.callback(self._servers[name].stop)
        self._servers[name].start()
        return self._servers[name]

    def client(self, server: str = "minio") -> Any:
        """AWS's own, so that tests see the objects by other means than srmflow's."""
        import boto3
        from botocore.config import Config

        if server not in self._clients:
            client = self._clients[server] = boto3.client(
                "s3",
                endpoint_url=f"https://{self.host(server)}",
                aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
                aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
                region_name="us-east-1",
                verify=self.env["AWS_CA_BUNDLE"],
                config=Config(request_checksum_calculation="when_required", retries={"max_attempts": 8}),
            )
            self.callback(client.close)
            for _ in range(300):  # MinIO listens before it is ready
                with contextlib.suppress(client.exceptions.ClientError):
                    client.create_bucket(Bucket=BUCKET)
                if client.list_buckets()["Buckets"]:
                    break
                time.sleep(0.1)
        return self._clients[server]

    def _minio(self, folder: Path, port: int) -> Server:
        (folder / "certs").mkdir()
        (folder / "certs/public.crt").symlink_to(self.pki.host_cert)
        (folder / "certs/private.key").symlink_to(self.pki.host_key)
        command: list[str | Path] = [tool("minio/bin/minio"), "server", folder / "data"]
        command += ["--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
        env = {
            "MINIO_ROOT_USER": self.env["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.env["AWS_SECRET_ACCESS_KEY"],
            **dict.fromkeys(("MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"), "off"),
        }
        return Server(command, env, port, folder / "log", ready="API: https")

    def _rclone(self, folder: Path, port: int) -> Server:
        (folder / "data").mkdir()
        keys = f"{self.env['AWS_ACCESS_KEY_ID']},{self.env['AWS_SECRET_ACCESS_KEY']}"
        command: list[str | Path] = [tool("rclone/bin/rclone"), "serve", "s3", folder / "data"]
        command += [f"--addr=127.0.0.1:{port}", f"--cert={self.pki.host_cert}", f"--key={self.pki.host_key}"]
        return Server([*command, f"--auth-key={keys}"], {}, port, folder / "log")


@dataclass(frozen=True)
class Key:
    """An object or a prefix, with those methods of `Path` that tests use on a server's disk."""

    client: Any
    host: str
    key: str

    def __truediv__(self, below: str) -> "Key":
        return Key(self.client, self.host, f"{self.key}/{below}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def url(self) -> str:
        return f"s3://{self.host}/{BUCKET}/{quote(self.key)}"

    def read_bytes(self) -> bytes:
        return bytes(self.client.get_object(Bucket=BUCKET, Key=self.key)["Body"].read())

    def read_text(self) -> str:
        return self.read_bytes().decode()

    def write_bytes(self, data: bytes) -> None:
        self.client.put_object(Bucket=BUCKET, Key=self.key, Body=data)

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode())

    def unlink(self) -> None:
        self.client.delete_object(Bucket=BUCKET, Key=self.key)

    def files(self) -> list[str]:
        """The paths of all objects below it."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{self.key}/")
        return sorted(one["Key"][len(self.key) + 1 :] for page in pages for one in page.get("Contents", ()))

    def glob(self, pattern: str) -> Iterator["Key"]:
        return (self / path for path in fnmatch.filter(self.files(), pattern))

    def iterdir(self) -> Iterator["Key"]:
        return (self / name for name in sorted({path.partition("/")[0] for path in self.files()}))
