"""A record of how a model's training data was stored.

It is saved with the model, so that the user needn't describe the next file of the same kind again.
"""

from typing import NamedTuple

from digits_jax.data.ranges import Range


class FileLayout(NamedTuple):
    """How to read a file that is like a model's training data.

    The first six attributes are the fields of `config.data` of the same names. The last two were
    found from the data itself. All the names are part of the model file's format.

    Attributes:
        label: The column or key that holds the labels. It is empty if the user didn't name one.
        images: The key that holds the images. It is empty if the user didn't name one.
        image_shape: The shape of an image that is stored as one flat row, if the user gave it.
        value_range: The values of black and of white, if the user gave them.
        pixel_order: "rows" or "columns" if the user said in which order the pixels are stored, and
            otherwise "auto".
        label_coding: Which digit each label stands for, as conventions.py describes. It is "auto"
            if the user didn't say, and the labels were used as they are.
        found_range: The values of black and of white that the training images were scaled from. It
            is empty if the model's file doesn't record them.
        transposed_shape: An array whose images have this shape is taken to be transposed. It is
            empty if no array should be.
    """

    label: str = ""
    images: str = ""
    image_shape: tuple[int, ...] = ()
    value_range: Range = ()
    pixel_order: str = "auto"
    label_coding: str = "auto"
    found_range: Range = ()
    transposed_shape: tuple[int, ...] = ()
