"""scikit-learn's classifier, on all cores."""

import time
from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from benchmarks.work import Work


def knn(work: Work) -> dict[str, Any]:
    (examples, labels), (queries, truth) = work.split("train"), work.split("test")
    start, model = time.perf_counter(), KNeighborsClassifier(work.config["model"]["k"], n_jobs=-1)
    model.fit(examples.reshape(len(examples), -1), labels)
    accuracy = model.score(queries.reshape(len(queries), -1), truth)
    return {"steady": time.perf_counter() - start, "accuracy": accuracy}
