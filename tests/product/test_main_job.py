"""Plan the missing events, run them through DAGMan, store them over SRM, audit them."""

from pathlib import Path

from srmflow.runners.journal import read_journal

CAMPAIGN = """
name = "main"
storage = "URL"

[events]
count = 100
command = ["sh", "-c", "printf '%8d\\\\n' {event} > out"]
outputs = { out = "events/ev{event:03d}.dat" }

[steps.sum]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} | awk '{{ s += $1 }} END {{ print s }}' > out"]
outputs = { out = "sum.txt" }

[steps.label]
after = ["sum"]
command = ["sh", "-c", "xargs sed 's/^/total /' < {inputs} > out"]
outputs = { out = "label.txt" }
"""


def ran(submitted):
    return sorted(result.task for result in read_journal(Path(submitted["dag"]).parent) if result.payload_ran)


def test_only_what_was_damaged_runs_again(project, grid_env, pool):
    project.env = pool.env
    project.write("srmflow.toml", CAMPAIGN.replace("URL", grid_env.url("srm", "main")))
    stored = grid_env.data / "main"

    first = project.json("submit", "--wait")
    assert (first["total"], first["done"], len(ran(first))) == (102, 102, 102)
    assert (stored / "label.txt").read_text() == "total 4950\n"

    for event in (3, 40, 99):
        (stored / f"events/ev{event:03d}.dat").unlink()
    (stored / "events/ev017.dat").write_text("    ")
    (stored / "events/ev058.dat").write_text("      59\n")
    assert project.missing() == ["events/3", "events/17", "events/40", "events/99", "sum", "label"]

    findings = project.json("audit", status=1)["findings"]
    kinds = {3: "lost", 17: "size", 40: "lost", 58: "checksum", 99: "lost"}
    assert [(one["task"], one["kind"]) for one in findings] == [(f"events/{n}", kinds[n]) for n in kinds]

    project("audit", "--repair", status=1)
    second = project.json("submit", "--wait")
    assert ran(second) == sorted([*(f"events/{event}" for event in kinds), "sum", "label"])
    assert project.json("audit")["checked"] == 102
    assert (stored / "label.txt").read_text() == "total 4950\n"
