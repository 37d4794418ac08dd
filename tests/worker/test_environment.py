"""`[environment]` on this machine: variables, setup scripts, archives and containers."""

import io
import os
import random
import shutil
import tarfile

import pytest
from support.campaigns import load, minimal, plan, stored, work
from testgrid.image import apptainer, make_image

from srmflow.campaign import software
from srmflow.errors import UsageError
from srmflow.runners.software import store_software
from srmflow.worker import archives
from srmflow.worker.causes import Failure

EVERYTHING = """
validate = ["tool", "check"]
stdout = "out"
[events.environment]
vars = { TUNE = 0.10 }
[environment]
vars = { TUNE = "CP5", CARD = "$(id) '{event}", LIB = "$SRMFLOW_SOFTWARE/lib" }
setup = "setup.sh"
archive = "env"
[steps.all]
after = ["events"]
command = ["sh", "-c", "echo $TUNE ${{CARD-none}} ${{SET-none}} >out"]
outputs = { out = "all.txt" }
environment = { setup = "" }
"""
TOOL = '#!/bin/sh\n[ "$SET" ] && [ -e setup.sh ] && echo "$1|$TUNE|$CARD|$SET|$(cat "$LIB/data")"\n'


def everything(project, more=""):
    project.write("env/bin/tool", TOOL)
    project.write("env/lib/data", "data")
    (project.folder / "setup.sh").write_bytes(b"\xef\xbb\xbfecho noise\r\nexport SET=$#$TUNE\r\ncd /\r\n")
    text = EVERYTHING.replace("[steps.all]", f"{more}\n[steps.all]")
    minimal(project, text, count=2, command='["tool", "a b"]')


def run(project):
    store_software(plan(project))
    return work(project)


def tar(path, *members):
    with tarfile.open(path, "w") as archive:
        for name, kind, target in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, target
            archive.addfile(info, io.BytesIO())
    return path


def test_commands_and_validate_run_in_it_and_a_step_replaces_keys(project):
    everything(project)
    run(project)
    assert stored(project, "ev1.out") == "a b|0.10|$(id) '1|00.10|data\n"
    assert stored(project, "all.txt") == "CP5 none none\n"


def test_adopt_validates_in_it(project):
    everything(project)
    project.write("store/ev0.out", "old")
    project("adopt")
    assert plan(project).missing == ["events/1", "all"]


def test_each_part_counts_as_code_by_content(project, monkeypatch):
    monkeypatch.setenv("SRMFLOW_APPTAINER", str(apptainer()))
    make_image(project.folder / "image")
    everything(project, 'container = "image"')
    run(project)
    assert stored(project, "ev1.out") == "a b|0.10|$(id) '1|00.10|data\n"
    edits = {"srmflow.toml": ("0.10", "0.2"), "setup.sh": ("noise", "x"), "env/lib/data": ("data", "date")}
    for name, (old, new) in {**edits, "image/etc/image": ("inside", "within")}.items():
        content = (project.folder / name).read_bytes()
        project.edit(name, old, new)
        assert {"events/0", "events/1"} <= set(plan(project).survey.stale), name
        (project.folder / name).write_bytes(content)
        assert not plan(project).survey.stale
    project.edit("srmflow.toml", '"CP5"', '"CP1"')
    assert plan(project).missing == ["all"]


@pytest.mark.parametrize("form", ["gztar", "xztar", "zip"])
def test_an_archive_is_stored_once_and_again_if_it_rots(form, project):
    everything(project)
    archive = shutil.make_archive(project.folder / "packed", form, project.folder / "env")
    project.edit("srmflow.toml", 'archive = "env"', f'archive = "{archive}"')
    store_software(plan(project))
    store_software(plan(project))
    [copy] = (project.folder / "store/_srmflow/_software").iterdir()
    copy.write_bytes(bytes(copy.stat().st_size))
    run(project)
    assert stored(project, "ev0.out").endswith("|data\n")


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ([("a/../../x", tarfile.REGTYPE, "")], "outside its folder"),
        ([("{outside}/x", tarfile.REGTYPE, "")], "outside its folder"),
        ([("l", tarfile.SYMTYPE, ".."), ("l/x", tarfile.REGTYPE, "")], "through the link l"),
        ([("l", tarfile.SYMTYPE, "../x"), ("./l", tarfile.REGTYPE, "")], "both a link and a file"),
        ([("l", tarfile.SYMTYPE, ".."), ("l", tarfile.DIRTYPE, "")], "both a link and a folder"),
        ([(".", tarfile.SYMTYPE, "..")], "both a folder and a link"),
        ([("h", tarfile.LNKTYPE, "../a.tar")], "hard link to no file"),
        ([("p", tarfile.FIFOTYPE, "")], "device or a pipe"),
    ],
)
def test_an_archive_cannot_write_outside_its_folder(members, fault, tmp_path):
    members = [(name.format(outside=tmp_path), *rest) for name, *rest in members]
    with pytest.raises(UsageError, match=fault):
        archives.unpack(tar(tmp_path / "a.tar", *members), "tar", tmp_path / "in")
    assert sorted(os.listdir(tmp_path)) == ["a.tar", "in"]


