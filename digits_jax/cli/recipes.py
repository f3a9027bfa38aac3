"""`digits-jax recipes`: list the bundled recipes, with their accuracy and rough time."""

from argparse import ArgumentParser, Namespace

from digits_jax.cli import terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.config.recipes import find_bundled_recipes, read_measurements, read_purpose
from digits_jax.experiments.load_config import load_config
from digits_jax.report.tables import Table

_HEADER = ("recipe", "data set", "purpose", "accuracy", "seeds", "time")
_NOT_MEASURED = ("-", "-", "-")
_LONGEST_IN_SECONDS = 100  # A longer time is shown in minutes.


def add_flags(parser: ArgumentParser) -> None:
    """Add a note to this command's help. It has no flags.

    Args:
        parser: The command's parser.
    """
    parser.epilog = "Train one with `digits-jax train --config=NAME`."


def run(flags: Namespace, overrides: Overrides) -> None:
    """Print a row for each recipe, and say how its figures were measured.

    Args:
        flags: Unused, since this command has no flags.
        overrides: Empty, since this command takes no config fields.
    """
    measurements = read_measurements()
    rows = []
    for name, path in find_bundled_recipes().items():
        source = load_config(name).data.source
        measured = measurements["recipes"].get(name)
        figures = _format_figures(**measured) if measured else _NOT_MEASURED
        rows.append((name, source, read_purpose(path), *figures))
    terminal.show(Table(_HEADER, rows), text_columns=3)
    terminal.show("\n".join(measurements["notes"]))


def _format_figures(accuracy: float, seeds: int, seconds: int) -> tuple[str, str, str]:
    """Write one recipe's measurements as the last three cells of its row."""
    time = f"{seconds} s" if seconds <= _LONGEST_IN_SECONDS else f"{seconds / 60:.0f} min"
    return f"{accuracy:.2%}", str(seeds), time
