"""`init --from` a script for Slurm or PBS.

A form in `batch_scripts.txt` has a title, its `--output` names, paths that move as OLD=NEW, and a verdict.
"""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from support.campaigns import stored, stored_files, work
from support.dags import until
from support.project import Project

import srmflow
from srmflow.campaign.importing.convert import convert
from srmflow.campaign.importing.writing import write_new
from srmflow.errors import UsageError

_TEXT = (Path(__file__).with_name("samples") / "batch_scripts.txt").read_text()
FORMS = dict(form.split("\n", 1) for form in re.split("(?m)^== ", _TEXT)[1:])
if not os.environ.get("SRMFLOW_ALL_CASES"):  # the others take minutes on a busy machine
    _USUAL = (
        "line N as arg",
        "steps and",
        "logs are",
        "a fixed name",
        "a folder for",
        "PBS",
        "a template",
        "one name",
    )
    FORMS = {title: script for title, script in FORMS.items() if title.startswith(_USUAL)}
FILES = {
    "sim": '#!/bin/sh\necho "sim $*"\n',
    "params.txt": "0.1 a\n0.2 b\n",
    "commands.txt": "./sim x > line1.txt\n./sim y > line2.txt\n",
    "data/in_1.dat": "one\n",
    "data/in_2.dat": "two\n",
    "logs/.keep": "",
    "old.txt": "old\n",
}


def prepared(folder, script):
    project = Project(folder)
    for name, text in (FILES | {"job.sh": script}).items():
        project.write(name, text)
    return project


def converted(project, *outputs):
    files, notes = convert(project.folder / "job.sh", project.folder / "srmflow.toml", "store", outputs)
    write_new(files)
    return "\n".join(notes)


def new_files(folder):
    paths = (
        path
        for path in folder.rglob("*")
        if path.is_file() and "srmflow" not in str(path.relative_to(folder))
    )
    texts = {str(path.relative_to(folder)): path.read_text() for path in paths}
    return {name: text for name, text in texts.items() if FILES.get(name) != text and name != "job.sh"}


def test_scripts_give_what_they_give_through_sbatch(slurm_env, tmp_path, subtests):
    """Those that need Slurm around them are submitted, and the others are run here, which is quicker."""
    for number, (title, script) in enumerate(FORMS.items()):
        if "refused" not in title:
            folder = prepared(tmp_path / f"native{number}", script).folder
            subprocess.run(["sbatch", "job.sh"], cwd=folder, check=True)
    until(lambda: not slurm_env.jobs())
    for number, (title, script) in enumerate(FORMS.items()):
        with subtests.test(title):
            _, words, *verdict = title.split(" | ")
            outputs = [word for word in words.split() if "=" not in word]
            moves = dict(word.split("=") for word in words.split() if "=" in word)
            project = prepared(tmp_path / f"ours{number}", script)
            kind, _, said = "".join(verdict).partition(": ")
            if kind == "refused":
                with pytest.raises(UsageError, match=said):
                    converted(project, *outputs)
                continue
            assert said in converted(project, *outputs)
            campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
            ended = (
                campaign.submit(wait=True) if re.search("srun|PARTITION", script) else campaign.run(jobs=2)
            )
            assert not ended.missing, campaign.why()
            native = {
                without_id(name): text for name, text in new_files(tmp_path / f"native{number}").items()
            }
            ours = {without_id(name): text for name, text in new_files(project.folder).items()}
            wanted = {
                moves.get(name, name): text
                for name, text in native.items()
                if name in moves or "slurm-JOB" not in name
            }
            assert wanted
            assert ours == {f"store/{name}": text for name, text in wanted.items()}


