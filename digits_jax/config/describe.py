"""Explaining a config to its user: each field's value, meaning and allowed values."""

import textwrap
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, flatten
from digits_jax.config.fields import FIELDS
from digits_jax.config.unused_fields import unused_fields

_LINE_WIDTH = 80
_INDENT = "    "


class FieldDescription(NamedTuple):
    """What there is to know about one field of a config.

    Attributes:
        value: Its value in that config.
        meaning: What it means, in a sentence or two.
        allowed: The values that it may take, in words.
    """

    value: Any
    meaning: str
    allowed: str


class ConfigDescription(dict[str, FieldDescription]):
    """A dict of descriptions by dotted name, which prints as a paragraph for each field."""

    def __repr__(self) -> str:
        """Give the text that `digits-jax config` prints."""
        paragraphs = []
        for name, field in self.items():
            lines = [
                f"{name} = {field.value!r}",
                _wrap(field.meaning),
                _wrap(f"Allowed: {field.allowed}."),
            ]
            paragraphs.append("\n".join(lines))
        return "\n\n".join(paragraphs)


def describe_config(config: ConfigDict | None = None) -> ConfigDescription:
    """Describe each field that applies to a config.

    Args:
        config: A config, as `load_config` gives. Fields that have no effect in it are left out,
            and a user's own fields are included. Without one, every field is described, with its
            default as its value.

    Returns:
        A dict from each dotted name to the field's `value`, `meaning` and `allowed` values.

    Example:
        >>> describe_config(load_config("mnist_knn"))["model.k"].value
        3
    """
    if config is None:
        values = flatten(default_config())
    else:
        unused = unused_fields(config)
        values = {name: value for name, value in flatten(config).items() if name not in unused}

    # A ConfigDict sorts its fields by name. `FIELDS` has them in a better order for reading.
    names = [name for name in FIELDS if name in values]
    names += [name for name in values if name not in FIELDS]
    # A user's own field follows the other fields of its section.
    sections = [name.partition(".")[0] for name in names]
    names.sort(key=lambda name: sections.index(name.partition(".")[0]))

    description = ConfigDescription()
    for name in names:
        if name in FIELDS:
            field = FIELDS[name]
            description[name] = FieldDescription(values[name], field.help, field.rule.describe())
        else:
            description[name] = _describe_own_field(values[name])
    return description


def _describe_own_field(value: Any) -> FieldDescription:
    """Describe a field that a user added, of which we know only the value."""
    allowed = "any value" if value is None else f"any value of the type {type(value).__name__}"
    return FieldDescription(value, "This is a field of your own, for your own code.", allowed)


def _wrap(text: str) -> str:
    """Break text into indented lines that fit a terminal."""
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)
