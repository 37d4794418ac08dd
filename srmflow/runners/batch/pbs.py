"""The commands of OpenPBS, PBS Pro and Torque, and their answers."""

import getpass
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal

from srmflow.campaign.batch_units import pbs_megabytes, pbs_seconds
from srmflow.errors import SchedulerError
from srmflow.runners.batch.queue import (
    ArrayRequest,
    BatchJob,
    Objection,
    Options,
    Queue,
    SiteLimits,
    Size,
    SubmitRefused,
    error_text,
    submit_error,
)

_OBJECTIONS: Mapping[Objection, str] = {
    "array": r"Array job exceeds|array size|Bad Job Array",
    "jobs": r"Maximum number of jobs|would exceed",
    "host": r"Bad UID for job|Unauthorized Request|Access from host not allowed",
    "time": r"walltime|violates queue and/or server resource limits",  # the second does not say which limit
}
_NO_ANSWER = r"(?i)cannot connect|connection|timed out|end of file|communication|protocol error|^ssh:"
_GONE = r"(?i)Unknown Job|has finished|invalid for state|nonexistent job"
_ENDINGS = {"-27": "memory", "-26": "memory", "-29": "time", "-28": "time", "271": "removed"}
_TORQUE_ENDINGS = {"-10": "memory", "-11": "time", "-12": "time", "271": "removed"}
_IDS_A_CALL = 500

Attributes = dict[str, str]


class Pbs(Queue):
    name, title = "pbs", "PBS"
    programs = ("qsub", "qstat", "qselect", "qdel")
    not_in_paths = ":,$"

    @cached_property
    def _is_torque(self) -> bool:
        ended = self.run("qstat", "--version")
        return "pbs_version" not in ended.stdout + ended.stderr

    def size(self, options: Options, default: Size) -> Size:
        given = {key: str(value) for key, value in options.items() if value is not False}
        given |= dict(re.findall(r"(\w+)=([^:+]+)", given.get("select") or given.get("nodes") or ""))
        size = replace(default, cpus=int(given.get("ncpus") or given.get("ppn") or default.cpus))
        if "walltime" in given:
            size = replace(size, seconds=pbs_seconds(given["walltime"]))
        if "mem" in given:
            return replace(size, memory_mb=pbs_megabytes(given["mem"]))
        return replace(size, memory_mb=0) if options.keys() & {"mem", "pmem"} else size

    def limits(self, options: Options) -> SiteLimits:
        server = next(_records(self.run("qstat", "-B", "-f").stdout), {})
        name = str(options.get("q") or server.get("default_queue", ""))
        known = server | (next(_records(self.run("qstat", "-Q", "-f", name).stdout), {}) if name else {})
        arrays = known.get("max_array_size") or known.get("max_job_array_size") or SiteLimits.array_size
        return SiteLimits(
            array_size=max(1, min(SiteLimits.array_size, int(arrays))),
            seconds=pbs_seconds(known.get("resources_max.walltime", "0")),
            memory_mb=pbs_megabytes(known.get("resources_max.mem", "0")),
            nodes_may_submit="True" in (server.get("flatuid"), server.get("allow_node_submit")),
        )

    def submit(self, request: ArrayRequest) -> str:
        """Submit it, to wait only for the first of `after`. PBS aborts a job if that has gone."""
        if request.after:
            with suppress(SubmitRefused):
                waiting = self._qsub(request)
                if any(job.state != "ended" for job in self._jobs(request.after[:1])):
                    return waiting
                self.cancel([waiting])
        return self._qsub(replace(request, after=()))

    def element_id(self, array_id: str, index: int) -> str:
        return array_id.replace("[]", f"[{index}]")

    def poll(self) -> list[BatchJob]:
        return self._jobs(self.ask("qselect", "-u", getpass.getuser()).split())

    def cancel(self, ids: Sequence[str]) -> None:
        self._about(["qdel"], ids)

    def endings(self, ids: Sequence[str]) -> Mapping[str, str]:
        if self._is_torque:
            return {}
        return {job.id: job.ending for job in self._jobs(ids, "-x")}

    def _qsub(self, request: ArrayRequest) -> str:
        ended = self.run("qsub", *self._arguments(request), stdin=request.script)
        if not ended.returncode and (found := re.search(r"(?m)^\d+\S*$", ended.stdout)):
            return found[0]
        raise submit_error(ended, _OBJECTIONS, _NO_ANSWER)

    def _arguments(self, request: ArrayRequest) -> Iterator[str]:
        flags = {"m": "n", **{key: value for key, value in request.options.items() if len(key) == 1}}
        flags |= {"N": request.name, "j": "oe", "o": str(request.output)}
        if request.count > 1 and self._is_torque:
            flags["t"] = f"0-{request.count - 1}"
        elif request.count > 1:
            flags |= {"J": f"0-{request.count - 1}", "o": f"{request.output}-^array_index^", "r": "y"}
        if request.delay:
            flags["a"] = time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + request.delay))
        for key, value in flags.items():
            if value is not False:
                yield from (f"-{key}",) if value is True else (f"-{key}", str(value))
        resources = (
            f"{key}={value}" for key, value in self._resources(request).items() if value is not False
        )
        yield from ("-l", ",".join(resources))
        for array in request.after[:1]:
            kind = "afteranyarray" if self._is_torque and "[" in array else "afterany"
            yield from ("-W", f"depend={kind}:{array}")

    def _resources(self, request: ArrayRequest) -> Options:
        size, given = request.size, {key: value for key, value in request.options.items() if len(key) > 1}
        memory = f"{size.memory_mb}mb" if size.memory_mb else False
        if size.seconds:
            given["walltime"] = (
                f"{size.seconds // 3600:02d}:{size.seconds // 60 % 60:02d}:{size.seconds % 60:02d}"
            )
        if self._is_torque or "nodes" in given:
            gpus = f":gpus={size.gpus}" if size.gpus else ""
            return {"nodes": f"1:ppn={size.cpus}{gpus}", **given, "mem": memory}
        if given.get("select") is False or ("select" not in given and given.keys() & {"ncpus", "ngpus"}):
            return {"ncpus": size.cpus, "ngpus": size.gpus or False, **given, "mem": memory}
        gpus = f":ngpus={size.gpus}" if size.gpus else ""
        chunks = str(given.get("select") or f"1:ncpus={size.cpus}{gpus}").split("+")
        if memory:
            chunks[0] = re.sub(r":mem=[^:]*", "", chunks[0]) + f":mem={memory}"
        return {**given, "select": "+".join(chunks), "mem": False}

    def _about(self, command: Sequence[str], ids: Sequence[str]) -> str:
        """The output of a command about some jobs. It does not matter that some of them have gone."""
        text = ""
        for start in range(0, len(ids), _IDS_A_CALL):
            ended = self.run(*command, *ids[start : start + _IDS_A_CALL])
            if ended.returncode and (
                not re.search(_GONE, ended.stderr) or re.search(_NO_ANSWER, ended.stderr)
            ):
                raise SchedulerError(error_text(ended), f"See whether `{command[0]}` works here.")
            text += ended.stdout
        return text

    def _jobs(self, ids: Sequence[str], *options: str) -> list[BatchJob]:
        records = list(_records(self._about(["qstat", "-f", "-t", *options], ids)))
        arrays = {one["id"]: one for one in records if "[]" in one["id"]}
        endings = _TORQUE_ENDINGS if records and self._is_torque else _ENDINGS
        return [
            _job(one, arrays.get(_array_id(one["id"]), {}), endings)
            for one in records
            if one["id"] not in arrays
        ]


