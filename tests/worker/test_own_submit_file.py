"""The recipe of docs/how-to/keep-my-submit-file.md, on the real pool and over SRM."""

import re
import subprocess
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs/how-to/keep-my-submit-file.md").read_text()


def test_twenty_events_run_once(site, pool, project):
    storage, srm, runs = site.url("srm"), site.grid.srm, site.scratch / "runs"
    (site.folder / "tables").mkdir()
    (site.folder / "tables/eos.table").write_text("table\n")
    project.write("simulate", f'#!/bin/sh\necho >>{runs}\necho "$1" | cat - eos.table >out.dat\n')
    description = re.search(r"(?s)```ini\n(.*?)```", _PAGE)[1]
    description = re.sub(r"(?m)^storage .*", f"storage = {storage}", description)
    variables = " ".join(f"{name}={value}" for name, value in site.grid.env.items() if "PROXY" not in name)
    project.write(
        "events.sub", f'environment = "{variables}"\n{description}'.replace("stagger 60", "stagger 1")
    )
    project("bundle", "-o", "srmflow-worker")

    def missing():
        return project("missing", "--storage", storage, "--ids", "1-20").stdout

    def submit():
        script = "mkdir -p logs && condor_submit events.sub && condor_wait -wait 300 events.log"
        subprocess.run(["sh", "-c", script], cwd=project.folder, env=site.grid.env | pool.env, check=True)

    project.write("todo.txt", missing())
    submit()
    assert missing() == ""
    assert site.stored() == {f"ev{event}.dat": f"{event}\ntable\n".encode() for event in range(1, 21)}
    assert not (project.folder / "out.dat").exists()

    srm.reset()
    submit()
    assert srm.calls() == {"Ls": 3 * 20}
    assert site.runs == 20
    assert (project.folder / "events.log").read_text().count("(return value 0)") == 40
