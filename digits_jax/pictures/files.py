"""The picture files that some images were decoded from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PictureFiles(NamedTuple):
    """The pictures that a split's images were decoded from, and resized if need be."""

    sources: NDArray[np.object_]  # Each is a file's path, or its content if it is in a table.
    sizes: NDArray[np.int32]  # The width and height of each.

    def select(self, rows: NDArray[np.integer] | slice) -> "PictureFiles":
        """Those in `rows`."""
        return PictureFiles(self.sources[rows], self.sizes[rows])

    @staticmethod
    def joined(parts: Sequence["PictureFiles | None"]) -> "PictureFiles | None":
        """All of them, one part after another. It is None if any part came from no pictures."""
        given = [part for part in parts if part]
        if len(given) < len(parts):
            return None
        return PictureFiles(*map(np.concatenate, zip(*given, strict=True)))
