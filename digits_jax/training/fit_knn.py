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

from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.duplicates import drop_duplicates, find_duplicates
from digits_jax.data.splits import split_off
from digits_jax.errors import ConfigError
from digits_jax.evaluation.eval_step import Graph
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.preprocess import fitting_sample
from digits_jax.runtime.aligned import joined
from digits_jax.runtime.placement import replicate
from digits_jax.runtime.precision import Jit32

logger = logging.getLogger(__name__)


def fit_knn(
    spec: ModelSpec, dataset: Dataset, record: Callable[[dict[str, Any]], None]
) -> TrainedModel:
    """Remember the training split. A search over k uses validation data, or else a tenth of it."""
    if ks := sorted(set(spec.model.k_search)):
        if dataset.validation is None:
            examples, queries = split_off(dataset.train, 0.1)
            copies = find_duplicates(queries, examples.signatures)
            queries = drop_duplicates(queries, copies, "The tenth that chooses k")
        else:
            examples, queries = dataset.train, dataset.validation
        accuracies = accuracy_by_k(spec, examples, queries, ks)
        del examples  # Before the whole split's features are made.
        for k, accuracy in accuracies.items():
            record({"k": k, "validation_accuracy": accuracy})
        best = max(ks, key=accuracies.__getitem__)
        logger.info("k = %d is best on validation data.", best)
        chosen = spec.model.to_dict() | {"k": best}
        spec = replace(spec, model=FrozenConfigDict(chosen))
    return _remember(spec, dataset.train, spec.model.k)


def accuracy_by_k(
    spec: ModelSpec, examples: Split, queries: Split, ks: Sequence[int]
) -> dict[int, float]:
    """The accuracy of every k, for the cost of one search."""
    fitted = _remember(spec, examples, max(ks))
    shares = np.concatenate(list(fitted.map_batches(_vote_shares, queries.images, tuple(ks))))
    right = shares.argmax(2) == queries.labels[:, None]
    return dict(zip(ks, np.mean(right, axis=0).tolist(), strict=True))


def _remember(spec: ModelSpec, examples: Split, largest_k: int) -> TrainedModel:
    if largest_k > len(examples):
        raise ConfigError(f"k is {largest_k}, but there are only {len(examples)} images to vote.")
    fitted = TrainedModel(spec, nnx.merge(*_start(spec, fitting_sample(examples.images))))
    blocks = fitted.map_batches(_features, examples.images)
    fitted.module.body.remember(*replicate((joined(blocks, len(examples)), examples.labels)))
    jax.block_until_ready(nnx.state(fitted.module))
    return fitted


@partial(Jit32, static_argnames="spec")
def _start(spec: ModelSpec, sample: Array) -> tuple[Graph, nnx.State]:
    module = Classifier(spec, nnx.Rngs(0))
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
