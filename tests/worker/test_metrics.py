"""The numbers that payloads report, and how they reach a step."""

import json
import statistics

import pytest
from support.campaigns import minimal, record, stored, work

import srmflow
from srmflow.worker import metrics
from srmflow.worker.causes import Failure

EVENT = """#!/bin/sh
echo $1 >out
echo "{\\"events\\": 1$1, \\"sumw\\": 0.1}" >m.json
"""
STEPS = """
ship = ["event.sh"]
metrics = "m.json"
[steps.direct]
after = ["events"]
min_complete = "80%"
command = ["sh", "-c", "cp $SRMFLOW_METRICS out"]
outputs = { out = "direct.json" }
[steps.batched]
after = ["events"]
min_complete = "80%"
batch = 2
metrics = "n.json"
command = ["sh", "-c", "cp srmflow-metrics.json out || echo >out; echo {{\\\\\\"batches\\\\\\": 1}} >n.json"]
merge = ["cp", "srmflow-metrics.json", "out"]
outputs = { out = "batched.json" }
"""


def test_a_step_gets_the_sums_of_just_the_parents_that_it_holds(project):
    project.write("event.sh", EVENT)
    minimal(project, STEPS, count=6, command='["./event.sh", "{event}"]')
    work(project, *(f"events/{number}" for number in (0, 1, 2, 4, 5)))
    batches = [
        f"batched/batch{level}/{number}" for level, count in ((1, 3), (2, 2)) for number in range(count)
    ]
    work(project, "direct", *batches, "batched")
    assert record(project, "events/4").metrics == {"events": 14, "sumw": 0.1}
    direct, batched = (json.loads(stored(project, f"{step}.json")) for step in ("direct", "batched"))
    assert direct["sums"] == batched["sums"] == {"events": {"events": 62, "sumw": pytest.approx(0.5)}}
    assert list(direct["tasks"]) == ["events/0", "events/1", "events/2", "events/4", "events/5"]
    assert record(project, "batched").metrics == {"batches": 3}


def test_there_is_no_sum_if_a_parent_ran_before_it_reported_any(project):
    project.write("event.sh", EVENT)
    minimal(project, STEPS.replace('metrics = "m.json"', ""), count=2, command='["./event.sh", "{event}"]')
    work(project, "events/0", "events/1", "batched/batch1/0")
    minimal(project, STEPS, count=3, command='["./event.sh", "{event}"]')
    srmflow.load_campaign(project.folder / "srmflow.toml").accept()
    work(project, "events/2", "direct", "batched/batch1/0", "batched/batch1/1", "batched")
    for step in ("direct", "batched"):
        assert json.loads(stored(project, f"{step}.json"))["sums"] == {"events": None}


def test_a_mean_is_the_same_in_status_a_step_and_a_fileset_and_through_batches(project):
    project.write("event.sh", EVENT)
    minimal(project, STEPS, count=5, command='["./event.sh", "{event}"]')
    work(project, *(f"events/{number}" for number in range(5)), *(f"batched/batch1/{n}" for n in range(3)))
    project.edit("srmflow.toml", '"m.json"', '{ file = "m.json", mean = ["events"] }')
    assert work(project) == ["direct", "batched/batch2/0", "batched/batch2/1", "batched"]
    spread = statistics.stdev(range(10, 15))
    right = pytest.approx({"mean": 12, "spread": spread, "error": spread / 5**0.5, "tasks": 5})
    for step in ("direct", "batched"):
        given = json.loads(stored(project, f"{step}.json"))
        assert given["means"] == {"events": {"events": right}}
        assert given["sums"] == {"events": {"sumw": pytest.approx(0.5)}}
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    status = campaign.status()
    assert (status.stale, status.to_json()["metrics"][0]["means"]) == (0, {"events": right})
    assert "mean events spread of events sum of sumw" in " ".join(str(status).split())
    assert "events 5 12.00 +- 0.71 1.6 0.5" in " ".join(str(status).split())
    for step in ("events", "direct"):
        assert campaign.urls(step, names="out", format="coffea").fileset["test"]["metadata"] == pytest.approx(
            {"events": 12, "events_spread": spread, "events_error": spread / 5**0.5, "sumw": 0.5}
        )


