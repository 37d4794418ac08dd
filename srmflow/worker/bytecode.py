"""The executable's `__main__`: starts the worker from bytecode, on whichever Python the machine has.

Python reads one version's bytecode from a zip archive, and compiling costs more than all else in a short job.
So it brings a file of bytecode for each Python of the host that wrote it. For any other, the worker keeps
such a file in the user's cache. If the machine sees none, it compiles each module that it needs once, where
Python's own importer would do so twice.
"""

from __future__ import annotations

import gc
import marshal
import os
import sys
import zlib
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import MAGIC_NUMBER
from types import ModuleType
from zipimport import zipimporter

INDEX = "bytecode/index"
"""A digest of the sources, and then their names, one a line."""
PYTHON = MAGIC_NUMBER.hex()


class Importer:
    """Finds and loads the archive's modules."""

    def __init__(self, archive: zipimporter) -> None:
        self._root, self._files, self._compiled = archive.archive, set(_index(archive)), _bytecode(archive)
        self.get_data = archive.get_data

    def _file(self, module: str) -> str:
        path = module.replace(".", "/")
        return f"{path}.py" if f"{path}.py" in self._files else f"{path}/__init__.py"

    def find_spec(self, module: str, *_: object) -> ModuleSpec | None:
        if (file := self._file(module)) not in self._files:
            return None
        spec = ModuleSpec(module, self, origin=f"{self._root}/{file}")  # type: ignore[arg-type]
        spec.has_location = True
        if file.endswith("/__init__.py"):
            spec.submodule_search_locations = [f"{self._root}/{os.path.dirname(file)}"]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        if (file := self._file(module.__name__)) in self._compiled:
            code = marshal.loads(zlib.decompress(self._compiled[file]))
        else:
            code = compile(self.get_data(file), file, "exec", dont_inherit=True)
        exec(code, vars(module))

    def get_source(self, module: str) -> str:
        return self.get_data(self._file(module)).decode()


def _index(archive: zipimporter) -> list[str]:
    return archive.get_data(INDEX).decode().split()


def compile_all(archive: zipimporter) -> bytes:
    files = _index(archive)[1:]
    code = {file: compile(archive.get_data(file), file, "exec", dont_inherit=True) for file in files}
    return marshal.dumps({file: zlib.compress(marshal.dumps(one)) for file, one in code.items()})


def _bytecode(archive: zipimporter) -> dict[str, bytes]:
    """This Python's bytecode of each file, if it is to be had."""
    with suppress(OSError):
        return dict(marshal.loads(archive.get_data(f"bytecode/{PYTHON}")))
    with suppress(OSError, EOFError, ValueError):
        return dict(marshal.loads(_from_cache(archive)))
    return {}


def _from_cache(archive: zipimporter) -> bytes:
    """The bytecode from the user's cache, if srmflow has made that and nobody else can write to it."""
    folder = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "srmflow")
    status = os.stat(folder)
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(folder)
    path = f"{folder}/bytecode-{_index(archive)[0]}-{PYTHON}"
    if not os.path.exists(path):
        with open(draft := f"{path}.{os.urandom(8).hex()}", "xb") as new:
            new.write(compile_all(archive))
        os.replace(draft, path)
    with open(path, "rb") as file:
        return file.read()


def start(executable: str) -> int:
    archive = zipimporter(executable)
    if sys.argv[1:] == ["compile"]:
        sys.stdout.buffer.write(PYTHON.encode() + b"\n" + compile_all(archive))
        return 0
    sys.meta_path.insert(0, Importer(archive))
    gc.disable()  # importing makes many objects, and no garbage
    from srmflow.worker.main import main

    gc.enable()
    return main()


if __name__ == "__main__":
    raise SystemExit(start(os.path.dirname(__file__)))
