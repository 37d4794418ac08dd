"""What a command sees in a container, with the real Apptainer."""

import os

import pytest
from support.campaigns import minimal, plan, stored, work
from testgrid.image import apptainer, make_image

from srmflow.runners.software import store_software


@pytest.fixture
def image(project, monkeypatch):
    monkeypatch.setenv("SRMFLOW_APPTAINER", str(apptainer()))
    return make_image(project.folder / "image")


def run(project):
    store_software(plan(project))
    work(project)
    return stored(project, "ev0.out")


@pytest.mark.usefixtures("image")
def test_unstaged_inputs_may_have_commas_and_colons(project):
    files = [project.write(f"../{name}/a.dat", f"{name}\n") for name in ("m=5,w=2", "10:30", 'a "b"')]
    project.write("list.txt", "".join(f"{os.path.normpath(file)}\n" for file in files))
    more = 'files = "list.txt"\nper_job = 3\nstage = false\nenvironment.container = "image"'
    command = """["sh", "-c", 'while read -r f; do cat "$f"; done <{inputs} >out']"""
    minimal(project, more, count="", command=command)
    assert sorted(run(project).splitlines()) == ["10:30", 'a "b"', "m=5,w=2"]


def test_what_its_owner_cannot_read_is_left_out_of_an_image(image, project):
    (image / "etc/shadow").touch(mode=0)
    (image / "root").mkdir(mode=0)
    os.mkfifo(image / "dev/initctl")
    command = '["sh", "-c", "test ! -e /etc/shadow && cat /etc/image >out"]'
    minimal(project, 'environment.container = "image"', count=1, command=command)
    project("run")
    assert stored(project, "ev0.out") == "inside\n"


@pytest.mark.usefixtures("image")
@pytest.mark.parametrize(
    ("table", "has_gpu"),
    [
        ("[condor]\nrequest_gpus = 1", True),
        ("[condor]\nRequestGPUs = 0", False),
        ("[resources]\ngpus = 2", True),
        ('[slurm]\ngres = "gpu:a100:1"', True),
        ('[pbs]\nselect = "1:ncpus=2:ngpus=1"', True),
        ("", False),
    ],
)
def test_a_job_that_asks_for_a_gpu_has_it_inside(table, has_gpu, project, monkeypatch):
    seen = project.folder / "arguments"
    spy = project.write("spy", f'#!/bin/sh\necho "$@" >{seen}\nexec {apptainer()} "$@"')
    monkeypatch.setenv("SRMFLOW_APPTAINER", str(spy))
    minimal(project, f'environment.container = "image"\n{table}', count=1)
    assert run(project) == "0\n"
    assert ("--nv" in seen.read_text().split()) == has_gpu
