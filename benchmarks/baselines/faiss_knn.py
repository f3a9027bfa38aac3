"""A k-nearest-neighbour (KNN) classifier on Faiss, a library for similarity search.

It uses Faiss's flat index, which compares every test image with every training image, so the
neighbours that it finds are exact.
"""

import time
from typing import Any

import faiss
import numpy as np

from benchmarks.harness.workload import Workload


def knn(workload: Workload, block_size: int | None = None) -> dict[str, Any]:
    """Time building the index, searching it, and letting the neighbours vote.

    Args:
        workload: The data, and the config that gives k.
        block_size: How many test images to search for in one call. The default is all of them.

    Returns:
        The seconds under "steady", and the test "accuracy".
    """
    train_images, train_labels = workload.load_split("train")
    test_images, test_labels = workload.load_split("test")
    k = workload.config["model"]["k"]
    block_size = block_size or len(test_images)

    start = time.perf_counter()
    index = faiss.IndexFlatL2(train_images[0].size)
    index.add(train_images.reshape(len(train_images), -1))
    queries = test_images.reshape(len(test_images), -1)
    blocks = []
    for first in range(0, len(queries), block_size):
        _distances, neighbours = index.search(queries[first : first + block_size], k)
        blocks.append(neighbours)
    neighbour_labels = train_labels[np.concatenate(blocks)]
    one_hot = np.eye(train_labels.max() + 1)
    votes = one_hot[neighbour_labels].sum(axis=1)
    predicted = votes.argmax(axis=1)
    seconds = time.perf_counter() - start
    return {"steady": seconds, "accuracy": np.mean(predicted == test_labels)}
