"""Loading a config from a bundled recipe, a user's own file or a saved run."""

import inspect
import runpy
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, mark_unchanged
from digits_jax.config.overrides import apply_overrides
from digits_jax.config.recipes import Recipe, find_recipe
from digits_jax.config.unused_fields import unused_fields
from digits_jax.errors import ConfigError
from digits_jax.storage.config_file import read_config


def load_config(recipe: str | Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Load a config, and apply overrides to it.

    Args:
        recipe: A bundled recipe's name, the path of a Python file that defines `get_config()`, or
            the path of a run's config.json. `file.py:argument` calls `get_config("argument")`.
        overrides: New values by dotted name. Text is parsed as on the command line, and a name
            such as `model.filters[0]` changes one item of a list.

    Returns:
        A locked config, so that assigning to a mistyped field is an error.

    Raises:
        ConfigError: The recipe can't be found or run, or a field or a value is wrong.

    Example:
        >>> load_config("mnist_fast", {"train.epochs": 2}).train.epochs
        2.0
    """
    found = find_recipe(recipe)
    config = _read_saved_config(found) if found.path.suffix == ".json" else _run_recipe(found)
    config.lock()
    # What the file set for its own model is the starting point, and may go unused if an override
    # picks another model. A field that it set to no effect stays a change, which training refuses.
    used_fields = flatten(config).keys() - unused_fields(config).keys()
    mark_unchanged(config, used_fields)
    return apply_overrides(config, overrides or {})


def _read_saved_config(recipe: Recipe) -> ConfigDict:
    """Read the config.json of a run."""
    if recipe.argument is not None:
        raise ConfigError(f"{recipe.path} takes no argument. Leave out ':{recipe.argument}'.")
    with _reporting_errors_in(recipe.path):
        return read_config(recipe.path)


def _run_recipe(recipe: Recipe) -> ConfigDict:
    """Run a Python file, and return what its `get_config` gives."""
    with _reporting_errors_in(recipe.path):
        get_config = runpy.run_path(str(recipe.path)).get("get_config")
    config = None
    if callable(get_config):
        arguments = _fit_arguments(recipe, inspect.signature(get_config))
        with _reporting_errors_in(recipe.path):
            config = get_config(*arguments)
    if not isinstance(config, ConfigDict):
        raise ConfigError(f"{recipe.path} must define get_config(), which returns a ConfigDict.")
    return config


def _fit_arguments(recipe: Recipe, signature: inspect.Signature) -> list[str]:
    """Give the arguments for `get_config`, after checking that it takes that many."""
    arguments = [] if recipe.argument is None else [recipe.argument]
    try:
        signature.bind(*arguments)
    except TypeError:
        if not signature.parameters:
            advice = f"takes no argument. Leave out ':{recipe.argument}'."
        else:
            advice = f"must be called with one argument, given as in {recipe.path}:ARGUMENT."
        raise ConfigError(f"get_config() in {recipe.path} {advice}") from None
    return arguments


@contextmanager
def _reporting_errors_in(path: Path) -> Iterator[None]:
    """Turn any error in a `with` block into a one-line `ConfigError` that names the file's line."""
    try:
        yield
    except Exception as error:  # The file is the user's code, so it may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        # The text of a KeyError spells each line break as a backslash and an n.
        reason = " ".join(str(error).replace("\\n", " ").split())
        raise ConfigError(f"{place}: {type(error).__name__}: {reason}") from error
