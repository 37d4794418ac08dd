"""`seeds_of`, a step's `matrix` and `values`, windows in `after`, and placeholders in `ship`."""

import json

import pytest
from support.campaigns import load, minimal, plan, stored, work

import srmflow
from srmflow.errors import UsageError
from srmflow.tasks.spec import Spec

BASE = """
name = "test"
storage = "store"
[events]
seed_base = 0
ship = ["{sample}.cmnd"]
command = ["sh", "-c", "echo $(cat *.cmnd) {seed} > out"]
outputs = { out = "{sample}/{event}" }
[samples.tt]
count = 1
[samples.dy]
count = 2
values = { xsec = 5 }
[steps.sum]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} > out"]
outputs = { out = "{sample}.sum" }
"""
UP = '[samples.up]\nseeds_of = "dy"\n'
SCAN = """
[steps.scan]
after = ["events/dy"]
matrix = { cut = [20, 2.50] }
values = { lumi = 139 }
command = ["sh", "-c", "echo {cut} {lumi} {xsec} $(xargs cat < {inputs}) > out"]
outputs = { out = "{sample}/h{cut}" }
"""


def step(name, after, more="", path=None):
    return (
        f"[steps.{name}]\nafter = {json.dumps(after)}\n{more}\n"
        f'command = ["sh", "-c", "xargs cat < {{inputs}} > out"]\noutputs = {{ out = "{path or name}" }}\n'
    )


@pytest.fixture
def write(project):
    for name in ("tt", "dy", "up"):
        project.write(f"{name}.cmnd", name)
    return lambda *parts: project.write("srmflow.toml", "".join(parts))


def parents(project, name):
    workflow = plan(project).workflow
    tasks = [task for task in workflow if task.group.name == name]
    return {task.id: [one for some in workflow.parents(task) for one in some.ids()] for task in tasks}


def test_adding_them_to_a_finished_campaign_reruns_nothing(project, write):
    by_hand = BASE.replace('ship = ["{sample}.cmnd"]\n', "").replace(
        "count = 1", 'count = 1\nship = ["tt.cmnd"]'
    )
    write(by_hand.replace("count = 2", 'count = 2\nship = ["dy.cmnd"]'))
    work(project)
    write(BASE, UP, SCAN, step("best", ["scan"], "per = []"))
    assert work(project) == ["events/up/0", "events/up/1", "sum/up", "scan/20/dy", "scan/2.50/dy", "best"]
    assert (stored(project, "dy.sum"), stored(project, "up.sum")) == ("dy 2\ndy 3\n", "up 2\nup 3\n")
    assert stored(project, "best") == "20 139 5 dy 2 dy 3\n2.50 139 5 dy 2 dy 3\n"
    assert project.json("audit")["findings"] == []

    project.edit("srmflow.toml", "[20, 2.50]", "[20, 2.50, 30]")
    project.edit("srmflow.toml", "lumi = 139", "lumi = 139, unused = 1")
    assert plan(project).missing == ["scan/30/dy", "best"]
    project.edit("srmflow.toml", "lumi = 139", "lumi = 140")
    assert len(plan(project).missing) == 4
    project.write("up.cmnd", "edited")
    assert plan(project).survey.stale == ["events/up/0", "events/up/1", "sum/up"]


OF_BARE_EVENTS = """
[samples.up]
seeds_of = "events"
command = ["sh", "-c", "echo up {seed} > out"]
outputs = { out = "up/PATH" }
"""


@pytest.mark.parametrize(
    ("source", "window"), [("count = 2", ""), ('table = "rows"', ""), ('count = 2\nmatrix.b = ["x"]', "/x")]
)
def test_a_finished_campaign_without_samples_gains_a_variation_in_place(project, source, window):
    project.write("rows", "m\n5\n7\n")
    steps = step("each", ["events"], 'per = ["event"]', "each{event}") + step("sum", ["each"])
    minimal(project, f"{source}\n{steps}", count="", command='["sh", "-c", "echo {seed} > out"]')
    work(project)
    file = project.folder / "srmflow.toml"
    added = step("sum_up", ["events/up"]) + step("both", ["sum", "sum_up"], "per = []")
    added += step("pair", ["events", "events/up"], 'per = ["event"]', "pair{event}")
    file.write_text(file.read_text() + OF_BARE_EVENTS.replace("PATH", "{event}") + added)
    up = f"{window}/up"
    assert sorted(work(project)) == sorted(
        [f"events{up}/0", f"events{up}/1", f"pair{up}/0", f"pair{up}/1", f"sum_up{up}", "both"]
    )
    assert (stored(project, "both"), stored(project, "pair1")) == ("1\n2\nup 1\nup 2\n", "2\nup 2\n")
    campaign = srmflow.load_campaign(file)
    assert (campaign.status().stale, campaign.audit().findings) == (0, ())
    campaign.copy(project.folder / "copy")
    assert srmflow.open_storage(project.folder / "copy").plan().done == 11

    project.write("rows", "m\n5\n7\n9\n")
    file.write_text(file.read_text().replace("count = 2", "count = 3"))
    work(project)
    assert stored(project, "both") == "1\n2\n3\nup 1\nup 2\nup 3\n"


def test_the_ways_to_a_variation_in_place_are_named(project):
    minimal(project)
    work(project)
    for more, remedy in (
        ('[samples.up]\nseeds_of = "events"', "Give [samples.up] `outputs` of its own"),
        ('[samples.up]\nseeds_of = "dy"', "Choose from: events"),
        ("[samples.dy]", 'seeds_of = "events"'),
    ):
        minimal(project, more)
        with pytest.raises(UsageError) as refused:
            plan(project)
        assert remedy in refused.value.remedy


