from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import UsageError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from srmflow.monitoring.logs import Piece

_LONGEST_LINE = 1 << 12


def logs(
    task: Annotated[str, typer.Argument(metavar="TASK", help="One task, such as events/17.")],
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Wait for its job to start, and stay until it ends.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Show a task's standard output and error, while it runs and afterwards.

    \b
    srmflow logs events/17
    srmflow logs events/17 -f
    """
    from contextlib import closing

    from srmflow.monitoring.logs import output

    if follow and as_json:
        raise UsageError("--json prints one object, so it cannot follow a job", "Leave out -f or --json.")
    task, pieces = output(options.load(file), task, terminal.tell, follow=follow)
    with closing(pieces):
        if as_json:
            terminal.emit_json({"task": task, "output": "".join(_lines(pieces))})
            return
        for text in _lines(pieces):
            print(terminal.plain(text), end="", flush=True)


def _lines(pieces: "Iterable[Piece]") -> "Iterator[str]":
    """Whole lines, so that the two streams do not cut into each other. A carriage return ends one too."""
    import codecs
    import io
    from collections import defaultdict

    def decoder() -> io.IncrementalNewlineDecoder:
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)

    decoders: dict[int, io.IncrementalNewlineDecoder] = defaultdict(decoder)
    begun: dict[int, str] = defaultdict(str)
    for stream, data in pieces:
        text = begun[stream] + decoders[stream].decode(data)
        end = text.rfind("\n") + 1
        end = len(text) if len(text) - end > _LONGEST_LINE else end
        begun[stream] = text[end:]
        yield text[:end]
    yield from (f"{text}\n" for text in begun.values() if text)
