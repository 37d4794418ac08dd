"""What counts as code although it lies outside the campaign: programs, the shell's variables and images."""

import hashlib
import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.campaigns import load, minimal, plan, stored, work

import srmflow
from srmflow.errors import UsageError
from srmflow.runners.software import store_software
from srmflow.runners.submit_commands import commands_of

SIM = "#!/bin/sh\necho 1 >out\n"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def events(project):
    return load(project).spec.groups[0]


@pytest.mark.parametrize(
    ("command", "more"),
    [
        (["BUILD/sim"], ""),
        (["sh", "BUILD/sim"], ""),
        (["sh", "-c", "cd . && BUILD/sim --fast"], ""),
        (["sh", "-c", "~/build/sim"], ""),
        (["./job.sh"], 'ship = ["job.sh"]'),
        (["sh", "-c", "$SIM"], 'environment.vars = { SIM = "BUILD/sim" }'),
        (["sim"], 'environment.setup = "setup.sh"'),
        (["sim"], ""),
        (["tool"], 'environment.archive = "env"'),
    ],
)
def test_a_program_outside_the_folder_counts_by_content(command, more, project, monkeypatch):
    build = project.folder.parent / "build"
    project.write("../build/sim", SIM)
    project.write("job.sh", f"#!/bin/sh\nexec {build}/sim")
    project.write("setup.sh", f"export PATH={build}:$PATH")
    project.write("env/bin/other", "").with_name("tool").symlink_to(build / "sim")
    monkeypatch.setenv("HOME", str(build.parent))
    monkeypatch.setenv("PATH", f"/usr/bin:/bin:{build}")
    minimal(project, more, count=1, command=json.dumps(command))
    file = project.folder / "srmflow.toml"
    file.write_text(file.read_text().replace("BUILD", str(build)))
    store_software(plan(project))
    work(project)
    project.write("../build/sim", SIM)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert not plan(project).survey.stale
    project.write("../build/sim", SIM.replace("1", "2"))
    assert list(plan(project).survey.stale) == ["events/0"]


def test_so_does_a_library_that_it_loads(project):
    program = project.write("../build/sim", "")
    shutil.copy("/bin/ls", program)
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout.split()
    library = shutil.copy(listed[listed.index("libc.so.6") + 2], program.parent)
    variables = f'environment.vars = {{ LD_LIBRARY_PATH = "{program.parent}" }}'
    minimal(project, variables, command=f'["{program}"]')
    before = events(project).code
    with open(library, "ab") as file:
        file.write(b"rebuilt")
    assert events(project).code != before


def test_the_system_logs_and_what_a_script_builds_do_not_count(project):
    log, built = project.write("../log", "a line"), project.write("../built", SIM)
    other = project.write("../other", SIM)
    project.write("job.sh", f"#!/bin/bash\n# as {other}\ncc -o {built} a.c; {built} --log {log} | /bin/cat")
    minimal(project, 'ship = ["job.sh"]', command='["/usr/bin/env", "./job.sh", "/cvmfs/a.example.org/sim"]')
    assert events(project).outside == ()


@pytest.mark.parametrize(
    ("table", "counts"),
    [
        ("environment = '\"E=$ENV(E)\"'", True),
        ('energy = "$ENV(E:200)"\nenvironment = "ENERGY=$(energy)"', True),
        ('transfer_input_files = "$ENV(HOME)/card$ENV(E)"', True),
        ('getenv = "E"', True),
        ("get_env = true", True),
        ('getenv = "OTHER"', False),
        ('batch_name = "$ENV(E)"\nenvironment = "PATH=$ENV(PATH);T=$ENV(MY_TOKEN)"', False),
    ],
)
def test_a_value_from_the_shell_counts_if_the_payload_gets_it(table, counts, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.folder.parent))
    minimal(project, f"[condor]\n{table}", command='["sh", "-c", "echo $E >out"]')
    codes = []
    for value, noise in (("200", "a"), ("200", "b"), ("5020", "b")):
        project.write(f"../card{value}", value)
        monkeypatch.setenv("E", value)
        for name in ("MY_TOKEN", "SSH_TTY", "UNMENTIONED", "PATH"):
            monkeypatch.setenv(name, f"/bin:{noise}")
        codes.append(events(project).code)
    assert (codes[0] == codes[1], codes[1] != codes[2]) == (True, counts)


def test_a_macro_counts_and_only_a_number_is_shown(project, monkeypatch):
    monkeypatch.setenv("E", "5.02")
    monkeypatch.setenv("DB", "hunter2")
    minimal(project, '[condor]\ntune = "A"\nenvironment = "T=$(tune);E=$ENV(E);DB=$ENV(DB)"')
    before = events(project)
    assert dict(before.outside)["$ENV(E)"] == "5.02"
    assert "hunter2" not in repr(before)
    project.edit("srmflow.toml", '"A"', '"B"')
    assert events(project).code != before.code


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("__editable__.sim-1.0.pth", "/home/me/sim/src\n"),
        ("__editable___sim_1_0_finder.py", "MAPPING: dict[str, str] = {'sim': '/home/me/sim'}\n"),
        ("sim.egg-link", "/home/me/sim\n."),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_an_editable_package_in_an_archive_is_refused(name, text, packed, project):
    project.write(f"env/lib/python3.11/site-packages/{name}", text)
    project.write("env/lib/python3.11/site-packages/distutils-precedence.pth", "import os\n./own\n")
    archive = (
        shutil.make_archive(project.folder / "env", "gztar", project.folder / "env") if packed else "env"
    )
    minimal(project, f'environment.archive = "{archive}"')
    with pytest.raises(UsageError, match="editable package, whose code stays in /home/me/sim"):
        store_software(plan(project))


