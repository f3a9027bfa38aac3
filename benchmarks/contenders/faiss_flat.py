"""Faiss's exact index, with all queries in one call."""

import time
from typing import Any

import faiss
import numpy as np

from benchmarks.work import Work


def knn(work: Work) -> dict[str, Any]:
    (examples, labels), (queries, truth) = work.split("train"), work.split("test")
    start, index = time.perf_counter(), faiss.IndexFlatL2(examples[0].size)
    index.add(examples.reshape(len(examples), -1))
    _, neighbours = index.search(queries.reshape(len(queries), -1), work.config["model"]["k"])
    predicted = np.eye(labels.max() + 1)[labels[neighbours]].sum(1).argmax(1)
    return {"steady": time.perf_counter() - start, "accuracy": np.mean(predicted == truth)}
