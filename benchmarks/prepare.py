"""Writing a recipe and its data out as `Work`, once, for every contender to read."""

import json
import tempfile
from pathlib import Path

import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from benchmarks.work import Work, describe_layers
from digits_jax.data.dataset import Dataset
from digits_jax.models.classifier import ModelSpec
from digits_jax.training.batches import batch_rows
from digits_jax.training.loop import initial_state
from digits_jax.training.settings import TrainingLength


def prepare(config: ConfigDict, dataset: Dataset, scratch: Path) -> Work:
    folder, layers = Path(tempfile.mkdtemp(dir=scratch)), []
    for name, split in dataset.splits.items():
        np.save(folder / f"{name}_images.npy", split.images)
        np.save(folder / f"{name}_labels.npy", split.labels)
    if config.model.name in ("mlp", "cnn"):
        shape = dataset.train.images.shape[1:]
        layers = describe_layers(config.model.to_dict(), shape, len(dataset.class_names))
        _save_start(config, dataset, folder)
    (folder / "work.json").write_text(json.dumps({"config": config.to_dict(), "layers": layers}))
    return Work.load(folder)


def _save_start(config: ConfigDict, dataset: Dataset, folder: Path) -> None:
    """The weights that our run starts from, and the batches that it draws."""
    train = dataset.train
    length = TrainingLength.of(config, len(train))
    spec = ModelSpec.of(config, train.images.shape[1:], dataset.class_names)
    graph, state = initial_state(config, spec, train)
    named = nnx.merge(graph, state.params, state.model_state).named_variables()
    if (mean := named.pop("preprocess.mean", None)) is not None:
        np.save(folder / "mean.npy", mean[...])
    np.savez(folder / "weights.npz", **{n.removeprefix("body."): v[...] for n, v in named.items()})

    repeats = config.train.sampling == "shuffle_once" and not config.train.steps_per_epoch
    steps = range(length.steps_per_epoch if repeats else length.steps)
    rows = batch_rows(config.train.sampling, config.seed, len(train), length.batch_size, steps)
    np.save(folder / "rows.npy", rows.reshape(-1, length.steps_per_epoch, length.batch_size))
