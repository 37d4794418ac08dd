"""Campaigns to diagnose: small ones that really run, and large ones that are only written down."""

import random
import zlib
from pathlib import Path

from srmflow.campaign.load import load_campaign
from srmflow.manifest import names
from srmflow.manifest.record import File, Record
from srmflow.planning.access import bind_seeds, opened
from srmflow.tasks.fingerprints import Fingerprints
from srmflow.worker.result import AttemptResult

HOSTILE = (
    "<script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\">"
    " =cmd() $(x) `y` 'single' \"double\" [red]{{ 7*7 }} \x1b[2J\x1b]0;owned\x07 \u202e\nremedy   forged"
)
NOON = 1_750_000_000.0


def write_campaign(project, count, cases="", events="", rest="", storage="store"):
    """`cases` are branches of a shell `case` on TASK:ATTEMPT."""
    project.write(
        "sim.sh",
        f"#!/bin/sh\ncase $SRMFLOW_TASK:$SRMFLOW_ATTEMPT in\n{cases}\nesac\necho $SRMFLOW_SEED > out\n",
    )
    project.write(
        "srmflow.toml",
        f'name = "toy"\nstorage = "{storage}"\n'
        f'[events]\ncount = {count}\nseed_base = 0\ncommand = ["./sim.sh"]\nship = ["sim.sh"]\n'
        f'outputs = {{ out = "{"{c}/" * ("matrix" in events)}{{event}}.dat" }}\n{events}\n{rest}\n',
    )


def step(name="flow", to="flow.txt"):
    command = '["sh", "-c", "date > f"]'
    return f'[steps.{name}]\nafter = ["events"]\ncommand = {command}\noutputs = {{ f = "{to}" }}\n'


def succeeded(number, host="a", **fields):
    return AttemptResult(f"events/{number}", status="done", host=host, payload_ran=True, **fields)


def failed(number, host="a", cause="payload", **fields):
    return AttemptResult(
        f"events/{number}", status="failed", phase="payload", cause=cause, host=host, **fields
    )


def store_records(project, wanted):
    """Store an output and a record for each event that is `wanted`, and yield its journal entry."""
    chance = random.Random(1)
    with opened(load_campaign(project.folder / "srmflow.toml")) as (store, foreseen):
        workflow = bind_seeds(store, foreseen)
        fingerprints = Fingerprints(store, workflow)
        for task in workflow:
            if task.group.after or not wanted(task):
                continue
            about = {
                "ended": NOON + 3 * 86400 * chance.betavariate(2, 3),
                "payload_seconds": chance.lognormvariate(8.8, 0.25),
                "peak_memory": int(chance.gauss(1400, 120)) << 20,
            }
            path = workflow.targets(task)[0].path
            file = File("out", path, 2, f"{zlib.adler32(b'ok'):08x}")
            record = Record(task.id, (file,), task.group.code, fingerprints.basis(task, (), {}), 1, about)
            name, data = record.encode(names.ALONE, task.id)
            for where, content in {path: b"ok", f"{names.locate(task.id)[0]}/{name}": data}.items():
                Path(store.url(where)).parent.mkdir(parents=True, exist_ok=True)
                Path(store.url(where)).write_bytes(content)
            yield AttemptResult(task.id, status="done", payload_ran=True, **about)
