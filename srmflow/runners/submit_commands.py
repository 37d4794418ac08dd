"""A group's `[condor]` commands as they hold for one plan: with `$ENV()` read, and placeholders found."""

import logging
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from srmflow.campaign.key_errors import at, choices
from srmflow.campaign.model import Campaign, SubmitValue
from srmflow.campaign.outside import IMAGE_COMMANDS
from srmflow.campaign.submit_keys import TRANSLATED, caution
from srmflow.campaign.submit_values import FROM_SHELL, Condor, attempts_in, shell_value, text_of
from srmflow.campaign.templates import checked
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.tasks.workflow import Workflow

Fields = Mapping[str, object]

_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_][\w:]*\})\}|(?<!\$)\{([A-Za-z_]\w*)(?::\w*)?\}")
"""Other braces are those of ClassAd lists, or of a shell."""
_UNSAFE = re.compile(r"[\"'$\\\x00-\x1f]")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Commands:
    """A group's submit commands."""

    condor: Condor
    """Each placeholder has become the macro that `macro` names."""
    templates: Sequence[tuple[str, bool]] = ()
    """The placeholders, each with whether a space in its value would part two variables of `environment`."""

    def values(self, jobs_fields: Sequence[Fields]) -> dict[str, str]:
        """The macros of a job, from the placeholders of each of its tasks."""
        values = {}
        for number, (template, parts) in enumerate(self.templates):
            value, *others = dict.fromkeys(template.format_map(fields) for fields in jobs_fields)
            if others:
                raise UsageError(f"{template} differs between the tasks of a job", "Set `bundle = 1`.")
            if found := _UNSAFE.search(value):
                raise UsageError(
                    f"{template} holds {found[0]!r}, which would mean something to HTCondor",
                    "Change the value, or give it to the payload in `command` or `[environment]`.",
                )
            values[macro(number)] = re.sub(" +", r"'\g<0>'", value) if parts else value
        return values

    def text(self, name: str, attempt: int = 0) -> str | None:
        return text_of(self.condor, name, attempt)

    @property
    def attempts(self) -> int:
        """After so many, the commands no longer change."""
        return attempts_in(self.condor)

    @property
    def asks_for_proxy(self) -> bool:
        """Whether the payload wants the user's usual proxy."""
        asks = (self.text("use_x509userproxy") or "").lower() in ("true", "1")
        return asks and not self.text("x509userproxy")


def macro(number: int) -> str:
    return f"srmflow_value_{number}"


def commands_of(plan: Plan) -> dict[str, Commands]:
    """The commands of each group that has jobs in the plan."""
    return commands_of_groups(plan.campaign, plan.workflow, {node.group for node in plan.nodes})


def commands_of_groups(
    campaign: Campaign, workflow: Workflow, planned: Container[str]
) -> dict[str, Commands]:
    """The commands of the `planned` groups. It warns of those that will not act as under condor_submit."""
    fields: dict[str, dict[str, object]] = {}
    for series in workflow.series:
        if len(series) and series.group.key not in fields:
            own = fields[series.group.key] = workflow.fields(next(iter(series)))
            if not series.group.per_event:
                del own["event"]
    anywhere = {name for own in fields.values() for name in own}
    outside = {group.key: dict(group.outside) for group in workflow.spec.groups}
    found: dict[str, Commands] = {}
    warnings: list[str] = []
    for group in filter(planned.__contains__, fields):
        condor = _with_pinned_images(campaign.policies[group].condor, outside[group])
        found[group] = _resolved(condor, fields[group], anywhere, warnings.append)
    for warning in dict.fromkeys(warnings):
        _log.warning("warning: %s", warning)
    return found


def _with_pinned_images(condor: Condor, outside: Mapping[str, str]) -> Condor:
    """The commands with each image's digest, so that waiting jobs get the image of their fingerprint."""
    pinned = dict(condor)
    for key, value in condor.items():
        if (head := IMAGE_COMMANDS.get(key.lower())) is not None:
            address = outside.get(f"image {head}{str(value).strip()}", "")
            if "@sha256:" in address:
                pinned[key] = address.removeprefix(head)
    return pinned


def _resolved(condor: Condor, fields: Fields, anywhere: set[str], warn: Callable[[str], None]) -> Commands:
    templates: list[tuple[str, bool]] = []
    kept: dict[str, SubmitValue | list[SubmitValue]] = {}

    def fill(key: str, found: re.Match[str]) -> str:
        if found[2] not in fields:
            return found[1] or found[0]
        before = found.string[: found.start()]
        parts = key.lower() == "environment" and before.startswith('"') and before.count("'") % 2 == 0
        templates.append((checked(found[0], fields), parts))
        return f"$({macro(len(templates) - 1)})"

    def resolve(key: str, value: SubmitValue) -> SubmitValue:
        if not isinstance(value, str):
            return value
        text = _PLACEHOLDER.sub(lambda found: fill(key, found), value.strip())
        return FROM_SHELL.sub(lambda found: _from_shell(found[1], found[2], warn), text)

    for key, given in condor.items():
        values = given if isinstance(given, list) else [given]
        for text in filter(None, (caution(key, value) for value in values)):
            warn(f"`{key}` under [condor] {text}")
        with at(f"condor.{key}"):
            if key.lower() not in TRANSLATED and _can_be_filled(key, values, fields, anywhere, warn):
                values = [resolve(key, value) for value in values]
                kept[key] = values if isinstance(given, list) else values[0]
    return Commands(kept, templates)


def _can_be_filled(
    key: str, values: Sequence[SubmitValue], fields: Fields, anywhere: set[str], warn: Callable[[str], None]
) -> bool:
    """Whether the group has the command's placeholders. `environment` stays, for its other variables."""
    for name in sorted(set(_names(values)) - fields.keys()):
        if name in anywhere and key.lower() != "environment":
            warn(f"`{key}` under [condor] is left out for the steps that have no {{{name}}}.")
            return False
        if key.lower().startswith("request_"):
            raise UsageError(f"unknown placeholder {{{name}}}", choices(name, anywhere))
        warn(
            f"{{{name}}} in `{key}` under [condor] is no placeholder of some jobs, and stays as it is there."
        )
    return True


def _names(values: Sequence[SubmitValue]) -> Iterator[str]:
    return (found[2] for value in values for found in _PLACEHOLDER.finditer(str(value)) if found[2])


def _from_shell(name: str, default: str | None, warn: Callable[[str], None]) -> str:
    """The value of `$ENV(name)`. It is read now, since DAGMan does not have the submitter's variables."""
    if name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        raise UsageError(
            f"$ENV({name}) would put the key in the job's ad, which anybody may read",
            "Remove it. Jobs get the keys for s3:// addresses, and `getenv` passes them privately.",
        )
    if name == "BEARER_TOKEN":
        raise UsageError(
            "$ENV(BEARER_TOKEN) would put the token in the job's ad, which anybody may read",
            "Remove it. With grid storage, the payload finds the token in $BEARER_TOKEN_FILE.",
        )
    if name not in os.environ and default is None:
        warn(f"{name} is not set, so $ENV({name}) is the word UNDEFINED, as for condor_submit.")
    value = shell_value(name, default)
    if not value.isprintable() or "$$(" in value or value.endswith("\\"):
        raise UsageError(f"${name} cannot stand in a submit file", "Pass it on with `getenv`.")
    return value.replace("$", "$(DOLLAR)")
