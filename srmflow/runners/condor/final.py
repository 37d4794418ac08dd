"""A DAG's last node: starts the next round, or ends the run. See `wrappers/srmflow-dag`."""

import logging
import sys
from pathlib import Path

from srmflow.runners import rounds
from srmflow.runners.condor.runner import CondorRunner

_REMOVED = "4"
"""DAGMan's $DAG_STATUS for a DAG that was removed."""

if __name__ == "__main__":
    logging.disable()  # the log is for errors
    rounds.finish_patiently(CondorRunner(), Path.cwd(), removed=sys.argv[1] == _REMOVED)
