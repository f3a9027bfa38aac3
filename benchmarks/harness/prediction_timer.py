"""Times a trained model's predictions on a test set, in the same way for every library."""

import time
from collections.abc import Callable, Sequence

import numpy as np

# Takes a batch of images with pixels from 0 to 255, and returns the class of each.
Predict = Callable[[np.ndarray], np.ndarray]

# The first size is tried twice, because the very first pass also pays for one-off set-up.
BATCH_SIZES = (32, 32, 128, 512)


def time_prediction(
    predict: Predict, test_file: str, batch_sizes: Sequence[int] = BATCH_SIZES
) -> dict[str, float]:
    """Find the batch size at which a model is fastest, and then time it again at that size.

    Args:
        predict: The model's prediction function.
        test_file: A .npz file with the arrays "images" and "labels".
        batch_sizes: The batch sizes to try.

    Returns:
        The seconds of the last pass over the images under "steady", and its "accuracy".
    """
    with np.load(test_file) as arrays:
        images = arrays["images"]
        labels = arrays["labels"]

    def time_one_pass(size: int) -> dict[str, float]:
        start = time.perf_counter()
        batches = [predict(images[first : first + size]) for first in range(0, len(images), size)]
        seconds = time.perf_counter() - start
        return {"steady": seconds, "accuracy": np.mean(np.concatenate(batches) == labels)}

    best_size = min(batch_sizes, key=lambda size: time_one_pass(size)["steady"])
    return time_one_pass(best_size)
