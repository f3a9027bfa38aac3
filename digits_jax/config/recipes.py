"""Finding a recipe by name or path, and overriding its fields."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, flatten, section_and_field, validate
from digits_jax.config.fields import FIELDS
from digits_jax.errors import ConfigError, suggestion

_DATA_FIELDS = tuple(name for name in FIELDS if name.startswith("data."))
# The fields that say how a source is stored.
READING_FIELDS = (
    "data.label",
    "data.images",
    "data.image_shape",
    "data.picture_size",
    "data.value_range",
    "data.pixel_order",
    "data.label_coding",
)


def data_config(
    source: str, overrides: Mapping[str, Any], allowed: Sequence[str] = _DATA_FIELDS
) -> ConfigDict:
    """`config.data` alone, for a command that trains nothing and takes only `allowed` fields."""
    config = overridden(default_config(), {"data.source": source, **overrides})
    if others := [name for name in overrides if name not in allowed]:
        raise ConfigError(
            f"config.{others[0]} would have no effect. Only fields of config.data apply here:"
            f" {', '.join(name.removeprefix('data.') for name in allowed)}."
        )
    return config.data


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """`config` itself, changed and validated."""
    fields = flatten(config)
    for name, value in overrides.items():
        if name not in fields:
            raise ConfigError(f"There is no field config.{name}.{_nearest_field(name, fields)}")
        try:
            section, field = section_and_field(config, name)
            value = value.item() if isinstance(value, np.generic) else value
            value = tuple(value) if isinstance(value, list) else value
            parsed = _parse(value, fields[name]) if isinstance(value, str) else value
            section[field] = parsed
        except (ValueError, TypeError, KeyError):
            raise ConfigError(
                f"config.{name} takes a value like {fields[name]!r}, not {value!r}."
            ) from None
    validate(config)
    return config


def parse_overrides(flags: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """The fields and values of `--config.FIELD=VALUE` and `--config.FIELD VALUE`, and the rest."""
    overrides, others, words = {}, [], iter(flags)
    for flag in words:
        name, equals, value = flag.partition("=")
        if name.startswith("--config."):
            overrides[name.removeprefix("--config.")] = value if equals else next(words, "")
        else:
            others.append(flag)
    return overrides, others


def bundled_recipes() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package. A checkout has it next door.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def find_recipe(recipe: str | Path) -> Path:
    bundled, path = bundled_recipes(), Path(recipe).expanduser()
    if recipe in bundled:
        return bundled[str(recipe)]
    if path.is_file():
        return path
    raise ConfigError(
        f"There is no recipe or file '{recipe}'.{suggestion(path.stem, bundled)}"
        f" The recipes are {', '.join(bundled)}."
    )


def _nearest_field(name: str, fields: Iterable[str]) -> str:
    """A field is as often put in the wrong section as it is misspelt."""
    by_leaf = {field.rpartition(".")[2]: field for field in fields}
    if close := difflib.get_close_matches(name.rpartition(".")[2], by_leaf, n=1, cutoff=0.85):
        return f" Did you mean {by_leaf[close[0]]}?"
    return suggestion(name, fields)


def _parse(text: str, like: Any) -> Any:
    if isinstance(like, bool):
        return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
    if isinstance(like, tuple | list):
        items = text.strip("()[]").replace(",", " ").split()
        return tuple(int(item) if item.lstrip("-").isdigit() else float(item) for item in items)
    return type(like)(text)