def test_the_links_of_a_venv_survive(tmp_path):
    members = [
        ("f", tarfile.REGTYPE, ""),
        ("h", tarfile.LNKTYPE, "./f"),
        ("bin/sh", tarfile.SYMTYPE, "/bin/sh"),
    ]
    archives.unpack(tar(tmp_path / "a.tar", *members), "tar", tmp_path / "in")
    assert os.readlink(tmp_path / "in/bin/sh") == "/bin/sh"
    assert (tmp_path / "in/h").is_file()


def test_a_cut_archive_is_refused_before_it_is_stored(project):
    (project.folder / "env").mkdir()
    (project.folder / "env/data").write_bytes(random.Random(1).randbytes(200_000))
    os.truncate(shutil.make_archive(project.folder / "env", "gztar", project.folder / "env"), 100_000)
    minimal(project, '[environment]\narchive = "env.tar.gz"')
    with pytest.raises(UsageError, match="damaged"):
        store_software(plan(project))
    assert not (project.folder / "store").exists()


def test_large_software_is_read_again_only_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(software, "_SETTLED_NS", -(10**9))
    image = tmp_path / "a.sif"
    image.write_bytes(bytes(9 << 20))
    first = software.digests(image)
    with monkeypatch.context() as patch:
        patch.delattr(software, "_summary")
        assert software.digests(image) == first
    image.write_bytes(bytes(9 << 20) + b"x")
    assert software.digests(image) != first


@pytest.mark.parametrize(
    ("table", "cause", "message"),
    [
        (
            'setup = "fails.sh"',
            "environment",
            "fails.sh exited with status 1 before the command started: .*gone",
        ),
        ('setup = "strict.sh"', "environment", "strict.sh exited with status 1 before"),
        ('setup = "exits.sh"', "environment", "exits.sh exited with status 0 before"),
        ('setup = "/no/such.sh"', "environment", "No such file"),
        ('setup = "fine.sh"', "cannot-start", "cannot start tool"),
        ('container = "/no/such"', "environment", "this machine has no image /no/such"),
        ('container = "fine.sh"', "environment", "Apptainer cannot unpack the image"),
        ('container = "empty"', "environment", "the container exited with status 255"),
    ],
)
def test_what_keeps_the_command_from_starting_is_named(table, cause, message, project, monkeypatch):
    monkeypatch.setenv("SRMFLOW_APPTAINER", str(apptainer()))
    for name, text in {"fails.sh": ". ./gone", "exits.sh": "exit", "fine.sh": ":", "empty/x": ""}.items():
        project.write(name, text)
    project.write("strict.sh", "set -e\nfalse\ntrue")
    minimal(project, f"[environment]\n{table}", command='["tool"]')
    with pytest.raises(Failure, match=message) as raised:
        run(project)
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('vars = { "A B" = "x" }', "environment.vars.A B: this cannot name a variable"),
        ('vars = { SRMFLOW_SEED = "1" }', "this cannot name a variable"),
        ('vars = { A = "{evnt}" }', "unknown placeholder {evnt}"),
        ('vars = { PATH = "bin:$PATH" }', "$PATH is not expanded"),
        ('setup = "source x.sh"', "there is no file source x.sh"),
        ('setup = "$SRMFLOW_SOFTWARE/x"', "without an `archive`"),
        ('archive = "srmflow.toml"', "is no archive"),
        ('archive = "."', "the campaign's own folder"),
        ('archive = "gone.tgz"', "gone.tgz does not exist"),
        ('container = "docker://me:secret@registry.example.org/a"', "no address of an image"),
        ('contaner = "x"', "environment.contaner: unknown key"),
    ],
)
def test_a_fault_in_the_table_is_named(table, message, project):
    minimal(project, f"[environment]\n{table}")
    with pytest.raises(UsageError) as raised:
        load(project)
    assert message in raised.value.message
    assert "secret" not in raised.value.message
