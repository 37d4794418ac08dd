"""[resources], from the campaign file to each runner."""

import re

import pytest
from support.campaigns import load, minimal, plan
from support.troubles import step, write_campaign

from srmflow.campaign.model import Resources
from srmflow.errors import UsageError
from srmflow.planning.access import silent
from srmflow.runners import journal, registry
from srmflow.runners.local.capacity import Capacity
from srmflow.runners.local.runner import LocalRunner


def requests(project, group="events"):
    text = (registry.named("htcondor").write(plan(project)) / f"{group}.sub").read_text()
    return dict(re.findall(r"(?im)^\+?(request\w+) = (.*)", text))


@pytest.mark.parametrize(
    ("size", "megabytes"),
    [("2GB", 2048), ("2 gb", 2048), ("1.5G", 1536), (" 500MiB ", 500), ("1TB", 1 << 20), ("100K", 1)],
)
def test_a_size_as_people_write_it(project, size, megabytes):
    minimal(project, f'[resources]\nmemory = "{size}"')
    assert load(project).policies["events"].resources.memory_mb == megabytes


@pytest.mark.parametrize("size", ["4", '"2000"', '"0GB"', '"-1GB"', '"2,5GB"', '"lots"'])
def test_a_size_that_could_mean_several_things_is_refused(project, size):
    minimal(project, f"[events.resources]\ndisk = {size}")
    with pytest.raises(UsageError, match=r"events\.resources\.disk: .* is not a size"):
        load(project)


def test_each_table_replaces_the_one_above_key_by_key(project):
    tables = f"""
        resources = {{ cpus = 4, gpus = 1 }}
        [resources]
        memory = "1GB"
        cpus = 2
        [samples.plain]
        count = 1
        [samples.large]
        count = 1
        resources = {{ memory = "8GB", gpus = 0 }}
        {step(to="{sample}.txt")}
    """
    minimal(project, tables, count="", outputs='{ out = "{sample}/{event}" }')
    assert {key: policy.resources for key, policy in load(project).policies.items()} == {
        "events": Resources(cpus=4, memory_mb=1024, gpus=1),
        "events.large": Resources(cpus=4, memory_mb=8192, gpus=0),
        "flow": Resources(cpus=2, memory_mb=1024),
    }


def test_resources_are_no_part_of_the_code(project):
    minimal(project)
    code = load(project).spec.groups[0].code
    minimal(project, '[resources]\nmemory = "8GB"\ncpus = 2')
    assert load(project).spec.groups[0].code == code


def test_a_job_on_htcondor_asks_for_2_gb_by_default(project):
    minimal(project)
    assert requests(project) == {"request_memory": "2048MB"}


@pytest.mark.parametrize("key", ["request_memory", "RequestMemory", "+RequestMemory"])
def test_the_schedulers_own_table_wins(project, key):
    minimal(project, f'[resources]\ncpus = 2\nmemory = "1GB"\ndisk = "1GB"\ngpus = 1\n[condor]\n"{key}" = 77')
    asked = requests(project)
    assert [asked.pop(f"request_{name}") for name in ("cpus", "disk", "gpus")] == ["2", "1024MB", "1"]
    assert [value.removesuffix("MB") for value in asked.values()] == ["77"]


@pytest.mark.parametrize(("resources", "together"), [("", 3), ("cpus = 2", 2), ('memory = "64GB"', 1)])
def test_run_starts_no_more_than_the_machine_holds(project, monkeypatch, resources, together):
    monkeypatch.setattr(Capacity, "of_this_machine", lambda: Capacity(cpus=4, memory_mb=8192))
    here = project.folder
    meet = (
        f"*) touch {here}/$SRMFLOW_EVENT.began; until [ -e {here}/{together - 1}.began ]; do sleep 0.1; done"
    )
    write_campaign(project, 3, f"{meet}; sleep 0.5;;", rest=f"[resources]\n{resources}")
    runner = LocalRunner(jobs=3)
    started = runner.start(load(project), runner.write(plan(project)))
    runner.wait(started, silent)
    results = journal.read_journal(started.folder)
    assert max(sum(a.started <= b.started < a.ended for a in results) for b in results) == together
