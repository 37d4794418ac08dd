"""A real HTCondor pool on loopback: four machines of four slots, run by the current user."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from testgrid.tools import EquipmentError, require_sandbox, run, tool, user_name

NEWEST, OLDEST = "forky", "trixie"
"""The releases of Debian that have HTCondor 25.14 and 23.9."""
_START_SECONDS = 90


class Pool:
    """A context manager that runs the pool. `settings` holds further lines of HTCondor configuration."""

    machines = tuple(f"node{number}.example.org" for number in range(1, 5))
    slots = 4
    """Of each machine."""
    other_schedds: tuple[str, ...] = ()
    """Names with an `@`. They run beside the default one."""
    _master: subprocess.Popen[bytes]

    def __init__(self, folder: str | Path, settings: str = "", suite: str = NEWEST) -> None:
        self.folder = Path(folder).resolve()
        self._settings = settings
        self._release = Path(os.environ.get("SRMFLOW_HTCONDOR") or tool(f"pool-{suite}/root/usr"))
        self.env = {
            "CONDOR_CONFIG": str(self.folder / "condor_config"),
            "PATH": f"{self._release}/bin{os.pathsep}{os.environ['PATH']}",
        }
        self._own_env = {**self.env, "PATH": f"{self._release}/bin:/usr/bin:/bin"}

    def __enter__(self) -> Self:
        require_sandbox()
        self._configure()
        with (self.folder / "log/master.out").open("wb") as log:
            self._master = subprocess.Popen(
                [self._release / "sbin/condor_master", "-f"],
                env=self._own_env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_for_slots()
            self.run("condor_token_create", "-identity", f"{user_name()}@localhost", "-token", "pool")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._master.send_signal(signal.SIGQUIT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._master.wait(30)
        self._master.kill()
        self._master.wait()

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run one of HTCondor's commands against this pool and return its output."""
        return run(self._release / "bin" / program, *arguments, env=self._own_env).decode()

    def _configure(self) -> None:
        for name in ("log", "spool/passwords", f"spool/tokens/{user_name()}", "config.d"):
            (self.folder / name).mkdir(parents=True)
        daemons = {f"NODE{number}": machine for number, machine in enumerate(self.machines, 1)}
        schedds = {f"AP{number}": name for number, name in enumerate(self.other_schedds, 2)}
        lines = [
            f"RELEASE_DIR = {self._release}",
            f"LIBEXEC = {self._release}/libexec/condor",
            f"LOCAL_DIR = {self.folder}",
            f"LOCAL_CONFIG_DIR = {self.folder}/config.d",
            f"CONDOR_IDS = {os.getuid()}.{os.getgid()}",
            f"POOL_USER = {user_name()}",
            f"NUM_CPUS = {self.slots}",
            f"MEMORY = {self.slots * 8192}",
            f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD {' '.join(daemons | schedds)}",
            f"DC_DAEMON_LIST = + {' '.join(daemons | schedds)}",
            Path(__file__).with_name("pool.conf").read_text(),
        ]
        for daemon, machine in daemons.items():
            lines += self._machine(daemon, machine)
        for daemon, name in schedds.items():
            lines += self._schedd(daemon, name)
        Path(self.env["CONDOR_CONFIG"]).write_text("\n".join([*lines, self._settings, ""]))

    def _machine(self, daemon: str, machine: str) -> list[str]:
        home = self.folder / daemon.lower()
        (home / "execute").mkdir(parents=True)
        own = {
            "NETWORK_HOSTNAME": machine,
            "NO_DNS": "True",
            "DEFAULT_DOMAIN_NAME": "example.org",
            "EXECUTE": home / "execute",
            "STARTER_LOG": home / "StarterLog",
            "STARTD_ADDRESS_FILE": home / "address",
            "STARTD_CLAIM_ID_FILE": home / "claim",
            "STARTD_HISTORY": home / "history",
        }
        return self._daemon(daemon, "STARTD", own)

    def _schedd(self, daemon: str, name: str) -> list[str]:
        home = self.folder / daemon.lower()
        home.mkdir()
        return self._daemon(daemon, "SCHEDD", {"SCHEDD_NAME": name, "SPOOL": home})

    def _daemon(self, daemon: str, kind: str, own: Mapping[str, object]) -> list[str]:
        """Its settings go in its environment, so that its starters or shadows have them too."""
        environment = " ".join(f"_CONDOR_{name}={value}" for name, value in own.items())
        return [
            f"{daemon} = $({kind})",
            f"{daemon}_ARGS = -local-name {daemon}",
            f'{daemon}_ENVIRONMENT = "{environment}"',
            f"{daemon}.{kind}_LOG = {self.folder / daemon.lower()}/{kind.title()}Log",
        ]

    def _wait_for_slots(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self._master.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
            if not (self.folder / "spool/.schedd_address").exists():
                continue
            with contextlib.suppress(EquipmentError):
                slots = self.run("condor_status", "-af", "Name").split()
                all_there = len(slots) >= self.slots * len(self.machines)
                if all_there and len(self.run("condor_status", "-schedd", "-af", "Name").split()) > len(
                    self.other_schedds
                ):
                    self.run("condor_q")
                    return
        raise EquipmentError(f"the pool did not come up; see {self.folder}/log")
