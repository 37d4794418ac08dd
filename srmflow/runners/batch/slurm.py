"""Slurm's commands, and their answers."""

import getpass
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from srmflow.campaign.batch_units import slurm_megabytes, slurm_seconds
from srmflow.errors import SchedulerError
from srmflow.runners.batch.queue import (
    ArrayRequest,
    BatchJob,
    Objection,
    Options,
    Queue,
    SiteLimits,
    Size,
    error_text,
    submit_error,
)
from srmflow.tasks.acceptances import spans_of

_OBJECTIONS: Mapping[Objection, str] = {
    "time": r"MaxWallDuration|time limit is invalid",
    "jobs": r"Submit\w*Limit|MaxSubmit|temporarily unable to accept",
    "array": r"Invalid job array",
    "host": r"Access/permission denied",
}
_NO_ANSWER = (
    r"timed out|Unable to contact|Zero Bytes|Connection|Communication|Transport|backup controller|^ssh:"
)
_ENDINGS = {
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), "time"),
    **dict.fromkeys(("NODE_FAIL", "BOOT_FAIL"), "node"),
    **dict.fromkeys(("COMPLETED", "FAILED", "REVOKED"), ""),
    "OUT_OF_MEMORY": "memory",
    "PREEMPTED": "preempted",
    "CANCELLED": "removed",
}
_FROM_SHELL = ("account", "partition", "qos", "reservation", "constraint", "wckey")
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
_GPUS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
_CPUS = ("cpus-per-task", "cpus-per-gpu", "ntasks", "ntasks-per-node")
_IDS_A_CALL = 2000


