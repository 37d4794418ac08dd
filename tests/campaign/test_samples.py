"""Many samples in one campaign, and steps that come before the events."""

import json

import pytest
from support.campaigns import load, plan, record, stored, work

from srmflow.errors import UsageError

HEAD = """
name = "test"
storage = "store"
[events]
seed_base = 0
command = ["sh", "-c", "echo {sample} {xsec} {seed} > out"]
outputs = { out = "{sample}/{event}" }
"""
SIGNAL = "[samples.signal]\ncount = 2\nvalues = { xsec = 0.10 }\n"
TTBAR = """
[samples.ttbar]
files = "ttbar.txt"
per_job = 2
values = { xsec = 831.76 }
command = ["sh", "-c", "xargs cat < {inputs} > out"]
condor = { request_memory = "4GB" }
"""
STEPS = """
[steps.sum]
after = ["events"]
command = ["sh", "-c", "(echo {xsec}; xargs cat < {inputs}) > out"]
outputs = { out = "{sample}.sum" }
[steps.plot]
after = ["sum"]
per = []
command = ["sh", "-c", "xargs cat < {inputs} > out"]
outputs = { out = "plot" }
"""
GRIDPACK = """
name = "test"
storage = "store"
[steps.gridpack]
after = []
per = []
command = ["sh", "-c", "echo first > pack"]
outputs = { pack = "pack" }
[events]
after = ["gridpack"]
count = 2
command = ["sh", "-c", "cp srmflow-inputs/gridpack/pack out"]
outputs = { out = "ev{event}" }
"""


@pytest.fixture
def write(project):
    project.write("ttbar.txt", "".join(f"{project.write(f'data/{n}', f't{n} ')}\n" for n in range(3)))
    return lambda *parts: project.write("srmflow.toml", "".join(parts))


def standing(project):
    made = plan(project)
    return made.missing, made.survey.stale


def test_each_sample_has_its_own_source_values_and_settings(project, write):
    write(HEAD, SIGNAL, TTBAR, STEPS)
    assert project.json("run")["done"] == 7
    assert stored(project, "plot") == "0.10\nsignal 0.10 1\nsignal 0.10 2\n831.76\nt0 t1 t2 "
    assert [record(project, f"events/ttbar/{n}").seed for n in (0, 1)] == [3, 4]
    assert project.json("redo", "events/ttbar", "--dry-run")["retired"] == [
        "events/ttbar/0",
        "events/ttbar/1",
    ]
    assert [row["name"] for row in project.json("status")["rows"]][:2] == ["events/signal", "events/ttbar"]
    folder = project.folder / project.json("plan")["dag"]
    assert "4GB" in folder.with_name("events.ttbar.sub").read_text()
    assert "4GB" not in folder.with_name("events.sub").read_text()


def test_adding_growing_or_removing_a_sample_leaves_the_others_alone(project, write):
    write(HEAD, SIGNAL, STEPS)
    work(project)
    write(HEAD, TTBAR, SIGNAL, STEPS)
    assert work(project) == ["events/ttbar/0", "events/ttbar/1", "sum/ttbar", "plot"]
    write(HEAD, TTBAR, SIGNAL.replace("2", "3"), STEPS)
    assert work(project) == ["events/signal/2", "sum/signal", "plot"]
    assert [record(project, f"events/signal/{n}").seed for n in range(3)] == [1, 2, 5]
    write(HEAD, TTBAR, STEPS)
    assert standing(project) == (["plot"], [])


def test_a_value_counts_only_for_the_tasks_that_use_it(project, write):
    write(HEAD, SIGNAL, TTBAR, STEPS)
    work(project)
    project.edit("srmflow.toml", "831.76", "830")
    assert standing(project) == (["sum/ttbar", "plot"], [])
    project.edit("srmflow.toml", "0.10", "0.2")
    assert standing(project)[1] == ["events/signal/0", "events/signal/1"]


def test_a_sample_may_have_a_matrix_and_seeds_of_its_own(project, write):
    scan = SIGNAL + 'matrix = { mass = [100, 200] }\nseed_base = 50\noutputs = { out = "m{mass}/{event}" }\n'
    write(HEAD, scan, TTBAR, STEPS.replace('["events"]', '["events"]\nper = ["sample"]'))
    assert work(project)[:5] == [
        *(f"events/{m}/signal/{n}" for m in (100, 200) for n in (0, 1)),
        "events/ttbar/0",
    ]
    assert stored(project, "signal.sum").split()[3::3] == ["51", "52", "53", "54"]
    assert record(project, "events/ttbar/0").seed == 1
    write(HEAD, scan, TTBAR, "[samples.many]\ncount = 49\nvalues = { xsec = 1 }\n")
    with pytest.raises(UsageError, match="the seeds after 0 would run into those after 50"):
        plan(project)


