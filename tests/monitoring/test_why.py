import json
import shlex
import shutil
from pathlib import Path

from support.project import Project
from support.troubles import HOSTILE, failed, step, succeeded, write_campaign

from srmflow.runners import journal


def by_example(answer):
    return {group["example"]: group for group in answer["failures"]}


def test_each_failure_has_its_cause_phase_and_status(troubled):
    groups = by_example(troubled.json("why"))
    assert {
        task: (group["cause"], group["phase"], group["exit_code"], group["signal"], group["tasks"])
        for task, group in groups.items()
    } == {
        "events/near/0": ("payload", "payload", 3, None, ["events/near/0"]),
        "events/near/1": ("signal", "payload", None, 11, ["events/near/1"]),
        "events/near/2": ("missing-output", "validate", None, None, ["events/near/2"]),
        "events/near/3": ("payload", "payload", 4, None, ["events/near/3"]),
        "events/far/0": ("payload", "payload", 1, None, []),
    }
    assert groups["events/far/0"]["healed"] == ["events/far/0"]
    assert {group["blame"] for group in groups.values()} == {"payload"}
    assert list(groups["events/near/0"]["hosts"].values()) == [2]
    assert "seed " in Path(groups["events/near/0"]["log"]).read_text()


def test_a_blocked_step_says_what_it_lacks(troubled):
    text = troubled("why", "flow/near").stdout
    assert "1 of its 5 parents in events are done, and it needs 5" in text
    assert "stderr" not in text


def test_the_rerun_command_repeats_the_failure_with_the_same_seed(troubled, tmp_path):
    shutil.copytree(troubled.folder, tmp_path / "it's here")
    elsewhere, file = Project(tmp_path), "it's here/srmflow.toml"
    text = elsewhere("why", "events/near/0", "-c", file).stdout
    command = next(line for line in text.splitlines() if line.startswith("  rerun"))
    seed = command.rpartition(" ")[2]
    assert f"| seed {seed}\n" in text
    assert f"seed {seed}\n" in elsewhere(*shlex.split(command, comments=True)[2:], status=1).stderr


def test_what_a_payload_prints_stays_text(troubled):
    text = troubled("why", "events/near/3").stdout
    assert "<script>document.title='owned'</script>" in text
    assert " =cmd() $(x) `y` 'single' \"double\" [red]{{ 7*7 }} \\x1b[2J" in text
    assert text.replace("\n", "").isprintable()
    assert "           | remedy   forged" in text
    assert by_example(troubled.json("why"))["events/near/3"]["stderr"].startswith(HOSTILE)


def test_a_task_that_would_not_stay_text_is_refused_by_name(troubled, project):
    write_campaign(project, 1, events=f"matrix = {{ c = [{json.dumps(HOSTILE)}] }}")
    for refusal in (project("status", status=2), troubled("why", HOSTILE, status=2)):
        assert "<script>" in refusal.stderr
        assert refusal.stderr.replace("\n", "").isprintable()


def test_before_any_run_it_says_how_to_start(project):
    write_campaign(project, 3)
    assert "Start it with `srmflow submit` or `srmflow run`" in project("why").stdout
    assert not (project.folder / ".srmflow").exists()


def test_the_breaker_is_reported_until_the_campaign_is_mended(project):
    write_campaign(project, 4, "*) exit 1;;", "retries = 0", "[submit]\nbreaker = 2")
    project("run", status=1)
    answer = project.json("why")
    assert "2 tasks in a row" in answer["stopped"]
    assert [(one["reason"], one["tasks"]) for one in answer["reasons"]] == [
        ("the breaker stopped the plan before it ran", ["events/2", "events/3"])
    ]
    assert answer["stopped"] in project("status").stdout
    project.edit("sim.sh", "exit 1", "true")
    project("run", "-j", 2)
    answer = project.json("why")
    assert (answer["stopped"], answer["failures"][0]["healed"]) == (None, ["events/0", "events/1"])


def test_an_exclusion_gives_its_reason(project):
    write_campaign(project, 2)
    project("exclude", "events/1", "--reason", "the grid diverges")
    assert "left out on record: the grid diverges" in project("why", "1").stdout


def test_a_storage_fault_is_not_blamed_on_the_payload_and_the_storage_may_be_down(project, grid_env):
    storage = grid_env.url("srm", "why-down")
    write_campaign(project, 4, "events/1:*) exit 3;;", "retries = 0", "[transfer]\npatience = 1", storage)
    grid_env.srm.inject("PrepareToPut", fault="SRM_EXCEED_ALLOCATION", path="2.dat", times=None)
    project("run", "-j", 2, "0-2", status=1)
    grid_env.srm.inject(fault="SRM_AUTHORIZATION_FAILURE", times=None)
    answer = project.json("why")
    assert {(one["example"], one["cause"], one["phase"], one["blame"]) for one in answer["failures"]} == {
        ("events/1", "payload", "payload", "payload"),
        ("events/2", "quota", "stage-out", "storage"),
    }
    assert "The storage did not answer" in answer["warnings"][0]
    counts = project.json("status", status=3)
    assert [counts[name] for name in ("done", "failed", "unknown", "missing")] == [1, 2, 1, None]
    project("report", "-o", "page.html", status=3)
    assert not (project.folder / "page.html").exists()


def test_a_bad_machine_is_named_and_the_text_stays_short(project):
    write_campaign(project, 3000, rest=step())
    plan = Path(project.json("plan")["dag"]).parent
    journal.append(plan, [failed(n, "bad.example.org", exit_code=127) for n in range(30)])
    journal.append(plan, [succeeded(n, f"good{n % 3}") for n in range(10, 900)])
    journal.append(plan, [failed(n, f"good{n % 3}", exit_code=n % 100) for n in range(900, 1200)])
    journal.append(plan, [failed(2000, "", "held", message=HOSTILE, hold_reason="Transfer input failure")])
    with (plan / journal.JOURNAL).open("a") as file:
        file.write('{"results": [{"task": "eve')
    text = project("why").stdout
    assert "bad.example.org looks like a bad machine" in text
    assert 'Machine != "bad.example.org"' in text
    assert "hold     Transfer input failure" in text
    assert "\nremedy" not in text
    assert len(text.splitlines()) < 120