class Slurm(Queue):
    name, title = "slurm", "Slurm"
    programs = ("sbatch", "squeue", "scancel", "sinfo", "scontrol")
    not_in_paths = "\\"

    def default_options(self) -> Options:
        return {key: value for key in _FROM_SHELL if (value := os.environ.get(f"SBATCH_{key.upper()}"))}

    def size(self, options: Options, default: Size) -> Size:
        given = {key: str(value) for key, value in options.items() if value is not False}
        size = default
        if given.keys() & _CPUS:
            tasks = given.get("ntasks-per-node") or given.get("ntasks", "1")
            size = replace(size, cpus=int(given.get("cpus-per-task", 1)) * int(tasks))
        if "time" in given:
            size = replace(size, seconds=slurm_seconds(given["time"]))
        if "tmp" in given:
            size = replace(size, disk_mb=slurm_megabytes(given["tmp"]))
        if key := _memory_key(options):
            return replace(size, memory_mb=slurm_megabytes(given.get(key, "0")) * _shares(key, size))
        return size

    def limits(self, options: Options) -> SiteLimits:
        config = self.run("scontrol", "show", "config").stdout  # a site may hide it
        arrays = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", config)
        jobs = re.search(r"MaxJobCount\s*= (\d+)", config)
        lines = self.run(
            "sinfo", "--all", "--noheader", "--exact", "--format=%P|%l|%m|%d|%D|%S"
        ).stdout.splitlines()
        wanted = str(options.get("partition") or "").split(",")
        rows = [line.split("|") for line in lines if line.count("|") == 5]
        rows = [row for row in rows if row[0].rstrip("*") in wanted or (wanted == [""] and "*" in row[0])]
        binding = min if re.search(r"EnforcePartLimits\s*= ALL", config) else max  # of several partitions
        times = [slurm_seconds(row[1]) for row in rows]
        return SiteLimits(
            array_size=max(1, min([SiteLimits.array_size, *map(int, arrays)])),
            queued_jobs=min(SiteLimits.queued_jobs, int(jobs[1]) // 2) if jobs else SiteLimits.queued_jobs,
            seconds=binding(times, key=lambda seconds: seconds or math.inf, default=0),
            memory_mb=max((int(row[2].rstrip("+")) for row in rows), default=0),
            has_disk=any(row[3] != "0" for row in rows),
            machines=sum(int(row[4]) for row in rows),
            nodes_may_submit=all(row[5].lower() == "all" for row in rows),
        )

    def submit(self, request: ArrayRequest) -> str:
        ended = self.run("sbatch", *_arguments(request), stdin=request.script)
        if not ended.returncode and (
            found := re.search(r"(?m)(?:^|batch job )(\d+)(?:;\S+)?$", ended.stdout)
        ):
            return found[1]
        raise submit_error(ended, _OBJECTIONS, _NO_ANSWER)

    def dry_run(self, request: ArrayRequest) -> None:
        ended = self.run("sbatch", "--test-only", *_arguments(request), stdin=request.script)
        if ended.returncode:
            raise submit_error(ended, _OBJECTIONS, _NO_ANSWER)

    def element_id(self, array_id: str, index: int) -> str:
        return f"{array_id}_{index}"

    def poll(self) -> list[BatchJob]:
        options = ("--all", "--array", "--states=all", "--noheader", "--format=%i|%K|%T|%B|%S|%r|%j")
        lines = self.ask("squeue", f"--user={getpass.getuser()}", *options).splitlines()
        return [_job(*line.split("|", 6)) for line in lines if line.count("|") >= 6]

    def cancel(self, ids: Sequence[str]) -> None:
        words = list(_by_array(ids))
        for start in range(0, len(words), _IDS_A_CALL):
            ended = self.run("scancel", "--quiet", *words[start : start + _IDS_A_CALL])
            if ended.returncode and re.search(_NO_ANSWER, ended.stderr):
                raise SchedulerError(error_text(ended), "Try again later.")

    def time_limits(self) -> list[int]:
        """The time limits of the user's accounts and of each qos."""
        said = self.run("scontrol", "show", "assoc_mgr", f"users={getpass.getuser()}", "flags=assoc,qos")
        return [60 * int(minutes) for minutes in re.findall(r"MaxWallPJ=(\d+)", said.stdout)]

    def endings(self, ids: Sequence[str]) -> Mapping[str, str]:
        options = ("--allocations", "--noheader", "--parsable2", "--format=JobID,State")
        text = self.ask("sacct", *options, f"--jobs={','.join(ids[:_IDS_A_CALL])}", seconds=15)
        return {job: _ENDINGS.get(state, "") for job, state in re.findall(r"(?m)^(\S+)\|([A-Z_]+)", text)}


def _by_array(ids: Sequence[str]) -> Iterator[str]:
    """The ids, with an array's elements as one word. `scancel` calls the controller for each word."""
    arrays: defaultdict[str, set[int]] = defaultdict(set)
    for job in ids:
        array, _, index = job.partition("_")
        if index.isdecimal():
            arrays[array].add(int(index))
        else:
            yield job
    for array, indices in arrays.items():
        ranges = (f"{a}-{b}" if a < b else str(a) for a, b in spans_of(indices))
        yield f"{array}_[{','.join(ranges)}]"


def _memory_key(options: Options) -> str:
    """Which of the three memory options is in use. `mem = false` alone asks for no memory."""
    named = [key for key in _MEMORY if key in options]
    return max(named, key=lambda key: options[key] is not False, default="")


def _shares(key: str, size: Size) -> int:
    return size.cpus if key == "mem-per-cpu" else 1


def _arguments(request: ArrayRequest) -> Iterator[str]:
    size, options = request.size, {"nice": 0 if request.urgent else 100, **request.options}
    if not options.keys() & _CPUS:
        options["cpus-per-task"] = size.cpus
    if size.gpus and not options.keys() & _GPUS:
        options["gres"] = f"gpu:{size.gpus}"
    if size.memory_mb:
        key = _memory_key(options) or "mem"
        options[key] = f"{math.ceil(size.memory_mb / _shares(key, size))}M"
    if size.disk_mb:
        options["tmp"] = f"{size.disk_mb}M"
    if size.seconds:
        options["time"] = math.ceil(size.seconds / 60)
    if request.avoid:
        options["exclude"] = ",".join(filter(None, [str(options.get("exclude") or ""), *request.avoid]))
    output = str(request.output).replace("%", "%%")
    options |= {
        "job-name": request.name,
        "output": f"{output}-%a" if request.count > 1 else output,
        "array": request.count > 1 and f"0-{request.count - 1}",
        "dependency": "?".join(f"afterany:{array}" for array in request.after) or False,
        "begin": request.delay > 0 and f"now+{request.delay}",
        **dict.fromkeys(("no-requeue", "parsable"), True),
    }
    for key, value in options.items():
        if value is not False:
            yield f"--{key}" if value is True else f"--{key}={value}"


def _job(job: str, index: str, status: str, host: str, start: str, reason: str, name: str) -> BatchJob:
    state: Literal["idle", "running", "held", "ended"] = "running"
    if status in _ENDINGS:
        state = "ended"
    elif status in ("PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"):
        state = "held" if status != "PENDING" or re.search(r"(?i)held|hold", reason) else "idle"
    has_started = state in ("running", "ended") and start[:1].isdigit()
    return BatchJob(
        id=job,
        array_id=job.partition("_")[0],
        name=name,
        index=int(index) if index.isdecimal() else 0,
        state=state,
        host=host if has_started and host != "n/a" else "",
        since=datetime.fromisoformat(start).timestamp() if has_started else 0.0,
        reason="" if reason == "None" else reason,
        held_by_user=state == "held" and reason == "JobHeldUser",
        ending=_ENDINGS.get(status, ""),
    )
