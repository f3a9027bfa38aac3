"""K nearest neighbours as a module, whose variables are its examples."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from digits_jax.models.networks import Images, Logits
from digits_jax.ops.neighbours import Index, build_index, nearest


class Memory(nnx.Variable):
    """A variable whose shape the training data decides."""


class KNN(nnx.Module):
    """Euclidean distance and equal votes. A tied vote goes to the lowest class."""

    eval_batch_size = 2048  # Large, so that the few hard queries of a batch share their passes.

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        self.k, self.classes = config.k, classes
        self.index = nnx.Dict({name: Memory(jnp.zeros(0)) for name in Index._fields})
        self.labels = Memory(jnp.zeros(0, jnp.int32))

    def remember(self, images: Images, labels: Int[Array, " examples"]) -> None:
        index = build_index(images.reshape(len(images), -1))
        self.index = nnx.Dict({name: Memory(array) for name, array in index._asdict().items()})
        self.labels = Memory(labels)

    def vote_shares(self, images: Images, ks: Sequence[int]) -> Float[Array, "batch ks classes"]:
        """Each class's share of the votes for each k, from one search."""
        index = Index(**{name: array[...] for name, array in self.index.items()})
        neighbours = nearest(index, images.reshape(len(images), -1), max(ks))
        votes = jax.nn.one_hot(self.labels[...][neighbours], self.classes)
        return jnp.stack([votes[:, :k].mean(1) for k in ks], axis=1)

    def __call__(self, images: Images) -> Logits:
        return jnp.log(self.vote_shares(images, [self.k])[:, 0])
