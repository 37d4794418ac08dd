from collections.abc import Iterator, Sequence
from dataclasses import field

from srmflow.operations.base import Context
from srmflow.operations.outputs import Outputs, caveats, finished_outputs
from srmflow.render.text import json_line
from srmflow.results.export import Row, csv_lines, rows
from srmflow.results.outputs import Finished


class Export(Outputs):
    outputs: list[Row]
    """A dict for each file, as `pandas.DataFrame` takes them."""
    _found: Finished = field(repr=False, compare=False)
    _form: str = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(map(json_line, self.outputs) if self._form == "jsonl" else self.csv_lines())

    def csv_lines(self) -> Iterator[str]:
        return csv_lines(self._found, self.outputs)


def export(context: Context, tasks: Sequence[str], names: Sequence[str], *, form: str = "csv") -> Export:
    with finished_outputs(context, tasks, names) as found, context.progress("Reading") as progress:
        table = list(rows(found, progress))  # all or nothing: half a table looks like a whole one
    return Export(outputs=table, **caveats(context, found, len(table)), _found=found, _form=form)
