import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from srmflow.campaign.importing.convert import convert
from srmflow.campaign.importing.writing import DEFAULT_STORAGE, starter, write_new
from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result
from srmflow.render.text import DEFAULT_FILE
from srmflow.results.handover import take_over
from srmflow.storage import urls


class Written(Result):
    written: list[Path]
    notes: list[str]


def init(
    context: Context,
    folder: Path,
    *,
    source: str | None,
    storage: str | None,
    manifest: str | None,
    code: str,
    outputs: Sequence[str],
) -> Written:
    if context.file.name in ("", ".."):
        raise UsageError(f"-c {context.file}: that is a folder", "Give a file's name, or leave -c out.")
    file = folder / context.file
    urls.resolve(storage or DEFAULT_STORAGE, folder)  # an address with a password must not reach the file
    if outputs and not (source and Path(source).is_file()):
        raise UsageError("--output names the results of a batch script", "Name the script with --from.")
    if source and ("://" in source or manifest or Path(source, "_srmflow").is_dir()):
        with Context(storage=source, manifest=manifest).store() as store:
            files, notes = take_over(store, file, storage, code)
    elif manifest or code:
        raise UsageError("--manifest and --code need a storage", "Name it with --from URL.")
    else:
        if source:
            texts, notes = convert(Path(source), file, storage, outputs)
        else:
            texts, notes = starter(file, storage or DEFAULT_STORAGE), []
        write_new(texts)
        files = list(texts)
    context.warn(*notes)
    try:
        replace(context, file=file).campaign()
    except UsageError as error:
        raise UsageError(f"wrote {file}, but it needs an edit: {error.message}", error.remedy) from None
    which = "" if file == DEFAULT_FILE else f" -c {shlex.quote(str(file))}"
    text = (
        f"Wrote {', '.join(map(str, files))}.\nTry `srmflow run{which}`, or `srmflow submit --wait{which}`."
    )
    return Written(written=files, notes=notes, warnings=context.warnings, _text=text)