def _records(text: str) -> Iterator[Attributes]:
    """What `qstat -f` says of each job, queue or server. A tab continues a long line."""
    for block in re.split(r"(?m)^(?:Job Id|Queue|Server):", text.replace("\n\t", ""))[1:]:
        yield {**dict(re.findall(r"(?m)^ +(\S+) = (.*)$", block)), "id": block.split()[0]}


def _array_id(job: str) -> str:
    return re.sub(r"\[\d+\]", "[]", job)


def _job(own: Attributes, array: Attributes, endings: Mapping[str, str]) -> BatchJob:
    if own.get("job_state") == "Q" and array.get("job_state") == "H":
        own = array | {"id": own["id"]}
    letter, holds = own.get("job_state", "Q"), own.get("Hold_Types", "")
    state: Literal["idle", "running", "held", "ended"] = "running"
    if letter in "XFC":
        state = "ended"
    elif letter == "H" and ("u" in holds or "depend" not in own):  # a dependency shows as a hold, too
        state = "held"
    elif letter in "QWTHM":
        state = "idle"
    index, name = re.search(r"\[(\d+)\]", own["id"]), own.get("Job_Name", "")
    since = 0.0
    with suppress(ValueError):
        since = time.mktime(time.strptime(own.get("stime") or own.get("start_time", "")))
    return BatchJob(
        id=own["id"],
        array_id=_array_id(own["id"]),
        name=name.removesuffix(f"-{index[1]}") if index else name,  # as Torque names an element
        index=int(index[1]) if index else 0,
        state=state,
        host=own.get("exec_host", "").partition("/")[0],
        since=since,
        reason=own.get("comment", ""),
        held_by_user=state == "held" and holds == "u",
        ending=endings.get(own.get("Exit_status") or own.get("exit_status", ""), ""),
    )
