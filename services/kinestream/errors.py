"""The errors that a user can put right. Their text says what was wrong, where, and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class KinestreamError(Exception):
    """Commands print these as one line, with no traceback."""


class InputError(KinestreamError, ValueError):
    """A file, record, recording or setting cannot be used."""


class MissingError(InputError):
    """There is no such example, fact or stream."""


class LibraryError(KinestreamError):
    """A library cannot be read or written."""


class BrokerError(KinestreamError):
    """Kafka cannot be reached or started, or its topics do not fit."""


class ForbiddenError(BrokerError):
    """Kafka's ACLs do not give this user a right that it needs."""


class CannotFireWarning(UserWarning):
    """Nothing could have been recognized in a recording, whatever it held."""


def explain(error: ValueError) -> str:
    """Describes an error in one line. For a pydantic error, that is its first fault and the field that has it."""
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors(include_url=False)[0]
    text = fault["msg"].removeprefix("Value error, ").replace("Invalid JSON", "not JSON")
    field = ".".join(map(str, fault["loc"]))
    return f"{field}: {text}" if field else text


@contextmanager
def error_context(subject: str) -> Iterator[None]:
    """Turns a ValueError into an InputError that names what was being read."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{subject}: {explain(error)}") from error
