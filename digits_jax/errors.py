"""The errors that a user can cause. Each message names the cause and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DigitsError(Exception):
    """The base of every error that the command line shows without a traceback."""


class ConfigError(DigitsError):
    """A recipe, a field or a value is wrong."""


class DataError(DigitsError):
    """Data is missing, unreadable or not what it should be."""


class RunFolderError(DigitsError):
    """A run folder can't be written or read."""


class DivergedError(DigitsError):
    """Training blew up."""


class NothingLearnedError(DigitsError):
    """A run ended no better than guessing. Its folder is complete."""


class LostProcessError(DigitsError):
    """One of a run's several processes has ended."""


class MissingExtraError(DigitsError, ImportError):
    """An optional library isn't installed."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or nothing."""
    return "".join(f" Did you mean {close}?" for close in get_close_matches(name, list(known), n=1))


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {error.name}. Install it with: pip install "digits-jax[{extra}]"'
        ) from error


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Turn whatever a library raises on bad data into an error that names it."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        reason = "".join(c if c.isprintable() else " " for c in str(error) or type(error).__name__)
        raise DataError(f"Can't read {what}: {reason[:500]}") from error
