"""What a submit file's commands give one job: its program, its files and its variables."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping

from srmflow.campaign.importing.jobs import SourceJob
from srmflow.campaign.submit_values import environment_variables, listed_files, quoted_words
from srmflow.storage import urls

Value = Callable[[str], str]
"""A command's value in one job."""

_INSTALLED = ("/bin/", "/usr/bin/", "/cvmfs/")
_STREAMS = {"output": ".stdout", "error": ".stderr"}
"""Hidden, so that the pattern for all new files does not store them a second time."""


def read_job(value: Value, condor: Mapping[str, str]) -> SourceJob:
    home, keeps_paths = value("initialdir"), is_true(value("preserve_relative_paths"))

    def lands_as(path: str) -> str:
        if keeps_paths and not urls.is_absolute(path) and ".." not in path.split("/"):
            return posixpath.normpath(path) + ("/" if path.endswith("/") else "")
        return posixpath.basename(path)

    def located(path: str, folder: str = home) -> str:
        return path if urls.is_absolute(path) else posixpath.join(folder, path)

    streams = {key: value(key) for key in ("input", *_STREAMS) if value(key) not in ("", "/dev/null")}
    inputs = [(lands_as(path), located(path)) for path in listed_files(value("transfer_input_files"))]
    if stdin := posixpath.basename(streams.get("input", "")):
        inputs.append((stdin, located(streams["input"])))
    program, arguments = value("executable"), _arguments(value("arguments"))
    if value("shell"):
        program, arguments = "/bin/sh", ["-c", value("shell")]
    elif _travels(value):
        inputs.insert(0, (posixpath.basename(program), program))
        program = f"./{posixpath.basename(program)}"
    elif not _image(value):
        program = os.path.abspath(program)
    named = listed_files(value("transfer_output_files")) if value("transfer_output_files") else ["*"]
    remaps = _remaps(value("transfer_output_remaps"))
    landed = {name: lands_as(name.rstrip("/")) for name in named}
    outputs = {name: remaps.get(there, there) for name, there in landed.items()}
    outputs |= remaps if "*" in outputs else {}
    logs = {key: name for key, name in _STREAMS.items() if key in streams}
    if "error" in logs and streams["error"] == streams.get("output"):
        logs["error"] = logs["output"]
    outputs |= {name: streams[key] for key, name in logs.items()}
    folder = "" if value("output_destination") else home
    saved = (
        (listed_files(value("transfer_checkpoint_files")) or named) if value("checkpoint_exit_code") else ()
    )
    return SourceJob(
        executable=program,
        arguments=arguments,
        inputs=inputs,
        outputs=[(name, located(to, folder)) for name, to in outputs.items()],
        stdin=stdin,
        stdout=logs.get("output", ""),
        stderr=logs.get("error", ""),
        checkpoint=saved,
        variables={}
        if "environment" in map(str.lower, condor)
        else environment_variables(value("environment")),
        condor=condor,
    )


def is_true(text: str) -> bool:
    return text.lower() in ("true", "t", "yes", "1")


def _image(value: Value) -> str:
    return value("container_image") or value("docker_image")


def _travels(value: Value) -> bool:
    """Whether the executable is sent to the job. In a container, a full path names one of the image."""
    if value("executable").startswith(_INSTALLED):
        return False
    if value("transfer_executable"):
        return is_true(value("transfer_executable"))
    return not (_image(value) and value("executable").startswith("/"))


def _remaps(text: str) -> dict[str, str]:
    pairs = (re.split(r"(?<!\\)=", entry, maxsplit=1) for entry in re.split(r"(?<!\\);", text.strip('"')))
    plain = ([re.sub(r"\\([;=])", r"\1", part.strip()) for part in pair] for pair in pairs)
    return {pair[0]: pair[1] for pair in plain if len(pair) == 2 and all(pair)}


def _arguments(text: str) -> list[str]:
    if text.startswith('"'):
        return quoted_words(text, "arguments")
    return re.findall(r"[^ \t\n]+", text.replace('\\"', '"'))
