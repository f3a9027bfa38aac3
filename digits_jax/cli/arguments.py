"""Parsing a command line into a command, its flags and the config overrides.

In `digits-jax train --config=mnist_fast --config.train.epochs=2`, the command is `train`,
`--config` is one of its flags, and `--config.train.epochs=2` is an override. We build on absl-py,
the flag library that JAX projects commonly use, so `--flagfile` works as it does in those.
"""

import argparse
from types import ModuleType
from typing import Any

from absl import flags as absl_flags
from absl.flags import argparse_flags

from digits_jax.cli.commands import COMMANDS, import_command
from digits_jax.cli.override_flags import Overrides, extract_overrides
from digits_jax.errors import ConfigError

PROGRAM = "digits-jax"
# A command line that has one of these flags, but names no command, is taken as `train`.
_TRAIN_FLAGS = ("--config", "--workdir")
_MAX_FLAGFILE_DEPTH = 10


def parse_command_line(words: list[str]) -> tuple[ModuleType, argparse.Namespace, Overrides]:
    """Parse the words after `digits-jax`.

    Args:
        words: Those words.

    Returns:
        The command's module, the values of its flags, and the config overrides.

    Raises:
        ConfigError: A flag is unknown or repeated, or a flagfile can't be read.
        SystemExit: The words asked for help, or don't fit the command's usage.
    """
    words = _expand_flagfiles(words)
    has_train_flag = any(word.startswith(_TRAIN_FLAGS) for word in words)
    if has_train_flag and words[0].startswith("-"):
        words = ["train", *words]
    name = _parse_command_name(words[:1])
    command = COMMANDS[name]
    module = import_command(name)

    parser = _make_parser(f"{PROGRAM} {name}", command.summary)
    parser.register("action", None, _StoreOnce)  # This is for flags that name no other action.
    module.add_flags(parser)
    # This flag has been dealt with already. It is declared only to appear in the help.
    parser.add_argument("--flagfile", metavar="FILE", help="read more flags from this, one a line")

    overrides, other_words = extract_overrides(words[1:], takes_files=command.takes_files)
    if overrides and not command.takes_fields:
        parser.error("this command takes no config fields")
    flags, unknown = parser.parse_known_intermixed_args(other_words)
    if unknown:
        raise ConfigError(f"Unknown argument {unknown[0]}. Set a field with --config.FIELD=VALUE.")
    return module, flags, overrides


def _expand_flagfiles(words: list[str]) -> list[str]:
    """Replace each `--flagfile=FILE` by the lines of that file, which may name more such files."""
    try:
        for _ in range(_MAX_FLAGFILE_DEPTH):
            words = absl_flags.FlagValues().read_flags_from_files(words, force_gnu=True)
            words = _remove_byte_order_marks(words)  # This may uncover another `--flagfile`.
    except (absl_flags.Error, UnicodeDecodeError) as error:
        reason = str(error).removeprefix("ERROR:: Unable to open flagfile: ")
        raise ConfigError(
            f"Can't read the flagfile: {reason}. Give --flagfile a UTF-8 file with one flag a line."
        ) from error
    return words


def _remove_byte_order_marks(words: list[str]) -> list[str]:
    """Remove the invisible mark that Windows editors put before a file's first line.

    absl keeps it, and so doesn't notice if that line is blank or a comment.
    """
    cleaned = []
    for word in words:
        line = word.removeprefix("\ufeff")
        if line == word or (line and not line.startswith(("#", "//"))):
            cleaned.append(line)
    return cleaned


def _parse_command_name(first_word: list[str]) -> str:
    """Give the command that the first word names. If it names none, show the help or an error."""
    parser = _make_parser(PROGRAM, "Digit recognition in JAX.")
    parser.epilog = f"Run `{PROGRAM} COMMAND --help` to see a command's flags."
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    choices = parser.add_subparsers(
        dest="command", required=True, parser_class=argparse.ArgumentParser
    )
    for name, command in COMMANDS.items():
        choices.add_parser(name, help=command.summary)
    return parser.parse_args(first_word).command


def _make_parser(program: str, description: str) -> argparse.ArgumentParser:
    """Make a parser that leaves absl's global flags alone, since those belong to the process."""
    return argparse_flags.ArgumentParser(
        prog=program, description=description, allow_abbrev=False, inherited_absl_flags=None
    )


class _StoreOnce(argparse.Action):
    """Stores a flag's value, and refuses a second one, where argparse would keep the last."""

    def __call__(self, parser: Any, flags: Any, value: Any, flag: str | None = None) -> None:
        """Store `value` in `flags`. `flag` is the flag as typed, or None for a positional one."""
        first_values = vars(flags).setdefault("_first_values", {})
        if flag is not None:
            first_value = first_values.setdefault(self.dest, value)
            if first_value != value:
                raise ConfigError(
                    f"{flag} is given twice, as {first_value} and as {value}, and takes one value."
                    " Run the command once for each."
                )
        setattr(flags, self.dest, value)
