"""gLite matches on GLUE attributes. In an HTCondor pool, a clause that uses one would match no machine."""

import re

from srmflow.campaign.clauses import clauses

_KNOWN = {
    "GlueHostMainMemoryRAMSize": "TotalMemory",
    "GlueHostArchitecturePlatformType": "Arch",
    "GlueHostArchitectureSMPSize": "TotalCpus",
}
_MEMORY = re.compile(r"TARGET\.TotalMemory >=? (\d+)")


def translate(command: str, expression: str) -> tuple[dict[str, str], list[str]]:
    """Submit commands for `requirements` or `rank`, and the clauses that have no counterpart."""
    commands: dict[str, str] = {}
    kept, lost = [], []
    for clause in clauses(expression):
        text = re.sub(r"(?i)\bother\.", "TARGET.", clause)
        for glue, ours in _KNOWN.items():
            text = re.sub(rf"(?i)\b{glue}\b", ours, text)
        if re.search(r"(?i)\bGlue\w", text):
            lost.append(clause)
        elif command == "requirements" and (memory := _MEMORY.fullmatch(text)):
            commands["request_memory"] = f"{memory[1]}MB"
        else:
            kept.append(text)
    if kept:
        commands[command] = " && ".join(f"({text})" if len(kept) > 1 else text for text in kept)
    return commands, lost
