"""Times a whole PyTorch recipe: its one-off set-up, its training, and its test pass."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.harness.workload import Workload

# A trained model. It takes images with pixels from 0 to 255, and returns a score for each class.
Predict = Callable[[Tensor], Tensor]
# A recipe. It takes images, labels and a limit on the steps (or None), and trains a new model.
Fit = Callable[[Tensor, Tensor, int | None], Predict]

_WARM_UP_STEPS = 2
_TEST_BATCH_SIZE = 256


def time_recipe(workload: Workload, fit: Fit) -> dict[str, Any]:
    """Train a model with a recipe, and score it on the test split.

    PyTorch imports and sets up much on first use. A run of two steps, which is thrown away, pays
    for that. Its time is reported as compiling, since JAX's compiling is also kept apart.

    Args:
        workload: The data, and the config that gives the seed.
        fit: The recipe.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """
    images = torch.as_tensor(workload.load_array("train_images"))
    labels = torch.as_tensor(workload.load_array("train_labels"))
    test_images = torch.as_tensor(workload.load_array("test_images"))
    test_labels = torch.as_tensor(workload.load_array("test_labels"))

    def fit_and_wait(max_steps: int | None) -> Predict:
        torch.manual_seed(workload.config["seed"])
        predict = fit(images, labels.long(), max_steps)
        torch.zeros(1).item()  # A GPU runs behind Python. Reading a value waits for it to finish.
        return predict

    start = time.perf_counter()
    fit_and_wait(_WARM_UP_STEPS)
    warmed_up_at = time.perf_counter()
    predict = fit_and_wait(None)
    trained_at = time.perf_counter()
    with torch.inference_mode():
        batches = test_images.split(_TEST_BATCH_SIZE)
        predicted = torch.cat([predict(batch).argmax(1) for batch in batches])
    return {
        "compile": warmed_up_at - start,
        "train": trained_at - warmed_up_at,
        "evaluate": time.perf_counter() - trained_at,
        "accuracy": (predicted == test_labels).double().mean().item(),
    }
