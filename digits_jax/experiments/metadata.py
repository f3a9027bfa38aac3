"""What a result was measured on: the data, the user's code, the devices and the versions."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.registry import AUGMENTATIONS, LOSSES, MODELS, OPTIMIZERS
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.sources import ARRAYS
from digits_jax.experiments.parent import hash_weights, load_parent
from digits_jax.runtime import environment
from digits_jax.storage.file_names import CONFIG, FORMAT_VERSION

# The hashes of a user's code in results.json, and what each is called in messages.
CODE_HASHES = {
    "code": "the model's code",
    "network_code": "the code that the model uses",
    "training_code": "the code of the optimizer, loss or augmentation",
}


def describe_run(
    config: ConfigDict, dataset: Dataset, folder: Path, command: str | None = None
) -> dict[str, Any]:
    """Describe a run before it trains.

    Args:
        config: The whole config.
        dataset: The run's data.
        folder: The run's folder.
        command: The command that started it. By default, one that repeats it from its folder.

    Returns:
        The entries of results.json that don't depend on how the training goes.
    """
    parent = load_parent(config)
    return {
        **({} if parent is None else {"parent_weights": hash_weights(parent)}),
        **describe_data(dataset.class_names, dataset.splits, dataset.duplicates_left_out),
        **_hash_own_code(config),
        "command": command or _command_to_repeat(config, folder),
    }


def describe_data(
    class_names: Sequence[str], splits: Mapping[str, Split], left_out: Mapping[str, int] | None
) -> dict[str, Any]:
    """Describe the data that a model is scored on, and the machine that scores it.

    Args:
        class_names: The name of each class.
        splits: The splits, by name.
        left_out: How many duplicates of training images each split lost, or None if not known.

    Returns:
        The entries of results.json about them.
    """
    counts = {name: _count_classes(class_names, split) for name, split in splits.items()}
    return {
        "format_version": FORMAT_VERSION,
        "split": "test" if "test" in splits else None,
        "class_names": list(class_names),
        "sizes": {name: len(split) for name, split in splits.items()},
        "class_counts": counts,
        "classes_not_in_training": _find_untrained_classes(class_names, counts),
        "copies_left_out": left_out,
        "fingerprints": {name: split.fingerprint for name, split in splits.items()},
        **environment.describe(),
    }


def describe_origin(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Describe the data and the code, which must stay the same for a run to continue.

    Args:
        metadata: What `describe_run` gave, or a run's results.

    Returns:
        Each thing's value, under a name that suits a message. Checkpoints hold these names.
    """
    origin: dict[str, Any] = {}
    # A missing split is listed too, so that a run notices if its data gains one.
    for name in ("train", "validation", "test"):
        origin[f"the {name} split"] = None
    for name, fingerprint in metadata["fingerprints"].items():
        origin[f"the {name} split"] = f"{metadata['sizes'][name]:,} images ({fingerprint})"
    origin["the list of classes"] = metadata["class_names"]
    if "parent_weights" in metadata:
        origin["the model that it starts from"] = metadata["parent_weights"]
    for key, name in CODE_HASHES.items():
        if key in metadata:
            origin[name] = metadata[key]
    return origin


def _hash_own_code(config: ConfigDict) -> dict[str, str | None]:
    """Hash the registered code that a config chooses. A hash is None if there is no such code.

    `code` is of the file that registered the model. The other two are of the classes and functions
    in use, wherever those are defined.
    """
    training_hashes = (
        OPTIMIZERS.hash_code(config.optimizer.name),
        LOSSES.hash_code(config.loss.name),
        AUGMENTATIONS.hash_code(config.augment.name),
    )
    return {
        "code": MODELS.file_hashes.get(config.model.name),
        "network_code": MODELS.hash_code(config.model.name),
        "training_code": " ".join(filter(None, training_hashes)) or None,
    }


def _command_to_repeat(config: ConfigDict, folder: Path) -> str:
    """Write the command that repeats a run from its saved config."""
    saved = str(folder / CONFIG)
    if config.data.source == ARRAYS:
        return f"digits_jax.train(digits_jax.load_config({saved!r}), data=...)"
    return shlex.join(["digits-jax", "train", f"--config={saved}"])


def _count_classes(class_names: Sequence[str], split: Split) -> list[int]:
    """Count a split's images of each class, or how often its strings have each character."""
    if split.has_lines:
        counts = Counter("".join(split.labels))
        return [counts[name] for name in class_names]
    return np.bincount(split.labels, minlength=len(class_names)).tolist()


def _find_untrained_classes(class_names: Sequence[str], counts: dict[str, list[int]]) -> list[str]:
    """Name the classes that some split has and the training split lacks."""
    if "train" not in counts:
        return []
    is_untrained = np.any(list(counts.values()), axis=0) & np.equal(counts["train"], 0)
    return [class_names[label] for label in np.flatnonzero(is_untrained).tolist()]
