"""Errors that name the key at fault and the fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from srmflow.errors import UsageError


@contextmanager
def at(key: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{key}: {error.message}", error.remedy) from None


def choices(word: str, known: Iterable[str]) -> str:
    known = list(known)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "Remove it."
