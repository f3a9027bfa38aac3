"""K nearest neighbours as a module, whose variables are its examples."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from digits_jax.models.shapes import Images, Logits
from digits_jax.ops.hog import hog_features
from digits_jax.ops.neighbours import Examples, build_index, nearest


class Memory(nnx.Variable):
    """A variable whose shape the training data decides."""


class Derived(nnx.Variable):
    """A variable that is worked out from the others, and so is never saved."""


class KNN(nnx.Module):
    """Euclidean distance and equal votes. A tied vote goes to the lowest class."""

    eval_batch_size = 1024  # Its few hard queries share their passes, yet two threads end together.
    eval_threads = 2

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        self.config, self.classes = config, classes
        self.examples, self.labels = Memory(jnp.zeros(0)), Memory(jnp.zeros(0, jnp.int32))
        self.index = Derived(None)

    def features(self, images: Images) -> Float[Array, "batch features"]:
        if (config := self.config).knn_features == "pixels":
            return images.reshape(len(images), -1)
        settings = config.hog_orientations, config.hog_cells, config.hog_focus
        return hog_features(images, *settings, signed=config.knn_features == "hog")

    def remember(self, features: Examples, labels: Int[Array, " examples"]) -> None:
        self.examples, self.labels = Memory(features), Memory(labels)
        self.index = Derived(build_index(features))

    def vote_shares(self, images: Images, ks: Sequence[int]) -> Float[Array, "batch ks classes"]:
        """Each class's share of the votes for each k, from one search."""
        examples, index = self.examples.get_value(), self.index.get_value()
        neighbours = nearest(examples, index, self.features(images), max(ks))
        votes = jax.nn.one_hot(self.labels[...][neighbours], self.classes)
        return jnp.stack([votes[:, :k].mean(1) for k in ks], axis=1)

    def __call__(self, images: Images) -> Logits:
        return jnp.log(self.vote_shares(images, [self.config.k])[:, 0])
