"""Finding recipes, and reading what is known about the bundled ones.

A recipe is a Python file whose `get_config()` returns a config. The bundled recipes are the files
in `configs/`, which can be named without their folder and suffix, as in `mnist_fast`.
"""

import ast
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from digits_jax.errors import ConfigError, suggest_name


class Recipe(NamedTuple):
    """A config file, with any argument that the user gave for it.

    Attributes:
        path: The file.
        argument: The text after the colon in `file.py:argument`, or None if there was none.
    """

    path: Path
    argument: str | None


def find_bundled_recipes() -> dict[str, Path]:
    """Give the file of each recipe that comes with the package, by the recipe's name."""
    return {path.stem: path for path in sorted(_find_configs_folder().glob("*.py"))}


def find_recipe(recipe: str | Path) -> Recipe:
    """Find the file that a user means.

    Args:
        recipe: A bundled recipe's name or a file's path. `:argument` may follow either.

    Returns:
        The file and the argument.

    Raises:
        ConfigError: There is no such recipe or file.
    """
    text = str(recipe)
    bundled = find_bundled_recipes()
    for name, argument in _split_at_each_colon(text):
        if name in bundled:
            return Recipe(bundled[name], argument)
        path = Path(name).expanduser()
        if os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` raises an error for a long name.)
            return Recipe(path, argument)
    typed_name = Path(text).stem.partition(":")[0]
    raise ConfigError(
        f"There is no recipe or file '{text}'.{suggest_name(typed_name, bundled)}"
        f" The recipes are {', '.join(bundled)}."
    )


def read_purpose(path: Path) -> str:
    """Read what a recipe is for, without running it.

    Args:
        path: The recipe's file.

    Returns:
        The first line of its docstring, or nothing if it has none.
    """
    docstring = ast.get_docstring(ast.parse(path.read_bytes())) or ""
    return docstring.partition("\n")[0]


def read_measurements() -> dict[str, Any]:
    """Read the recorded accuracy and time of the bundled recipes.

    The figures are copied from the benchmarks' results, which an installed package lacks, and
    from the bundled models' results. A test checks that they agree.

    Returns:
        A dict. Its `recipes` has each recipe's `accuracy`, `seconds` and number of `seeds`, and
        its `notes` has sentences on how those were measured.
    """
    return json.loads((_find_configs_folder() / "measurements.json").read_bytes())


def _find_configs_folder() -> Path:
    """Find `configs/`, which is inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    inside = package / "configs"
    return inside if inside.is_dir() else package.parent / "configs"


def _split_at_each_colon(text: str) -> list[tuple[str, str | None]]:
    """List every way to read the text as a name and an argument, with the longest name first."""
    # A colon may also belong to the name, as in `C:\recipe.py`, or to the argument.
    splits: list[tuple[str, str | None]] = [(text, None)]
    for position in reversed(range(len(text))):
        if text[position] == ":":
            splits.append((text[:position], text[position + 1 :]))
    return splits
