"""The commands of a submit file that a campaign gives once, for all its events."""

import os
import re
from collections.abc import Mapping

from srmflow.campaign.importing.jobs import SourceFile
from srmflow.campaign.importing.submit_job import is_true
from srmflow.errors import UsageError

_POLICY = {"max_retries": ("retries", range(101)), "max_materialize": ("max_jobs", range(1, 1 << 31))}
FOR_ALL = (
    *("output_destination", "container_image", "docker_image", "universe", "checkpoint_exit_code"),
    *("should_transfer_files", "when_to_transfer_output", "transfer_executable", *_POLICY),
)


def settle(found: SourceFile, settings: Mapping[str, str]) -> None:
    found.storage = settings["output_destination"]
    for key, (ours, allowed) in _POLICY.items():
        if re.fullmatch(r"[0-9]{1,10}", settings[key]) and int(settings[key]) in allowed:
            found.policy[ours] = int(settings[key])
        elif settings[key]:
            found.notes.append(f"`{key} = {settings[key]}` was left out: `{ours}` cannot be that")
    if code := settings["checkpoint_exit_code"]:
        if not re.fullmatch(r"[0-9]{1,3}", code):
            raise UsageError(f"checkpoint_exit_code = {code} is no exit status", "Write it like 85.")
        found.checkpoint_code = int(code)
    _settle_transfer(found, settings)
    _settle_universe(found, settings)


def _settle_transfer(found: SourceFile, settings: Mapping[str, str]) -> None:
    transfer, when = settings["should_transfer_files"].lower(), settings["when_to_transfer_output"].lower()
    if transfer in ("no", "false"):
        raise UsageError(
            "with should_transfer_files = NO its jobs work in this folder, on files that it does not name",
            "Name them in transfer_input_files and transfer_output_files, write YES, and convert it again.",
        )
    if transfer == "if_needed" or not (transfer or when):
        found.notes.append(
            "without should_transfer_files = YES, jobs may have worked in this folder. "
            "Now each has only its `ship` and `inputs`, and only its `outputs` are kept"
        )
    if when == "on_exit_or_evict" and found.checkpoint_code is None:
        found.notes.append("ON_EXIT_OR_EVICT was left out: name the files to restart from under `checkpoint`")
    if settings["transfer_executable"] and not is_true(settings["transfer_executable"]):
        found.notes.append(f"{found.jobs[0].executable} is not shipped, so each machine must have it")


def _settle_universe(found: SourceFile, settings: Mapping[str, str]) -> None:
    universe, image = settings["universe"].lower(), settings["container_image"]
    if universe in ("local", "scheduler"):
        found.notes.append(f"`universe = {universe}` was left out: use `srmflow run` to work on this machine")
    elif universe == "grid":
        found.condor["universe"] = universe
    elif universe not in ("", "vanilla", "container", "docker"):
        raise UsageError(f"a job of the {universe} universe cannot be converted", "Start it from a script.")
    if image or settings["docker_image"]:
        found.container = image or f"docker://{settings['docker_image'].removeprefix('docker://')}"
        found.container = found.container if "://" in found.container else os.path.abspath(image)
        found.notes.append("srmflow starts the container itself, so the machines need Apptainer")
    for key in found.jobs[0].condor:
        if found.container and key.lower().startswith(("docker_", "container_")):
            found.notes.append(f"`{key}` does not act on a container that srmflow starts")
    if any(key.lower() == "+singularityimage" for key in found.jobs[0].condor):
        found.notes.append(
            "+SingularityImage also holds srmflow's worker, which needs Python 3.9. "
            "As `container` under [environment], the image needs none, and `srmflow run` uses it too"
        )
