"""Edits a campaign at random, with partial runs between, and holds what counts as done to a run from scratch.

    scripts/sandbox env PYTHONPATH=tests python -m support.edits FIRST_SEED LAST_SEED

A task that is done and not stale must have the files of today's version. Until something is accepted, a step
must have run on the events of one version. The payload is a function,
and each byte that it writes depends on all that it can see.
"""

import contextlib
import copy
import hashlib
import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from support.one_version import Results, check_one_version

from srmflow.campaign.load import load_campaign
from srmflow.errors import UsageError
from srmflow.maintenance.accept import accept
from srmflow.maintenance.redo import redo
from srmflow.planning.access import bind_seeds, opened
from srmflow.planning.mixtures import MixtureError, refuse_mixture
from srmflow.planning.planner import plan_missing
from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.worker.attempt import Attempt
from srmflow.worker.causes import Failure
from srmflow.worker.job import JOB_FILE, Job, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.payload import Ending
from srmflow.worker.result import AttemptResult

WRITTEN = ("a.txt", "b.txt", "c.h5", "d/e.h5")
NAMES = ("a.txt", "b.txt", "c.h5", "*.txt", "*.h5", "d/", "never")
STEPS = ("s", "t", "pack")


def payload(command):
    variables = [command.environment.get(name) for name in "VW"]
    seen = hashlib.sha256(repr([command.arguments, command.stdout, variables]).encode())
    if os.path.isabs(command.arguments[0]):
        seen.update(Path(command.arguments[0]).read_bytes())
    for path in sorted(path for path in command.folder.rglob("*") if path.is_file()):
        addresses = path.read_bytes().replace(b"/scratch/", b"/store/")
        seen.update(repr([path.relative_to(command.folder), addresses]).encode())
    (command.folder / "d").mkdir()
    for name in WRITTEN:
        (command.folder / name).write_text(f"{seen.hexdigest()} {hashlib.sha256(name.encode()).hexdigest()}")
    return Ending(0)


@contextlib.contextmanager
def unless_refused():
    """Paths may clash, or a file may stand where a folder is now wanted."""
    try:
        yield
    except UsageError:
        pass
    except StorageError as error:
        if error.fault is not Fault.EXISTS:
            raise


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml(inner)}' for key, inner in value.items()) + "}"
    return json.dumps(value)


def run(campaign, chosen, guarded=True):
    """Like `srmflow run`, but only the `chosen` tasks succeed. Returns those whose payloads ran."""
    plan, results = plan_missing(campaign), []
    with opened(campaign) as (store, workflow), tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        Path(JOB_FILE).write_text(
            JobFile(bind_seeds(store, workflow), plan.survey.in_the_way.claims, plan.remake).text()
        )
        if guarded:
            refuse_mixture(campaign, plan.survey)
        for group in campaign.policies:
            os.mkdir(ship_folder(group))
        job = Job(Path(JOB_FILE))
        for task in filter(chosen, (task for node in plan.nodes for task in node.tasks)):
            results.append(AttemptResult(task))
            with contextlib.suppress(Failure):
                job.work(Attempt(store, results[-1], execute=payload))
    return [result.task for result in results if result.payload_ran]


