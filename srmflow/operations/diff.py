"""`diff`: the versions of the code that made the done tasks, each against today's."""

import time
from collections.abc import Iterator, Sequence

from srmflow.campaign.known_versions import KnownVersions
from srmflow.operations.base import Context, Result
from srmflow.planning.access import opened
from srmflow.planning.selection import select
from srmflow.render.text import count, some
from srmflow.results.versions import AcceptedChange, CodeVersion, code_versions, diff_text
from srmflow.tasks.surveying import survey


class Diff(Result):
    versions: tuple[CodeVersion, ...]


def diff(context: Context, tasks: Sequence[str]) -> Diff:
    campaign = context.campaign()
    with opened(campaign) as (store, workflow):
        chosen = select(workflow.series, tasks)
        state, known = survey(store, workflow), KnownVersions(campaign, store)
        versions = code_versions(state, chosen, lambda alike: diff_text(store, state, known, alike))
    text = "\n\n".join("\n".join(_lines(one)) for one in versions) or "None of these tasks is done."
    return Diff(versions=versions, warnings=context.warnings, _text=text)


def acceptance_in_words(accepted: AcceptedChange) -> str:
    day = time.strftime("%Y-%m-%d", time.gmtime(accepted.time))
    return f"{accepted.events:,} accepted on {day}: {' '.join(accepted.reason.split()) or 'no reason given'}"


def _lines(version: CodeVersion) -> Iterator[str]:
    name = f"Version {version.code}, today's," if version.today else f"Version {version.code}"
    stale = f", {version.stale:,} stale" if version.stale else ""
    yield f"{name} made {count(len(version.tasks), 'result')}{stale}: {some(version.tasks, 4)}"
    yield from map(acceptance_in_words, version.accepted)
    yield from version.diff.splitlines()