def test_a_variation_grows_with_its_sample_and_may_stand_before_it(project, write):
    write(BASE.replace("[samples.tt]", f"{UP}[samples.tt]"))
    work(project)
    project.edit("srmflow.toml", "count = 2", "count = 3")
    work(project)
    assert stored(project, "up.sum") == "up 2\nup 3\nup 4\n"
    project.edit("srmflow.toml", 'seeds_of = "dy"', 'seeds_of = "tt"')
    with pytest.raises(UsageError, match=r"samples\.up\.seeds_of changed from 'dy' to 'tt'"):
        plan(project)


def test_a_variation_has_its_samples_list_and_may_add_matrix_keys(project, write):
    project.write("rows", "m\n5\n7\n")
    base = BASE.replace("count = 2", 'table = "rows"')
    varied = 'matrix.scale = [1, 2]\noutputs = { out = "up{scale}/{event}" }\n'
    write(base.replace('["events"]', '["events"]\nper = ["sample"]'), UP, varied)
    work(project, "events/dy/0")
    project.write("rows", "m\n7\n1\n")
    workflow = plan(project).workflow
    seen = {
        prefix: [(task.number, workflow.seed(task), workflow.values(task)["m"]) for task in series]
        for series in workflow.series
        if (prefix := series.prefix).startswith(("events/dy", "events/up"))
    }
    assert seen == dict.fromkeys(["events/dy", "events/up/1", "events/up/2"], [(1, 3, "7"), (2, 4, "1")])  # noqa: RUF024


def test_later_steps_stay_split_and_confined_until_they_join(project, write):
    write(
        BASE,
        SCAN,
        step("fit", ["scan", "sum"], path="fit/{sample}/{cut}"),
        step("best", ["fit"], 'per = ["sample"]', "best/{sample}"),
        step("one", ["scan/20", "sum/tt"], "per = []"),
        step("norm", ["sum", "one"], path="norm/{sample}"),
    )
    assert parents(project, "fit") == {
        f"fit/{cut}/dy": [f"scan/{cut}/dy", "sum/dy"] for cut in ("20", "2.50")
    }
    assert parents(project, "best") == {"best/dy": ["fit/20/dy", "fit/2.50/dy"]}
    assert parents(project, "one") == {"one": ["scan/20/dy", "sum/tt"]}
    assert parents(project, "norm") == {f"norm/{name}": [f"sum/{name}", "one"] for name in ("tt", "dy")}
    spec = load(project).spec
    assert Spec.from_json(json.loads(json.dumps(spec, default=vars))).groups == spec.groups


def test_after_names_a_sample_a_window_or_both(project, write):
    base = BASE.replace("seed_base = 0", 'matrix.c = ["0-5", "5-10"]').replace('"{sample}', '"{c}{sample}')
    base = base.replace("{c}{sample}.cmnd", "{sample}.cmnd")
    names = {"a": "sum/dy", "b": "sum/0-5/", "c": "sum/5-10/tt"}
    write(base, *(step(name, [after], "per = []") for name, after in names.items()))
    assert [parents(project, name)[name] for name in names] == [
        ["sum/0-5/dy", "sum/5-10/dy"],
        ["sum/0-5/tt", "sum/0-5/dy"],
        ["sum/5-10/tt"],
    ]


def test_each_value_of_a_step_for_each_event_has_its_seed_and_its_shipped_file(project, write):
    for tune in "ab":
        project.write(f"tunes/{tune}", tune)
    smear = """
[steps.smear]
after = ["events/tt"]
per = ["event"]
max_jobs = 2
matrix = { tune = ["a", "b"] }
ship = { tune = "tunes/{tune}" }
command = ["sh", "-c", "echo $(cat tune) {event_seed} {seed} > out"]
outputs = { out = "smear/{tune}{event}" }
"""
    write(BASE, smear, step("pair", ["smear"], 'per = ["event"]', "pair{event}"))
    work(project)
    (*first, one), (*second, other) = map(str.split, stored(project, "pair0").splitlines())
    assert (first, second, len({"1", one, other})) == (["a", "1"], ["b", "1"], 3)
    project.write("tunes/b", "edited")
    assert plan(project).missing == ["smear/tt/b/0", "pair/tt/0"]


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ('[samples.up]\nseeds_of = "dz"', "samples.up.seeds_of: 'dz' is no sample"),
        (UP + "count = 3", "samples.up.count: with `seeds_of`, that of dy holds"),
        (UP + '[samples.down]\nseeds_of = "up"', "'up' is no sample with seeds of its own"),
        ("[samples.down]\ncount = 1", "samples.down.ship: down.cmnd does not exist"),
        (step("s", ["events/dz"]), "steps.s.after: 'events/dz' is no sample or window"),
        (step("s", ["events"], 'ship = ["{cut}"]'), "steps.s.ship: unknown placeholder {cut}"),
        (step("s", ["events"], 'per = ["event"]\nship = ["{event}"]'), "differs from event to event"),
        (step("s", ["events"], "matrix.sample = [1]"), "steps.s.matrix.sample: this cannot name"),
        (step("s", ["events/dy"], "matrix.cut = [1, 2]"), "s/1/dy and s/2/dy would both write s"),
        (SCAN + step("s", ["scan"], "matrix.cut = [1]"), "steps.s.matrix.cut: this cannot name"),
    ],
)
def test_a_mistake_is_named(project, write, more, said):
    write(BASE, more)
    with pytest.raises(UsageError) as refused:
        load(project)
    assert said in refused.value.message
