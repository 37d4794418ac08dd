"""The shortcut may say "done" only where the rule does, on histories that are mostly done."""

import random
import zlib
from collections import Counter
from dataclasses import replace

from simulation.disk import ROOT, Disk
from simulation.old_formats import encode_in
from simulation.stores import PlainStore, store_on

from srmflow.manifest import done, history, markers, names, shortcut
from srmflow.manifest.done import Expectation, State
from srmflow.manifest.layout import Target
from srmflow.manifest.listing import list_folder
from srmflow.manifest.record import File, Record
from srmflow.storage.clock import Clock
from srmflow.storage.transfer import Content

TASK = "events/1"
A, B, TREE = Target("out/a", name="a"), Target("out/b", name="b"), Target("out/t/", name="*.h5")
SHAPES = [[A], [A, B], [A, B._replace(optional=True)], [A, TREE], [TREE]]
EDITS = [
    lambda targets: targets[::-1],
    lambda targets: targets[:1],
    lambda targets: [*targets, Target("out/c", True, "c")],
    lambda targets: [target._replace(optional=not target.optional) for target in targets],
    lambda targets: [
        one._replace(name=other.name) for one, other in zip(targets, targets[::-1], strict=True)
    ],
    lambda targets: [target._replace(name=target.name + "x") for target in targets],
]


class WritableDisk(Disk):
    def write(self, url, data):
        self.files[url] = data


class Case:
    def __init__(self, seed):
        self.random, self.disk = random.Random(seed), WritableDisk({})
        self.store = store_on(self.disk, Clock(), PlainStore)
        self.targets = self.random.choice(SHAPES)
        self.commit()
        for change in (self.redo, self.race, self.drop, self.take, self.mark, self.spoil, self.edit):
            if self.random.random() < 0.12:
                change()

    def history(self):
        return history.list_history(self.store, TASK)

    def put(self, path, data):
        self.disk.files[f"{ROOT}/{path}"] = data

    def commit(self, listed=None):
        made = [target for target in self.targets if not target.optional or self.random.random() < 0.5]
        paths = {target.path + "x.h5" * (target == TREE): target.name for target in made}
        data = self.random.choice([b"1", b"2", b"33"])
        content = Content(len(data), f"{zlib.adler32(data):08x}")
        record = Record(TASK, tuple(File(name, path, *content) for path, name in paths.items()))
        number = self.random.choice([1, 2, 3, 3, 3])
        self.record = record if number == 1 else replace(record, outputs=tuple(self.targets))
        listed = listed or names.count(self.history().records)
        self.name, text = encode_in(number, self.record, listed, str(self.random.random()))
        self.put(self.history().path(self.name), text)
        for path in paths:
            self.put(path, data)

    def redo(self):
        markers.retire(self.store, self.history(), "test")
        if self.random.random() < 0.8:
            self.commit()

    def race(self):
        self.commit(names.ALONE)

    def drop(self):
        path = self.random.choice(self.targets).path
        markers.mark_dropped(self.store, self.history(), self.name, self.record, self.targets, [path])
        self.disk.files.pop(f"{ROOT}/{path}", None)

    def take(self):
        markers.mark_taken(self.store, TASK, self.name.token, [self.record.targets[0].path], "events/2")

    def mark(self):
        markers.mark(
            self.store, TASK, self.random.choice([names.IN_PLACE, history.STALE]), self.name.token, ""
        )

    def spoil(self):
        url = self.random.choice(sorted(self.disk.files))
        self.disk.files[url] += b"more"
        if self.random.random() < 0.5:
            del self.disk.files[url]
            self.store.seen.forget(*url.rsplit("/", 1))

    def edit(self):
        self.targets = self.random.choice(EDITS)(self.targets)


def test_the_shortcuts_agree_with_the_rule(monkeypatch):
    monkeypatch.setattr(done, "plainly_done", lambda *_: None)
    reached = Counter()
    for seed in range(1500):
        case = Case(seed)
        targets, whole, seen = case.targets, case.history(), done.look(case.store, case.targets)
        verdict = done.verdict_of(case.store, whole, Expectation(targets))
        listed = shortcut.by_task(list_folder(case.store, names.locate(TASK)[0])).get("1", [])
        assert shortcut.history(TASK, listed) == whole
        if name := shortcut.plainly_done(whole, targets, seen):
            assert verdict == done.Verdict(State.DONE, name, stale=name.token in whole.stale), seed
        columns = [[target.path] for target in targets], [[target.name] for target in targets]
        if sieved := shortcut.sieve([listed], *columns, seen)[0]:
            assert (str(name), verdict.stale, whole.excluded) == (listed, False, False), seed
        reached.update([verdict.state, *["plain"] * bool(name), *["sieved"] * sieved])
    assert reached[State.DONE] > reached["plain"] > 750 > reached["sieved"] > 200
    assert min(reached[state] for state in (State.MISSING, State.OUTDATED, State.DAMAGED)) > 20
