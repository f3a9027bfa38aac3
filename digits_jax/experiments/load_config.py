"""Loading a config from a recipe, a user's file or a saved run."""

import runpy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, mark_unchanged
from digits_jax.config.recipes import find_recipe, overridden
from digits_jax.config.unused_fields import unused_fields
from digits_jax.errors import ConfigError
from digits_jax.storage.run_folder import read_config


def load_config(recipe: str | Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The locked config of a bundled recipe, or of a Python file that defines `get_config()`.

    A run's config.json serves too.
    `overrides` maps dotted fields to values. Text is parsed as on the command line.
    """
    config = _run(find_recipe(recipe)).lock()
    # What the file sets for its own model may go unused once an override picks another model.
    mark_unchanged(config, flatten(config).keys() - unused_fields(config).keys())
    return overridden(config, overrides or {})


def _run(path: Path) -> ConfigDict:
    try:
        if path.suffix == ".json":
            return read_config(path)
        config = runpy.run_path(str(path)).get("get_config", lambda: None)()
    except Exception as error:  # The file is the user's code, so anything may come out of it.
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f", line {f.lineno}" for f in frames if f.filename == str(path)][-1:])
        reason = " ".join(str(error).replace("\\n", " ").split())
        raise ConfigError(f"{path}{line}: {type(error).__name__}: {reason}") from error
    if not isinstance(config, ConfigDict):
        raise ConfigError(f"{path} must define get_config(), which returns a ConfigDict.")
    return config
