"""Fitting a KNN, and choosing its k."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array
from ml_collections import FrozenConfigDict

from digits_jax.data.aligned import joined
from digits_jax.data.copies import copies_in, without_copies
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.splits import split_off
from digits_jax.errors import ConfigError
from digits_jax.models.classifier import Blueprint, Classifier
from digits_jax.models.preprocess import fitting_sample
from digits_jax.ops.precision import Jit32
from digits_jax.training.fitted import Fitted
from digits_jax.training.placement import replicate
from digits_jax.training.steps import Graph

logger = logging.getLogger(__name__)


def fit_knn(
    blueprint: Blueprint, dataset: Dataset, record: Callable[[dict[str, Any]], None]
) -> Fitted:
    """Remember the training split. A search over k uses validation data, or else a tenth of it."""
    if ks := sorted(set(blueprint.model.k_search)):
        if dataset.validation is None:
            examples, queries = split_off(dataset.train, 0.1)
            copies = copies_in(queries, examples.signatures)
            queries = without_copies(queries, copies, "The tenth that chooses k")
        else:
            examples, queries = dataset.train, dataset.validation
        accuracies = accuracy_by_k(blueprint, examples, queries, ks)
        del examples  # Before the whole split's features are made.
        for k, accuracy in accuracies.items():
            record({"k": k, "validation_accuracy": accuracy})
        best = max(ks, key=accuracies.__getitem__)
        logger.info("k = %d is best on validation data.", best)
        chosen = blueprint.model.to_dict() | {"k": best}
        blueprint = replace(blueprint, model=FrozenConfigDict(chosen))
    return _remember(blueprint, dataset.train, blueprint.model.k)


def accuracy_by_k(
    blueprint: Blueprint, examples: Split, queries: Split, ks: Sequence[int]
) -> dict[int, float]:
    """The accuracy of every k, for the cost of one search."""
    fitted = _remember(blueprint, examples, max(ks))
    shares = np.concatenate(list(fitted.map_batches(_vote_shares, queries.images, tuple(ks))))
    right = shares.argmax(2) == queries.labels[:, None]
    return dict(zip(ks, np.mean(right, axis=0).tolist(), strict=True))


def _remember(blueprint: Blueprint, examples: Split, largest_k: int) -> Fitted:
    if largest_k > len(examples):
        raise ConfigError(f"k is {largest_k}, but there are only {len(examples)} images to vote.")
    fitted = Fitted(blueprint, nnx.merge(*_start(blueprint, fitting_sample(examples.images))))
    blocks = fitted.map_batches(_features, examples.images)
    fitted.module.body.remember(*replicate((joined(blocks, len(examples)), examples.labels)))
    jax.block_until_ready(nnx.state(fitted.module))
    return fitted


@partial(Jit32, static_argnames="blueprint")
def _start(blueprint: Blueprint, sample: Array) -> tuple[Graph, nnx.State]:
    module = Classifier(blueprint, nnx.Rngs(0))
    module.fit(sample)
    return nnx.split(module)


@partial(Jit32, static_argnames="graph")
def _features(graph: Graph, variables: nnx.State, images: Array) -> Array:
    module = nnx.merge(graph, variables)
    return module.body.features(module.preprocess(images))


@partial(Jit32, static_argnames=("graph", "ks"))
def _vote_shares(graph: Graph, ks: tuple[int, ...], variables: nnx.State, images: Array) -> Array:
    module = nnx.merge(graph, variables)
    return module.body.vote_shares(module.preprocess(images), ks)
