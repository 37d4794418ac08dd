"""What of an archive reaches the storage."""

import shutil

import pytest
from support.campaigns import load, minimal, plan

from srmflow.errors import UsageError
from srmflow.runners.software import store_software
from srmflow.worker import archives

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\n-----END OPENSSH PRIVATE KEY-----\n"
FORMS = {"soft": None, "soft.tar.gz": "gztar", "soft.zip": "zip"}


def store(project, name):
    """Returns the names in what was stored."""
    project.write("soft/bin/sim", "#!/bin/sh\n")
    if FORMS[name]:
        shutil.make_archive(project.folder / "soft", FORMS[name], project.folder / "soft")
    minimal(project, f'[environment]\narchive = "{name}"')
    store_software(plan(project))
    (packed,) = project.folder.glob("store/_srmflow/_software/*")
    out = project.folder / "unpacked"
    archives.unpack(packed, load(project).spec.groups[0].environment.archive.kind, out)
    return sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("file", "text", "mode"),
    [
        ("etc/deploy", KEY, 0o600),
        ("etc/deploy", KEY, 0o644),
        (".netrc", "machine se.example.org password x", 0o644),
        ("cfg/prod.env", "export DB_PASS='x'", 0o644),
        ("cfg/token.txt", "x\n", 0o644),
        ("get.sh", "curl -H 'X: opaque-hunter1'", 0o644),
        ("notes", "anything", 0o600),
    ],
)
def test_an_archive_with_a_credential_is_refused_by_name(project, monkeypatch, name, file, text, mode):
    monkeypatch.setenv("BEARER_TOKEN", "opaque-hunter1")
    project.write(f"soft/{file}", text).chmod(mode)
    with pytest.raises(UsageError, match=f"readable on the storage: (./)?{file}"):
        store(project, name)
    assert not list(project.folder.glob("store/_srmflow/_software/*"))


@pytest.mark.parametrize("name", FORMS)
def test_git_is_left_out_and_ordinary_software_is_not_refused(project, name):
    project.write("soft/.git/config", "url = https://me:hunter2@example.org/sim")
    project.write("soft/sub/.git", "gitdir: ../.git/modules/sub")
    kept = {
        "lib/python3.12/test/keycert.pem": KEY,
        "lib/token.py": "token = 1",
        "setup.env": "TOKEN_FILE=/tmp/t\nDATA=tables",
    }
    for file, text in kept.items():
        project.write(f"soft/{file}", text)
    assert store(project, name) == sorted(["bin/sim", *kept])


def test_a_strict_umask_makes_no_file_a_secret(project):
    project.write("soft/table", "1 2 3").chmod(0o600)
    minimal(project, '[environment]\narchive = "soft"')
    store_software(plan(project))
    assert len(list(project.folder.glob("store/_srmflow/_software/*"))) == 1


def test_git_plays_no_part_in_the_code_but_for_the_older_formats_that_counted_it(project):
    project.write("soft/table", "1 2 3")
    minimal(project, '[environment]\narchive = "soft"')
    (plain,) = load(project).spec.groups
    project.write("soft/.git/HEAD", "ref: refs/heads/main")
    (group,) = load(project).spec.groups
    assert group.code == plain.code
    assert (group.code_in("1"), group.code_in("2")) == (
        "e6ca85646457",
        "a73e0c93987b",
    )  # as release 0.1 took them
