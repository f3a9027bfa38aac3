"""The values that a sweep tries."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from digits_jax.errors import ConfigError

MAX_RUNS = 10_000


class Range(NamedTuple):
    """For a random search. It gives whole numbers for a field that takes them."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Sequence[Any] | Range]


def parse_values(text: str) -> Sequence[str] | Range:
    """`a,b,c`, with any list in brackets, or a range: `low:high` or `low:high:log`."""
    number = r"(-?[\d.]+(?:e-?\d+)?)"
    if found := re.fullmatch(rf"{number}:{number}(:log)?", text):
        try:
            return Range(float(found[1]), float(found[2]), bool(found[3]))
        except ValueError:
            raise ConfigError(f"{text} is not a range, such as 1e-4:1e-2:log.") from None
    return [value.strip() for value in re.findall(r"\s*[(\[].*?[)\]]|[^,]+", text)]


def points(space: Space, trials: int | None, fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The whole grid, or `trials` draws by the config's seed."""
    for name, values in space.items():
        if name == "seed":
            raise ConfigError(
                "No seed is chosen by a sweep. Use --seeds to run each trial on several."
            )
        if isinstance(values, str) or not len(values):
            raise ConfigError(f"config.{name} needs a list of values to try.")
        if isinstance(values, Range):
            if trials is None:
                raise ConfigError(f"A range, as for config.{name}, needs a number of --trials.")
            if values.low >= values.high or (values.log and values.low <= 0):
                raise ConfigError(f"The range of config.{name} must rise, and from above 0 if log.")
    grid = math.prod(math.inf if isinstance(v, Range) else len(v) for v in space.values())
    if not 0 < (count := min(grid, math.inf if trials is None else trials)) <= MAX_RUNS:
        raise ConfigError(f"A sweep takes 1 to {MAX_RUNS:,} trials, not {count:,}.")
    if count == grid:
        return [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    rng, drawn = np.random.default_rng(fields["seed"]), {}
    for _ in range(100 * int(count)):  # A small range of whole numbers may run out.
        point = {name: _draw(v, type(fields.get(name)) is int, rng) for name, v in space.items()}
        drawn[repr(point)] = point
        if len(drawn) == count:
            break
    return list(drawn.values())


def _draw(values: Sequence[Any] | Range, whole: bool, rng: np.random.Generator) -> Any:
    if not isinstance(values, Range):
        return values[int(rng.integers(len(values)))]
    ends = np.array([values.low, values.high + whole])
    value = math.exp(rng.uniform(*np.log(ends))) if values.log else rng.uniform(*ends)
    return math.floor(value) if whole else float(np.clip(float(f"{value:.3g}"), *ends))
