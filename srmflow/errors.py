"""The errors that srmflow reports to its user, each with the exit status of a command."""

from __future__ import annotations

from collections.abc import Sequence


def first_few(names: Sequence[str], limit: int = 8) -> str:
    """For a message, such as `a, b and 3 more`."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


class SrmflowError(Exception):
    """The root of all errors. `message` says what happened and `remedy` what to do about it."""

    exit_status = 3

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy


class UsageError(SrmflowError):
    """Bad arguments or a bad campaign file."""

    exit_status = 2


class SchedulerError(SrmflowError):
    """The scheduler could not answer, or refused."""
