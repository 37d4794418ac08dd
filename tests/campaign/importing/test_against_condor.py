"""Each of samples/forms.txt goes to condor_submit, and to `init --from` with `submit --wait`, on one pool."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
from support.project import Project
from testgrid.pool import OLDEST
from testgrid.tools import tool

from srmflow.campaign.importing.convert import convert
from srmflow.campaign.importing.writing import write_new
from srmflow.errors import UsageError

SAMPLES = Path(__file__).with_name("samples")
FORMS = dict(part.split("\n", 1) for part in (SAMPLES / "forms.txt").read_text().split("\n== ")[1:])
FILES = {
    "setup.cfg": "setup",
    "my file.txt": "spaced",
    "rows.txt": "1 one two\n2, three\n",
    "common.inc": "tune = CP5\n",
    "data/a.dat": "a",
    "data/b.dat": "b",
    "data/deep/c.txt": "c",
    "run0/card": "card 0",
    "run1/card": "card 1",
    "logs/.keep": "",
}


class Outcome(NamedTuple):
    jobs: int
    files: dict
    said: str = ""


def prepared(folder, form):
    project, script = Project(folder), (SAMPLES / "report.sh").read_text()
    for name, text in (FILES | dict.fromkeys(("report.sh", "bin/other.sh", "bin/plain.sh"), script)).items():
        project.write(name, text)
    (folder / "bin/plain.sh").chmod(0o644)
    (folder / "job.sub").write_text(f"executable = report.sh\nshould_transfer_files = YES\n{form}\n")
    return project


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and "_srmflow" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths if path.suffix != ".log"}


def submit_natively(folder, form, env):
    prepared(folder, form)
    before = files_in(folder)
    extra = ["-append", "My.Native = true", "-append", "periodic_remove = JobStatus == 5"]
    several = len(re.findall(r"(?im)^queue\b", form)) > 1  # which only the older release takes
    program = tool(f"pool-{OLDEST}/root/usr/bin/condor_submit") if several else "condor_submit"
    ended = subprocess.run([program, *extra, "job.sub"], cwd=folder, env=env, text=True, capture_output=True)
    return Outcome(sum(map(int, re.findall(r"(\d+) job\(s\) submitted", ended.stdout))), before, ended.stderr)


def converted(folder, form):
    prepared(folder, form)
    try:
        files, notes = convert(folder / "job.sub", folder / "srmflow.toml", None)
    except UsageError as error:
        return f"refused: {error.message}"
    write_new(files)
    return "\n".join(notes)


def submit_converted(folder, said, env):
    if said.startswith("refused"):
        return Outcome(0, {}, said)
    try:
        Project(folder, env)("submit", "--wait")
    except AssertionError as error:
        return Outcome(0, {}, str(error))
    rows = (
        len((folder / "srmflow-events.csv").read_text().splitlines()) - 1 if list(folder.glob("*.csv")) else 0
    )
    count = re.search(r"(?m)^count = (\d+)", (folder / "srmflow.toml").read_text())
    return Outcome(int(count[1]) if count else rows, files_in(folder / "results"), said)


@pytest.fixture(scope="module")
def outcomes(pool, tmp_path_factory):
    top, own = tmp_path_factory.mktemp("forms"), {"T_TUNE": "hot", "T_OTHER": "theirs"}
    folders = {title: top / str(number) for number, title in enumerate(FORMS)}
    env = {**os.environ, **pool.env, **own}
    native = {title: submit_natively(folders[title] / "native", FORMS[title], env) for title in FORMS}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("T_TUNE", own["T_TUNE"])
        said = {title: converted(folders[title] / "ours", FORMS[title]) for title in FORMS}
    with ThreadPoolExecutor(len(FORMS)) as threads:
        ours = list(
            threads.map(lambda title: submit_converted(folders[title] / "ours", said[title], env), FORMS)
        )
    while pool.run("condor_q", "-constraint", "Native", "-af", "ClusterId"):
        time.sleep(0.5)
    for title, (jobs, before, error) in native.items():
        native[title] = Outcome(
            jobs, dict(files_in(folders[title] / "native").items() - before.items()), error
        )
    return {title: (native[title], outcome) for title, outcome in zip(FORMS, ours, strict=True)}


def at_old_places(files):
    """An output whose path does not tell its job lies in a folder with the job's number."""
    return {re.sub(r"^(\d+/)?((run\d/)?)files/|^\d+/", r"\2", path): text for path, text in files.items()}


@pytest.mark.parametrize("title", FORMS)
def test_the_results_are_condors_or_the_difference_is_named(outcomes, title):
    native, ours = outcomes[title]
    verdict, _, words = title.partition(" | ")[2].partition(": ")
    assert native.jobs, native.said
    if verdict:
        assert words in ours.said
        assert ours.said.startswith("refused") == (verdict == "refused")
        assert bool(ours.files) == (verdict == "noted"), ours.said
    else:
        assert native.files
        assert (ours.jobs, at_old_places(ours.files)) == (native.jobs, native.files), ours.said
