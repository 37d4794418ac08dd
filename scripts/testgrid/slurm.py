"""A real Slurm cluster on loopback, run by the current user, who is also its administrator.

It has no cgroups: memory is polled each second. Time limits are whole minutes, looked at twice a minute.
"""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from testgrid.server import Ports, Server
from testgrid.tools import EquipmentError, require_sandbox, run, tool, user_name

NEWEST, OLDEST = "trixie", "bookworm"
"""The releases of Debian that have Slurm 24.11 and 22.05. $SRMFLOW_SLURM_SUITE chooses another default."""
_START_SECONDS = 90


class Slurm:
    """A context manager that runs the cluster. `settings` holds lines that go into slurm.conf.

    Its partitions are `all`, which is the default, and `short`, which allows two minutes. With `accounting`,
    `sacct` works and `sacctmgr` can limit the user's jobs.
    """

    nodes = ("n1", "n2")
    cpus = 4
    """Of each node."""

    def __init__(
        self, folder: str | Path, settings: str = "", suite: str = "", *, accounting: bool = False
    ) -> None:
        self.folder = Path(folder).resolve()
        self._settings, self._accounting = settings, accounting
        self._suite = suite or os.environ.get("SRMFLOW_SLURM_SUITE", NEWEST)
        self._release = tool(f"slurm-{self._suite}")
        self.env = {
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "PATH": f"{self._release}/bin{os.pathsep}{os.environ['PATH']}",
        }
        self._own_env = {**self.env, "PATH": f"{self._release}/bin:/usr/bin:/bin"}
        self._stack = contextlib.ExitStack()
        self.servers: dict[str, Server] = {}
        """By name, such as `slurmctld` or `n1`."""

    def __enter__(self) -> Self:
        require_sandbox()
        self.folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            self._stack = stack
            self._start(stack.enter_context(Ports()))
            stack.callback(self.drain)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run one of Slurm's commands against this cluster and return its output."""
        return run(self._release / "bin" / program, *arguments, env=self._own_env).decode()

    def jobs(self) -> list[str]:
        """A line for each job in the queue: id, name, state, and its node or why it waits."""
        return self.run("squeue", "--noheader", "--array", "--format=%i %j %T %R").splitlines()

    def drain(self) -> None:
        """Cancel all jobs, and wait until they have left."""

        def is_empty() -> bool:
            self.run("scancel", "--user", user_name())
            return not self.jobs()

        self._await("an empty queue", is_empty)

    def _start(self, ports: Ports) -> None:
        port = {name: ports.reserve() for name in ("slurmctld", "slurmdbd", "mariadbd", *self.nodes)}
        self._configure(port)
        key, socket = self.folder / "munge.key", self.folder / "munge.socket"
        key.touch(mode=0o600)
        key.write_bytes(os.urandom(128))
        files = (f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self._server("munged", 0, "munged", "--foreground", "--force", f"--socket={socket}", *files).launch()
        self._await("munged", socket.exists)
        if self._accounting:
            self._start_accounting(port)
        self._server("slurmctld", port["slurmctld"], "slurmctld", "-D", "-i").start()
        for node in self.nodes:
            (self.folder / f"spool-{node}").mkdir()
            stepd = f"{self._release}/bin/slurmstepd"
            self._server(node, port[node], "slurmd", "-D", "-N", node, "-d", stepd).launch()
        states = ("--noheader", "--Node", "--partition=all", "--format=%t")
        self._await("idle nodes", lambda: self.run("sinfo", *states).split() == ["idle"] * len(self.nodes))

    def _server(self, name: str, port: int, program: str, *arguments: str) -> Server:
        command = [f"{self._release}/bin/{program}", *arguments]
        server = self.servers[name] = Server(command, self._own_env, port, self.folder / f"{name}.log")
        self._stack.callback(server.stop)
        return server

    def _await(self, what: str, is_there: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(EquipmentError):
                if is_there():
                    return
            time.sleep(0.1)
        logs = "\n".join(server.log.read_text(errors="replace")[-1000:] for server in self.servers.values())
        raise EquipmentError(f"waited in vain for {what}. The logs in {self.folder} end with:\n{logs}")

    def _common_settings(self) -> list[str]:
        return [
            f"PluginDir={next(self._release.glob('root/usr/lib/*/slurm-wlm'))}",
            f"AuthInfo=socket={self.folder}/munge.socket",
            f"SlurmUser={user_name()}",
        ]

    def _configure(self, port: dict[str, int]) -> None:
        lines = [
            *self._common_settings(),
            f"SlurmdUser={user_name()}",
            f"SlurmctldPort={port['slurmctld']}",
            f"StateSaveLocation={self.folder}/state",
            f"SlurmdSpoolDir={self.folder}/spool-%n",
            f"SlurmctldPidFile={self.folder}/slurmctld.pid",
            f"SlurmdPidFile={self.folder}/%n.pid",
            *Path(__file__).with_name("slurm.conf").read_text().splitlines(),
        ]
        if self._accounting:
            lines += [
                "AccountingStorageType=accounting_storage/slurmdbd",
                "AccountingStorageHost=localhost",
                f"AccountingStoragePort={port['slurmdbd']}",
                f"AccountingStoragePass={self.folder}/munge.socket",
                "AccountingStorageEnforce=associations,limits,qos",
            ]
        # Slurm complains of a key that comes twice, so only the last stays.
        by_key = {line.partition("=")[0]: line for line in [*lines, *self._settings.splitlines()]}
        nodes = [
            f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port[node]} "
            f"CPUs={self.cpus} RealMemory={self.cpus * 8192} Gres=gpu:1"
            for node in self.nodes
        ]
        partitions = ["PartitionName=all Nodes=ALL Default=YES", "PartitionName=short Nodes=ALL MaxTime=2"]
        Path(self.env["SLURM_CONF"]).write_text("\n".join([*by_key.values(), *nodes, *partitions, ""]))
        (self.folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        if self._suite != OLDEST:
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")

    def _start_accounting(self, port: dict[str, int]) -> None:
        data, usr = self.folder / "database", self._release / "root/usr"
        data.mkdir()
        options = ["--no-defaults", f"--basedir={usr}", f"--datadir={data}", f"--tmpdir={data}"]
        options += ["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0"]
        tables = next(usr.glob("share/m*/m*_system_tables.sql")).read_bytes()  # for stored procedures
        script = b"create database mysql;\nuse mysql;\n" + tables
        run(self._release / "bin/mariadbd", *options, "--bootstrap", stdin=script)
        options += [f"--socket={data}/socket", f"--port={port['mariadbd']}", "--bind-address=127.0.0.1"]
        self._server("mariadbd", port["mariadbd"], "mariadbd", *options, "--skip-grant-tables").start()
        lines = [
            *self._common_settings(),
            "CommunicationParameters=NoInAddrAny",
            "DbdHost=localhost",
            "DbdAddr=127.0.0.1",
            f"DbdPort={port['slurmdbd']}",
            f"PidFile={self.folder}/slurmdbd.pid",
            "StorageType=accounting_storage/mysql",
            "StorageHost=127.0.0.1",
            f"StoragePort={port['mariadbd']}",
            "StorageUser=root",
        ]
        (self.folder / "slurmdbd.conf").touch(mode=0o600)
        (self.folder / "slurmdbd.conf").write_text("\n".join([*lines, ""]))
        self._server("slurmdbd", port["slurmdbd"], "slurmdbd", "-D").start()
        for entry in ("cluster lab", "account physics", f"user {user_name()} account=physics"):
            self.run("sacctmgr", "--immediate", "add", *entry.split())