class Editor:
    """One campaign, and the one that it may read."""

    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        self.pick = self.random.choice
        self.source = self.pick(["count", "table", "files", "samples", "samples", "upstream"])
        self.sample = "{sample}/" * (self.source == "samples")
        self.program = folder.with_name("sim")
        self.accepts = self.random.random() < 0.3
        events = {
            "command": [self.pick(["echo", str(self.program)]), "{event}", "{seed}"],
            "inputs": {"card": "card"},
        }
        events["outputs"] = {"a.txt": self.path("p"), "b.txt": self.path("q")}
        self.state = {
            "events": events,
            "steps": {},
            "samples": {},
            "rows": ["1,5", "2,5"],
            "card": "121",
            "mc": 0,
            "program": 0,
            "environment": {},
            "replicas": "",
        }
        follow = {"campaign": "mc.toml", "name": "a.txt"}
        if self.source == "samples":
            self.state["samples"] = {
                "x": {"count": 1},
                "y": self.pick([{"files": follow}, {"table": "table"}]),
            }
            events["values"] = {"v": 0}
        else:
            events |= {"count": {"count": 2}, "upstream": {"files": follow}}.get(
                self.source, {self.source: self.source}
            )
        if self.source == "files":
            events["per_job"] = self.pick([1, 2])
        if self.source == "table":
            events["command"].append("{g}")
        self.change_step("s")
        self.change_step()
        self.earlier, self.told = [], []
        self.compared = Counter()
        self.from_scratch, self.has_accepted = [], False

    def path(self, stem):
        by = self.pick(["{event}", "{event}", "{seed}", *["{m}"] * 3 * (self.source == "table")])
        return f"{self.sample}{stem}{by}"

    def group(self):
        name = self.pick(["events", *self.state["steps"]])
        return self.state["steps"].get(name, self.state["events"])

    def place(self, group):
        stem = self.pick("pqruvw")
        if group is self.state["events"] or group.get("per") == ["event"]:
            return self.path(stem)
        return f"{self.sample * ('per' not in group)}{stem}{self.pick(['', '', '2'])}"

    def change_command(self):
        group = self.group()
        group["command"] = [*group["command"][:3], self.pick(["1", "2", *["{v}"] * bool(self.sample)])]

    def change_setting(self):
        settings = [("stdout", ["", "log"]), ("stage", [True, False]), ("retries", [1, 2])]
        key, values = self.pick([*settings, ("environment", [{"vars": {"V": v}} for v in "12"])])
        self.group()[key] = self.pick(values)

    def swap_outputs(self):
        group = self.group()
        group["outputs"] = dict(zip(group["outputs"], reversed(group["outputs"].values()), strict=True))

    def reorder_outputs(self):
        group = self.group()
        group["outputs"] = dict(reversed(group["outputs"].items()))

    def rename_output(self):
        outputs = self.group()["outputs"]
        outputs[self.pick(NAMES[:-1])] = outputs.pop(self.pick(list(outputs)))

    def set_output(self):
        group, name = self.group(), self.pick(NAMES)
        group["outputs"][name] = {
            "to": self.place(group),
            "optional": name == "never" or self.random.random() < 0.4,
        }

    def remove_output(self):
        outputs = self.group()["outputs"]
        del outputs[self.pick(list(outputs))]

    def change_rows(self):
        self.state["rows"] = [f"{m},{self.pick('57')}" for m in self.random.sample("123", 2)]
        self.state["events"] |= {"count": self.pick([1, 2, 3])} if self.source == "count" else {}

    def change_replicas(self):
        """The list names these files at another place."""
        self.state["replicas"] = self.pick(["", "1", "2", "123"]) if self.source == "files" else ""

    def change_program(self):
        self.state["program"] = self.pick([0, 1, 2])

    def change_variable(self):
        self.state["environment"] = {"vars": {"W": self.pick("12")}}

    def change_input(self):
        self.state["card"] = self.pick(["121", "202"])

    def change_step(self, name=None):
        steps, name = self.state["steps"], name or self.pick(STEPS)
        step = {
            "command": ["echo", name],
            "after": [self.pick(["events", *(one for one in steps if one != name)])],
        }
        step |= self.pick([{}, {"per": []}, {"per": ["event"]}, {"batch": 2, "merge": ["echo"]}])
        if name == "pack":
            step = {"command": ["echo"], "after": [], "per": []}
            self.state["events"]["after"] = self.pick([["pack"], ["pack"], []])
        steps[name] = step | {"outputs": {"a.txt": self.place(step)}}

    def remove_step(self):
        self.state["steps"].pop(self.pick(STEPS), None)

    def change_use(self):
        self.group()["use"] = self.pick([[], ["a.txt"], ["b.txt"], ["*.txt"]])

    def change_sample(self):
        samples, name = self.state["samples"], self.pick("xxz")
        if self.sample:
            own = [
                {},
                {"values": {"v": 1}},
                {"command": ["echo", "own"]},
                {"outputs": {"b.txt": self.path("p")}},
            ]
            samples[name] = {"count": self.pick([1, 2]), **self.pick(own)}
            if self.random.random() < 0.2:
                del samples[name]

    def change_upstream(self):
        self.state["mc"] = self.pick([0, 1, 2])

    def revert(self):
        self.state = copy.deepcopy(self.pick(self.earlier[-3:]))

    def write(self, storage="store"):
        state, transfer = self.state, {"connections": 1}
        campaign = {"name": "edited", "storage": storage, "transfer": transfer}
        campaign |= {key: state[key] for key in ("events", "steps", "samples", "environment")}
        events = {"count": 2 + state["mc"] // 2, "command": ["echo", "{event}", str(state["mc"] % 2)]}
        upstream = {"name": "mc", "storage": "mc", "transfer": transfer}
        upstream["events"] = events | {"outputs": {"a.txt": "a{event}"}}
        files = {f"{storage}.toml": campaign, "mc.toml": upstream}
        texts = {name: "".join(f"{k} = {toml(v)}\n" for k, v in keys.items()) for name, keys in files.items()}
        texts |= {f"{storage}/card": state["card"], "table": "\n".join(["m,g", *state["rows"]])}
        listed = {f"data{int(row[0] in state['replicas'])}/{row[0]}{row[2]}": row for row in state["rows"]}
        texts |= listed | {"files": "\n".join(f"{self.folder}/{name}" for name in listed)}
        self.program.write_text(f"#!/bin/sh\n# build {state['program']}\n")
        self.program.chmod(0o755)
        for name, text in texts.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        return load_campaign(self.folder / f"{storage}.toml")

    def edit(self):
        """Returns the new campaign. An edit that srmflow refuses is taken back."""
        kinds = [name for name in vars(Editor) if "_" in name.strip("_") and name != "run_some"]
        versions = ["change_program", "change_variable", "change_input", "change_rows"] * 2
        self.earlier.append(copy.deepcopy(self.state))
        for _ in range(100):
            kind = self.pick(
                [*kinds, "change_rows", "change_step", "swap_outputs", *versions, *["revert"] * 4]
            )
            getattr(self, kind)()
            with unless_refused():
                if self.state != self.earlier[-1]:
                    plan_missing(campaign := self.write())
                    self.told.append(
                        (kind, campaign.file.read_text(), {**self.state, "events": 0, "steps": 0})
                    )
                    return campaign
            self.state = copy.deepcopy(self.earlier[-1])
        return None

    def settle(self, campaign):
        """What a user might do about stale results."""
        way = self.pick([*["nothing"] * 4, "stale", "stale", "code", *["accept"] * 2 * self.accepts])
        before = plan_missing(campaign).survey
        self.told.append(f"{way} in {campaign.spec.name}")
        if way == "accept" and campaign.spec.name != "mc":
            taken = accept(campaign, ())
            after = plan_missing(campaign).survey
            assert (after.done, set(after.changes)) == (before.done, set(taken.waiting)), self.story()
            self.has_accepted |= bool(taken.accepted)
            self.compared["accepted"] += len(taken.accepted)
        elif way == "stale":
            with opened(campaign) as (store, workflow):
                redo(store, workflow, (), stale=True)
        elif way == "code" and (events := [task for task in before.done if task.startswith("events")]):
            code = before.done[self.pick(events)].code
            with opened(campaign) as (store, workflow):
                redo(store, workflow, (), code=code)
            left = set(plan_missing(campaign).survey.done).intersection(events)
            assert left == {task for task in events if before.done[task].code != code}, self.story()
            self.compared["redone by code"] += len(events) - len(left)

    def run_some(self, campaign):
        """Returns the tasks that ran."""
        self.settle(campaign)
        share = self.pick([0.5, 0.8, 1])
        try:
            self.told.append(ran := run(campaign, lambda task: self.random.random() < share))
        except MixtureError:
            self.compared["refused"] += 1
            return []
        return ran

    def advance(self, campaign):
        """Checks the campaign as it is after an edit, and after some of it has run."""
        if any(sample.upstream for sample in campaign.spec.samples):
            self.run_some(load_campaign(self.folder / "mc.toml"))
        with opened(campaign) as (store, workflow):
            bind_seeds(store, workflow)
        before, ran = Results(campaign), []
        with unless_refused():
            ran = self.run_some(campaign)
        self.check(before, Results(campaign), ran)

    def check(self, before, after, ran):
        """On a new storage with the same ledger, since seeds and numbers depend on the order of the edits."""
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)
        shutil.copytree(self.folder / "store/_srmflow/_ledger", self.folder / "scratch/_srmflow/_ledger")
        scratch = self.write("scratch")
        run(scratch, lambda task: True, guarded=False)
        expected = Results(scratch)
        self.from_scratch.append(expected.executions())
        for fresh in (before.fresh(), after.fresh()):
            wrong = [task for task in fresh if fresh[task] != expected.files.get(task)]
            assert not wrong, f"{wrong} after {self.story()}"
            self.compared.update(task.partition("/")[0] for task in fresh)
        if not self.has_accepted:
            for step in (task for task in ran if task in after.files and not task.startswith("events")):
                try:
                    check_one_version(step, after, self.from_scratch)
                except AssertionError as error:
                    error.add_note(self.story())
                    raise
                self.compared["steps on stale events" if step in after.state.stale else "steps"] += 1

    def story(self):
        return json.dumps(self.told, indent=1)


def try_sequence(seed, edits=4):
    """Returns how many done tasks it compared, by step, and how often each other thing happened."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Clock, "sleep"), mock.patch("os.fsync"):
        campaign = None
        while campaign is None:
            editor, seed = Editor(seed, Path(folder, "campaign")), seed + 10**9
            with unless_refused():
                campaign = editor.write()
        for left in range(edits, -1, -1):
            with unless_refused():
                editor.advance(campaign)
            if not (left and (campaign := editor.edit())):
                break
        return editor.compared


if __name__ == "__main__":
    total = Counter()
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            total += try_sequence(number)
        except Exception as error:
            error.add_note(f"The seed is {number}.")
            raise
    print("passed:", dict(total))
