"""Fitting a KNN, which means remembering the training images, and choosing its k."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from flax import nnx
from jax import Array
from ml_collections import FrozenConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.splits import choose_validation_rows
from digits_jax.errors import ConfigError
from digits_jax.evaluation.eval_step import Graph, map_batches
from digits_jax.evaluation.trained_model import LogProbabilities, TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.preprocess import take_fitting_sample
from digits_jax.runtime.aligned import concatenate
from digits_jax.runtime.placement import replicate
from digits_jax.runtime.precision import Jit32
from digits_jax.training.callbacks import Callbacks

_SEARCH_FRACTION = 0.1  # Without a validation split, this share of the training split chooses k.

logger = logging.getLogger(__name__)


def fit_knn(
    spec: ModelSpec, dataset: Dataset, callbacks: Callbacks
) -> tuple[TrainedModel, dict[str, LogProbabilities]]:
    """Remember the training split, and choose the best k if `config.model.k_search` lists some.

    Args:
        spec: The KNN to build.
        dataset: The data.
        callbacks: Is given a row for each k that is tried.

    Returns:
        The model. Also its outputs for the validation split, by that name, if they chose k.

    Raises:
        ConfigError: There are fewer training images than k.
    """
    model = TrainedModel(
        spec, nnx.merge(*_initialise(spec, take_fitting_sample(dataset.train.images)))
    )
    examples = _compute_features(model, dataset.train)
    ks = sorted(set(spec.model.k_search))
    outputs = {}
    if not ks:
        _remember(model, examples, spec.model.k)
    elif dataset.validation is None:
        where = "The tenth that chooses k"
        kept, held_out = choose_validation_rows(dataset.train, _SEARCH_FRACTION, where)
        _remember(model, examples[kept], max(ks))
        _choose_k(model, examples[held_out], ks, callbacks)
        _remember(model, examples, model.spec.model.k)
    else:
        _remember(model, examples, max(ks))
        vote_shares = _choose_k(model, _compute_features(model, dataset.validation), ks, callbacks)
        with np.errstate(divide="ignore"):  # A class with no vote gets minus infinity.
            outputs["validation"] = np.log(vote_shares)
    return model, outputs


def _compute_features(model: TrainedModel, split: Split) -> Split:
    """Give a split that has a row of features in place of each image."""
    batches = map_batches(_features_step, model.module, model.mesh, split.images)
    return Split(concatenate(batches, len(split)), split.labels)


def _remember(model: TrainedModel, examples: Split, largest_k: int) -> None:
    """Make `examples` the ones that the model searches."""
    if largest_k > len(examples):
        raise ConfigError(f"k is {largest_k}, but there are only {len(examples)} images to vote.")
    features, labels = replicate((examples.images, examples.labels))
    model.module.body.remember(features, labels)
    jax.block_until_ready(nnx.state(model.module))


def _choose_k(
    model: TrainedModel, queries: Split, ks: Sequence[int], callbacks: Callbacks
) -> NDArray[np.float32]:
    """Give the model the k that is most accurate on the queries, and return that k's votes."""
    batches = map_batches(_vote_step, model.module, model.mesh, queries.images, tuple(ks))
    vote_shares = np.concatenate(list(batches))  # The axes are queries, ks and classes.
    is_right = vote_shares.argmax(axis=2) == queries.labels[:, None]
    accuracies = is_right.mean(axis=0)
    for k, accuracy in zip(ks, accuracies.tolist(), strict=True):
        callbacks.log({"k": k, "validation_accuracy": accuracy})

    best = int(accuracies.argmax())
    logger.info("k = %d is best on validation data.", ks[best])
    chosen = FrozenConfigDict(model.spec.model.to_dict() | {"k": ks[best]})
    model.spec = replace(model.spec, model=chosen)
    model.module.body.config = chosen
    return vote_shares[:, best]


@partial(Jit32, static_argnames="spec")
def _initialise(spec: ModelSpec, sample: Array) -> tuple[Graph, nnx.State]:
    """Build a KNN that has its preprocessing, but no examples yet."""
    module = Classifier(spec, nnx.Rngs(0))
    module.initialise_from_data(sample)
    return nnx.split(module)


@partial(Jit32, static_argnames="graph")
def _features_step(graph: Graph, variables: nnx.State, images: Array) -> Array:
    """Compute the features of one batch."""
    module = nnx.merge(graph, variables)
    return module.body.features(module.preprocess(images))


@partial(Jit32, static_argnames=("graph", "ks"))
def _vote_step(graph: Graph, ks: tuple[int, ...], variables: nnx.State, queries: Array) -> Array:
    """Compute the votes for one batch of features."""
    return nnx.merge(graph, variables).body.vote_shares(queries, ks)
