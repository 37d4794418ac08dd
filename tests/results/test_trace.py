"""`trace`: what made a result."""

import hashlib
import json
import subprocess
import zlib
from dataclasses import replace

from support.campaigns import load, record
from support.project import Project
from support.versions import CAMPAIGN, SIMULATE, mend, run, start

import srmflow

MC = """
name = "mc"
storage = "store"

[steps.pack]
after = []
command = ["sh", "-c", "cat card > pack"]
inputs = { card = "card" }
outputs = { pack = "pack" }

[events]
count = 4
after = ["pack"]
ship = ["simulate.sh"]
environment.vars = { BEAM = 200, DB_PASS = "hunter1" }
command = ["./simulate.sh", "{seed}"]
outputs = { out = "ev{event}" }
"""
ANALYSIS = """
name = "analysis"
storage = "store"

[events]
files = { campaign = "../srmflow.toml", tasks = "events" }
ship = ["skim.sh"]
inputs = { cuts = "cuts" }
command = ["./skim.sh", "{input}"]
outputs = { out = "ev{event}" }

[steps.figure]
after = ["events"]
batch = 2
command = ["sh", "-c", "xargs cat < {inputs} > all"]
merge = ["sh", "-c", "xargs cat < {inputs} > all"]
outputs = { all = "figure" }
"""
SKIM = "#!/bin/sh\ncat $1 > out\n"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def git(project, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(
        command, cwd=project.folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def test_a_figure_is_followed_to_every_seed_script_and_input_of_two_campaigns(project):
    mc, analysis = start(project, MC), Project(project.folder / "analysis")
    project.write("store/card", "the card")
    git(project, "init", "-q")
    git(project, "add", "simulate.sh")
    git(project, "commit", "-qm", "first")
    run(project, "pack", "events/0")
    mend(project)
    mc.accept(reason="tau0 plays no part")
    mc.exclude("events/2", reason="it diverges")
    run(project)
    analysis.write("srmflow.toml", ANALYSIS)
    analysis.write("skim.sh", SKIM)
    analysis.write("store/cuts", "pt > 20")
    run(analysis)

    found = analysis.json("trace", "figure")
    figure, skim, old, new, pack = found["stages"]
    assert [one["campaign"] for one in found["stages"]] == ["analysis"] * 2 + ["mc"] * 3
    seeds_in_figure = [
        int(line.split()[0]) for line in (analysis.folder / "store/figure").read_text().splitlines()
    ]
    assert old["seeds"] + new["seeds"] == seeds_in_figure
    assert (old["tasks"], new["tasks"]) == (["events/0"], ["events/1", "events/3"])
    scripts = {one["sha256"] for stage in found["stages"] for one in stage["scripts"]}
    assert scripts == set(map(sha256, [SKIM, SIMULATE, SIMULATE.replace("0.6", "0.4")]))
    inputs = {one["url"]: one["adler32"] for stage in found["stages"] for one in stage["inputs"]}
    files = [
        analysis.folder / "store/cuts",
        *(project.folder / f"store/{n}" for n in ("card", "ev0", "ev1", "ev3")),
    ]
    assert inputs == {str(file): f"{zlib.adler32(file.read_bytes()):08x}" for file in files}
    assert [one["reason"] for one in old["accepted"]] == ["tau0 plays no part"]
    assert figure["parents"] == [{"step": "events", "used": 3, "total": 3, "excluded": []}]
    assert (skim["settings"]["command"], new["settings"]["variable BEAM"]) == ("./skim.sh '{input}'", "200")
    assert pack["settings"]["command"] == "sh -c 'cat card > pack'"
    commit = git(project, "rev-parse", "HEAD")
    assert (old["git"], new["git"]) == ({"id": commit, "modified": False}, {"id": commit, "modified": True})
    assert found["git"]["id"] == commit
    assert "hunter" not in json.dumps(found)


def test_it_counts_the_parents_and_gives_the_reasons_of_exclusions(project):
    campaign = start(project, CAMPAIGN + 'min_complete = "50%"\n')
    campaign.exclude("events/2", reason="it diverges")
    run(project, "events/0", "merge")
    text = str(campaign.trace("merge"))
    assert "parents  1 of 3 in events" in text
    assert "excluded events/2: it diverges" in text
    assert f"seeds    {record(project, 'events/0').seed}" in text
    assert campaign.trace("events/1").exit_status == 1
    stages = srmflow.open_storage(project.folder / "store").trace("merge").stages
    assert [(one.step, one.settings) for one in stages] == [("merge", None), ("events", None)]


def test_an_event_is_followed_to_the_parent_that_it_read_and_not_to_todays(project):
    campaign = start(project, MC)
    project.write("store/card", "old")
    run(project, "pack", "events/0")
    old = load(project).spec.groups[0].code
    project.edit("srmflow.toml", "cat card", "cat card card")
    run(project, "pack")
    events, pack = campaign.trace("events/0").stages
    assert (events.stale, pack.code, pack.settings["command"]) == (1, old, "sh -c 'cat card > pack'")


def test_the_text_stays_short_for_5000_events(project):
    campaign = start(project)
    run(project)
    found = campaign.trace("merge")
    merge, events = found.stages
    many = replace(
        events,
        tasks=tuple(f"events/{number}" for number in range(5000)),
        seeds=tuple(range(0, 10000, 2)),
        values=tuple({"m": str(number)} for number in range(5000)),
        inputs=found.outputs * 5000,
    )
    assert len(str(replace(found, stages=(merge, many)))) < 3000
