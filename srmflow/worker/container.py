"""The command line with which Apptainer runs a command in an image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from srmflow.tasks.spec import SOFTWARE
from srmflow.worker.payload import Command
from srmflow.worker.software import apptainer

_SEEN_INSIDE = ("X509_USER_PROXY", "BEARER_TOKEN_FILE", "X509_CERT_DIR", "_CONDOR_CREDS", "TMPDIR", SOFTWARE)
_GIVEN_GPUS = ("_CONDOR_AssignedGPUs", "SLURM_JOB_GPUS")
_AMD_DEVICE = "/dev/kfd"
_NVIDIA_DEVICE = "/dev/nvidiactl"


def contained(
    command: Command, image: Path, variables: Mapping[str, str], visible: Iterable[str], *, gpus: bool
) -> Command:
    """The command, run in the image. Of the user's `variables`, Apptainer itself gets its own."""
    program, outside = apptainer()
    outside |= {k: v for k, v in variables.items() if k.startswith(("APPTAINER", "SINGULARITY"))}
    inside = command.variables()
    paths = {"/cvmfs", *visible, *filter(None, map(inside.get, _SEEN_INSIDE))}
    options = [f"--home={command.folder}", f"--pwd={command.folder}"]
    options += [_bind(path) for path in sorted(paths) if path[0] == "/" and os.path.exists(path)]
    if gpus or any(map(os.environ.get, _GIVEN_GPUS)):
        options.append(_gpu_option())
    arguments = [program, "--silent", "exec", *options, str(image), *command.arguments]
    return replace(
        command, arguments=arguments, environment={**command.environment, **outside}, contained=True
    )


def _bind(path: str) -> str:
    """The option that shows a path inside. `--bind` splits at commas, and old releases lack `--mount`."""
    if not re.search(r'[,:"\\]', path):
        return f"--bind={path}"
    escaped = path.replace('"', '""')
    return f'--mount=type=bind,"source={escaped}","destination={escaped}"'


def _gpu_option() -> str:
    """The option that gives the image the GPU driver's libraries. Without it, programs take the CPU."""
    return "--rocm" if os.path.exists(_AMD_DEVICE) and not os.path.exists(_NVIDIA_DEVICE) else "--nv"
