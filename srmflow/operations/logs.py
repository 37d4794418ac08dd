import codecs
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from srmflow.monitoring.logs import Piece, output
from srmflow.operations.base import Context, Result
from srmflow.storage.redact import mask

_LONGEST_LINE = 1 << 12


class Logs(Result):
    task: str
    output: str


def logs(context: Context, task: str, *, follow: bool, write: Callable[[str], None] | None = None) -> Logs:
    """`write` takes the output as it comes, and then the result holds none: a log may be huge."""
    kept: list[str] = []
    task, pieces = output(context.campaign(), task, context.tell, follow=follow)
    with closing(pieces):
        for text in whole_lines(pieces):
            (write or kept.append)(mask(text))
    whole = "".join(kept)
    return Logs(task=task, output=whole, warnings=context.warnings, _text=whole)


def whole_lines(pieces: Iterable[Piece]) -> Iterator[str]:
    """Whole lines, so that the two streams do not cut into each other. A carriage return ends one too."""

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
