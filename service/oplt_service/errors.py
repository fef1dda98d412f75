"""What the service can refuse, beyond the library's errors."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from oplt import InputError, OpltError


class TooLargeError(InputError):
    """An input is past one of the size limits, which the message names."""

    code = "too_large"


class ExpiredError(InputError):
    """The input that a `prediction_id` stood for is not kept, or no longer."""

    code = "expired"


class UnknownModelError(OpltError):
    """No model of this name exists, or this replica was told not to serve it."""

    code = "unknown_model"


class BehindError(OpltError):
    """The learner is too far behind the log to take more feedback."""

    code = "behind"


class UnavailableError(OpltError):
    """The log, the store or a model cannot be used now; a retry may succeed."""

    code = "unavailable"


class SetupError(OpltError):
    """The service must not start as it is configured. Retrying will not help."""

    code = "invalid_setup"


class DamagedError(OpltError):
    """A stored file is missing, cut or corrupt. Reading it again will not help."""

    code = "damaged"


class NewerFormatError(OpltError):
    """A later release wrote this. It is no damage: nothing may skip, replace or delete it."""

    code = "newer_format"


class NeedsLearnerError(Exception):
    """A worker cannot answer this request, and passes it on. No caller sees it."""


def check_version(what: str, found: int, newest: int) -> None:
    """
    >>> check_version("the log", 2, 1)
    Traceback (most recent call last):
    oplt_service.errors.NewerFormatError: the log has format version 2, and this oplt reads \
up to 1; upgrade oplt
    """
    if found > newest:
        raise NewerFormatError(
            f"{what} has format version {found}, and this oplt reads up to {newest}; upgrade oplt"
        )


@contextmanager
def disk_errors() -> Iterator[None]:
    """For work in the data directory, on files or on a scratch database. A full disk may pass."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnavailableError(f"The data directory cannot be used: {cause}.") from None


def drop_frames(errors: Iterable[BaseException]) -> None:
    """For errors that are kept as values. A traceback leads back to whatever holds its error, and
    that cycle would keep a whole model in memory after it has been replaced."""
    for error in errors:
        error.__traceback__ = error.__context__ = error.__cause__ = None
