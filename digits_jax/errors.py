"""The errors that a user can cause, and helpers that write their messages.

Each message names the cause and the fix. The command line prints these errors as one short
message. Any other exception is a bug, and is shown with its traceback.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

_MAX_REASON_LENGTH = 500  # In characters. A library's message may quote much of a bad file.


class DigitsError(Exception):
    """The base class of every error that the command line shows without a traceback."""


class ConfigError(DigitsError):
    """The name of a config, one of its fields or a field's value is wrong."""


class DataError(DigitsError):
    """Data is missing, can't be read, or is not what it should be."""


class RunFolderError(DigitsError):
    """The folder in which a training run is saved can't be written or read."""


class DivergedError(DigitsError):
    """Training diverged: the loss grew out of control, or stopped being a finite number."""


class NothingLearnedError(DigitsError):
    """A run ended no better than guessing. All of its files were still written."""


class LostProcessError(DigitsError):
    """A run was shared among several processes, and one of the others has stopped."""


class MissingExtraError(DigitsError, ImportError):
    """An optional library isn't installed."""


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Suggest a correction for a name that may have been mistyped.

    Args:
        name: The name that the user gave.
        known: The names that exist.

    Returns:
        A sentence such as " Did you mean mnist?", or "" if no known name is close. It starts with
        a space, so that it can follow another sentence.
    """
    matches = get_close_matches(name, list(known), n=1)
    if not matches:
        return ""
    return f" Did you mean {matches[0]}?"


def list_names(names: Sequence[str], most: int) -> str:
    """List the first few of some names, for a message.

    Args:
        names: The names.
        most: The largest number of them to show.

    Returns:
        The names with commas between, and "..." at the end if any were left out.
    """
    shown = list(names[:most])
    if len(names) > most:
        shown.append("...")
    return ", ".join(shown)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Say what to install if an import in a `with` block fails.

    Args:
        extra: The group of optional libraries that the block imports from, such as "onnx". Pip
            calls such a group an "extra", and pyproject.toml lists them.

    Raises:
        MissingExtraError: A module was not found.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {error.name}. Install it with: pip install "digits-jax[{extra}]"'
        ) from error


@contextmanager
def explain_read_errors(what: object) -> Iterator[None]:
    """Turn any exception in a `with` block that reads data into an error that names the data.

    Libraries raise many kinds of exception on a damaged file, and few of them say which file.

    Args:
        what: What the block reads, usually a path. It is shown in the message.

    Raises:
        DataError: The block raised an exception.
    """
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        message = str(error) or type(error).__name__
        # The message may quote bytes from the file, which could garble a terminal.
        reason = "".join(character if character.isprintable() else " " for character in message)
        raise DataError(f"Can't read {what}: {reason[:_MAX_REASON_LENGTH]}") from error
