"""The flags that override config fields, which come in four forms.

    --config.train.epochs=20
    --config.train.epochs 20
    --config.model.batch_norm      sets the field to true
    --noconfig.model.batch_norm    sets it to false

They can't be declared in advance, since a user's config file may add fields. So, as the
`config_flags` module of ml-collections does, we declare an absl flag for each one that was typed.
Values stay text until the config is loaded and their types are known (see `config/overrides.py`).
"""

from absl import flags

from digits_jax.config.fields import FIELDS
from digits_jax.errors import ConfigError

# New values by key. A value is text, or True or False if the flag was given without one.
Overrides = dict[str, str | bool]

_PREFIX = "--config."
_FALSE_PREFIX = "--noconfig."
_END_OF_FLAGS = "--"
_BOOLEAN_WORDS = ("true", "false", "1", "0")


def extract_overrides(words: list[str], *, takes_files: bool) -> tuple[Overrides, list[str]]:
    """Take the overrides out of a command line.

    Args:
        words: The words after the command's name.
        takes_files: Whether the command has positional arguments, such as files to read.

    Returns:
        The overrides, and the other words. If a key is given twice, the last value counts.

    Raises:
        ConfigError: An override is written wrongly.
    """
    words = _attach_values(words, takes_files)
    flag_values = flags.FlagValues()
    has_value = _find_keys(words)
    try:
        for key in has_value:
            flag_values[f"config.{key}"] = _make_flag(key, has_value[key])
        # absl expects the program's name as the first word, and returns it too.
        _, *other_words = flag_values(["digits-jax", *words], known_only=True)
    except (flags.Error, ValueError) as error:
        raise ConfigError(f"{error}. Set a field with --config.FIELD=VALUE.") from error
    overrides = {key: getattr(flag_values, f"config.{key}") for key in has_value}
    return overrides, other_words


def format_overrides(overrides: Overrides) -> list[str]:
    """Write overrides as flags again.

    Args:
        overrides: What `extract_overrides` gave.

    Returns:
        Flags that have the same effect.
    """
    return [f"{_PREFIX}{key}={value}" for key, value in overrides.items()]


def _attach_values(words: list[str], takes_files: bool) -> list[str]:
    """Rewrite each `--config.KEY VALUE` as `--config.KEY=VALUE`."""
    # Left to itself, absl would read `--config.model.batch_norm false` as true and a stray word.
    attached: list[str] = []
    for position, word in enumerate(words):
        if word == _END_OF_FLAGS:
            return attached + words[position:]
        if attached and _is_value_of(attached[-1], word, takes_files):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _is_value_of(previous: str, word: str, takes_files: bool) -> bool:
    """Tell whether a word is the value of an override that comes just before it."""
    if not previous.startswith(_PREFIX) or "=" in previous:
        return False
    if word.startswith("--") or word == "-h":  # Another dash may start a negative number.
        return False
    field = FIELDS.get(previous.removeprefix(_PREFIX))
    if takes_files and field is not None and isinstance(field.default, bool):
        return word.lower() in _BOOLEAN_WORDS
    return True


def _find_keys(words: list[str]) -> dict[str, bool]:
    """Give the key of each override, in order of last use, and whether it came with a value."""
    has_value: dict[str, bool] = {}
    for word in words:
        if word == _END_OF_FLAGS:
            break
        if word.startswith((_PREFIX, _FALSE_PREFIX)):
            flag, equals, _ = word.partition("=")
            key = flag.partition(".")[2]
            has_value.pop(key, None)
            has_value[key] = bool(equals)
    return has_value


def _make_flag(key: str, has_value: bool) -> flags.Flag:
    """Declare the absl flag for one override."""
    parser = flags.ArgumentParser() if has_value else flags.BooleanParser()
    # With `boolean`, absl accepts the flag without a value, and with `no` before its name.
    return flags.Flag(parser, None, f"config.{key}", default=None, help_string=None, boolean=True)
