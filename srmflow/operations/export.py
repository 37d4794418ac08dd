from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from srmflow.operations.context import Context
from srmflow.operations.outputs import Outputs, doubts, finished_outputs, warn_if_unmatched
from srmflow.results.export import Row, csv_lines, rows
from srmflow.results.outputs import Finished


@dataclass(frozen=True, kw_only=True)
class Export(Outputs):
    outputs: list[Row]
    """A dict for each file, as `pandas.DataFrame` takes them."""
    _found: Finished = field(repr=False, compare=False)

    def csv_lines(self) -> Iterator[str]:
        return csv_lines(self._found, self.outputs)


def export(context: Context, tasks: Sequence[str], names: Sequence[str]) -> Export:
    with finished_outputs(context, tasks, names) as found, context.progress("Reading") as progress:
        table = list(rows(found, progress))  # all or nothing: half a table looks like a whole one
    warn_if_unmatched(context, found, len(table))
    return Export(outputs=table, **doubts(found), _found=found, warnings=context.warnings)
