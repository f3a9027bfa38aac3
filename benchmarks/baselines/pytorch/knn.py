"""A k-nearest-neighbour (KNN) classifier in PyTorch, which compares every pair of images."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from benchmarks.baselines.pytorch.data import load_tensors
from benchmarks.harness.workload import Workload

_QUERIES_PER_BLOCK = 128


def knn(workload: Workload) -> dict[str, Any]:
    """Time choosing k (if the recipe searches for it), finding the neighbours, and voting.

    Args:
        workload: The data, and the config that gives k or the values of k to try.

    Returns:
        The seconds under "steady", and the test "accuracy".
    """
    train_images, train_labels = load_tensors(workload, "train", channels_last=True)
    test_images, test_labels = load_tensors(workload, "test", channels_last=True)
    examples = train_images.flatten(1)
    queries = test_images.flatten(1)
    settings = workload.config["model"]

    start = time.perf_counter()
    k = settings["k"]
    if settings["k_search"]:
        k = _choose_k(examples, train_labels, settings["k_search"])
    votes = train_labels[_find_neighbours(examples, queries, k)]
    predicted = votes.mode().values
    accuracy = (predicted == test_labels).double().mean().item()
    return {"steady": time.perf_counter() - start, "accuracy": accuracy}


def _choose_k(examples: Tensor, labels: Tensor, ks: Sequence[int]) -> int:
    """Find the k with which the first nine tenths of the examples best classify the last tenth."""
    cut = len(examples) * 9 // 10
    votes = labels[_find_neighbours(examples[:cut], examples[cut:], max(ks))]

    def count_correct(k: int) -> Tensor:
        predicted = votes[:, :k].mode().values
        return (predicted == labels[cut:]).sum()

    return max(ks, key=count_correct)


def _find_neighbours(examples: Tensor, queries: Tensor, k: int) -> Tensor:
    """Give the positions of each query's k nearest examples, nearest first."""
    # The squared distance is |example|^2 - 2 query.example + |query|^2. The last term is the same
    # for every example, so it can be left out, and the rest is one matrix product.
    squared_norms = torch.linalg.vector_norm(examples, dim=1).square()
    neighbours = []
    for block in queries.split(_QUERIES_PER_BLOCK):
        distances = torch.addmm(squared_norms, block, examples.T, alpha=-2)
        neighbours.append(distances.topk(k, largest=False).indices)
    return torch.cat(neighbours)
