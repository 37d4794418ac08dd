"""`trace`: what made a result, back to the seeds."""

from collections.abc import Iterator, Sequence

from srmflow.campaign.versions.version import Commit
from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result
from srmflow.operations.diff import acceptance_in_words
from srmflow.render.text import by_kind, count, size, some
from srmflow.results import trace as tracing
from srmflow.results.trace import Lineage, Parents, Stage, TracedFile
from srmflow.tasks.acceptances import spans_of

_SHOWN = 5
"""Of the files, settings or exclusions of one stage. The JSON has all."""
_STAGES_SHOWN = 30


class Trace(Lineage, Result):
    """What made some results."""


def trace(context: Context, tasks: Sequence[str]) -> Trace:
    if not tasks:
        raise UsageError("trace needs to know which result", "Name a task, as in `srmflow trace plot`.")
    found = tracing.trace(context.campaign(), tasks)
    context.warn(*found.gaps)
    if found.missing:
        context.warn(f"not done, so there is no result to trace: {some(found.missing)}. See `srmflow why`.")
    status = 1 if found.missing else 0
    return Trace(**vars(found), warnings=context.warnings, exit_status=status, _text="\n".join(_lines(found)))


def _lines(found: Lineage) -> Iterator[str]:
    if not found.tasks:
        yield "There is no result to trace."
        return
    yield some(found.tasks, 3)
    yield from _first("output", [_file(one) for one in found.outputs])
    if found.git:
        yield _line("git now", _commit(found.git))
    for stage in found.stages[:_STAGES_SHOWN]:
        yield ""
        yield from _stage(stage, is_upstream=stage.storage != found.stages[0].storage)
    if len(found.stages) > _STAGES_SHOWN:
        yield f"\nand {len(found.stages) - _STAGES_SHOWN:,} more, which --json has"


def _stage(stage: Stage, *, is_upstream: bool) -> Iterator[str]:
    where = f" of {stage.campaign} at {stage.storage}" if is_upstream else ""
    counts = [count(len(stage.tasks), "task"), by_kind({"stale": stage.stale, "adopted": stage.adopted})]
    yield f"{stage.step}{where}, version {stage.code}: {', '.join(filter(None, counts))}"
    if stage.settings is None:
        yield _line("command", "not known: this version was not run from this folder")
    else:
        settings = dict(stage.settings)
        yield _line("command", settings.pop("command", ""))
        yield from _first("setting", [f"{name}: {text}" for name, text in settings.items()])
    yield from _first(
        "script", [f"{one.name}, SHA-256 {one.sha256[:12] or 'not known'}" for one in stage.scripts]
    )
    if stage.git:
        yield _line("git", _commit(stage.git))
    if seeds := spans_of(seed for seed in stage.seeds if seed is not None):
        yield _line("seeds", some([str(a) if a == b else f"{a}-{b}" for a, b in seeds], _SHOWN))
    rows = [", ".join(f"{name}={text}" for name, text in values.items()) for values in stage.values]
    yield from _first("values", rows)
    yield from _first("input", [_file(one) for one in stage.inputs])
    yield from _first("change", [acceptance_in_words(one) for one in stage.accepted])
    for parents in stage.parents:
        yield from _parents(parents)


def _parents(parents: Parents) -> Iterator[str]:
    yield _line("parents", f"{parents.used:,} of {parents.total:,} in {parents.step}")
    by_reason: dict[str, list[str]] = {}
    for one in parents.excluded:
        by_reason.setdefault(" ".join(one.reason.split()), []).append(one.task)
    yield from _first("excluded", [f"{some(tasks, 3)}: {reason}" for reason, tasks in by_reason.items()])


def _file(file: TracedFile) -> str:
    if file.size is None:
        return f"{file.url}, read in place"
    return f"{file.url}, {size(file.size)}, Adler-32 {file.adler32}"


def _commit(commit: Commit) -> str:
    return f"{commit.id}, with changes that were not committed" if commit.modified else commit.id


def _first(label: str, texts: Sequence[str]) -> Iterator[str]:
    yield from (_line(label, text) for text in texts[:_SHOWN])
    if len(texts) > _SHOWN:
        yield _line("", f"and {len(texts) - _SHOWN:,} more")


def _line(label: str, text: str) -> str:
    return f"  {label:<9}{' '.join(text.splitlines())}"
