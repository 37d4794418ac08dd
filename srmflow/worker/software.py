"""Brings archives and images to the job's machine. The tasks of one job share them."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Callable

from srmflow.manifest import names
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.spec import Environment, Software
from srmflow.worker import archives, checksummed
from srmflow.worker.causes import Failure

FOLDER = f"{names.ROOT}/_software"
APPTAINER_HINT = "SRMFLOW_HINT_APPTAINER"
"""Where the submit machine has it."""
_ON_CVMFS = "/cvmfs/oasis.opensciencegrid.org/mis/apptainer/bin/apptainer"


def stored(store: Store, software: Software) -> list[checksummed.ChecksummedFile]:
    """The stored copies that have their full size. Two plans at once may each have left one."""
    found = checksummed.listed(store, FOLDER)
    return [one for one in found if one.label == software.digest and one.stored_size == one.content.size]


def find_apptainer() -> str | None:
    named = os.environ.get("SRMFLOW_APPTAINER")
    choices = [named, "apptainer", "singularity", os.environ.get(APPTAINER_HINT), _ON_CVMFS]
    found = next(filter(None, map(shutil.which, filter(None, choices))), None)
    return found and os.path.abspath(found)


def apptainer() -> tuple[str, dict[str, str]]:
    """The program, and the variables with which it finds the helpers that lie beside it."""
    program = find_apptainer()
    if program is None:
        raise Failure(
            "environment",
            "this machine has no apptainer or singularity",
            "Install one, set SRMFLOW_APPTAINER to it, or ask for machines with `HasSingularity`.",
        )
    return program, {"PATH": f"{os.environ.get('PATH', os.defpath)}:{os.path.dirname(program)}"}


class Installer:
    """Unpacks below `home`. With no store or `from_sources`, it takes the files that the campaign names."""

    def __init__(self, home: Path, *, from_sources: bool = False) -> None:
        self.home = home
        self._from_sources = from_sources
        self._ready: dict[str, Path] = {}
        self._lock = threading.Lock()

    def archive(self, store: Store | None, software: Software) -> Path:
        def install(folder: Path) -> Path:
            source = Path(software.source)
            if store and not self._from_sources:
                source = folder / "fetched"
                _fetch(store, software, source)
            if software.kind == "file" or source.is_dir():
                return source
            archives.unpack(source, software.kind, folder / "software")
            (folder / "fetched").unlink(missing_ok=True)
            if software.kind != "folder":
                _lift_top_folder(folder / "software")
            return folder / "software"

        return self._once(software.digest, install)

    def image(self, store: Store | None, environment: Environment) -> Path:
        """The image as a folder. To mount a .sif takes FUSE, which many machines deny."""
        source = str(self.archive(store, environment.image)) if environment.image else environment.container
        if os.path.isdir(source):
            return Path(source)
        return self._once(source, lambda folder: _unpack_image(source, folder))

    def _once(self, key: str, install: Callable[[Path], Path]) -> Path:
        with self._lock:
            if key not in self._ready:
                self._ready[key] = install(Path(tempfile.mkdtemp(prefix="srmflow-software-", dir=self.home)))
            return self._ready[key]


def _lift_top_folder(root: Path) -> None:
    """Link what an archive's sole top folder holds, so that both `bin` and `env/bin` lead to the programs."""
    top = root
    while not (top / "bin").is_dir():
        inside = [entry for entry in top.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
        if len(inside) != 1 or inside[0].is_symlink() or not inside[0].is_dir():
            return
        top = inside[0]
    for entry in top.iterdir():
        if not os.path.lexists(root / entry.name):
            (root / entry.name).symlink_to(entry.relative_to(root))


def _fetch(store: Store, software: Software, local: Path) -> None:
    copies = store.look_until(lambda: stored(store, software), bool)
    if not copies:
        raise Failure(
            "missing-input",
            f"{os.path.basename(software.source)} is no longer in {store.url(FOLDER)}",
            "Submit again, which stores it.",
        )
    next((copy for copy in copies[:-1] if copy.is_whole(store)), copies[-1]).fetch(store, local)


def _unpack_image(source: str, folder: Path) -> Path:
    if "://" not in source and not os.path.exists(source):
        raise Failure("environment", f"this machine has no image {source}")
    program, variables = apptainer()
    for prefix in ("APPTAINER", "SINGULARITY"):  # the job may have no home folder
        variables |= {f"{prefix}_CACHEDIR": str(folder / "cache"), f"{prefix}_TMPDIR": str(folder)}
    ended = subprocess.run(
        [program, "--silent", "build", "--sandbox", "--fix-perms", folder / "image", source],
        env={**variables, **os.environ, "PATH": variables["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if ended.returncode:
        said = redact(ended.stderr.decode(errors="replace").strip())[-500:]
        raise Failure("environment", f"Apptainer cannot unpack the image: {said}")
    return folder / "image"
