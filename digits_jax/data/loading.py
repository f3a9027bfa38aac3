"""Loading a run's data: from `config.data` to the splits that it trains on and is scored on.

`load_dataset` lists the steps. They pass along a dict of splits by name ("train", "validation" and
"test"), and change it in place, so that a large array is freed as soon as it has been replaced.
"""

import logging
from collections import Counter
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, replace_fields
from digits_jax.data.classes import add_classes, check_test_classes, merge_classes
from digits_jax.data.conventions import ConventionError, DigitReader
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.datasets.named import NAMES
from digits_jax.data.duplicates import TooFewImagesLeftError, drop_duplicates, find_duplicates
from digits_jax.data.held_out import restyle_split, restyle_training_split
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.parent import ParentData, drop_images_seen_by_parent, hold_out_new_images
from digits_jax.data.sources import choose_split_to_score, make_no_labels_error, read_source
from digits_jax.data.splits import concatenate_splits, concatenate_without_duplicates, split_off
from digits_jax.data.strings import refuse_strings_as_classes
from digits_jax.data.unused_fields import refuse_unused_split_fields, refuse_validation_fraction
from digits_jax.errors import DataError
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress, no_progress

logger = logging.getLogger(__name__)


def load_dataset(
    data: ConfigDict,
    progress: Progress = no_progress,
    arrays: Any = None,
    read_digits: DigitReader | None = None,
    task: str = "classification",
    parent: ParentData | None = None,
) -> Dataset:
    """Read a source, make the splits that it lacks, and keep training images out of the others.

    Args:
        data: The user's settings, `config.data`.
        progress: Is told how far downloads and other long steps have come.
        arrays: Data that was given from Python. It is read instead of `data.source`.
        read_digits: A model that checks for transposed images and shifted labels.
        task: The value of `config.task`.
        parent: What is known of the model that the run starts from, if there is one. The data gets
            its image style and keeps its classes, and no image that it has seen is held out.

    Returns:
        The data set, ready to train on.

    Raises:
        DataError: The data can't be read, or can't be trained or scored on.
        ConfigError: The user changed a field of `data` that has no effect on this source.
    """
    trained = parent.training_format if parent else None
    source = read_source(data, progress, arrays, read_digits, trained, task)
    _check_training_source(source, data, task)
    if parent and task == "classification" and data.label_coding != "as_given":
        # `normalise` checks this only for a new model, since it can't tell tuning from scoring.
        refuse_strings_as_classes(np.asarray(source.raw["train"].labels), data.source)
    class_names = source.class_names
    splits = source.labelled
    layout = source.layout
    original_signatures = source.original_signatures
    del source  # This frees the arrays as they were stored, before the steps below make copies.

    _add_extra_to_training(splits, data)
    if data.test_source:
        trained = trained or TrainingFormat(_measure_style(splits["train"]), layout)
        test_source = read_test_source(data, trained, progress, read_digits, task)
        class_names = _add_test_source(splits, class_names, test_source, data, trained, progress)

    left_out = Counter[str]()
    if data.train_on_everything:
        splits = {"train": concatenate_without_duplicates(list(splits.values()))}
    elif "validation" in splits:
        _deduplicate_own_validation(splits, data, left_out)

    _hold_out_missing_splits(splits, data, parent)
    if "test" in splits:
        where = data.test_source or data.source
        check_test_classes(splits["train"], splits["test"], class_names, where)

    if parent is None:
        style = _measure_style(splits["train"])
    else:
        style = parent.training_format.style
        splits["train"] = restyle_training_split(splits["train"], style, data.source, progress)
        class_names = add_classes(splits, class_names, parent.class_names)
        original_signatures += (parent.signatures,)
    _restyle_and_deduplicate(splits, style, data, progress, left_out)
    if parent is not None:
        drop_images_seen_by_parent(splits, parent, data.source, left_out)
    return Dataset(
        class_names,
        **splits,
        duplicates_left_out=dict(left_out),
        style=style,
        layout=layout,
        original_signatures=original_signatures,
    )


def read_test_source(
    data: ConfigDict,
    trained: TrainingFormat,
    progress: Progress,
    read_digits: DigitReader | None,
    task: str,
) -> Source:
    """Read `data.test_source` in the way that `evaluate` would read it for the trained model.

    Args:
        data: The user's settings, `config.data`.
        trained: The image style and the file layout of the training data.
        progress: Is told how far downloads and other long steps have come.
        read_digits: A model that checks for transposed images and shifted labels.
        task: The value of `config.task`.

    Returns:
        The test source, with all its splits.

    Raises:
        DataError: It can't be read.
    """
    test_data = replace_fields(default_config(), {"data.source": data.test_source}).data
    try:
        return read_source(test_data, progress, None, read_digits, trained, task)
    except ConventionError as error:
        error.args = (
            f"{error}\nThose fields describe config.data.source too. If only this file needs them,"
            " train without config.data.test_source, and give them to `digits-jax evaluate`.",
        )
        raise


