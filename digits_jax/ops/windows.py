"""Types and padding for the operations that slide a window over images: convolution and pooling.

The stride is how many pixels the window moves at each step. Padding is a border that is added
around the image first. "VALID" adds none, and "SAME" adds enough that the output has one position
for every stride of the input.
"""

from collections.abc import Sequence

from jax import lax
from jaxtyping import Array, Float

Pair = tuple[int, int]
Padding = str | Sequence[Pair]

# A layer's inputs are called images even deep in a network, and its outputs are feature maps.
Images = Float[Array, "batch height width channels"]
FeatureMaps = Float[Array, "batch out_height out_width filters"]
# A convolution's weights: one small window of weights, called a filter, for each output channel.
Kernel = Float[Array, "rows columns channels filters"]


def resolve_padding(
    padding: Padding, size: Sequence[int], window: Sequence[int], strides: Sequence[int]
) -> tuple[Pair, ...]:
    """Turn any way of giving the padding into numbers of pixels.

    Args:
        padding: "SAME", "VALID", or a (before, after) pair for each axis.
        size: The image's height and width.
        window: The window's height and width.
        strides: The window's step down and across.

    Returns:
        The padding as `((top, bottom), (left, right))`.
    """
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(size, window, strides, padding)
    return tuple((int(before), int(after)) for before, after in padding)
