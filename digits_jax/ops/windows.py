"""The geometry that convolution and pooling share."""

from collections.abc import Sequence

from jax import lax

Pair = tuple[int, int]
Padding = str | Sequence[Pair]


def explicit_padding(
    padding: Padding, size: Sequence[int], window: Sequence[int], strides: Sequence[int]
) -> tuple[Pair, ...]:
    """`"SAME"`, `"VALID"` or pairs, as one (before, after) pair an axis."""
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(size, window, strides, padding)
    return tuple((int(before), int(after)) for before, after in padding)
