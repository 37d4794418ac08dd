"""All that commands print. Answers go to standard output, and everything else to standard error."""

import os
import sys

from srmflow.errors import UsageError
from srmflow.operations.base import Result
from srmflow.render.text import json_line, plain


def write(text: str) -> None:
    try:
        print(plain(text), end="", flush=True)
    except BrokenPipeError:
        raise  # typer ends quietly
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit
        raise UsageError(f"cannot write the answer: {error.strerror}", "Send it elsewhere.") from None


def say(*lines: str) -> None:
    write("".join(f"{line}\n" for line in lines))


def tell(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr, flush=True)


def show(result: Result, as_json: bool) -> None:
    if text := json_line(result.to_json()) if as_json else str(result):
        say(text)
    tell(*result._hints)


def ask(question: str) -> str:
    print(plain(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