def test_a_mistyped_mean_stops_all_that_would_sum_the_metric_and_costs_no_event(project):
    project.write("event.sh", EVENT)
    steps = STEPS.replace('"m.json"', '{ file = "m.json", mean = ["evnets", "rare"] }', 1)
    minimal(project, steps, count=2, command='["./event.sh", "{event}"]')
    work(project, "events/0", "events/1")
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    for attempt in (
        campaign.run,
        lambda: work(project, "direct"),
        lambda: campaign.urls("events", names="out", format="coffea"),
    ):
        with pytest.raises(srmflow.UsageError, match="`mean` names the metric 'evnets'") as refused:
            attempt()
        assert "Did you mean events?" in refused.value.remedy
    misspelt, rare = campaign.status().warnings
    assert ("'evnets'" in misspelt, "Did you mean events?" in misspelt, "'rare'" in rare) == (True,) * 3
    project.edit("srmflow.toml", "evnets", "events")
    assert work(project) == ["direct", "batched/batch1/0", "batched"]


def test_a_merge_weighs_the_means_of_its_batches(project):
    project.write(
        "count.sh", '#!/bin/sh\nn=$(wc -l <$1); echo >out; echo "{\\"a\\": $n, \\"b\\": $n}" >m.json\n'
    )
    step = """
    [steps.all]
    after = ["events"]
    batch = 2
    ship = ["count.sh"]
    metrics = { file = "m.json", mean = ["a"] }
    command = ["./count.sh", "{inputs}"]
    merge = ["sh", "-c", "echo >out"]
    outputs = { out = "all" }
    """
    minimal(project, step, count=5)
    work(project)
    assert record(project, "all").metrics == {"a": pytest.approx((2 + 2 + 2 + 2 + 1) / 5), "b": 5}


@pytest.mark.parametrize("values", [[1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.4], [-9e299, 9e299, 1], [0.1] * 3])
def test_a_spread_survives_rounding_and_overflow(values):
    parts = [{"x": value} for value in values]
    whole = metrics.pooled([metrics.means(parts[:1], ["x"]), metrics.means(parts[1:], ["x"])])["x"]
    assert whole.spread == pytest.approx(statistics.stdev(values), rel=1e-6, abs=0)
    assert metrics.means(parts[:1], ["x", "absent"]) == {"x": (values[0], None, None, 1)}


def test_a_task_without_its_metrics_stores_nothing(project):
    minimal(project, 'metrics = "m.json"', count=1)
    with pytest.raises(Failure, match=r"did not write the metrics file m\.json"):
        work(project)
    assert not (project.folder / "store/ev0.out").exists()


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "is not JSON"),
        (b"{'n': 1}", "is not JSON"),
        (b"\xff\xfe\xff", "is not JSON"),
        (b"[" * 16000, "is not JSON"),
        (b"[1]", "holds no JSON object"),
        (b'{"n": 1, "n": 2}', "has the name 'n' twice"),
        (b'{"\\u001b": 1}', "cannot have the name"),
        *((b'{"n": %s}' % text, "no finite number for 'n'") for text in (b"NaN", b"1e999", b"true", b'"1"')),
        (b'{"n": {"m": 1}}', "no finite number for 'n'"),
        (b"{}" + b" " * metrics.MAX_BYTES, "larger than 16 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_is_named(content, fault, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(Failure, match=fault):
        metrics.read(tmp_path, "m.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_may_be_saved_in_any_usual_way(encoding, tmp_path):
    (tmp_path / "m.json").write_text('{\r\n"n": 9007199254740993, "w": -1e-3}\r\n', encoding=encoding)
    assert metrics.read(tmp_path, "m.json") == {"n": 9007199254740993, "w": -0.001}
