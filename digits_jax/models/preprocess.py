"""From stored pixels to a model's inputs."""

import math
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Shaped
from ml_collections import ConfigDict
from numpy.typing import NDArray

StoredImages = Shaped[Array, "batch height width channels"]  # 0 to 255, in any dtype.

_SAMPLE = 8192
_LUMA = (0.299, 0.587, 0.114)


def fitting_sample(training_images: NDArray[Any]) -> NDArray[Any]:
    """The evenly spaced images that statistics are taken from."""
    return training_images[:: math.ceil(len(training_images) / _SAMPLE)]


class Preprocess(nnx.Module):
    def __init__(self, config: ConfigDict, image_shape: tuple[int, ...]) -> None:
        self.config = config
        *sides, channels = image_shape
        self.output_shape = (*(config.size or n for n in sides), 1 if config.grey else channels)
        if config.centre == "training_mean":
            self.mean = nnx.Variable(jnp.zeros((1, math.prod(self.output_shape))))

    def fit(self, sample: StoredImages) -> None:
        if self.config.centre == "training_mean":
            self.mean[...] = self._scaled_rows(sample).mean(0, keepdims=True)

    def __call__(self, images: StoredImages) -> Float[Array, "batch height width channels"]:
        rows = self._scaled_rows(images)
        if self.config.centre == "training_mean":
            rows -= self.mean[...]
        elif self.config.centre == "own_mean":
            rows -= rows.mean(1, keepdims=True)
        if self.config.standardise:
            black, white = self.config.pixel_range
            rows /= rows.std(1, keepdims=True) + (white - black) / 255  # A blank stays blank.
        return rows.reshape(-1, *self.output_shape)

    def _scaled_rows(self, images: StoredImages) -> Float[Array, "batch features"]:
        pixels, (black, white) = images.astype(jnp.float32), self.config.pixel_range
        if self.config.grey:  # A second or fourth channel is opacity.
            weights = _LUMA if images.shape[3] >= 3 else (1,)
            pixels = reduce(jnp.add, (w * pixels[..., i, None] for i, w in enumerate(weights)))
        if pixels.shape[1:] != self.output_shape:
            pixels = jax.image.resize(pixels, (len(images), *self.output_shape), "linear")
        return pixels.reshape(len(images), -1) * ((white - black) / 255) + black
