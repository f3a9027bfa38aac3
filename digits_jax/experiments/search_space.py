"""Choosing the settings that a sweep will try.

A sweep trains a model many times to find good values for some config fields. Its "search space"
gives each of those fields a list of values or a `Range`. A "trial" takes one value for each field.
A grid search tries every combination, and a random search tries some number of random ones.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from digits_jax.config.overrides import look_up
from digits_jax.errors import ConfigError

MAX_RUNS = 10_000

_MAX_DRAWS_PER_TRIAL = 100
_SIGNIFICANT_DIGITS = 3  # A random value is rounded, so that it is easy to read and to type again.

_NUMBER = r"-?[\d.]+(?:e-?\d+)?"
_RANGE_PATTERN = re.compile(rf"(?P<low>{_NUMBER}):(?P<high>{_NUMBER})(?P<log>:log)?")
# One value is either anything in round or square brackets, or the text up to the next comma.
_VALUE_PATTERN = re.compile(r"\s*[(\[].*?[)\]]|[^,]+")


class Range(NamedTuple):
    """A range that a random search draws from. A field of whole numbers gets whole numbers.

    Attributes:
        low: The smallest value.
        high: The largest value.
        log: Whether to draw evenly on a logarithmic scale, so that a value from 0.001 to 0.01 is
            as likely as one from 0.01 to 0.1. This suits a learning rate.
    """

    low: float
    high: float
    log: bool = False


# The values to try for each config field, by the field's dotted name.
Space = Mapping[str, Sequence[Any] | Range]


def parse_values(text: str) -> Sequence[str] | Range:
    """Parse the values of one field, as they are typed after `--vary FIELD=`.

    Args:
        text: Either a range, as `low:high` or `low:high:log`, or values with commas between them.
            A value that is itself a list goes in brackets, as in `[64],[128,32]`.

    Returns:
        The range, or each value's text.

    Raises:
        ConfigError: The text looks like a range, but its ends are not numbers.
    """
    match = _RANGE_PATTERN.fullmatch(text)
    if match is None:
        return [value.strip() for value in _VALUE_PATTERN.findall(text)]
    try:
        return Range(float(match["low"]), float(match["high"]), log=bool(match["log"]))
    except ValueError:
        raise ConfigError(f"{text} is not a range, such as 1e-4:1e-2:log.") from None


def choose_trials(
    space: Space, trials: int | None, fields: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Choose the values for each trial of a sweep.

    Args:
        space: The values to try for each field.
        trials: How many combinations to draw at random, or None to try them all.
        fields: The config's values by their dotted names. They give the seed of the random draws,
            and show which fields take whole numbers.

    Returns:
        A different combination for each trial, as a dictionary from a field's name to its value.
        There are fewer than `trials` if the space doesn't have that many.

    Raises:
        ConfigError: The space is invalid, or there would be no trials or too many.
    """
    for name, values in space.items():
        _check_values(name, values, is_random_search=trials is not None)
    combinations = _count_combinations(space)
    count = combinations if trials is None else min(combinations, trials)
    if not 0 < count <= MAX_RUNS:
        raise ConfigError(f"A sweep takes 1 to {MAX_RUNS:,} trials, not {count:,}.")
    if count == combinations:
        return [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    return _draw_trials(space, int(count), fields)


def _check_values(name: str, values: Sequence[Any] | Range, is_random_search: bool) -> None:
    """Raise `ConfigError` unless a sweep can try these values for the field `name`."""
    if name == "seed":
        raise ConfigError(
            "A sweep doesn't search for the best seed. Use --seeds to run each trial with several."
        )
    if name == "task":
        raise ConfigError(
            "A sweep can't vary config.task, since a reader's accuracy doesn't compare with a"
            " classifier's. Run a sweep for each."
        )
    if isinstance(values, str) or len(values) == 0:
        raise ConfigError(f"config.{name} needs a list of values to try.")
    if not isinstance(values, Range):
        return
    if not is_random_search:
        raise ConfigError(f"config.{name} has a range, so give the number of --trials to draw.")
    if values.low >= values.high or (values.log and values.low <= 0):
        raise ConfigError(
            f"The range of config.{name} must go from a lower number to a higher one. A log range"
            " must also start above 0."
        )


def _count_combinations(space: Space) -> float:
    """Count the combinations of values in a space. With a range, there are infinitely many."""
    if any(isinstance(values, Range) for values in space.values()):
        return math.inf
    return math.prod(len(values) for values in space.values())


def _draw_trials(space: Space, count: int, fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Draw up to `count` different combinations at random."""
    rng = np.random.default_rng(fields["seed"])
    trials_by_text = {}  # A combination that is drawn twice has the same text, and is kept once.
    # The draws are limited, because a small range of whole numbers may have too few values.
    for _ in range(_MAX_DRAWS_PER_TRIAL * count):
        trial = {}
        for name, values in space.items():
            is_integer = type(look_up(fields, name)) is int
            trial[name] = _draw_value(values, is_integer, rng)
        trials_by_text[repr(trial)] = trial
        if len(trials_by_text) == count:
            break
    return list(trials_by_text.values())


def _draw_value(values: Sequence[Any] | Range, is_integer: bool, rng: np.random.Generator) -> Any:
    """Draw one value at random from a list or a range."""
    if not isinstance(values, Range):
        return values[int(rng.integers(len(values)))]
    low = values.low
    # A whole number is rounded down, so the range is extended to give `high` its fair chance.
    high = values.high + 1 if is_integer else values.high
    if values.log:
        log_low, log_high = np.log([low, high])
        value = math.exp(rng.uniform(log_low, log_high))
    else:
        value = rng.uniform(low, high)
    if is_integer:
        return math.floor(value)
    rounded = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    return float(np.clip(rounded, low, high))  # Rounding may have left the range.
