"""How precise each sample or window with `until` is so far, in figures and in words."""

from typing import NamedTuple

from srmflow.tasks.workflow import Workflow

_SHORT_OF_AIM = ("capped", "unreported")
_MOST_WARNINGS = 5


class Precision(NamedTuple):
    """A `Growth`, with whose it is."""

    name: str
    metric: str
    is_relative: bool
    most: int
    """The sample's `count`."""
    events: int
    state: str
    judged: int
    mean: float | None
    error: float | None
    target: float | None
    needed: int | None

    def in_words(self) -> str:
        if self.state == "unreported":
            return f"{self.name}: none of its events reports {self.metric!r}. Correct `until`, or the script."
        if self.error is None:
            return (
                f"{self.name}: the error of {self.metric} is not known until {self.events:,} events are done."
            )
        if self.state == "precise" and not self.error:
            return (
                f"{self.name}: all {self.judged:,} events report the same {self.metric}, "
                "so no more are added. Check that the command uses {seed}, or raise `start`."
            )
        figures = (
            f"{self.name}: after {self.judged:,} events, {self.metric} has an error of "
            f"{self._size(self.error)}, and the aim is {self._size(self.target or 0)}."
        )
        if self.state == "precise":
            return f"{figures} That is enough."
        estimate = f" It will take about {self.needed:,} events." if self.needed else ""
        if self.state == "capped":
            return f"{figures}{estimate} `count` stops it: raise that to go on."
        return f"{figures}{estimate} This round goes to {self.events:,}, and `count` allows {self.most:,}."

    def _size(self, error: float) -> str:
        return f"{100 * error / abs(self.mean):.3g}%" if self.is_relative and self.mean else f"{error:.3g}"


def precisions(workflow: Workflow) -> list[Precision]:
    return [
        Precision(series.prefix, sample.until.metric, sample.until.is_relative, sample.count, *growth)
        for series in workflow.series
        if series.group.is_events and (sample := series.sample) and sample.until
        if (growth := workflow.growth(series))
    ]


def doubts(workflow: Workflow) -> list[str]:
    """Warnings of samples that have stopped short of their aim, or that show no spread at all."""
    return [
        one.in_words()
        for one in precisions(workflow)
        if one.state in _SHORT_OF_AIM or (one.state == "precise" and not one.error)
    ][:_MOST_WARNINGS]
