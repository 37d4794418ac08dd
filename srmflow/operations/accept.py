"""`accept`, and the question that `run` and `submit` put in its place at a terminal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.maintenance import accept as accepting
from srmflow.maintenance.redo import redo
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.planning.access import opened
from srmflow.planning.mixtures import MixtureError
from srmflow.planning.prepare import Prepared
from srmflow.render.text import count, some


@dataclass(frozen=True, kw_only=True)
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


def prepare_or_ask(context: Context, campaign: Campaign, prepare: Callable[[Campaign], Prepared]) -> Prepared:
    """At a terminal, a run that would make a mixture asks what to do, and goes on."""
    try:
        return prepare(campaign)
    except MixtureError as mixture:
        if context.ask is None or not mixture.events:
            raise
        _settle(context, context.ask, campaign, mixture)
    return prepare(context.runnable())  # its files may have been edited while the question stood


def _settle(context: Context, ask: Callable[[str], str], campaign: Campaign, mixture: MixtureError) -> None:
    context.tell(mixture.message)
    answer = ask("Keep them, as the change does not affect them [a], make them again [r], or stop [n]?")
    if answer.lower() in ("a", "accept"):
        found = accepting.accept(campaign, mixture.events)
        context.tell(f"Accepted {count(len(found.accepted), 'result')}.")
    elif answer.lower() in ("r", "redo"):
        with opened(campaign) as (store, workflow), context.progress("Redo") as progress:
            retired = redo(store, workflow, mixture.events, stale=True, progress=progress)
        context.tell(f"To be made again: {count(len(retired.tasks), 'result')}.")
    else:
        raise UsageError("nothing was started", mixture.remedy)
