"""A record of the picture files that some images were decoded from.

A data set holds its pictures as small images, all of one size. To search a picture for digits,
`restyle.py` needs it at its full size, so the data set also records where each came from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PictureFiles(NamedTuple):
    """The picture behind each of some images, in the same order as the images.

    Attributes:
        sources: Each file's path, or the file's content if it is stored in a table.
        sizes: Each picture's width and height before it was resized, of shape (pictures, 2).
    """

    sources: NDArray[np.object_]
    sizes: NDArray[np.int32]

    def select(self, rows: NDArray[np.integer] | slice) -> "PictureFiles":
        """Pick some of the pictures.

        Args:
            rows: The positions of the pictures to keep.

        Returns:
            The record of those pictures.
        """
        return PictureFiles(self.sources[rows], self.sizes[rows])

    @staticmethod
    def concatenate(parts: Sequence["PictureFiles | None"]) -> "PictureFiles | None":
        """Concatenate the records of several groups of images.

        Args:
            parts: Each group's record, or None for a group that did not come from pictures.

        Returns:
            One record of all the pictures in order, or None if any part is None.
        """
        records = [part for part in parts if part is not None]
        if len(records) < len(parts):
            return None
        sources = np.concatenate([record.sources for record in records])
        sizes = np.concatenate([record.sizes for record in records])
        return PictureFiles(sources, sizes)
