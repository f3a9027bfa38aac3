"""K nearest neighbours (KNN): the k most similar training images vote on an image's class."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from digits_jax.models.shapes import Images, Logits
from digits_jax.ops.hog import hog_features
from digits_jax.ops.neighbours import Examples, build_index, find_nearest

Features = Float[Array, "batch features"]


class Memory(nnx.Variable):
    """A variable whose shape depends on the amount of training data."""


class Derived(nnx.Variable):
    """A variable that is worked out from the others, and so is never saved."""


class KNN(nnx.Module):
    """A KNN with Euclidean distance and equal votes. A tied vote goes to the lowest class.

    It has no weights. Its variables are the training examples, which `remember` sets.

    Args:
        config: `config.model`.
        image_shape: Unused. Every architecture is built with the same arguments.
        classes: The number of classes.
        rngs: Unused.
    """

    # A large batch lets the few hard queries in it share their extra passes over the examples.
    # A still larger one would leave one thread working long after the other had finished.
    eval_batch_size = 1024
    eval_threads = 2

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        self.config = config
        self.classes = classes
        self.examples = Memory(jnp.zeros(0))
        self.labels = Memory(jnp.zeros(0, jnp.int32))
        self.index = Derived(None)

    def features(self, images: Images) -> Features:
        """Compute what is compared: pixels, or histograms of oriented gradients (HOG).

        Args:
            images: Preprocessed images.

        Returns:
            A row of features for each image.
        """
        config = self.config
        if config.knn_features == "pixels":
            return images.reshape(len(images), -1)
        signed = config.knn_features == "hog"
        return hog_features(
            images, config.hog_orientations, config.hog_cells, config.hog_focus, signed=signed
        )

    def remember(self, features: Examples, labels: Int[Array, " examples"]) -> None:
        """Store the training examples, and build the index that makes searching them fast.

        Args:
            features: A row of features for each training image.
            labels: Each one's class.
        """
        self.examples = Memory(features)
        self.labels = Memory(labels)
        self.index = Derived(build_index(features))

    def vote_shares(self, queries: Features, ks: Sequence[int]) -> Float[Array, "batch ks classes"]:
        """Let the nearest examples vote. One search serves several values of k.

        Args:
            queries: The features of the images to classify.
            ks: The numbers of neighbours to try.

        Returns:
            Each class's share of the votes, for each query and each k.
        """
        neighbours = find_nearest(
            self.examples.get_value(), self.index.get_value(), queries, max(ks)
        )
        votes = jax.nn.one_hot(self.labels[...][neighbours], self.classes)
        return jnp.stack([votes[:, :k].mean(axis=1) for k in ks], axis=1)

    def __call__(self, images: Images) -> Logits:
        """Classify images.

        Args:
            images: Preprocessed images.

        Returns:
            The logarithm of each class's share of the votes.
        """
        shares = self.vote_shares(self.features(images), [self.config.k])
        return jnp.log(shares[:, 0])
