"""Reads `after`, whose entries name a step or the events, or only a sample or window of one."""

from collections.abc import Callable, Mapping, Sequence

from srmflow.campaign.key_errors import choices
from srmflow.errors import UsageError
from srmflow.tasks.samples import EVENTS, SAMPLE, Sample
from srmflow.tasks.spec import Group, Pairs

Windows = Sequence[Mapping[str, str]]


def parent_names(after: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry.partition("/")[0] for entry in after))


def chosen_windows(
    after: Sequence[str], windows: Callable[[str], Windows], samples: Sequence[Sample]
) -> tuple[tuple[str, Pairs], ...]:
    """The samples and windows that `after` names, for `Group.chosen`. Not of a parent named whole."""
    found = [
        (name, one)
        for name, *values in ([part for part in entry.split("/") if part] for entry in after)
        for one in (_named(name, values, windows(name)) if values else [()])
    ]
    if varies_bare_events(samples):
        found = [(name, _bare_unless_named(one) if name == EVENTS else one) for name, one in found]
    return tuple((name, wanted) for name, wanted in dict.fromkeys(found) if (name, ()) not in found)


def varies_bare_events(samples: Sequence[Sample]) -> bool:
    """Whether `[events]` is a sample by itself, and has variations.

    Its steps were written for it alone, and have no `{sample}` in their paths. So they keep their tasks
    and parents, and a variation reaches only the steps that name it, and those after them.
    """
    return len(samples) > 1 and not samples[0].name


def of_variations_or_bare(within: Sequence[Pairs]) -> tuple[Pairs, ...]:
    """A step's windows where `varies_bare_events`. Beside a variation, bare events are a shared parent."""
    varied = tuple(wanted for wanted in within if dict(wanted).get(SAMPLE))
    return varied or tuple(map(_bare_unless_named, within or [()]))


def _bare_unless_named(wanted: Pairs) -> Pairs:
    return tuple(({SAMPLE: ""} | dict(wanted)).items())


def _named(name: str, values: Sequence[str], windows: Windows) -> list[Pairs]:
    """The windows that these values name. They come in the order of an id, and may skip keys."""
    found: dict[tuple[str, ...], tuple[list[int], Pairs]] = {}
    for window in windows:
        rest = iter(enumerate(window.items()))
        hits = [next((hit for hit in rest if hit[1][1] == value), None) for value in values]
        if all(hits):
            match = [at for at, _ in filter(None, hits)], tuple(pair for _, pair in filter(None, hits))
            found[tuple(window)] = min(match, found.get(tuple(window), match))
    if not found:
        known = ["/".join([name, *window.values()]) for window in windows]
        entry = "/".join([name, *values])
        raise UsageError(f"{entry!r} is no sample or window", choices(entry, known[:20]))
    return [wanted for _, wanted in found.values()]


def inherited_matrix(parents: Sequence[Group]) -> dict[str, tuple[str, ...]]:
    """The keys of steps by which the parents are split."""
    matrix: dict[str, tuple[str, ...]] = {}
    for key, values in (column for parent in parents for column in parent.matrix):
        if set(matrix.setdefault(key, values)) != set(values):
            raise UsageError(f"two parents have other values for {key!r}", "Give one key another name.")
    return matrix


def scope(parents: Sequence[Group], chosen: Sequence[tuple[str, Pairs]]) -> tuple[Pairs, ...]:
    """For `Group.within`: the windows that a step names, and those to which its parents are confined."""
    found: list[Pairs] = []
    for parent in {parent.name: parent for parent in parents}.values():
        confined = [{key: value for key, value in one if key in parent.per} for one in parent.within]
        for named in [dict(wanted) for name, wanted in chosen if name == parent.name] or [{}]:
            found += [
                tuple(sorted((outer | named).items()))
                for outer in (confined if confined and all(confined) else [{}])
                if (outer or named) and outer | named == named | outer
            ]
    return tuple(dict.fromkeys(found))
