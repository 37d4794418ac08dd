"""The options that several commands share, and the decorator that adds them."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from srmflow.cli import terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.progress_bar import progress_bar
from srmflow.render.text import DEFAULT_FILE, json_line

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it. Otherwise only show what would be done.")]
Tasks = Annotated[
    list[str] | None,
    typer.Argument(metavar="TASK", help="Ids, steps, globs or ranges: events/17 flow 'events/*/3' 10-20"),
]
Names = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="GLOB", help="Only outputs of this name or path. May be repeated."),
]
SetAside = Annotated[
    bool, typer.Option("--set-aside", help="Move old results without a record away, and compute them again.")
]
Pilot = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Only the first N missing events of each sample and window."),
]
Storage = Annotated[
    str | None, typer.Option(metavar="URL", help="Work on this storage, with no campaign file.")
]
Manifest = Annotated[
    str | None, typer.Option(metavar="URL", help="With --storage: where the records lie, if elsewhere.")
]
Connections = Annotated[
    int | None, typer.Option(min=1, max=256, metavar="N", help="Storage calls at once. Default: [transfer].")
]
File = Annotated[Path, typer.Option("-c", "--campaign", metavar="FILE", help="The campaign file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

Command = Callable[..., Result]


def command(*, storage: bool = False, connections: bool = False) -> Callable[[Command], Callable[..., None]]:
    """Give a command -c, --json and the options that are asked for. Its first argument is their `Context`.

    The command says its text, and returns its result, which sets the exit status. With --json the text is
    dropped and the result printed, unless the command has the parameter `as_json` and so prints for itself.
    """
    shared: dict[str, tuple[object, object]] = {"file": (File, DEFAULT_FILE)}
    if storage:
        shared |= {"storage": (Storage, None), "manifest": (Manifest, None)}
    if storage or connections:
        shared["connections"] = (Connections, None)

    def decorate(function: Command) -> Callable[..., None]:
        _, *own = inspect.signature(function).parameters.values()
        prints_json = any(one.name == "as_json" for one in own)

        @functools.wraps(function)
        def wrapper(**arguments: Any) -> None:
            as_json = arguments["as_json"] if prints_json else arguments.pop("as_json")
            context = Context(
                **{name: arguments.pop(name) for name in shared},
                progress=progress_bar,
                tell=terminal.tell,
                say=terminal.tell if as_json else terminal.say,
                ask=terminal.ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None,
            )
            replaced = as_json and not prints_json
            with redirect_stdout(None) if replaced else nullcontext():
                result = function(context, **arguments)
            if replaced:
                terminal.say(json_line(result.to_json()))
            raise typer.Exit(result.exit_status)

        added = shared if prints_json else shared | {"as_json": (AsJson, False)}
        vars(wrapper)["__signature__"] = inspect.Signature(
            [*own, *(keyword(name, *added[name]) for name in added)]
        )
        return wrapper

    return decorate


def keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
