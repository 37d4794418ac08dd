"""The options that several commands share, and the decorator that adds them."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from srmflow.cli import terminal
from srmflow.operations.base import Context, Result, show_storage_calls
from srmflow.render.progress_bar import progress_bar
from srmflow.render.text import DEFAULT_FILE

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it. Otherwise only show what would be done.")]
Task = Annotated[str, typer.Argument(metavar="TASK", help="One task, such as events/17.")]
Tasks = Annotated[
    list[str] | None,
    typer.Argument(metavar="TASK", help="Ids, steps, globs or ranges: events/17 flow 'events/*/3' 10-20"),
]
Names = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="GLOB", help="Only outputs of this name or path. May be repeated."),
]
Code = Annotated[str, typer.Option(metavar="HASH", help="Only this version, as `diff` names it.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on record.")]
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
Verbose = Annotated[
    bool, typer.Option("-v", "--verbose", callback=show_storage_calls, help="Show each storage call.")
]

Command = Callable[..., Result]


def flag(*names: str, help: str) -> Any:
    """An option that is off unless it is given, and has no `--no-` twin."""
    return typer.Option(False, *names, help=help)


def command(*, storage: bool = False, connections: bool = False) -> Callable[[Command], Callable[..., None]]:
    """Give a command -c, --json, -v and the options asked for. Its first argument is their `Context`.

    The result that it returns is printed, and sets the exit status.
    """
    of_context: dict[str, tuple[object, object]] = {"file": (File, DEFAULT_FILE)}
    if storage:
        of_context |= {"storage": (Storage, None), "manifest": (Manifest, None)}
    if storage or connections:
        of_context["connections"] = (Connections, None)
    shared = of_context | {"as_json": (AsJson, False), "verbose": (Verbose, False)}

    def decorate(function: Command) -> Callable[..., None]:
        own = dict(inspect.signature(function).parameters)
        del own["context"]

        @functools.wraps(function)
        def wrapper(**arguments: Any) -> None:
            context = Context(
                **{name: arguments[name] for name in of_context},
                progress=progress_bar,
                tell=terminal.tell,
                say=terminal.tell if arguments["as_json"] else terminal.say,
                ask=terminal.ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None,
            )
            result = function(context, **{name: arguments[name] for name in own})
            terminal.show(result, arguments["as_json"])
            raise typer.Exit(result.exit_status)

        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for name, (annotation, default) in shared.items()
            if name not in own
        ]
        vars(wrapper)["__signature__"] = inspect.Signature([*own.values(), *added])  # typer reads this
        return wrapper

    return decorate
