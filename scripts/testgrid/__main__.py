"""Run a command with a test grid, and optionally a pool or a cluster, in its environment."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from testgrid import PROTOCOLS, Grid, Pool, Slurm
from testgrid.tools import EquipmentError, require_sandbox


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testgrid", description=__doc__)
    scheduler = parser.add_mutually_exclusive_group()
    scheduler.add_argument("--pool", action="store_true", help="also start an HTCondor pool")
    scheduler.add_argument("--slurm", action="store_true", help="also start a Slurm cluster")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")
    arguments = parser.parse_args()

    require_sandbox()
    folder = Path(tempfile.mkdtemp(prefix="grid-", dir=os.environ["SRMFLOW_SANDBOX"]))
    with contextlib.ExitStack() as stack:
        grid = stack.enter_context(Grid(folder))
        env = {**os.environ, **grid.env, "SRMFLOW_GRID_DATA": str(grid.data)}
        env |= {f"SRMFLOW_GRID_{protocol.upper()}": grid.url(protocol) for protocol in PROTOCOLS}
        if arguments.pool:
            env |= stack.enter_context(Pool(folder / "pool")).env
        elif arguments.slurm:
            env |= stack.enter_context(Slurm(folder / "slurm")).env
        with subprocess.Popen(arguments.command, env=env) as command:
            # Ctrl-C reaches the command from the terminal, and the servers stay up while it winds down.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda number, frame: command.send_signal(number))
            status = command.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (EquipmentError, OSError) as error:
        sys.exit(f"testgrid: {error}")
