"""Preprocessing: turning stored pixels, from 0 to 255, into the numbers that a model works on.

It is the first part of every model and is saved with it, so training and predicting always
preprocess in the same way.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Shaped
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.models.shapes import ColumnMask
from digits_jax.ops.images import MODEL_GREY_WEIGHTS, convert_to_grey, resize_images
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.text_lines import MIN_WIDTH, PADDING

# Images as a data set stores them: pixels from 0 to 255, in any dtype.
StoredImages = Shaped[Array, "batch height width channels"]

_MAX_SAMPLE_SIZE = 8192


def take_fitting_sample(training_images: NDArray[Any]) -> NDArray[Any]:
    """Pick the images that statistics, such as the mean image, are taken from before training.

    Args:
        training_images: All the training images.

    Returns:
        At most 8,192 of them, evenly spaced. Of lines, only the middle is taken, so that they all
        have one width.
    """
    sample = sample_evenly(training_images, _MAX_SAMPLE_SIZE)
    if sample.dtype != object:
        return sample
    middles = []
    for line in sample:
        left = (line.shape[1] - MIN_WIDTH) // 2
        middles.append(line[:, left : left + MIN_WIDTH])
    return np.stack(middles)


def find_line_columns(lines: StoredImages) -> ColumnMask:
    """Tell the lines of a batch from their padding.

    Args:
        lines: A batch, as `pad_lines` makes it.

    Returns:
        True for each column that is not padding.
    """
    return lines[:, 0, :, 0] != PADDING


def average_over_lines(values: Array, mask: ColumnMask) -> Array:
    """Take each line's mean, without its padding.

    Args:
        values: An array of shape (batch, height, width, channels).
        mask: Which columns are not padding.

    Returns:
        The means, with the shape (batch, 1, 1, 1).
    """
    column_means = jnp.where(mask, values.mean(axis=(1, 3)), 0)
    return (column_means.sum(axis=1) / mask.sum(axis=1))[:, None, None, None]


class Preprocess(nnx.Module):
    """The steps that `config.preprocess` asks for.

    In order, they convert to grey, resize, scale the pixels to `pixel_range`, centre them (subtract
    a mean) and standardise them (divide by the image's own standard deviation).

    Attributes:
        config: The `preprocess` section of the config.
        output_shape: The height, width and channels of a preprocessed image.
        mean: The mean training image, flattened to one row. It exists only if `config.centre` is
            "training_mean", and `fit` sets it.
    """

    def __init__(self, config: ConfigDict, image_shape: tuple[int, ...]) -> None:
        """Set up the steps for images of one shape.

        Args:
            config: The `preprocess` section of the config.
            image_shape: The height, width and channels of a stored image.
        """
        self.config = config
        height, width, channels = image_shape
        if config.size:
            height = width = config.size
        if config.grey:
            channels = 1
        self.output_shape = (height, width, channels)
        if config.centre == "training_mean":
            self.mean = nnx.Variable(jnp.zeros((1, math.prod(self.output_shape))))

    def fit(self, sample: StoredImages) -> None:
        """Measure the mean training image, if the config centres on it.

        Args:
            sample: Training images, as `take_fitting_sample` picks them.
        """
        if self.config.centre == "training_mean":
            self.mean[...] = self._to_scaled_rows(sample).mean(axis=0, keepdims=True)

    def __call__(self, images: StoredImages) -> Float[Array, "batch height width channels"]:
        """Preprocess a batch of images.

        Args:
            images: Stored images, with pixels from 0 to 255.

        Returns:
            The images in float32, each of shape `output_shape`.
        """
        rows = self._to_scaled_rows(images)
        if self.config.centre == "training_mean":
            rows -= self.mean[...]
        elif self.config.centre == "own_mean":
            rows -= rows.mean(axis=1, keepdims=True)
        if self.config.standardise:
            # A blank image has a standard deviation of 0. Adding one grey level to the divisor
            # avoids dividing by that, so a blank image stays blank.
            rows /= rows.std(axis=1, keepdims=True) + self._one_grey_level()
        return rows.reshape(-1, *self.output_shape)

    def _to_scaled_rows(self, images: StoredImages) -> Float[Array, "batch features"]:
        """Convert to grey, resize, flatten each image to a row and scale it to `pixel_range`."""
        pixels = self._convert_colour(images)
        if pixels.shape[1:] != self.output_shape:
            height, width, _ = self.output_shape
            pixels = resize_images(pixels, height, width)
        return self._scale(pixels.reshape(len(images), -1))

    def _convert_colour(self, images: StoredImages) -> Array:
        """Give the pixels in float32, and in grey if the config asks for that."""
        pixels = images.astype(jnp.float32)
        if self.config.grey and pixels.shape[3] > 1:
            return convert_to_grey(jnp.asarray(pixels), MODEL_GREY_WEIGHTS)
        return pixels

    def _scale(self, pixels: Array) -> Array:
        """Scale pixels from 0 to 255 to `pixel_range`."""
        black, _ = self.config.pixel_range
        return pixels * self._one_grey_level() + black

    def _one_grey_level(self) -> float:
        """Return what a difference of 1 between stored pixels becomes in `pixel_range`."""
        black, white = self.config.pixel_range
        return (white - black) / 255


class LinePreprocess(Preprocess):
    """The same steps for a batch of padded lines, which are never resized.

    A line's mean and standard deviation leave out its padding, so they don't depend on the batch.
    """

    def __call__(self, images: StoredImages) -> Float[Array, "batch height width channels"]:
        """Preprocess a batch of lines.

        Args:
            images: Lines with pixels from 0 to 255, and `PADDING` to their right.

        Returns:
            The lines in float32. The values in their padding mean nothing.
        """
        pixels = self._scale(self._convert_colour(images))
        mask = find_line_columns(images)
        mean = average_over_lines(pixels, mask)
        deviations = pixels - mean
        if self.config.centre == "own_mean":
            pixels = deviations
        if self.config.standardise:
            spread = jnp.sqrt(average_over_lines(deviations**2, mask))
            pixels /= spread + self._one_grey_level()
        return pixels
