"""Rules that say which values a config field may take. `fields.py` gives each field one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from digits_jax.config.registry import Registry

_INT32_LIMIT = 2**31  # JAX holds a whole number in 32 bits, one of which is the sign.


class Rule(NamedTuple):
    """The values that a field may take.

    Attributes:
        wording: Those values in words that complete the sentence "It must be ...".
        allows: A function that tells whether a value is one of them.
        registry: For a field that chooses something by name, where those names are kept.
    """

    wording: str
    allows: Callable[[Any], bool]
    registry: Registry | None = None

    def describe(self) -> str:
        """Give the allowed values in words, with every name that is registered by now."""
        if self.registry is None:
            return self.wording
        return f"one of {', '.join(self.registry.names)}, or {self.wording}"


def one_of(*names: str) -> Rule:
    """Make the rule for a field that has a fixed set of choices.

    Args:
        names: The choices.

    Returns:
        A rule that allows only those.
    """
    return Rule(f"one of {', '.join(names)}", lambda value: value in names)


def name_in(registry: Registry) -> Rule:
    """Make the rule for a field that chooses a built-in or a registered piece of code.

    Args:
        registry: The choices, to which a user's config file may add.

    Returns:
        A rule that allows the names that the registry has when the rule is checked.
    """
    wording = "a name that your config file registers"
    return Rule(wording, lambda value: value in registry.names, registry)


def whole_number_from(least: int) -> Rule:
    """Make the rule for a field that holds a whole number.

    Args:
        least: The smallest number allowed.

    Returns:
        A rule that allows `least` and every larger whole number that JAX can hold.
    """
    return Rule(
        f"a whole number from {least} to 2^31 - 1",
        lambda value: type(value) is int and least <= value < _INT32_LIMIT,
    )


def optional_sizes(fewest: int, most: int) -> Rule:
    """Make the rule for a field that holds a shape, or an empty list if none is given.

    Args:
        fewest: The length of the shorter shape that is allowed.
        most: The length of the longer one.

    Returns:
        A rule that allows those lengths, and no numbers at all.
    """
    return Rule(
        f"{fewest} or {most} whole numbers above 0, or an empty list",
        lambda sizes: len(sizes) in (0, fewest, most) and COUNTS.allows(sizes),
    )


def _is_finite(value: Any) -> bool:
    """Tell whether a value is a number, and neither infinite nor NaN."""
    return isinstance(value, int | float) and math.isfinite(value)


def _is_range(pair: Any) -> bool:
    """Tell whether a list holds two finite numbers, the lower first."""
    return len(pair) == 2 and all(map(_is_finite, pair)) and pair[0] < pair[1]


TEXT = Rule("some text", lambda value: isinstance(value, str) and value != "")
OPTIONAL_TEXT = Rule("text, which may be empty", lambda value: isinstance(value, str))
TRUE_OR_FALSE = Rule("true or false", lambda value: isinstance(value, bool))
COUNT = whole_number_from(1)
COUNT_OR_ZERO = whole_number_from(0)
COUNTS = Rule("a list of whole numbers above 0", lambda values: all(map(COUNT.allows, values)))
NUMBER = Rule("a finite number", _is_finite)
POSITIVE = Rule("a number above 0", lambda value: _is_finite(value) and value > 0)
NOT_NEGATIVE = Rule("0 or more", lambda value: _is_finite(value) and value >= 0)
FRACTION = Rule("at least 0 and below 1", lambda value: _is_finite(value) and 0 <= value < 1)
RANGE = Rule("two numbers, the lower first", _is_range)
OPTIONAL_RANGE = Rule(
    "two numbers, the lower first, or an empty list", lambda pair: not pair or _is_range(pair)
)
