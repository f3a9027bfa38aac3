"""The recipes that read whole numbers, such as `svhn_numbers_fast`, in tuned PyTorch.

They train on the very batches that digits_jax draws, padded to the same widths. The loss is
PyTorch's own CTC (connectionist temporal classification) loss.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn import functional

from benchmarks.baselines.pytorch import lines
from benchmarks.baselines.pytorch.convnet import SAMPLE_IMAGES, Config
from benchmarks.baselines.pytorch.lines import Batch, LineSplit
from benchmarks.baselines.pytorch.muon import Muon
from benchmarks.baselines.pytorch.reader_network import FRAME_WIDTH, Reader
from benchmarks.baselines.pytorch.recipe_timer import TEST_BATCH_SIZE, time_phases
from benchmarks.harness import step_timer
from benchmarks.harness.workload import Workload

_BLANK = 0  # The code that means "no new character here".

# Other values of these fields would make digits_jax do other work than this file does.
_SUPPORTED_VALUES: dict[str, dict[str, list[Any]]] = {
    "model": {
        "name": ["reader"],
        "batch_norm": [True],
        "conv_padding": ["SAME"],
        "init": ["lecun_normal"],
        "compute_dtype": ["float32"],
    },
    "optimizer": {"name": ["muon"], "schedule": ["linear"]},
    "augment": {"name": ["none"]},
    "loss": {"name": ["auto"]},
    "penalty": {"strength": [0]},
}


def run_recipe(workload: Workload) -> dict[str, Any]:
    """Train with the workload's recipe, and score the model on the test split.

    Args:
        workload: The lines, the batches and the recipe.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy" and
        "character_error_rate".
    """
    training_lines = LineSplit(workload, "train")
    test_lines = LineSplit(workload, "test")
    batch_rows = torch.as_tensor(workload.load_array("batches")).long()
    batch_widths = workload.load_array("batch_widths").tolist()

    def fit(max_steps: int | None) -> Reader:
        model = build(workload, training_lines)
        batches = map(training_lines.take, batch_rows, batch_widths)
        for _loss in train(workload.config, model, islice(batches, max_steps), len(batch_rows)):
            pass
        return model.eval()

    def score(model: Reader) -> dict[str, float]:
        return _score(workload.config, model, test_lines)

    return time_phases(workload.config["seed"], fit, score)


def time_steps(workload: Workload) -> dict[str, Any]:
    """Time one training step at each width of the recipe's batches.

    Args:
        workload: The lines, the batches and the recipe.

    Returns:
        The figures of `step_timer.time_steps`.
    """
    split = LineSplit(workload, "train")

    def start_training(rows: np.ndarray, width: int) -> Iterator[int]:
        positions = torch.as_tensor(rows).long()
        batches = (split.take(positions, width) for _ in range(step_timer.MAX_STEPS))
        for _loss in train(workload.config, build(workload, split), batches, step_timer.MAX_STEPS):
            yield 1

    return step_timer.time_steps(workload, start_training)


def build(workload: Workload, split: LineSplit) -> Reader:
    """Build the recipe's network, with its starting weights.

    Args:
        workload: Gives the recipe and the alphabet.
        split: The training lines, some of which set the stem's weights.

    Returns:
        The network, in training mode.

    Raises:
        ValueError: The recipe has a setting that this baseline doesn't follow.
    """
    config = workload.config
    for section, fields in _SUPPORTED_VALUES.items():
        for field, values in fields.items():
            if config[section][field] not in values:
                raise ValueError(f"The PyTorch reader needs config.{section}.{field} in {values}.")
    count = len(split.widths)
    rows = torch.arange(0, count, math.ceil(count / SAMPLE_IMAGES))
    sample = lines.preprocess(config["preprocess"], split.take(rows, int(split.widths.min())))
    return Reader(config["model"], sample, outputs=1 + len(workload.load_array("alphabet")))


def train(config: Config, model: Reader, batches: Iterable[Batch], steps: int) -> Iterator[float]:
    """Train the network with the Muon optimizer, one step for each loss that is asked for.

    Args:
        config: The recipe's config.
        model: The network from `build`. It is changed in place.
        batches: Each step's lines and labels.
        steps: The length of the whole run, over which the learning rate falls linearly to zero.

    Yields:
        Each step's loss.
    """
    # A CPU is very slow on numbers close to zero, which CTC's gradients have. JAX rounds them too.
    torch.set_flush_denormal(True)
    optimizer = Muon(model, config["optimizer"])
    for step, batch in enumerate(batches):
        draws = 2 * torch.rand(lines.RANDOM_NUMBERS_PER_LINE, len(batch.widths), 1, 1) - 1
        x = lines.preprocess(config["preprocess"], batch)
        logits = model(lines.augment(config["augment"], x, batch.widths, draws), batch.widths)
        losses = functional.ctc_loss(
            logits.transpose(0, 1).log_softmax(2),
            batch.codes,
            input_lengths=batch.widths // FRAME_WIDTH,
            target_lengths=(batch.codes != _BLANK).sum(1),
            reduction="none",
        )
        loss = losses.mean()
        model.zero_grad()
        loss.backward()
        optimizer.step(config["optimizer"]["learning_rate"] * (1 - step / steps))
        yield loss.item()


def _score(config: Config, model: Reader, split: LineSplit) -> dict[str, float]:
    """Read every line, in batches of one width so that none is padded, and count the mistakes."""
    edits: list[int] = []
    characters = 0
    for width in split.widths.unique().tolist():
        for rows in (split.widths == width).nonzero().flatten().split(TEST_BATCH_SIZE):
            batch = split.take(rows, width)
            best = model(lines.preprocess(config["preprocess"], batch), batch.widths).argmax(2)
            # A code that repeats in the next frame is still the same character.
            best[:, 1:].masked_fill_(best[:, 1:] == best[:, :-1], _BLANK)
            labels = _drop_blanks(batch.codes)
            edits += map(Levenshtein.distance, labels, _drop_blanks(best))
            characters += sum(map(len, labels))
    return {
        "accuracy": edits.count(0) / len(edits),
        "character_error_rate": sum(edits) / characters,
    }


def _drop_blanks(codes: Tensor) -> list[list[int]]:
    """Give the characters' codes in each row."""
    return [[code for code in row if code != _BLANK] for row in codes.tolist()]
