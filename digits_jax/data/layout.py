"""How a model's training data was stored, so that more data of that kind is read the same way."""

from typing import NamedTuple

from digits_jax.data.ranges import Range


class FileLayout(NamedTuple):
    """The fields of `config.data` that were needed to read it, and what was found without them."""

    label: str = ""
    images: str = ""
    image_shape: tuple[int, ...] = ()
    value_range: Range = ()
    pixel_order: str = "auto"
    label_coding: str = "auto"
    found_range: Range = ()  # Empty for a model from before format 4.
    transposed_shape: tuple[int, ...] = ()  # Arrays whose images have this shape are transposed.
