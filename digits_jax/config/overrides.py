"""Applying overrides to a config.

An override is a key and a new value, such as `{"train.epochs": 20}`. The key is a field's dotted
name. It may end in an index, as in `model.filters[0]`, to change one item of a list. The command
line's `--config.KEY=VALUE` flags and Python's `overrides` arguments both end up here.
"""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, flatten, locate_field, validate
from digits_jax.config.fields import FIELDS
from digits_jax.config.parsing import parse_item, parse_list, parse_value
from digits_jax.errors import ConfigError, suggest_name

# The fields that say how a source is stored. They are needed only if the source leaves it unclear.
READING_FIELDS = (
    "data.label",
    "data.images",
    "data.image_shape",
    "data.picture_size",
    "data.value_range",
    "data.pixel_order",
    "data.label_coding",
)
_DATA_FIELDS = tuple(name for name in FIELDS if name.startswith("data."))
_KEY_WITH_INDEX = re.compile(r"(?P<name>.+)\[(?P<index>-?\d+)\]")
_NEARLY_THE_SAME = 0.85  # On difflib's scale, where 1 means that two names are equal.


def apply_overrides(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """Apply overrides to a config, in order, and check the result.

    Args:
        config: The config, which is changed in place.
        overrides: The new values by key. Text is parsed as on the command line.

    Returns:
        The same config.

    Raises:
        ConfigError: A field doesn't exist, or can't take its new value.
    """
    names = flatten(config).keys()
    for key, value in overrides.items():
        name, index = split_index(key)
        if name not in names:
            raise ConfigError(f"There is no field config.{name}.{_suggest_field(name, names)}")
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, list):
            value = tuple(value)
        if index is None:
            _set_field(config, name, value)
        else:
            _set_item(config, name, index, value)
    validate(config)
    return config


def make_data_config(
    source: str, overrides: Mapping[str, Any], allowed: Sequence[str] = _DATA_FIELDS
) -> ConfigDict:
    """Make the `data` section alone, for a command that reads data but trains nothing.

    Args:
        source: The value for `data.source`.
        overrides: The user's overrides.
        allowed: The dotted names of the fields that the command uses.

    Returns:
        `config.data`, with the defaults and the overrides.

    Raises:
        ConfigError: An override is wrong, or is for a field that the command doesn't use.
    """
    config = apply_overrides(default_config(), {"data.source": source, **overrides})
    for key in overrides:
        name, _ = split_index(key)
        if name not in allowed:
            choices = ", ".join(each.removeprefix("data.") for each in allowed)
            raise ConfigError(
                f"config.{name} would have no effect. Only fields of config.data apply here:"
                f" {choices}."
            )
    return config.data


def split_index(key: str) -> tuple[str, int | None]:
    """Split an override's key into its two parts.

    Args:
        key: A key such as `model.filters[0]` or `train.epochs`.

    Returns:
        The field's dotted name, and the index or None.
    """
    match = _KEY_WITH_INDEX.fullmatch(key)
    if match is None:
        return key, None
    return match["name"], int(match["index"])


def look_up(fields: Mapping[str, Any], key: str) -> Any:
    """Find the value that an override's key refers to.

    Args:
        fields: A config's fields, by dotted name.
        key: A key such as `model.filters[0]` or `train.epochs`.

    Returns:
        The field's value, or that of its item. It is None if there is no such field or item.
    """
    name, index = split_index(key)
    try:
        return fields[name] if index is None else fields[name][index]
    except (LookupError, TypeError):
        return None


def _set_field(config: ConfigDict, name: str, value: Any) -> None:
    """Give a whole field a new value, which is parsed first if it is text."""
    section, field = locate_field(config, name)
    present = section[field]
    _refuse_stray_boolean(name, present, value)
    try:
        if not isinstance(value, str):
            section[field] = value
        elif isinstance(present, tuple | list):
            section[field] = parse_list(value, present)
        else:
            section[field] = parse_value(value, section.get_type(field))
    except (ValueError, TypeError):
        raise _wrong_value(name, present, value) from None


def _set_item(config: ConfigDict, name: str, index: int, value: Any) -> None:
    """Give one item of a list field a new value, which is parsed first if it is text."""
    section, field = locate_field(config, name)
    present = section[field]
    key = f"{name}[{index}]"
    if not isinstance(present, tuple | list):
        raise ConfigError(f"There is no config.{key}, since config.{name} is not a list.")
    if not -len(present) <= index < len(present):
        raise ConfigError(
            f"There is no config.{key}, since config.{name} is {present!r} and its items are"
            " counted from 0. To change its length, set the whole list."
        )
    _refuse_stray_boolean(key, present[index], value)
    items = list(present)
    try:
        items[index] = parse_item(value, present[index]) if isinstance(value, str) else value
    except (ValueError, TypeError):
        raise _wrong_value(key, present[index], value) from None
    section[field] = tuple(items)


def _refuse_stray_boolean(key: str, present: Any, value: Any) -> None:
    """Refuse True or False for a field of another type, where Python might take it as 1 or 0."""
    if isinstance(value, bool) and not isinstance(present, bool | None):
        raise ConfigError(
            f"config.{key} takes a value like {present!r}, not true or false."
            f" Give it one, as in --config.{key}=VALUE."
        )


def _wrong_value(key: str, present: Any, value: Any) -> ConfigError:
    """Make the error for a value of the wrong type."""
    message = f"config.{key} takes a value like {present!r}, not {value!r}."
    if type(present) is int and split_index(key)[0] not in FIELDS:
        message += f" To allow fractions, write {present}.0 where your config file adds the field."
    return ConfigError(message)


def _suggest_field(name: str, known: Collection[str]) -> str:
    """Give a sentence that offers the field that was probably meant, or nothing."""
    # A field is put in the wrong section as often as it is misspelt, so first ignore the sections.
    by_last_part = {field.rpartition(".")[2]: field for field in known}
    last_part = name.rpartition(".")[2]
    close = difflib.get_close_matches(last_part, by_last_part, n=1, cutoff=_NEARLY_THE_SAME)
    if close:
        return f" Did you mean {by_last_part[close[0]]}?"
    return suggest_name(name, known)
