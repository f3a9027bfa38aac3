"""The `writeups` suite: reproduces the results of two articles on digit recognition.

docs/writeups.md describes the articles, or write-ups. One is on MNIST and the other on SVHN. The
suite's results file has three sections:

    recipes      Every model of both write-ups, each timed as a `digits-jax train`, over seeds.
    k            The accuracy of a k-nearest-neighbour (KNN) classifier for ten values of k.
    batch norm   How much sooner a network reaches a target accuracy with BatchNorm.
"""

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.jobs import Job
from benchmarks.harness.seeds import measure_over_seeds
from benchmarks.harness.session import Session
from benchmarks.suites import recipes
from digits_jax import load_config
from digits_jax.data.dataset import Dataset

RECIPES = (
    "mnist_dnn",
    "mnist_cnn",
    "mnist_deep_cnn",
    "mnist_knn",
    "svhn_knn",
    "svhn_mlp",
    "svhn_bn",
)
KS = range(20, 30)  # The numbers of neighbours that the SVHN write-up tries.
TARGET_ACCURACY = 0.75  # On validation data, for the comparison of BatchNorm with none.

_KNN_TRAINING_IMAGES = 10_000
_KNN_TEST_IMAGES = 2_000


def measure(session: Session) -> None:
    """Measure all three sections.

    Args:
        session: Takes and saves the measurements.
    """
    recipes.measure(session, RECIPES)
    _measure_each_k(session)
    _measure_batch_norm(session)


def knn_subset(dataset: Dataset) -> Dataset:
    """Cut a data set down to the size on which the SVHN write-up chooses its k.

    Args:
        dataset: A data set with a test split.

    Returns:
        Its first 10,000 training images and its first 2,000 test images.
    """
    train = dataset.train[:_KNN_TRAINING_IMAGES]
    test = dataset.splits["test"][:_KNN_TEST_IMAGES]
    return Dataset(dataset.class_names, train, test)


def _measure_each_k(session: Session) -> None:
    """Score the SVHN write-up's KNN for each k."""
    config = load_config("svhn_knn")
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    # The job runs in a process of its own, so its config and data are written to a folder.
    workload = session.write_workload(config, knn_subset(dataset))
    job = Job(OURS, "score_each_k", {"workload": str(workload.folder), "ks": list(KS)})
    session.measure_in_turns("k", "svhn_knn", [job], rounds=1)


def _measure_batch_norm(session: Session) -> None:
    """Train the SVHN network without and with BatchNorm, for each way of centring the pixels."""
    for centre in ("none", "training_mean", "own_mean"):
        fields = {"preprocess.centre": centre, "train.epochs": 200, "data.validation_fraction": 0.1}
        for recipe in ("svhn_mlp", "svhn_bn"):
            name = f"{recipe} {centre}"
            jobs = recipes.train_command_jobs(session, name, recipe, fields, target=TARGET_ACCURACY)
            measure_over_seeds(session, "batch norm", jobs)
