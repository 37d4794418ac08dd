"""Finds the user's programs that a command starts from outside the job's folder."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.programs import INTERPRETER, SCRIPTS
from srmflow.campaign.remembered import recall, remember
from srmflow.tasks.spec import Environment

_SYSTEM = re.compile(r"/(usr|s?bin|lib(32|64)?|etc|snap|nix|proc|sys|dev|cvmfs)/")
_PATH = re.compile(r"""(?<![\w./)}~])(~|\$HOME|\$\{+HOME\}+)?(/[^\s"'`;:,|&<>(){}$*?\\]+)""")
_WRITTEN = re.compile(r"""(>|\s-o|\bchmod\s+\S+|\btee)\s*["']?$""")
_REMARK = re.compile(r"^[ \t]*#(?!!).*", re.MULTILINE)
_ELF = b"\x7fELF"
_LARGEST_SCRIPT = 1 << 20


def is_system(path: Path) -> bool:
    """Whether the file belongs to the job's machine. The first test spares a look at CVMFS."""
    return bool(_SYSTEM.match(str(path)) or _SYSTEM.match(os.path.realpath(path)))


def script_text(path: Path) -> str:
    """A script's text without its comments. Empty for a file that is no script."""
    with suppress(OSError):
        if _is_program(path) and _head(path) != _ELF and path.stat().st_size <= _LARGEST_SCRIPT:
            return _REMARK.sub("", path.read_text(errors="replace")).replace("\0", "")
    return ""


def programs_named(texts: Iterable[str]) -> set[Path]:
    """The programs that the texts name by full path, or by name together with their folder, as on PATH."""
    texts = list(texts)
    paths = {Path(text) for text in texts if re.fullmatch(r"/[^\0\n]+", text)} | set(_paths_in(texts))
    words = {word for text in texts for word in re.findall(r"(?<![\w./-])\w[\w.+-]*", text)}
    for folder in _paths_in(line for text in texts for line in re.findall(r"\bPATH=.*", text)):
        with suppress(OSError):
            if not is_system(folder):
                paths |= {folder / name for name in words.intersection(os.listdir(folder))}
    return {path for path in paths if not is_system(path) and _is_program(path)}


def program_on_path(name: str, environment: Environment, base: Path) -> set[Path]:
    """A bare name that only the user's PATH has. Another shell may lack it, so its place is remembered."""
    has_own_path = environment.setup or environment.modules or environment.archive
    if has_own_path or "PATH" in dict(environment.vars) or "/" in name or INTERPRETER.fullmatch(name):
        return set()
    if shutil.which(name, path=os.defpath):
        return set()
    key = f"program {name} of {base}"
    found = shutil.which(name) or recall(key)
    if not os.path.isabs(found) or is_system(Path(found)) or not _is_program(Path(found)):
        return set()
    remember(key, found)
    return {Path(found)}


def programs_linked(environment: Environment) -> set[Path]:
    """The targets of links that lead out of an archive's `bin`."""
    if not (environment.archive and environment.archive.kind == "folder"):
        return set()
    root = Path(environment.archive.source).resolve()
    targets = {Path(os.path.realpath(link)) for link in root.glob("bin/*") if link.is_symlink()}
    return {
        path for path in targets if not (path.is_relative_to(root) or is_system(path)) and _is_program(path)
    }


def libraries_of(programs: Iterable[Path], variables: Mapping[str, str]) -> set[Path]:
    """The user's libraries that the programs load. The shell's variables play no part: jobs lack them."""
    search = variables.get("LD_LIBRARY_PATH", "")
    compiled = (path for path in programs if _head(path) == _ELF)
    found = {library for path in compiled for library in _loaded_by(path, path.stat().st_ctime_ns, search)}
    return {path for path in found if not is_system(path) and _is_program(path)}


@functools.cache
def _loaded_by(program: Path, changed: int, search: str) -> list[Path]:
    """What `ldd` lists. Many samples share a program, so it is asked again only if that has `changed`."""
    if not (ldd := shutil.which("ldd", path=os.defpath)):
        return []
    variables = {"PATH": os.defpath, "LD_LIBRARY_PATH": search}
    listed = subprocess.run([ldd, program], env=variables, cwd="/", capture_output=True).stdout
    return [Path(os.path.normpath(path)) for path in re.findall(r"=> (/.*) \(0x", os.fsdecode(listed))]


def _paths_in(texts: Iterable[str]) -> Iterator[Path]:
    """The full paths in the texts, but for those that a text itself writes."""
    for text in texts:
        found = list(_PATH.finditer(text.replace("\0", "")))
        written = {one[0] for one in found if _WRITTEN.search(text[max(0, one.start() - 30) : one.start()])}
        for one in found:
            if one[0] not in written:
                yield Path(os.path.expanduser("~") + one[2] if one[1] else one[2])


def _is_program(path: Path) -> bool:
    """Whether it is a program, by its first bytes or its name. On some disks every file is executable."""
    head = _head(path)
    return head == _ELF or head.startswith(b"#!") or (bool(head) and path.name.endswith((*SCRIPTS, ".jar")))


def _head(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_ELF))
    return b""