def test_a_fileset_makes_the_samples_and_a_table_may_refine_one(project, write):
    files = {name: [str(project.write(f"{name}{n}.root", f"{name}{n} ")) for n in range(3)] for name in "ab"}
    fileset = {
        name: {"files": dict.fromkeys(files[name], "Events"), "metadata": {"xsec": 2}} for name in files
    }
    project.write("samples.json", json.dumps(fileset))
    head = HEAD.replace("echo {sample} {xsec} {seed}", "(echo {xsec}; xargs cat < {inputs})")
    write(head, 'fileset = "samples.json"\nper_job = 2\n[samples.b]\nper_job = 3\nvalues = { xsec = 5 }\n')
    assert work(project) == ["events/a/0", "events/a/1", "events/b/0"]
    assert [stored(project, path) for path in ("a/1", "b/0")] == ["2\na2 ", "5\nb0 b1 b2 "]


def test_old_files_are_adopted_by_sample_with_its_own_validate_command(project, write):
    write(HEAD, 'validate = ["grep", "good", "out"]\n', SIGNAL, TTBAR, 'validate = ["grep", "fine", "out"]\n')
    for path in ("signal/0", "ttbar/0"):
        project.write(f"store/{path}", "fine")
    assert project.json("adopt")["adopted"] == ["events/ttbar/0"]


def test_a_matrix_key_may_still_be_called_sample(project, write):
    write(HEAD, 'count = 1\nmatrix = { sample = ["a", "b"], xsec = [1] }\n')
    assert work(project) == ["events/a/1/0", "events/b/1/0"]


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ((HEAD, "[samples.a]\nvalues = { xsec = 1 }"), "samples.a.count: give exactly one"),
        ((HEAD, SIGNAL, 'files = "ttbar.txt"'), "samples.signal.files: give exactly one"),
        ((HEAD, "count = 5\n", SIGNAL), "events.count: each sample has a source of its own"),
        ((HEAD, SIGNAL, "[samples.b]\ncount = 1"), "samples.b.command: unknown placeholder {xsec}"),
        ((HEAD, SIGNAL, "cuont = 1"), "samples.signal.cuont: unknown key"),
        ((HEAD, SIGNAL.replace("signal", '"a/b"')), "'a/b' cannot be part of a task's id"),
        ((HEAD, SIGNAL.replace("xsec", "seed")), "samples.signal.values.seed: this cannot name"),
        ((HEAD, 'matrix = { sample = ["a"] }\n', SIGNAL), "matrix.sample: this cannot name"),
        ((HEAD.replace('"{sample}/', '"'), SIGNAL, TTBAR), "would both write 0"),
        (
            (
                HEAD,
                SIGNAL,
                STEPS.replace('> out"]\noutputs = { out = "plot', '{xsec}"]\noutputs = { out = "p'),
            ),
            "{xsec}",
        ),
        ((GRIDPACK.replace("after = []", 'after = ["events"]'),), "the steps form a cycle"),
        ((GRIDPACK.replace('["gridpack"]', '["gridpak"]'),), "events.after: there is no step 'gridpak'"),
        (("a" + ".a" * 20_000 + " = 1",), "line 1: a key has over 100 parts"),
        (('[ "a"' + " . 'a'" * 20_000 + "]",), "line 1: a key has over 100 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(project, write, parts, complaint):
    write(*parts)
    with pytest.raises(UsageError) as caught:
        load(project)
    assert complaint in caught.value.message


def test_events_get_a_step_that_comes_before_them_and_are_stale_when_it_changes(project, write):
    write(GRIDPACK)
    nodes = plan(project).nodes
    assert [(node.tasks, list(node.parents), node.tolerant) for node in nodes[:2]] == [
        (("gridpack",), [], False),
        (("events/0",), [0], False),
    ]
    project("run", "-j", "2")
    project.edit("srmflow.toml", "echo first", "echo 'first'")
    assert work(project) == ["gridpack"]
    assert standing(project) == ([], [])
    project.edit("srmflow.toml", "'first'", "second")
    assert standing(project) == (["gridpack"], ["events/0", "events/1"])
    assert work(project) == ["gridpack"]
    assert (standing(project), stored(project, "ev1")) == (([], ["events/0", "events/1"]), "first\n")
    project("redo", "--stale")
    work(project)
    assert (standing(project), stored(project, "ev1")) == (([], []), "second\n")
