"""Turning the text that a user typed into the value of a config field.

The `config_flags` module of ml-collections does the parsing, so a value is written as in other
projects that use it. Lists of numbers are the exception. `config_flags` reads an empty list as
`('',)`, reads a mistyped number as text, and refuses numbers with only spaces between them.
"""

from collections.abc import Sequence
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_dict
from ml_collections.config_flags import config_flags

_BRACKETS = "()[]"


def parse_value(text: str, value_type: type) -> Any:
    """Parse text as `config_flags` would for a field of some type.

    Args:
        text: What the user typed, such as `0.5` or `false`.
        value_type: The field's type. A field that holds None takes any Python literal.

    Returns:
        The value.

    Raises:
        ValueError: The text is not a value of that type.
    """
    if value_type is type(None):
        value_type = object
    # `config_flags` works on a command line and a config, so we make one of each, with one field.
    # A `FlagValues` of our own leaves absl's global flags to the program that calls us.
    argv = ["digits-jax", f"--config.value={text}"]
    config = ConfigDict({"value": config_dict.placeholder(value_type)})
    flag_values = flags.FlagValues()
    try:
        config_flags.DEFINE_config_dict("config", config, flag_values=flag_values, sys_argv=argv)
        flag_values(argv)
    except config_flags.UnsupportedOperationError:  # A type that it doesn't know, such as `Path`.
        return value_type(text)
    except flags.IllegalFlagValueError as error:
        raise ValueError(str(error)) from error
    return config.value


def parse_list(text: str, present: Sequence[Any]) -> tuple[Any, ...]:
    """Parse the whole of a list field.

    Args:
        text: What the user typed, such as `512,128`, `(1, 2)`, `[64]`, or nothing for no items.
        present: The field's present items, which show whether it is a list of numbers.

    Returns:
        The new items.

    Raises:
        ValueError: The text is not such a list.
    """
    words = text.strip(_BRACKETS).replace(",", " ").split()
    if not words or _holds_only_numbers(present):
        return tuple(_parse_number(word) for word in words)
    return parse_value(text, tuple)


def parse_item(text: str, present: Any) -> Any:
    """Parse one item of a list field.

    Args:
        text: What the user typed.
        present: The item that it replaces, which shows its type.

    Returns:
        The new item. A list of numbers may mix whole numbers and fractions.

    Raises:
        ValueError: The text is not such an item.
    """
    if _holds_only_numbers([present]):
        return _parse_number(text)
    return parse_value(text, type(present))


def _holds_only_numbers(items: Sequence[Any]) -> bool:
    """Tell whether every item is a number. True and False don't count as numbers."""
    return all(isinstance(item, int | float) and not isinstance(item, bool) for item in items)


def _parse_number(text: str) -> int | float:
    """Parse a whole number as an int, and any other number as a float."""
    return int(text) if text.lstrip("-").isdigit() else float(text)
