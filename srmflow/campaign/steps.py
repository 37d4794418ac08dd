"""Checks how a step is split into tasks: by `per`, by its `matrix`, and by the windows that `after` names."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from srmflow.campaign import schema
from srmflow.campaign.key_errors import at, choices
from srmflow.campaign.parents import inherited_matrix, of_variations_or_bare, scope, varies_bare_events
from srmflow.campaign.sources import MAX_COMBINATIONS, check_placeholders, columns
from srmflow.campaign.templates import as_texts
from srmflow.errors import UsageError
from srmflow.tasks.readiness import ALL
from srmflow.tasks.samples import SAMPLE, Sample
from srmflow.tasks.spec import Group, Pairs
from srmflow.tasks.windows import has


def split_step(
    shape: Group, table: schema.StepTable, parents: Sequence[Group], samples: Sequence[Sample]
) -> tuple[Group, list[Sample]]:
    """`shape`, which has its name and parents, with how it is split. And the samples that it serves."""
    key = shape.table
    with at(f"{key}.after"):
        inherited = inherited_matrix(parents)
    within = scope(parents, shape.chosen)
    if varies_bare_events(samples):
        within = of_variations_or_bare(within)
    of_events = _without(within, set(inherited))
    served = [one for one in samples if _is_served(one, of_events)]
    keys = sorted({word for sample in served for word in sample.keys})
    own = {word: tuple(map(str, values)) for word, values in table.matrix.items()}
    values = as_texts(table.values)
    taken = {*keys, *inherited, *(column for sample in served for column in columns(sample))}
    if varies_bare_events(samples):
        taken.add(SAMPLE)
    check_placeholders(key, own, values, taken)
    per = [*keys, *inherited] if table.per is None else table.per
    for word in per:
        if word not in (known := [*keys, *inherited, *own, "event"]):
            raise UsageError(f"{key}.per: {word!r} is no matrix key", choices(word, known))
        lacking = [sample.name for sample in served if word in keys and word not in sample.keys]
        if lacking and not {SAMPLE, "event"}.intersection(per):
            raise UsageError(f"{key}.per: the sample {lacking[0]} has no {word!r}", 'Add "sample".')
    per_event = "event" in per
    matrix = {word: inherited[word] for word in inherited if word in per} | own
    split = [word for word in keys if per_event or word in per]
    if matrix:
        windows = {tuple(map(window.get, split)) for sample in served for window in sample.windows()}
        if len(windows) * math.prod(map(len, matrix.values())) > MAX_COMBINATIONS:
            raise UsageError(f"{key}.matrix: over {MAX_COMBINATIONS:,} combinations", "Scan fewer values.")
    shape = replace(
        shape,
        per=tuple(sorted([*split, *matrix])),
        per_event=per_event,
        matrix=tuple(sorted(matrix.items())),
        values=tuple(values.items()),
        within=_without(within, inherited.keys() - matrix.keys()),
    )
    return _with_batches(shape, table), served


def _without(within: Sequence[Pairs], keys: set[str]) -> tuple[Pairs, ...]:
    """The same windows, whatever their values of these keys. Nothing if that is all windows."""
    wider = [tuple(pair for pair in wanted if pair[0] not in keys) for wanted in within]
    return tuple(dict.fromkeys(wider)) if all(wider) else ()


def _is_served(sample: Sample, within: Sequence[Pairs]) -> bool:
    return not within or any(has(window, wanted) for window in sample.windows() for wanted in within)


def _with_batches(shape: Group, table: schema.StepTable) -> Group:
    """The shape with the step's `batch` and `min_complete`, checked."""
    key = shape.table
    if table.batch and not table.after:
        raise UsageError(f"{key}.batch: a step with no parents has no batches", "Remove it.")
    if bool(table.batch) != bool(table.merge):
        raise UsageError(
            f"{key}.{'merge' if table.batch else 'batch'}: `batch` and `merge` go together", "Add it."
        )
    if shape.per_event and table.batch:
        raise UsageError(f"{key}.batch: a step for each event has no batches", "Use `bundle` for fewer jobs.")
    with at(f"{key}.min_complete"):
        min_complete = _min_complete(table.min_complete)
        if shape.per_event and min_complete != ALL:
            raise UsageError("a step for each event needs all its parents", "Move it to a later step.")
    return replace(shape, min_complete=min_complete, batch=table.batch or 0)


def _min_complete(value: int | str) -> str:
    text = str(value).replace(" ", "").lower().replace("all", ALL)
    if re.fullmatch(r"[1-9]\d{0,9}", text):
        return text
    if re.fullmatch(r"\d{1,3}(\.\d{1,9})?%", text) and 0 < float(text[:-1]) <= 100:
        return ALL if float(text[:-1]) == 100 else text
    raise UsageError(f"{value!r} is neither a count nor a share", 'Write it like 4900 or "95%".')
