"""Finds settings that a script reads and the user's shell exports, but that no job gets.

Such a script falls back on its default, which the user may not expect.
"""

import os
import re
from collections.abc import Iterator

from srmflow.campaign.model import Campaign, Policy
from srmflow.campaign.outside import own_programs
from srmflow.campaign.outside_programs import script_text
from srmflow.campaign.submit_values import getenv_takes, getenv_words, text_of
from srmflow.campaign.variable_kinds import is_setting
from srmflow.manifest.formats import format_of
from srmflow.tasks.spec import Group
from srmflow.tasks.survey import Survey
from srmflow.worker.outcome import CheckResult

_READ = re.compile(r"""(?:\$\{*|(?:environ\[|environ\.get\(|getenv\()["'])(\w+)""")
_HARMLESS = re.compile(r"LANG|LANGUAGE|LC_\w+|TZ|EDITOR|PAGER|\w+_NUM_THREADS")


def withheld_variables(campaign: Campaign, state: Survey, *, local: bool = False) -> Iterator[CheckResult]:
    """A warning for each group with work to do.

    For a `local` run it is a failure if stored results may have had the variable: new ones would differ.
    """
    for group in campaign.spec.groups:
        policy, environment = campaign.policies[group.key], group.environment
        words = [*group.command, *group.merge, environment.setup]
        text = "\n".join([*words, *map(script_text, own_programs(words, policy))])
        if not (names := _withheld(text, group, policy)):
            continue
        tasks = [task for one in state.workflow.series if one.group.key == group.key for task in one.ids()]
        records = (state.done[task] for task in tasks if task in state.done)
        may_have_had = not all(format_of(name).withholds_variables for name in records)
        if any(task in state.unfinished for task in tasks):
            yield CheckResult(
                "variables",
                "failure" if local and may_have_had else "warning",
                f"{group.key}: the command reads {', '.join(names)}, which your shell sets but no job gets",
                f'To pass it on, name it in `getenv` under [condor], as in getenv = "{", ".join(names)}". '
                f"To go without, run `unset {' '.join(names)}`.",
            )


def _withheld(text: str, group: Group, policy: Policy) -> list[str]:
    """The shell's settings that the text reads, and that the campaign neither sets, passes nor declines."""
    getenv = text_of(policy.condor, "getenv") or ""
    declining = ",".join(word for word in getenv_words(getenv) if word[0] == "!" or word in ("false", "0"))
    given = f"{text}\n{text_of(policy.condor, 'environment') or ''}"
    return [
        name
        for name in sorted(set(_READ.findall(text)) & os.environ.keys())
        if is_setting(name) and not _HARMLESS.fullmatch(name)
        if not getenv_takes(getenv, name) and getenv_takes(declining or "true", name)
        if name not in dict(group.environment.vars) and not _is_set(name, given)
    ]


def _is_set(name: str, text: str) -> bool:
    """Whether a script gives the variable a value of its own, which `E=${E:-200}` does not."""
    assigned = rf"""(?<![\w{{-]){name}=(?!["']?\$\{{*{name}\b)"""
    return bool(re.search(rf"{assigned}|\bfor\s+{name}\b|\bread\s[\w -]*\b{name}\b", text))
