"""Preprocessing: turning stored pixels, from 0 to 255, into the numbers that a model works on.

It is the first part of every model and is saved with it, so training and predicting always
preprocess in the same way.
"""

import math
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Shaped
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.ops.images import MODEL_GREY_WEIGHTS, convert_to_grey, resize_images
from digits_jax.ops.sampling import sample_evenly

# Images as a data set stores them: pixels from 0 to 255, in any dtype.
StoredImages = Shaped[Array, "batch height width channels"]

_MAX_SAMPLE_SIZE = 8192


def take_fitting_sample(training_images: NDArray[Any]) -> NDArray[Any]:
    """Pick the images that statistics, such as the mean image, are taken from before training.

    Args:
        training_images: All the training images.

    Returns:
        At most 8,192 of them, evenly spaced.
    """
    return sample_evenly(training_images, _MAX_SAMPLE_SIZE)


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
        pixels = images.astype(jnp.float32)
        if self.config.grey and pixels.shape[3] > 1:
            pixels = convert_to_grey(jnp.asarray(pixels), MODEL_GREY_WEIGHTS)
        if pixels.shape[1:] != self.output_shape:
            height, width, _ = self.output_shape
            pixels = resize_images(pixels, height, width)
        rows = pixels.reshape(len(images), -1)
        black, _ = self.config.pixel_range
        return rows * self._one_grey_level() + black

    def _one_grey_level(self) -> float:
        """Return what a difference of 1 between stored pixels becomes in `pixel_range`."""
        black, white = self.config.pixel_range
        return (white - black) / 255
