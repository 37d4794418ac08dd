"""Lets a copy keep the files that were dropped at the source after it got them.

The markers of such a drop are not copied, so the copy's record goes on vouching for the files.
"""

from collections.abc import Container, Iterable, Sequence

from srmflow.manifest import names
from srmflow.manifest.done import Expectation, State, verdict_of
from srmflow.manifest.history import DROPPED
from srmflow.results.copy.task import Pair
from srmflow.storage.store import Store


def spared_tasks(
    target: Store, pairs: Sequence[Pair], done: Container[str], arriving: Iterable[str]
) -> set[str]:
    """The tasks whose dropped files the copy has and keeps. `done` has those known to be whole there.

    `arriving` has the paths of the new results. A file must give way to another task's at its path.
    """
    taken = {names.key(holder) for path in arriving for holder in names.holders(path)}

    def is_spared(pair: Pair) -> bool:
        history, rest = pair.history(pair.source), without_new_drops(pair)
        if any(history.gone(name, DROPPED) & taken for name in history.live):
            return False
        if pair.task in done and not rest.new_markers:
            return True
        return verdict_of(target, rest.history(rest.target, rest.source), Expectation()).state is State.DONE

    dropped = [pair for pair in pairs if _new_drops(pair) and not pair.new_records]
    return {pair.task for pair, keeps in zip(dropped, target.map(is_spared, dropped), strict=True) if keeps}


def without_new_drops(pair: Pair) -> Pair:
    drops = _new_drops(pair)
    return pair._replace(source={name: size for name, size in pair.source.items() if name not in drops})


def _new_drops(pair: Pair) -> set[str]:
    return {name for name in pair.new_markers if name.split("~")[2] == DROPPED}
