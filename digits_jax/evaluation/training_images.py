"""What a model remembers of the images that it was trained on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.duplicates import find_duplicates
from digits_jax.data.signatures import Signatures
from digits_jax.pictures.style import ImageStyle

SIGNATURES = "training_image_signatures"


class TrainingImages:
    """The look of a model's training images, and a way to recognise them again.

    Attributes:
        style: What the images look like, if that is known.
        arrays: What the model's file holds about them, by name. Under `SIGNATURES` is a short
            hash of each image, which its duplicates share.
    """

    def __init__(
        self, style: ImageStyle | None = None, arrays: dict[str, Any] | None = None
    ) -> None:
        self.style = style
        self.arrays = arrays or {}

    def find_style(self) -> ImageStyle | None:
        """Give the images' style, or None if it can't be found out."""
        return self.style

    def find_signatures(self) -> Signatures:
        """Give the images' signatures. There are none if they can't be found out."""
        return self.arrays[SIGNATURES]

    def find_duplicates(self, as_read: Split, restyled: Split) -> NDArray[np.bool_] | None:
        """Find the images of a split that the model was trained on.

        Args:
            as_read: The split as it was read from its source.
            restyled: The same split, as the model is shown it.

        Returns:
            A flag for each image, or None if that can't be found out.
        """
        return find_duplicates(restyled, self.arrays[SIGNATURES])
