from collections.abc import Sequence

from srmflow.maintenance import accept as accepting
from srmflow.operations.base import Context, Result
from srmflow.render.text import count, some


class Accepted(accepting.AcceptedEvents, Result):
    """The stale results that now count as today's."""


def accept(context: Context, tasks: Sequence[str], *, code: str, reason: str) -> Accepted:
    found = accepting.accept(context.runnable(), tasks, code=code, reason=reason)
    if found.waiting:
        context.warn(
            f"still stale, as what they read is stale or missing in its campaign: {some(found.waiting)}. "
            "Accept it, or make it again, there."
        )
    text = "There is no stale result to accept."
    if found.accepted:
        text = f"Accepted {count(len(found.accepted), 'result')} as good as today's: {some(found.accepted)}."
    return Accepted(**vars(found), _text=text, warnings=context.warnings)
