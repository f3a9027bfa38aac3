"""Faiss's exact index, with the queries in one call or in blocks."""

import time
from typing import Any

import faiss
import numpy as np

from benchmarks.work import Work


def knn(work: Work, block: int | None = None) -> dict[str, Any]:
    (examples, labels), (queries, truth) = work.split("train"), work.split("test")
    start, index = time.perf_counter(), faiss.IndexFlatL2(examples[0].size)
    index.add(examples.reshape(len(examples), -1))
    rows, size = queries.reshape(len(queries), -1), block or len(queries)
    blocks = (rows[first : first + size] for first in range(0, len(rows), size))
    neighbours = np.concatenate([index.search(x, work.config["model"]["k"])[1] for x in blocks])
    predicted = np.eye(labels.max() + 1)[labels[neighbours]].sum(1).argmax(1)
    return {"steady": time.perf_counter() - start, "accuracy": np.mean(predicted == truth)}
