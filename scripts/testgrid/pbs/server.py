"""The stand-in's server, which answers `qsub`, `qstat`, `qselect` and `qdel`."""

import getopt
import json
import os
import re
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from testgrid.pbs.jobs import SERVER, Job, record

_CLIENT = """#!{python} -IS
import json, os, socket, sys
program = os.path.basename(sys.argv[0])
with socket.socket(socket.AF_UNIX) as server:
    server.connect({socket!r})
    script = sys.stdin.read() if program == "qsub" else ""
    server.sendall(json.dumps([program, sys.argv[1:], script]).encode() + b"\\n")
    status, out, err = json.loads(server.makefile().readline())
print(out, end="")
print(err, end="", file=sys.stderr)
sys.exit(status)
"""
Answer = tuple[int, str, str]


class Refusal(Exception):
    pass


class Pbs:
    """A context manager. `dialect` is `openpbs` or `torque`. An ended job is forgotten at once."""

    slots = 8

    def __init__(
        self,
        folder: str | Path,
        dialect: str = "openpbs",
        *,
        max_queued: int = 10000,
        max_array: int = 10000,
        max_hours: int = 48,
        nodes_may_submit: bool = True,
    ) -> None:
        self.folder, self.dialect = Path(folder).resolve(), dialect
        self.env = {"PATH": f"{self.folder}/bin{os.pathsep}{os.environ['PATH']}"}
        self.max_queued, self.max_array, self.max_hours = max_queued, max_array, max_hours
        self.nodes_may_submit = nodes_may_submit
        self.queue: list[Job] = []
        self.submitted: list[Job] = []
        self.lock = threading.RLock()
        self._closing = threading.Event()
        self._server = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        (self.folder / "bin").mkdir(parents=True)
        for program in ("qsub", "qstat", "qselect", "qdel"):
            client = self.folder / "bin" / program
            client.write_text(_CLIENT.format(python=sys.executable, socket=str(self.folder / "socket")))
            client.chmod(0o755)
        self._socket = socket.create_server(str(self.folder / "socket"), family=socket.AF_UNIX)
        self._socket.settimeout(0.1)
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        while self.queue:
            with self.lock:
                self._qdel([job.id for job in self.queue], "")
            time.sleep(0.1)
        self._closing.set()
        self._server.join()
        self._socket.close()

    def jobs(self) -> list[str]:
        return [f"{job.id} {job.name} {job.state}" for job in self.queue]

    def _serve(self) -> None:
        while not self._closing.is_set():
            with self.lock:
                self._schedule()
            with (
                suppress(OSError, ValueError),
                self._socket.accept()[0] as client,
                client.makefile() as lines,
            ):
                program, arguments, stdin = json.loads(lines.readline())
                pid = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                with self.lock:
                    answer = self._answer(program, arguments, stdin, os.getsid(pid))
                client.sendall(json.dumps(answer).encode() + b"\n")

    def _answer(self, program: str, arguments: list[str], stdin: str, session: int) -> Answer:
        is_a_node = any(job.process and job.process.pid == session for job in self.queue)
        try:
            if program == "qsub" and is_a_node and not self.nodes_may_submit:
                raise Refusal("Bad UID for job execution")
            answer: Answer = getattr(self, f"_{program}")(arguments, stdin)
        except (Refusal, getopt.GetoptError) as refusal:
            return 38, "", f"{program}: {refusal}\n"
        return answer

    def _schedule(self) -> None:
        for job in [job for job in self.queue if job.state == "R"]:
            if time.time() - job.started > _seconds(job.resources.get("walltime", "1:00:00")):
                job.stop(self.dialect, "walltime")
            if job.has_ended():
                self.queue.remove(job)
        for job in self.queue:
            if job.after not in {other.number for other in self.queue}:
                job.after = None
            is_free = job.state == "Q" and not (job.holds or job.after) and job.not_before <= time.time()
            if is_free and sum(other.state == "R" for other in self.queue) < self.slots:
                job.start(self.dialect)

    def _qsub(self, arguments: list[str], script: str) -> Answer:
        array_flag = "t" if self.dialect == "torque" else "J"
        given, _ = getopt.getopt(arguments, f"a:A:j:l:m:M:N:o:q:r:S:W:{array_flag}:")
        flags = {flag[1]: value for flag, value in given}
        resources = dict(entry.split("=", 1) for entry in flags["l"].split(","))
        positions: list[int | None] = [None]
        if array_flag in flags:
            first, last = map(int, flags[array_flag].split("-"))
            positions = list(range(first, last + 1))
            if first == last and self.dialect == "openpbs":
                raise Refusal("illegal -J value")
        self._vet(flags, resources, len(positions))
        number = self.submitted[-1].number + 1 if self.submitted else 1
        (self.folder / f"{number}.SC").write_text(script)
        start = time.mktime(time.strptime(flags["a"], "%Y%m%d%H%M.%S")) if "a" in flags else 0
        jobs = [
            Job(
                number,
                position,
                flags["N"],
                self.folder / f"{number}.SC",
                self._output(flags["o"], position),
                resources,
                start,
            )
            for position in positions
        ]
        self.submitted += jobs
        if depend := re.fullmatch(r"depend=(\w+):((\d+)\S+)", flags.get("W", "")):
            kind = "afteranyarray" if self.dialect == "torque" and "[]" in depend[2] else "afterany"
            if depend[1] != kind or depend[2] not in {job.array_id for job in self.queue}:
                return 0, f"{jobs[0].array_id}\n", ""  # it is taken, and then aborted
            jobs[0].after = int(depend[3])
        self.queue += jobs
        return 0, f"{jobs[0].array_id}\n", ""

    def _vet(self, flags: dict[str, str], resources: dict[str, str], count: int) -> None:
        if flags.get("q", "workq") != "workq":
            raise Refusal("Unknown queue")
        if "select" in resources and (self.dialect == "torque" or resources.keys() & {"mem", "ncpus"}):
            raise Refusal('"-lresource=" cannot be used with "select" or "place"')
        if count > self.max_array:
            raise Refusal("Array job exceeds server or queue size limit")
        if _seconds(resources.get("walltime", "0")) > self.max_hours * 3600:
            raise Refusal("Job violates queue and/or server resource limits")
        if len(self.queue) + count > self.max_queued:
            if self.dialect == "torque":
                raise Refusal("Maximum number of jobs already in queue for user")
            raise Refusal("would exceed queue generic's per-user limit")

    def _output(self, path: str, position: int | None) -> str:
        if position is not None and self.dialect == "torque":
            return f"{path}-{position}"
        return path.replace("^array_index^", str(position))

    def _qstat(self, arguments: list[str], stdin: str) -> Answer:
        if arguments == ["--version"]:
            return (
                (0, "", "Version: 6.1.3\n")
                if self.dialect == "torque"
                else (0, "pbs_version = 23.06.06\n", "")
            )
        given, ids = getopt.getopt(arguments, "ftxBQ")
        flags = {flag for flag, _ in given}
        if "-B" in flags:
            leave = "allow_node_submit" if self.dialect == "torque" else "flatuid"
            return (
                0,
                record(f"Server: {SERVER}", {"default_queue": "workq", leave: self.nodes_may_submit}),
                "",
            )
        if "-Q" in flags:  # A routing queue, as at many sites. It tells nothing of the limits behind it.
            return 0, record("Queue: workq", {"queue_type": "Route"}), ""
        if "-x" in flags:
            raise Refusal("PBS is not configured to maintain job history")
        text = ""
        for one in ids:
            jobs = self._named(one)
            if "[]" in one and jobs and (self.dialect == "openpbs" or "-t" not in flags):
                text += record(f"Job Id: {one}", {"Job_Name": jobs[0].name, "job_state": "B", "array": True})
            text += "".join(job.describe(self.dialect) for job in jobs if "-t" in flags or job.id == one)
        return self._with_unknown("qstat", ids, text)

    def _qselect(self, arguments: list[str], stdin: str) -> Answer:
        return 0, "".join(dict.fromkeys(f"{job.array_id}\n" for job in self.queue)), ""

    def _qdel(self, ids: list[str], stdin: str) -> Answer:
        answer = self._with_unknown("qdel", ids, "")
        for job in [job for one in ids for job in self._named(one)]:
            if job.state == "R":
                job.stop(self.dialect)
            elif job in self.queue:
                self.queue.remove(job)
        return answer

    def _named(self, one: str) -> list[Job]:
        return [job for job in self.queue if one in (job.id, job.array_id)]

    def _with_unknown(self, program: str, ids: list[str], text: str) -> Answer:
        unknown = "".join(f"{program}: Unknown Job Id {one}\n" for one in ids if not self._named(one))
        return 153 if unknown else 0, text, unknown


def _seconds(clock: str) -> int:
    return sum(int(part) * 60**power for power, part in enumerate(reversed(clock.split(":"))))
