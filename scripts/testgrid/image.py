"""A small Apptainer image without Python, made of this machine's own programs, so with no network."""

import os
import re
import shutil
from pathlib import Path

from testgrid.tools import run, tool

_PROGRAMS = ("bash", "sh", "cat", "env", "sleep", "touch")
_EMPTY_FOLDERS = ("dev", "proc", "sys", "tmp", "var/tmp")
_EMPTY_FILES = ("group", "hosts", "localtime", "passwd", "resolv.conf")


def apptainer() -> Path:
    return tool("apptainer/bin/apptainer")


def make_image(folder: Path) -> Path:
    """In it /etc/image says "inside", and the image's own setup gives TUNE the value "image"."""
    for name in _PROGRAMS:
        program = Path("/bin", name)
        for file in (program, *map(Path, re.findall(r"/\S+", run("ldd", program).decode()))):
            (folder / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / file.relative_to("/"))
    for name in (*_EMPTY_FOLDERS, "etc", ".singularity.d/env"):
        (folder / name).mkdir(parents=True)
    for name in _EMPTY_FILES:
        (folder / "etc" / name).touch()
    (folder / "etc/image").write_text("inside\n")
    (folder / ".singularity.d/env/90-environment.sh").write_text("export TUNE=image\n")
    return folder


def make_sif(image: Path, file: Path) -> Path:
    path = f"{apptainer().parent}{os.pathsep}{os.environ['PATH']}"
    run(apptainer(), "--silent", "build", file, image, env={**os.environ, "PATH": path})
    return file