def without_id(name):
    return re.sub(r"(slurm-|res_|/a_)\d+", r"\1JOB", name)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "#SBATCH --time=2-12 --mem 4G -c4 --gres=gpu:2 --part=long --exclusive -A 'my group' -a 5-9%3",
            {
                "events": {"max_runtime": "60:00:00", "max_jobs": 3, "count": 5, "first": 5},
                "resources": {"memory": "4GB", "cpus": 4, "gpus": 2},
                "slurm": {"partition": "long", "exclusive": True, "account": "my group"},
            },
        ),
        (
            "#SBATCH -t 90\n#SBATCH --mem=0\n#SBATCH --gres=gpu:a100:1",
            {"events": {"max_runtime": "1:30:00"}, "slurm": {"mem": "0", "gres": "gpu:a100:1"}},
        ),
        (
            "#PBS -l walltime=90,mem=1500mb -q long\n #PBS -l select=1:ncpus=2 -j oe -v A=1 -m ae",
            {
                "events": {"max_runtime": "0:01:30"},
                "resources": {"memory": "1500MB"},
                "pbs": {"q": "long", "select": "1:ncpus=2"},
                "environment": {"vars": {"A": "1"}},
                "submit": {"scheduler": "pbs"},
            },
        ),
    ],
)
def test_directives_are_carried_over(tmp_path, lines, expected):
    project = prepared(tmp_path, f"#!/bin/sh\n{lines}\n./sim")
    converted(project)
    campaign = tomllib.loads((tmp_path / "srmflow.toml").read_text())
    campaign["events"] = {key: campaign["events"][key] for key in expected["events"]}
    assert {name: campaign[name] for name in expected} == expected


@pytest.mark.parametrize("line", ["--dependency=afterok:1", "--begin=now+1hour", "--signal=B:USR1@60", "-H"])
def test_a_directive_that_is_left_out_is_noted(tmp_path, line):
    assert "` was left out" in converted(prepared(tmp_path, f"#!/bin/sh\n#SBATCH {line}\n./sim"))


@pytest.mark.parametrize(
    ("line", "output", "fault"),
    [
        ("--time=soon", "out", "no time of Slurm"),
        ("--mem=1.5G", "out", "no size of Slurm"),
        ("--array=0-999999999", "out", "over the limit"),
        ("-J 'open", "out", "line 2: a quote"),
        ("hetjob", "out", "cannot be converted"),
        ("-t 1", "out_$MASS", "only the array index"),
    ],
)
def test_bad_input_is_refused(tmp_path, line, output, fault):
    with pytest.raises(UsageError, match=fault):
        converted(prepared(tmp_path, f"#!/bin/sh\n#SBATCH {line}\n./sim"), output)


@pytest.mark.parametrize("name", ["it's {event}.txt", "it's 1.txt"])
def test_an_older_file_is_neither_taken_nor_lost(tmp_path, name):
    script = """#!/bin/sh\n#SBATCH -a 1\n./sim $(cat params.txt) >> "it's $SLURM_ARRAY_TASK_ID.txt"\n"""
    project = prepared(tmp_path / "a 'b' $c", script)
    older = project.write("it's 1.txt", "older")
    converted(project, name)
    work(project)
    assert [stored(project, path) for path in stored_files(project)] == ["sim 0.1 a 0.2 b\n"]
    assert older.read_text() == "older"
    project.write("params.txt", "0.3")
    assert srmflow.load_campaign(project.folder / "srmflow.toml").plan().stale == ("events/1",)


def test_jobs_with_one_name_for_their_results_share_nothing(project):
    script = "mkdir -p data/new; echo $SLURM_ARRAY_TASK_ID | tee -a old.txt data/new/out"
    prepared(project.folder, f"#!/bin/sh\n#SBATCH -a 1-2\n{script}")
    converted(project, "old.txt", "data/new/out")
    work(project)
    assert new_files(project.folder) == {
        f"store/{index}/{name}": f"{index}\n" for index in (1, 2) for name in ("old.txt", "data/new/out")
    }


def test_a_pbs_script_finds_its_index_and_starts_at_home_unless_it_goes_back(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.write("home/where", "home\n").parent))
    for name, line in {"a": "cat where", "b": "cd $PBS_O_WORKDIR; cat old.txt"}.items():
        own = prepared(project.folder / name, f"#PBS -J 4-5\n{line}; echo $PBS_ARRAY_INDEX $PBS_ARRAYID")
        converted(own)
        work(own, "events/5")
    assert [(project.folder / name / "store/5/stdout.txt").read_text() for name in "ab"] == [
        "home\n5 5\n",
        "old\n5 5\n",
    ]


def test_a_script_from_windows_runs_through_the_command(project):
    prepared(project.folder, "")
    script = "\ufeff\r\n#!/bin/bash\r\n#SBATCH --array=1-2\r\n./sim é $SLURM_ARRAY_TASK_ID > out\r\n"
    (project.folder / "job.sh").write_bytes(script.encode())
    project("init", "--from", "job.sh", "--output", "out", "--storage", "store")
    project("run", "-j", "2")
    assert [stored(project, f"{index}/out") for index in (1, 2)] == ["sim é 1\n", "sim é 2\n"]
