import json
import statistics
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from support.campaigns import minimal, work
from support.troubles import HOSTILE, NOON, failed, store_records, write_campaign

import srmflow
from srmflow.campaign.load import load_campaign
from srmflow.monitoring import usage
from srmflow.monitoring.activity import Activity
from srmflow.monitoring.advice import advise
from srmflow.monitoring.diagnosis import explain
from srmflow.monitoring.falling_errors import running_means
from srmflow.monitoring.task_states import read_status
from srmflow.render.page import charts
from srmflow.render.page.render import Findings, render
from srmflow.runners import journal
from srmflow.runners.policy import breaker

pytestmark = pytest.mark.slow

_RED_PIXELS = """
    const canvas = arguments[0], found = [];
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    for (let at = 0; at < pixels.length / 4; at++)
        if (pixels[4 * at] > 2 * pixels[4 * at + 1])
            found.push([at % canvas.width, Math.floor(at / canvas.width)]);
    return found;
"""


def text_of(page, section):
    return page.find_element(By.ID, section).get_attribute("textContent")


def point_at_last_failure(page):
    """Find it by its colour, move the mouse there, and read the label."""
    canvas = page.find_element(By.TAG_NAME, "canvas")
    x, y = page.execute_script(_RED_PIXELS, canvas)[-1]
    scroll = "arguments[0].scrollIntoView(); scrollBy(0, arguments[1] - 300); "
    box = page.execute_script(f"{scroll}return arguments[0].getBoundingClientRect()", canvas, y)
    actions = ActionChains(page, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(box["x"] + x - 1, box["y"] + y - 1)
    actions.perform()
    return text_of(page, "tip")


def test_the_page_of_a_real_run(troubled, visit, tmp_path):
    page = visit(Path(troubled.json("report", "-o", tmp_path / "new/page.html")["report"]))
    assert page.title == "toy: 7 of 12 tasks done (58%)"
    assert point_at_last_failure(page) == "events/near/3: failed"
    assert "Segmentation fault" in text_of(page, "failures")
    assert "it needs 5" in text_of(page, "unfinished")
    assert len(page.find_elements(By.CSS_SELECTOR, "#progress polyline")) == 2
    assert "Peak memory" in text_of(page, "resources-events")
    assert not page.find_elements(By.CSS_SELECTOR, "#resources svg, #figures, #exclusions")  # too few to draw
    suggested = tomllib.loads(
        page.find_element(By.CSS_SELECTOR, "#resources-flow pre").get_attribute("textContent")
    )
    assert suggested["steps"]["flow"] == {
        "max_runtime": "10m",
        "condor": {"request_memory": "256MB", "request_disk": "256MB"},
    }


def test_a_supervisor_sees_the_figure_and_all_that_speaks_against_it(project, visit, monkeypatch):
    project.write("event.sh", """#!/bin/sh\necho "{\\"v\\": $(($1 * $1))}" > out\n""")
    project.write(
        "in.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="77" height="9"><script>x</script></svg>'
    )
    more = """
    ship = ["event.sh"]
    metrics = { file = "out", mean = ["v"] }
    [steps.plot]
    after = ["events"]
    ship = ["in.svg"]
    command = ["sh", "-c", "cp in.svg a.svg; echo > a.pdf; truncate -s 3M a.png"]
    outputs = { "a.svg" = "v.svg", "a.pdf" = "v.pdf", "a.png" = "large.png" }
    """
    campaign = srmflow.load_campaign(minimal(project, more, count=7, command='["./event.sh", "{event}"]'))
    campaign.exclude("6", reason=f"diverges {HOSTILE}")
    work(project)
    project.edit("event.sh", "> out", "> out # one")
    campaign.accept(reason="only a <b>comment")
    page = visit(campaign.report().report)
    assert page.title == "test: 7 of 8 tasks done, 1 excluded"
    (image,) = page.find_elements(By.TAG_NAME, "img")
    assert image.get_property("naturalWidth") == 77
    figures = " ".join(text_of(page, "figures").split())
    assert "v.svg by plot Partial: made from 6 of 7 events" in figures
    assert "Save the PDF" in figures
    assert "Not shown: it is larger than 2 MB" in figures
    assert "6 accepted on" in text_of(page, "versions")
    assert "only a <b>comment" in text_of(page, "versions")
    assert f"diverges {HOSTILE[:20]}" in text_of(page, "exclusions")
    assert len(page.find_elements(By.CSS_SELECTOR, "#steps path, #errors .error")) == 2

    campaign.run()  # describes it on the storage
    monkeypatch.chdir(project.folder)
    page = visit(srmflow.open_storage("store").report().report.absolute())
    assert page.current_url == (project.folder / "report.html").as_uri()
    assert len(page.find_elements(By.CSS_SELECTOR, "#figures img, #errors .error, #exclusions")) == 3

    project.edit("event.sh", "# one", "# two")
    page = visit(campaign.report().report)
    assert page.title == "test: 0 of 8 tasks done, 1 excluded, 7 stale"
    assert page.find_elements(By.CSS_SELECTOR, "#figures .stale img")
    assert not page.find_elements(By.CSS_SELECTOR, ".share .done, #steps .done, #versions .done")


def test_an_error_is_that_of_the_tasks_so_far():
    values = [number % 7 for number in range(333)]
    curve = running_means([{"v": value} for value in values], "v")
    assert curve[-1].tasks == 333
    for one in curve:
        assert one.error == pytest.approx(statistics.stdev(values[: one.tasks]) / one.tasks**0.5)


def test_hostile_text_stays_text_in_every_place(project, visit):
    write_campaign(project, 2)
    plan = Path(project.json("plan")["dag"]).parent
    texts = dict.fromkeys(("message", "hold_reason", "stderr"), f"{HOSTILE}\udcff")
    journal.append(plan, [failed(0, HOSTILE, HOSTILE, **texts)])
    breaker.stop(plan, HOSTILE)
    page = visit(project.folder / project.json("report")["report"])
    assert page.title.startswith("toy")
    assert len(page.find_elements(By.CSS_SELECTOR, "script, img")) == 1
    shown = HOSTILE.partition("\x1b")[0] + "\\x1b[2J"
    assert text_of(page, "failures").count(shown) == 7
    assert shown in text_of(page, "status")


def test_one_failure_among_100_000_events_can_be_found(project, visit):
    write_campaign(project, 100_000, events="first = 1")
    campaign = load_campaign(project.folder / "srmflow.toml")
    now = read_status(campaign, Activity({project.folder: [failed(87_654, ended=NOON)]}))
    now = replace(now, since_survey=frozenset(now.states) - {"events/87654"})
    file = project.write("page.html", render(campaign, explain(now), Findings(), campaign.file, NOON))
    page = visit(file)
    assert point_at_last_failure(page) == "events/87654: failed"
    assert file.stat().st_size < 150_000
    assert len(page.find_elements(By.CSS_SELECTOR, "*")) < 200


def test_the_legend_does_not_guess_what_tasks_wait_for(project):
    write_campaign(project, 2)
    campaign = load_campaign(project.folder / "srmflow.toml")
    now = read_status(campaign, Activity(waiting=frozenset({"events/0"})))
    page = render(campaign, explain(now), Findings(), campaign.file, NOON)
    assert "<b>1</b> waiting</li>" in page


def test_without_journals_a_sample_of_the_records_stands_for_all(project, monkeypatch):
    write_campaign(project, 2000)
    truth = sorted(result.payload_seconds for result in store_records(project, lambda task: True))
    read, real = [], usage.read_record
    monkeypatch.setattr(usage, "read_record", lambda *arguments: read.append(1) or real(*arguments))
    campaign = load_campaign(project.folder / "srmflow.toml")
    now = read_status(campaign, Activity(), usage.SAMPLE)
    (events,) = now.usages
    assert len(read) == usage.SAMPLE
    assert sum(one.weight for one in events.usages) == pytest.approx(2000)
    assert sorted(one.seconds for one in events.usages)[250] == pytest.approx(truth[1000], rel=0.05)
    page = render(campaign, explain(now), Findings(), Path("srmflow.toml"), NOON)
    assert "A random sample of 500 records stands for 2,000" in page
    assert 'aria-label="Run time"' in page


def test_adopted_results_and_many_windows(project, visit):
    write_campaign(project, 2, events=f"matrix = {{ c = {json.dumps(list(range(60)))} }}")
    project.write("store/0/0.dat", "old")
    project("adopt", "--trust")
    page = visit(project.folder / project.json("report")["report"])
    assert len(page.find_elements(By.TAG_NAME, "canvas")) == 1
    assert "None has a measurement" in text_of(page, "resources-events")


def test_a_wrong_output_path_costs_nothing(project):
    write_campaign(project, 1)
    before = (project.folder / "srmflow.toml").read_text()
    assert "no report of srmflow's" in project("report", "-o", "srmflow.toml", status=2).stderr
    assert (project.folder / "srmflow.toml").read_text() == before
    assert "Is a directory" in project("report", "-o", ".", status=2).stderr


def test_suggestions_fit_nearly_all_in_memory_and_all_in_time():
    usual = usage.Usage(NOON, seconds=7200, memory=1500 << 20, moved=750 << 20)
    hog = usual._replace(seconds=5 * 3600, memory=30 << 30)
    assert advise("events", [usual] * 999 + [hog]) == ("events", "2GB", "1536MB", "10h")
    assert advise("events", [usual, hog._replace(weight=200)]).request_memory == "38GB"


@pytest.mark.parametrize("values", [[0], [5], [7, 7, 7], [0.0004, 0.002], [*range(1000), 10**7]])
def test_a_histogram_loses_no_value_and_stays_in_its_plot(values):
    chart = charts.histogram([(value, 1) for value in values], charts.SECONDS)
    assert sum(int(bar.label.rpartition(" ")[2]) for bar in chart.bars) == len(values)
    assert all(0 < bar.height <= 100 and bar.left + bar.width <= 100.01 for bar in chart.bars)
