"""Taking a small sample of a large array, without random numbers."""

import math
from typing import Any


def sample_evenly(rows: Any, most: int) -> Any:
    """Pick evenly spaced rows.

    Args:
        rows: An array, a list or a split. It must not be empty.
        most: The largest number of rows to pick.

    Returns:
        Every row if there are no more than `most`. Otherwise every second row, or every third, and
        so on, starting with the first.
    """
    return rows[:: math.ceil(len(rows) / most)]
