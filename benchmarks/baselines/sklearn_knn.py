"""scikit-learn's k-nearest-neighbour (KNN) classifier, on all of the processor's cores."""

import time
from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness.workload import Workload


def knn(workload: Workload) -> dict[str, Any]:
    """Time fitting the classifier and scoring the test split.

    Args:
        workload: The data, and the config that gives k.

    Returns:
        The seconds under "steady", and the test "accuracy".
    """
    train_images, train_labels = workload.load_split("train")
    test_images, test_labels = workload.load_split("test")

    start = time.perf_counter()
    model = KNeighborsClassifier(workload.config["model"]["k"], n_jobs=-1)
    model.fit(train_images.reshape(len(train_images), -1), train_labels)
    accuracy = model.score(test_images.reshape(len(test_images), -1), test_labels)
    return {"steady": time.perf_counter() - start, "accuracy": accuracy}
