"""Every config field: its default, its meaning and the values that it may take."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.fields import FIELDS
from digits_jax.errors import ConfigError


class Config(ConfigDict):
    """A ConfigDict that honours what its user sets over what a recipe set before.

    It also remembers the recipe's values, so that a change that would have no effect is refused.
    """

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self:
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
        super().__setstate__(state)
        _recipe_values(self).update(state.get("_recipe_values", {}))

    def _turn_off(self, name: str, off: Any) -> None:
        """A field that would overrule the user's is turned off, unless they have set that too."""
        if name in self and name not in _recipe_values(self):
            super().__setitem__(name, off)


def _recipe_values(section: ConfigDict) -> dict[str, Any]:
    """What each field that has been set held before. It is kept beside the fields, not in them."""
    return vars(section).setdefault("_recipe_values", {})


def default_config() -> ConfigDict:
    """A locked config with every default: assigning to a mistyped field is an error."""
    return nest({name: default for name, (default, _) in FIELDS.items()})


def nest(fields: Mapping[str, Any]) -> ConfigDict:
    """A locked config from dotted names and their values. None of them counts as changed."""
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


def replaced(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """A copy of `config` with the dotted `fields` set by the package, and so not as changes."""
    config = copy.deepcopy(config)
    for name, value in fields.items():
        section, field = section_and_field(config, name)
        ConfigDict.__setitem__(section, field, value)
    mark_unchanged(config, fields)
    return config


def mark_unchanged(config: ConfigDict, names: Iterable[str]) -> None:
    """Take the present values of the dotted `names` as the recipe's own."""
    for name in names:
        section, field = section_and_field(config, name)
        _recipe_values(section).pop(field, None)


def changed_fields(config: ConfigDict) -> list[str]:
    """The dotted names, in a config or one of its sections, that differ from the recipe's."""
    changed = []
    for name, value in flatten(config).items():
        section, field = section_and_field(config, name)
        if _recipe_values(section).get(field, value) != value:
            changed.append(name)
    return changed


def section_and_field(config: ConfigDict, name: str) -> tuple[ConfigDict, str]:
    """The section of `config` that holds the dotted field `name`, and the field's own name."""
    section, _, field = name.rpartition(".")
    return (config[section] if section else config), field


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Dotted names and their values."""

    def walk(section: ConfigDict, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in section.items():
            if isinstance(value, ConfigDict):
                yield from walk(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    return dict(walk(config, ""))


def validate(config: ConfigDict) -> None:
    values = flatten(config)
    for name, (_, rule) in FIELDS.items():
        if values.get(name) is None or not rule.holds(values[name]):
            raise ConfigError(f"config.{name} must be {rule.wording}, not {values.get(name)!r}.")
