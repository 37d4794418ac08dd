"""The `srmflow` command: which commands there are, and how an error or a signal ends it."""

import gc
import re
import signal
import sys
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from srmflow.cli import options, terminal
from srmflow.cli.commands import changes, own_jobs, results, running, space, start, watching
from srmflow.errors import SrmflowError
from srmflow.version import __version__

GROUPS: dict[str, list[Callable[..., None]]] = {
    "Start": [start.init, start.check, start.schema],
    "Run": [running.run, running.submit, running.plan, running.renew, running.cancel],
    "See how it goes": [watching.status, watching.why, watching.logs, watching.shell, watching.report],
    "Use the results": [results.fetch, results.urls, results.export, results.trace, results.audit],
    "Change what counts": [changes.diff, changes.accept, changes.redo, changes.exclude, changes.adopt],
    "Free space, or move": [space.drop, space.clean, space.undescribe, space.copy],
    "Keep your own submit file": [own_jobs.wrap, own_jobs.bundle, own_jobs.missing],
}
"""The commands by what people want, as `--help` shows them."""
COMMANDS = {command.__name__: command for group in GROUPS.values() for command in group}

_UNPARSED = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each command with its whole first sentence, which typer would cut short."""
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            rows = [
                (f"{one.__name__:{width}}", re.split(r"(?<=\.)\s", one.__doc__ or "")[0]) for one in group
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


def _version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"srmflow {__version__}")
        raise typer.Exit


def _srmflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    verbose: options.Verbose = False,
) -> None:
    """Run thousands of batch jobs, keep their results on grid storage, and know which are done.

    \b
    srmflow init            write a starter campaign
    srmflow run             run it here
    srmflow submit --wait   or run what is missing on your cluster
    srmflow audit           prove that the storage holds it
    """


def build(names: Collection[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_GroupedHelp,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_srmflow)
    for name in names:
        app.command(context_settings=_UNPARSED if name == "wrap" else None)(COMMANDS[name])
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
