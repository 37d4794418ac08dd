"""Runs the real command in a folder, as a user would."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent


@dataclass
class Project:
    """A folder with a campaign. `env` is added to the environment of each command."""

    folder: Path
    env: dict = field(default_factory=dict)
    launcher: tuple = ()
    """A command that starts each of them."""

    def write(self, name, text):
        """A file that starts with #! is executable."""
        path, text = self.folder / name, dedent(text).lstrip("\n")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
        return path

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def __call__(self, *arguments, status=0):
        """Run `srmflow`, and insist on its exit status and on no traceback."""
        ended = subprocess.run(
            [*self.launcher, sys.executable, "-m", "srmflow", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == status, f"{ended.stdout}\n{ended.stderr}"
        assert "Traceback" not in ended.stderr, ended.stderr
        return ended

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def missing(self):
        return self.json("plan", "--missing")["missing"]

    def forget_listings(self):
        """As from another checkout, which has not seen what the storage held."""
        for folder in self.folder.glob(".srmflow/*/seen"):
            shutil.rmtree(folder)
