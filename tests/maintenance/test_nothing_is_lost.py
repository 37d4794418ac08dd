"""Random commands over storages that are linked to one another lose nothing that cannot be made again."""

import os
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from support.campaigns import work
from support.project import Project

import srmflow

EVENTS = 3
SEQUENCES = 16
PLACES = ("store", "link", "linked-folder", "linked-files", "second", "third")
CAMPAIGN = """
name = "test"
storage = "{storage}"
manifest = "{manifest}"
[transfer]
connections = 1
[events]
count = {count}
command = ["sh", "-c", "echo made {{event}} by version {version} > out"]
outputs = {{ out = "out/{{event}}" }}
"""


class User:
    """`precious` has the bytes that no run would make again, with the flag that names them."""

    def __init__(self, project, chance):
        self.project, self.chance, self.home = project, chance, project.folder
        self.storage, self.version, self.manifest = "store", 0, chance.choice(["store", "records"])
        self.precious, self.tally = {}, Counter()
        for event in chance.sample(range(EVENTS), 2):
            project.write(f"store/out/{event}", f"old event number {event}!!\n")
        (self.home / "link").symlink_to("store")
        (self.home / "linked-folder").mkdir()
        (self.home / "linked-folder/out").symlink_to("../store/out")
        (self.home / "linked-files/out").mkdir(parents=True)
        for path in self.home.glob("store/out/*"):
            (self.home / "linked-files/out" / path.name).symlink_to(path)
        self.adopt()

    @property
    def campaign(self):
        text = CAMPAIGN.format(count=EVENTS, **vars(self))
        return srmflow.load_campaign(self.project.write("srmflow.toml", text))

    def any_address(self):
        """The same records and files, spelled through the link."""
        if self.storage == "store" and self.chance.random() < 0.5:
            with suppress(srmflow.UsageError):
                return srmflow.open_storage(self.home / "link", manifest=self.home / self.manifest)
        return self.campaign

    def contents(self):
        """Of the files themselves. A link holds nothing."""
        paths = (Path(above, name) for above, _, files in os.walk(self.home) for name in files)
        return {path.read_bytes() for path in paths if path.parent.name == "out" and not path.is_symlink()}

    def results(self):
        return {one.task: Path(one.url).read_bytes() for one in self.campaign.outputs()}

    def flags(self, *names):
        return {name: self.chance.random() < (0.15 if name == "adopted" else 0.5) for name in names}

    def adopt(self):
        adopted = self.campaign.adopt(trust=True).adopted
        self.precious |= {data: "adopted" for task, data in self.results().items() if task in adopted}

    def run(self):
        assert self.campaign
        work(self.project)

    def edit(self):
        self.version += 1
        self.precious = dict.fromkeys(self.results().values(), "stale") | self.precious

    def redo(self):
        self.campaign.redo(str(self.chance.randrange(EVENTS)))

    def drop(self):
        flags = self.flags("adopted", "stale")
        self.campaign.drop(f"0-{self.chance.randrange(EVENTS)}", yes=True, **flags)
        return {name for name in flags if flags[name]}

    def clean(self):
        flags = self.flags("adopted", "redone", "set_aside", "force")
        self.any_address().clean(yes=True, older_than="0", **flags)
        if not (flags["redone"] or flags["set_aside"]):
            return set()
        return {"stale", "adopted"} if flags["adopted"] else {"stale"}

    def remove(self):
        flags = self.flags("adopted")
        self.any_address().remove(yes=True, **flags)
        return {"stale", "adopted"} if flags["adopted"] else {"stale"}

    def move(self):
        """As the manual says: copy, remove the old place, and go on at the new one."""
        target, before = self.chance.choice(PLACES), self.results()
        records = self.chance.choice([target, f"records-{self.chance.random()}"])
        try:
            made = self.campaign.copy(self.home / target, manifest=self.home / records)
        except srmflow.UsageError as refusal:
            self.tally["alias"] += "another address" in str(refusal)
            return set()
        if made.exit_status:
            return set()
        self.campaign.remove(yes=True, adopted=True)
        self.storage, self.manifest = target, records
        assert before.items() <= self.results().items()
        self.tally["moved"] += 1
        return {"adopted", "stale"}

    def step(self):
        (act,) = self.chance.choices(*zip(*WEIGHTS.items(), strict=True))
        before = self.contents()
        named = getattr(self, act)() or set()
        for data in before - self.contents():
            assert self.precious.get(data) in (None, *named), f"{act} has lost {data}"
        self.tally[act] += 1


WEIGHTS = {"move": 5, "run": 3, "drop": 3, "redo": 3, "clean": 3, "remove": 1, "adopt": 1, "edit": 1}


@pytest.mark.slow
def test_random_commands_lose_only_what_a_flag_has_named(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it would take most of the time
    tally = Counter()
    for seed in range(SEQUENCES):
        user = User(Project(tmp_path / str(seed)), random.Random(seed))
        for _ in range(10):
            user.step()
        tally += user.tally
    assert min(tally[what] for what in (*WEIGHTS, "alias", "moved")) > 2, tally


def test_only_the_guard_deletes_for_drop_temp_and_clean():
    source = Path(srmflow.__file__).parent
    files = [source / f"maintenance/{name}.py" for name in ("drop", "clean", "pruning", "removal")]
    files += [source / "tasks/dropping.py", *source.glob("operations/*.py")]
    assert [
        file.name for file in files if re.search(r"store\.remove\b|discard\(store", file.read_text())
    ] == []