class Registry(BaseHTTPRequestHandler):
    """It wants a guest's token, as public registries do."""

    def do_GET(self):
        manifest, headers = self.server.manifest, {}
        if self.path == "/token?service=test&scope=repository%3Ame%2Fsim%3Apull":
            status, manifest = 200, b'{"token": "guest"}'
        elif self.headers["Authorization"] != "Bearer guest" and self.path != "/sim.sif":
            status, realm = 401, f"http://{self.headers['Host']}/token"
            headers["WWW-Authenticate"] = f'Bearer realm="{realm}",service="test"'
        else:
            status = 200 if manifest and self.path in ("/v2/me/sim/manifests/latest", "/sim.sif") else 404
            headers[self.server.header] = f"sha256:{hashlib.sha256(manifest).hexdigest()}"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(manifest if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.manifest, server.header = b"first", "Docker-Content-Digest"
        server.image = f"docker://127.0.0.1:{server.server_port}/me/sim"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("tag", "header"), [(":latest", "Docker-Content-Digest"), ("", "X-Other")])
def test_a_tag_is_pinned_and_counts_by_its_image(tag, header, registry, project):
    registry.header = header
    minimal(project, f'environment.container = "{registry.image}{tag}"')
    first = events(project)
    assert first.environment.container == f"{registry.image}@sha256:{hashlib.sha256(b'first').hexdigest()}"
    registry.manifest = b"second"
    second = events(project)
    assert (second.code != first.code, second.code_in("2")) == (True, first.code_in("2"))
    registry.manifest = b""
    assert events(project) == second


def test_a_tag_that_cannot_be_pinned_starts_no_job(registry, project):
    minimal(project, f'environment.container = "{registry.image}:typo"')
    with pytest.raises(UsageError, match="did not say which image"):
        store_software(plan(project))


def test_an_image_of_a_library_is_taken_only_by_its_digest(project):
    minimal(project, 'environment.container = "library://example.org/me/sim:latest"')
    with pytest.raises(UsageError, match="cannot ask a library"):
        store_software(plan(project))
    project.edit("srmflow.toml", "latest", f"sha256.{'a' * 64}")
    store_software(plan(project))


def test_htcondors_own_image_is_pinned_too(registry, project):
    minimal(project, f'[condor]\ndocker_image = "{registry.image.removeprefix("docker://")}"')
    pinned = commands_of(plan(project))["events"].text("docker_image")
    assert f"docker://{pinned}" == f"{registry.image}@sha256:{hashlib.sha256(b'first').hexdigest()}"


def test_an_image_on_the_web_counts_by_its_version(registry, project):
    registry.header = "ETag"
    minimal(project, f'environment.container = "http://127.0.0.1:{registry.server_port}/sim.sif"')
    before = events(project).code
    registry.manifest = b"second"
    assert events(project).code != before


@pytest.mark.parametrize("table", ['transfer_input_files = "c{event}.txt"', 'input = "c{event}.txt"'])
def test_a_transferred_file_of_one_event_counts_for_that_event_alone(table, project):
    for event in range(2):
        project.write(f"c{event}.txt", "0.1")
    minimal(project, f"[condor]\n{table}", count=2, command='["sh", "-c", "cat c*.txt >out"]')
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    campaign.run()
    project.write("c2.txt", "0.1")
    project.edit("srmflow.toml", "count = 2", "count = 3")
    assert (campaign.plan().missing, campaign.plan().stale) == (("events/2",), ())
    assert srmflow.open_storage(project.folder / "store").plan().stale == ()
    project.write("c1.txt", "0.2")
    assert campaign.plan().stale == ("events/1",)
    assert "a file that is transferred to them has changed" in str(campaign.diff())
    campaign.redo(stale=True)
    campaign.run()
    assert (stored(project, "ev1.out"), campaign.plan().stale) == ("0.2", ())


def test_a_reader_knows_the_transferred_files_of_later_rounds(project):
    for event in range(6):
        project.write(f"c{event}.txt", f'{{"v": {event}}}')
    command = '["sh", "-c", "cat c*.txt | tee out > v.json"]'
    until = 'metrics = "v.json"\nuntil = { metric = "v", error = 0.001, start = 4 }'
    minimal(project, f'{until}\n[condor]\ntransfer_input_files = "c{{event}}.txt"', count=6, command=command)
    srmflow.load_campaign(project.folder / "srmflow.toml").run()
    read = srmflow.open_storage(project.folder / "store").plan()
    assert (read.done, read.stale) == (6, ())
