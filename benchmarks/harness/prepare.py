"""Writes a recipe and its data to a folder, as a workload that every timed program can read."""

import json
import tempfile
from pathlib import Path

import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from benchmarks.harness.layers import describe_layers
from benchmarks.harness.workload import DESCRIPTION_FILE, Workload
from digits_jax.data.dataset import Dataset, Split
from digits_jax.models.classifier import ModelSpec
from digits_jax.ops import ctc
from digits_jax.pictures.text_lines import measure_widths
from digits_jax.training.batches import batch_rows
from digits_jax.training.length import TrainingLength, adapt_to_small_data
from digits_jax.training.line_batches import choose_padded_widths, make_line_batches
from digits_jax.training.loop import initial_state


def write_workload(config: ConfigDict, dataset: Dataset, scratch: Path) -> Workload:
    """Save the data and the config and, for an MLP or a CNN, the starting weights and batches.

    A reader's batches are saved too.

    Args:
        config: The recipe's config.
        dataset: The data to train and test on.
        scratch: A temporary folder, in which the workload gets a new folder of its own.

    Returns:
        The workload.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if dataset.train.has_lines:
        config = adapt_to_small_data(config, len(dataset.train))
        _save_lines(dataset, folder)
        _save_line_batches(config, dataset.train, folder)
    else:
        for name, split in dataset.splits.items():
            np.save(folder / f"{name}_images.npy", split.images)
            np.save(folder / f"{name}_labels.npy", split.labels)
    layers = []
    if config.model.name in ("mlp", "cnn"):
        image_shape = dataset.train.images.shape[1:]
        layers = describe_layers(config.model.to_dict(), image_shape, len(dataset.class_names))
        _save_starting_weights(config, dataset, folder)
        _save_batches(config, len(dataset.train), folder)
    description = {"config": config.to_dict(), "layers": layers}
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description))
    return Workload.load(folder)


def _save_lines(dataset: Dataset, folder: Path) -> None:
    """Save a reader's lines and labels as plain arrays, which workload.py describes."""
    np.save(folder / "alphabet.npy", np.array(dataset.class_names))
    for name, split in dataset.splits.items():
        columns = np.concatenate([line.swapaxes(0, 1) for line in split.images])
        codes = ctc.encode(split.labels.tolist(), dataset.class_names)
        np.save(folder / f"{name}_columns.npy", np.ascontiguousarray(columns))
        np.save(folder / f"{name}_widths.npy", measure_widths(split.images))
        np.save(folder / f"{name}_codes.npy", codes)


def _save_line_batches(config: ConfigDict, split: Split, folder: Path) -> None:
    """Save which lines digits_jax draws at each step, and the width that it pads them to."""
    length = TrainingLength.of(config, len(split))
    widths = choose_padded_widths(measure_widths(split.images), length)
    batches = make_line_batches(config.train.sampling, config.seed, widths, length, first_step=0)
    rows, batch_widths = zip(*batches, strict=True)
    np.save(folder / "batches.npy", np.stack(rows))
    np.save(folder / "batch_widths.npy", np.array(batch_widths))


def _save_starting_weights(config: ConfigDict, dataset: Dataset, folder: Path) -> None:
    """Save the weights that digits_jax starts from, and the mean image if it subtracts one."""
    spec = ModelSpec.of(config, dataset.train.images.shape[1:], dataset.class_names)
    graph, state = initial_state(config, spec, dataset.train)
    variables = nnx.merge(graph, state.params, state.model_state).named_variables()
    mean = variables.pop("preprocess.mean", None)
    if mean is not None:
        np.save(folder / "mean.npy", mean[...])
    weights = {name.removeprefix("body."): variable[...] for name, variable in variables.items()}
    np.savez(folder / "weights.npz", **weights)


def _save_batches(config: ConfigDict, examples: int, folder: Path) -> None:
    """Save which training images digits_jax draws at each step, shaped (epochs, steps, batch)."""
    length = TrainingLength.of(config, examples)
    sampling = config.train.sampling
    epochs_are_alike = sampling == "shuffle_once" and not config.train.steps_per_epoch
    steps = length.steps_per_epoch if epochs_are_alike else length.steps
    rows = batch_rows(sampling, config.seed, examples, length.batch_size, range(steps))
    np.save(folder / "batches.npy", rows.reshape(-1, length.steps_per_epoch, length.batch_size))
