"""The grid of images that the report, `inspect` and `predict --save-seen` share."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from digits_jax.report.image_grid import convert_to_rgb, make_image_grid


def test_each_image_is_in_the_corner_of_its_cell():
    long_row = np.array([1, 2, 3, 4]).reshape(2, 1, 2, 1)
    short_row = np.array([5, 6]).reshape(1, 2, 1, 1)
    grid = make_image_grid([long_row, short_row], cell_height=2, cell_width=3, background=9)
    assert grid.dtype == np.uint8
    expected = [
        [1, 2, 9, 3, 4, 9],
        [9, 9, 9, 9, 9, 9],
        [5, 9, 9, 9, 9, 9],
        [6, 9, 9, 9, 9, 9],
    ]
    for channel in range(3):
        assert_array_equal(grid[..., channel], expected)


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [
        ([7], [7, 7, 7]),
        ([7, 255], [7, 7, 7]),
        ([1, 2, 3], [1, 2, 3]),
        ([1, 2, 3, 255], [1, 2, 3]),
        ([-0.5, 2.0, 256.0], [0, 2, 255]),
    ],
)
def test_any_channels_become_red_green_and_blue(pixel, expected):
    images = np.reshape(pixel, (1, 1, 1, -1))
    assert convert_to_rgb(images).ravel().tolist() == expected
