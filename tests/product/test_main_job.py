"""Plan the missing events, run them through DAGMan, store them over SRM, audit them."""

from pathlib import Path

from srmflow.runners.journal import read_journal

CAMPAIGN = """
name = "main"
storage = "URL"

[events]
count = 20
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
    assert (first["total"], first["done"], len(ran(first))) == (22, 22, 22)
    assert (stored / "label.txt").read_text() == "total 190\n"

    for event in (3, 10, 19):
        (stored / f"events/ev{event:03d}.dat").unlink()
    (stored / "events/ev007.dat").write_text("    ")
    (stored / "events/ev015.dat").write_text("      16\n")
    assert project.missing() == ["events/3", "events/7", "events/10", "events/19", "sum", "label"]

    findings = project.json("audit", status=1)["findings"]
    kinds = {3: "lost", 7: "size", 10: "lost", 15: "checksum", 19: "lost"}
    assert [(one["task"], one["kind"]) for one in findings] == [(f"events/{n}", kinds[n]) for n in kinds]

    project("audit", "--repair", status=1)
    second = project.json("submit", "--wait")
    # The sum comes back with the same bytes, so its label stands.
    assert ran(second) == sorted([*(f"events/{event}" for event in kinds), "sum"])
    assert project.json("audit")["checked"] == 22
    assert (stored / "label.txt").read_text() == "total 190\n"
