"""Whether a group's jobs ask for a GPU, in any scheduler's words."""

import re

from srmflow.campaign.model import Policy

_REQUEST = re.compile(r"(?i)^(my\.|\+)?request_?gpus=|^gpus[\w-]*=|^gres=.*gpu|\bn?gpus=")
_NONE = re.compile(r"(?i)gpus?[\w-]*[=:](0|false)\b")


def asks_for_gpus(policy: Policy) -> bool:
    lines = [
        f"{key}={value}"
        for table in (policy.condor, policy.slurm, policy.pbs)
        for key, given in table.items()
        for value in (given if isinstance(given, list) else [given])
    ]
    return bool(policy.resources.gpus) or any(
        _REQUEST.search(line) and not _NONE.search(line) for line in lines
    )