def _check_training_source(source: Source, data: ConfigDict, task: str) -> None:
    """Check that a model can be trained on `data.source`."""
    if "train" not in source.raw:
        raise DataError(f"{data.source} has no training split, only {' and '.join(source.raw)}.")
    if "train" not in source.labelled:
        raise make_no_labels_error(data.source, "train on")
    labels = np.unique(source.labelled["train"].labels).tolist()
    if len(labels) < 2:
        name = repr(labels[0]) if task == "sequence" else source.class_names[labels[0]]
        raise DataError(
            f"{data.source}: every training label is {name}, a single"
            " class. If the label is elsewhere, name it in config.data.label."
        )
    refuse_unused_split_fields(data, has_test_split="test" in source.labelled)
    for name, images in source.unlabelled.items():
        logger.warning(
            "%s (%s) has no labels, so its %s images are not used.",
            data.source,
            name,
            f"{len(images):,}",
        )


def _add_extra_to_training(splits: dict[str, Split], data: ConfigDict) -> None:
    """Add a split named "extra", such as SVHN has, to the training split."""
    if "extra" in splits:
        logger.warning("%s: its extra images are trained on too.", data.source)
        splits["train"] = concatenate_splits([splits["train"], splits.pop("extra")])


def _add_test_source(
    splits: dict[str, Split],
    class_names: tuple[str, ...],
    test_source: Source,
    data: ConfigDict,
    trained: TrainingFormat,
    progress: Progress,
) -> tuple[str, ...]:
    """Make `data.test_source` the test split, and return the class names of both sources."""
    splits["test"] = choose_split_to_score(test_source, data.test_source)
    class_names = merge_classes(splits, class_names, test_source.class_names)
    if data.train_on_everything:  # These images will join the training images, so they must match.
        where = data.test_source
        splits["test"] = restyle_training_split(splits["test"], trained.style, where, progress)
    return class_names


def _deduplicate_own_validation(
    splits: dict[str, Split], data: ConfigDict, left_out: Counter[str]
) -> None:
    """Deduplicate the source's own validation split, or drop it if too little of it is left."""
    try:
        _deduplicate(splits, "validation", ("train", "test"), data.source, left_out)
    except TooFewImagesLeftError as error:
        # One widely shared SVHN file has its other two splits, joined, as its validation split.
        logger.warning("%s That split is not used.", error)
        del splits["validation"]


def _hold_out_missing_splits(
    splits: dict[str, Split], data: ConfigDict, parent: ParentData | None
) -> None:
    """Take a test split and then a validation split from the training images, where needed."""
    if "validation" in splits:
        refuse_validation_fraction(data)
    fractions = {
        "test": 0 if data.train_on_everything else data.test_fraction,
        "validation": data.validation_fraction,
    }
    for name, fraction in fractions.items():
        if name in splits or fraction == 0:
            continue
        if parent is None:
            splits["train"], splits[name] = split_off(
                splits["train"], fraction, stratify=data.stratify
            )
        else:
            hold_out_new_images(splits, name, fraction, parent, stratify=data.stratify)


def _restyle_and_deduplicate(
    splits: dict[str, Split],
    style: ImageStyle,
    data: ConfigDict,
    progress: Progress,
    left_out: Counter[str],
) -> None:
    """Bring the held-out splits to the training images' style, and remove their duplicates."""
    if "validation" in splits:
        where = f"{data.source} (validation)"
        splits["validation"] = restyle_split(splits["validation"], style, where, progress)
        _deduplicate(splits, "validation", ("train",), data.source, left_out)
    if "test" in splits:
        source_name = data.test_source or data.source
        splits["test"] = restyle_split(splits["test"], style, f"{source_name} (test)", progress)
        # A named data set's own test split is scored whole, as it is in published results.
        is_official = data.source in NAMES and source_name == data.source
        if not is_official:
            _deduplicate(splits, "test", ("train", "validation"), source_name, left_out)


def _deduplicate(
    splits: dict[str, Split],
    name: str,
    other_names: tuple[str, ...],
    source_name: str,
    left_out: Counter[str],
) -> None:
    """Remove from the split `name` the images that other splits have, and count those."""
    others = [other for other in other_names if other in splits]
    seen = np.concatenate([splits[other].known_signatures() for other in others])
    is_duplicate = find_duplicates(splits[name], seen)
    where = f"{source_name} ({name})"
    splits[name] = drop_duplicates(splits[name], is_duplicate, where, " or ".join(others))
    if is_duplicate.any():
        left_out[name] += int(is_duplicate.sum())


def _measure_style(split: Split) -> ImageStyle:
    """Measure what a split's images look like."""
    if split.has_lines:
        return ImageStyle(split.image_shape, None)
    picture_sizes = split.pictures.sizes if split.pictures else None
    return ImageStyle.measure(split.images, picture_sizes)
