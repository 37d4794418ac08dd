"""The real Apptainer pulls a pinned image from a small registry on this machine."""

import gzip
import hashlib
import io
import json
import platform
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.campaigns import minimal, stored
from testgrid.image import apptainer, make_image

from srmflow.campaign.load import load_campaign
from srmflow.worker.software import Installer

OCI = "application/vnd.oci.image"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.objects.get(self.path.rpartition("/")[2])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Type", f"{OCI}.manifest.v1+json")
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("Docker-Content-Digest", digest(content or b""))
        self.end_headers()
        self.wfile.write(content if content and self.command == "GET" else b"")

    do_HEAD = do_GET


def push(objects, folder):
    """The folder becomes the image `latest`."""

    def add(kind, content):
        objects[digest(content)] = content
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(content), "size": len(content)}

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.add(folder, ".")
    processor = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    layers = {"type": "layers", "diff_ids": [digest(layer.getvalue())]}
    config = {"architecture": processor, "os": "linux", "config": {}, "rootfs": layers}
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": add("config.v1+json", json.dumps(config).encode()),
        "layers": [add("layer.v1.tar+gzip", gzip.compress(layer.getvalue(), 1))],
    }
    objects["latest"] = json.dumps(manifest).encode()
    add("manifest.v1+json", objects["latest"])


def test_a_job_gets_the_image_that_was_planned_though_its_tag_has_moved(project, tmp_path, monkeypatch):
    variables = {"SRMFLOW_APPTAINER": apptainer(), "APPTAINER_NOHTTPS": "true", "XDG_CACHE_HOME": tmp_path}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    image = make_image(tmp_path / "image")
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.objects = {"": b"{}"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        push(server.objects, image)
        more = f'environment.container = "docker://127.0.0.1:{server.server_port}/me/sim:latest"'
        file = minimal(project, more, count=1, command='["sh", "-c", "cat /etc/image >out"]')
        planned = load_campaign(file).spec.groups[0].environment
        (image / "etc/image").write_text("moved\n")
        push(server.objects, image)
        assert (Installer(tmp_path).image(None, planned) / "etc/image").read_text() == "inside\n"
        project("run")
        server.shutdown()
    assert stored(project, "ev0.out") == "moved\n"
