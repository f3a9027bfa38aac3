"""From stored pixels to a model's inputs."""

import math

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Shaped
from ml_collections import ConfigDict

StoredImages = Shaped[Array, "batch height width channels"]  # 0 to 255, in any dtype.

_SAMPLE = 8192


class Preprocess(nnx.Module):
    def __init__(self, config: ConfigDict, image_shape: tuple[int, ...]) -> None:
        self.pixel_range, self.centre = config.pixel_range, config.centre
        if self.centre == "training_mean":
            self.mean = nnx.Variable(jnp.zeros((1, math.prod(image_shape))))

    def fit(self, training_images: StoredImages) -> None:
        """Take statistics from an evenly spaced sample."""
        sample = training_images[:: math.ceil(len(training_images) / _SAMPLE)]
        if self.centre == "training_mean":
            self.mean[...] = self._scaled_rows(sample).mean(0, keepdims=True)

    def __call__(self, images: StoredImages) -> Float[Array, "batch height width channels"]:
        rows = self._scaled_rows(images)
        if self.centre == "training_mean":
            rows -= self.mean[...]
        elif self.centre == "own_mean":
            rows -= rows.mean(1, keepdims=True)
        return rows.reshape(images.shape)

    def _scaled_rows(self, images: StoredImages) -> Float[Array, "batch features"]:
        black, white = self.pixel_range
        return images.reshape(len(images), -1).astype(jnp.float32) * ((white - black) / 255) + black
