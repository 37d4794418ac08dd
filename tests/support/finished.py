"""Ways to look at a campaign's storage, to spoil it, and to work on it within the test's process."""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from support.project import Project

from srmflow.campaign.load import load_campaign
from srmflow.maintenance.audit.audit import audit
from srmflow.manifest import names
from srmflow.manifest.commit import commit
from srmflow.manifest.done import Expectation
from srmflow.manifest.layout import Target
from srmflow.manifest.record import Product, Record
from srmflow.planning.access import opened
from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.tasks.surveying import survey

CAMPAIGN = """
name = "test"
storage = "store"

[events]
count = 6
seed_base = 0
command = ["sh", "-c", "echo a{event} > a; echo b{event} > b"]
outputs = { a = "out/{event}.a", b = "out/{event}.b" }

[steps.sum]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} > sum"]
outputs = { sum = "sum.txt" }
"""
DAY = 86400


class Hasty(Clock):
    """A folder never shows a file late, so second looks need no wait."""

    def sleep(self, seconds):
        pass


def no_rename():
    return mock.patch.object(
        FolderBackend, "rename", side_effect=StorageError(Fault.PERMISSION, "rename", "")
    )


def dying_before_renames():
    return mock.patch.object(FolderBackend, "rename", side_effect=KeyboardInterrupt)


class Finished(Project):
    @property
    def store(self):
        return self.folder / "store"

    def record(self, event):
        (path,) = self.store.glob(f"_srmflow/events/_0/{event}~3~0~*")
        return path

    def files(self):
        return {path: path.read_bytes() for path in self.store.rglob("*") if path.is_file()}

    def forget(self, event):
        """As if the event had never run."""
        for path in (self.record(event), *self.store.glob(f"out/{event}.*")):
            path.unlink()

    def leave(self, final, kind, age):
        """A leftover beside `final`, made `age` seconds ago."""
        made = int(time.time() - age)
        path = self.store / names.beside(final, kind, f"{made:08x}{os.urandom(6).hex()}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("left")
        os.utime(path, (made, made))
        return path

    @contextmanager
    def opened(self):
        with opened(load_campaign(self.folder / "srmflow.toml")) as (store, workflow):
            yield replace(store, clock=Hasty()), workflow

    def unfinished(self):
        with self.opened() as site:
            return list(survey(*site).unfinished)

    def findings(self, level="checksum", **options):
        with self.opened() as site:
            return [(finding.task, finding.kind) for finding in audit(*site, level, **options).findings]

    def commit(self, event, paths=None, seed=None):
        """Store new bytes for an event, as a worker does after its payload."""
        paths = paths or [f"out/{event}.a", f"out/{event}.b"]
        with self.opened() as (store, _), tempfile.TemporaryDirectory() as folder:
            (local := Path(folder, "new")).write_text("new")
            products = [Product(Path(path).name, local, path) for path in paths]
            record = Record(f"events/{event}", (), seed=seed)
            return commit(store, record, products, Expectation([Target(path) for path in paths]))


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"))
    project.write("srmflow.toml", CAMPAIGN)
    project("run")
    return project.folder


@pytest.fixture
def done(original, tmp_path):
    return Finished(shutil.copytree(original, tmp_path / "done", ignore=shutil.ignore_patterns(".srmflow")))
