"""The `Config` class, and functions that build, copy and check a config.

A config is a `ConfigDict` from the ml-collections library: a dict whose items can be read and set
as attributes, as in `config.train.epochs`. Ours are locked, which means that setting a field that
doesn't exist is an error. To add a field of your own, set it inside `with config.unlocked():`.
"""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.fields import FIELDS
from digits_jax.errors import ConfigError


class Config(ConfigDict):
    """A `ConfigDict` that remembers which fields its user has set.

    A config gets its values in two stages. First a recipe sets some, and `load_config` takes those
    as the starting point. Then the user sets more, in Python or on the command line. Whenever a
    field is set, this class notes the value that the recipe gave it. The notes have two uses:

    1. A change that would have no effect can be refused. A recipe may leave `train.epochs` at any
       value for a KNN, but a user who sets it expects something to happen. See `unused_fields.py`.
    2. The user wins over the recipe. Some fields overrule others: if `model.k_search` lists any
       values, `model.k` is ignored. So setting `model.k` also turns the recipe's search off.
       If the user has set both fields, both stay as the user set them.

    Each section, such as `config.model`, is a `Config` too, and keeps the notes on its own fields.
    """

    def __setitem__(self, name: str, value: Any) -> None:
        """Set a field, and note the change. `config.name = value` comes here too."""
        if name not in self:  # A new field has no earlier value to note.
            super().__setitem__(name, value)
            return
        _recipe_values(self).setdefault(name, self[name])
        super().__setitem__(name, value)
        if name == "k":
            self._turn_off("k_search", ())
        elif name == "epochs" or (name == "steps_per_epoch" and value):
            self._turn_off("small_data_below", 0)
        elif name == "train_on_everything" and value:
            self._turn_off("validation_fraction", 0.0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Keep the notes when a config is copied or unpickled. `ConfigDict` would drop them."""
        super().__setstate__(state)
        _recipe_values(self).update(state.get("_recipe_values", {}))

    def _turn_off(self, name: str, off_value: Any) -> None:
        """Turn off a field that would overrule the user's, unless the user has set that one too."""
        if name in self and name not in _recipe_values(self):
            super().__setitem__(name, off_value)


def _recipe_values(section: ConfigDict) -> dict[str, Any]:
    """Give a section's notes: the recipe's value of each field that the user has set."""
    # An ordinary attribute of a ConfigDict would become a field, so this goes through `vars`.
    return vars(section).setdefault("_recipe_values", {})


def default_config() -> ConfigDict:
    """Make a config in which every field has its default.

    Returns:
        A locked config, so that assigning to a mistyped field is an error.
    """
    return nest({name: field.default for name, field in FIELDS.items()})


def nest(fields: Mapping[str, Any]) -> ConfigDict:
    """Build a config from dotted names. This is the reverse of `flatten`.

    Args:
        fields: Values by dotted name, such as `{"train.epochs": 5.0}`. Lists become tuples.

    Returns:
        A locked config, in which no field counts as changed by the user.
    """
    config = Config()
    for name, value in fields.items():
        *sections, field = name.split(".")
        parent = config
        for section in sections:
            if section not in parent:
                parent[section] = Config()
            parent = parent[section]
        parent[field] = tuple(value) if isinstance(value, list) else value
    return config.lock()


def flatten(config: ConfigDict) -> dict[str, Any]:
    """List the fields of a config.

    Args:
        config: A whole config, or one section of it.

    Returns:
        The values by dotted name, such as `{"train.epochs": 5.0}`.
    """
    fields = {}
    for name, value in config.items():
        if isinstance(value, ConfigDict):
            for inner_name, inner_value in flatten(value).items():
                fields[f"{name}.{inner_name}"] = inner_value
        else:
            fields[name] = value
    return fields


def locate_field(config: ConfigDict, name: str) -> tuple[ConfigDict, str]:
    """Find the section that holds a field.

    Args:
        config: A whole config, or one section of it.
        name: The field's dotted name, such as `train.epochs`.

    Returns:
        The section and the field's name within it, such as `config.train` and `"epochs"`.
    """
    section_name, _, field = name.rpartition(".")
    section = config[section_name] if section_name else config
    return section, field


def replace_fields(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """Copy a config, with some values that the package chose and the user didn't.

    Args:
        config: The config to copy. It is left as it is.
        fields: The new values, by dotted name.

    Returns:
        The copy. The new values don't count as the user's changes, and turn no other field off.
    """
    config = copy.deepcopy(config)
    for name, value in fields.items():
        section, field = locate_field(config, name)
        ConfigDict.__setitem__(section, field, value)  # This skips `Config.__setitem__`.
    mark_unchanged(config, fields)
    return config


def mark_unchanged(config: ConfigDict, names: Iterable[str]) -> None:
    """Take the present values of some fields as the recipe's, and not as the user's changes.

    Args:
        config: The config, whose notes are changed in place.
        names: The fields' dotted names.
    """
    for name in names:
        section, field = locate_field(config, name)
        _recipe_values(section).pop(field, None)


def find_changed_fields(config: ConfigDict) -> list[str]:
    """List the fields that the user has changed.

    Args:
        config: A whole config, or one section of it.

    Returns:
        The dotted names of the fields whose values differ from the recipe's.
    """
    changed = []
    for name, value in flatten(config).items():
        section, field = locate_field(config, name)
        recipe_value = _recipe_values(section).get(field, value)
        if recipe_value != value:
            changed.append(name)
    return changed


def validate(config: ConfigDict) -> None:
    """Check every built-in field against its rule. A user's own fields have no rules.

    Args:
        config: A whole config.

    Raises:
        ConfigError: A field is missing, or has a value that its rule doesn't allow.
    """
    values = flatten(config)
    for name, field in FIELDS.items():
        value = values.get(name)
        if value is None or not field.rule.allows(value):
            raise ConfigError(f"config.{name} must be {field.rule.describe()}, not {value!r}.")
