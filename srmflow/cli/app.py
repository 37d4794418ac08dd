"""The `srmflow` command: which commands there are, and how an error or a signal ends it."""

import functools
import gc
import inspect
import re
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from srmflow.cli import options, terminal
from srmflow.errors import SrmflowError
from srmflow.operations.context import show_storage_calls
from srmflow.version import __version__

GROUPS = {
    "Start": ("init", "check", "schema"),
    "Run": ("run", "submit", "plan", "renew", "cancel"),
    "See how it goes": ("status", "why", "logs", "shell", "report"),
    "Use the results": ("fetch", "urls", "export", "trace", "audit"),
    "Change what counts": ("diff", "accept", "redo", "exclude", "adopt"),
    "Free space, or move": ("drop", "clean", "undescribe", "copy"),
    "Keep your own submit file": ("wrap", "bundle", "missing"),
}
"""The commands by what people want, as `--help` shows them."""
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
"""Each is the function of that name in the module of that name."""

_Verbose = Annotated[bool, typer.Option("-v", "--verbose", help="Show each storage call.")]
# The worker has a parser of its own, since it also runs where there is no typer.
_RAW = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each command with its whole first sentence, which typer would cut short."""
        width = max(map(len, COMMANDS))
        for title, names in GROUPS.items():
            sentences = (re.split(r"(?<=\.)\s", self.commands[name].help or "")[0] for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:{width}}", text) for name, text in zip(names, sentences, strict=True)]
                )


def _version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"srmflow {__version__}")
        raise typer.Exit


def _verbose(wanted: bool) -> None:
    if wanted:
        show_storage_calls()


def _srmflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    verbose: _Verbose = False,
) -> None:
    """Run thousands of batch jobs, keep their results on grid storage, and know which are done.

    \b
    srmflow init            write a starter campaign
    srmflow run             run it here
    srmflow submit --wait   or run what is missing on your cluster
    srmflow audit           prove that the storage holds it
    """
    _verbose(verbose)


def _with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """So that `-v` may follow the command's name too."""

    @functools.wraps(command)
    def extended(verbose: bool, **arguments: object) -> None:
        _verbose(verbose)
        command(**arguments)

    parameters = [
        *inspect.signature(command).parameters.values(),
        options.keyword("verbose", _Verbose, False),
    ]
    vars(extended)["__signature__"] = inspect.Signature(parameters)
    return extended


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_GroupedHelp,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_srmflow)
    for name in names:
        command = getattr(import_module(f"srmflow.cli.commands.{name}"), name)
        if name == "wrap":
            app.command(context_settings=_RAW)(command)
        else:
            app.command()(_with_verbose(command))
    return app


def main() -> None:
    gc.set_threshold(200_000)  # a plan makes millions of objects, and no cycles
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build(asked or COMMANDS)(prog_name="srmflow")
    except SrmflowError as error:
        terminal.tell(f"srmflow: {error.message}\n{error.remedy}".rstrip())
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # spares the collections at exit
