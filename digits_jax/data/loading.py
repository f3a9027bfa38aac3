"""From `config.data` to the splits that a run trains on and is scored on."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, replaced
from digits_jax.config.unused_fields import refuse_changes
from digits_jax.data.conventions import ConventionError, DigitReader
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.duplicates import LittleLeftError, drop_duplicates, find_duplicates
from digits_jax.data.held_out import restyle_split
from digits_jax.data.labels import Labels, encode_labels
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.sources import NAMED, no_labels, read_source, split_to_score
from digits_jax.data.splits import joined, split_off, united
from digits_jax.errors import DataError
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress, no_progress

logger = logging.getLogger(__name__)


def load_dataset(
    data: ConfigDict,
    progress: Progress = no_progress,
    arrays: Any = None,
    read_digits: DigitReader | None = None,
) -> Dataset:
    """Read a source, make the splits that it lacks, and keep training images out of the others.

    Args:
        data: `config.data`.
        progress: Is told of downloads and other long steps.
        arrays: Data from Python, which stands in for `data.source`.
        read_digits: A model that checks for transposed images and shifted labels.
    """
    source = read_source(data, progress, arrays, read_digits)
    _check_training_labels(source, data.source)
    _refuse_unused(data, source)
    for name, images in source.unlabelled.items():
        logger.warning(
            "%s (%s) has no labels, so its %s images are not used.",
            data.source,
            name,
            f"{len(images):,}",
        )
    class_names, splits, layout = source.class_names, source.labelled, source.layout
    originals = tuple(s.originals for s in source.raw.values() if s.originals is not None)
    del source  # The stored arrays are freed before the splits are copied out of them.

    if "extra" in splits:
        logger.warning("%s: its extra images are trained on too.", data.source)
        splits["train"] = joined([splits["train"], splits.pop("extra")])
    if data.test_source:
        trained = TrainingFormat(_form_of(splits["train"]), layout)
        other = read_test_source(data, trained, progress, read_digits)
        splits["test"] = split_to_score(other, data.test_source)
        class_names = _share_classes(splits, class_names, other.class_names)
    left_out: dict[str, int] = {}
    if data.train_on_everything:
        if data.test_source:
            test = restyle_split(splits["test"], trained.style, data.test_source, progress)
            splits["test"] = test.without_unread()
        splits = {"train": united(list(splits.values()))}
    elif "validation" in splits:
        try:
            _leave_out_copies(splits, "validation", ("train", "test"), data.source, left_out)
        except LittleLeftError as error:  # As in the SVHN course file.
            logger.warning("%s That split is not used.", error)
            del splits["validation"]
    if "validation" in splits:
        refuse_changes(data, {"validation_fraction": _has(data, "validation")}, "data.")

    test_fraction = 0 if data.train_on_everything else data.test_fraction
    for name, fraction in (("test", test_fraction), ("validation", data.validation_fraction)):
        if name not in splits and fraction > 0:
            splits["train"], splits[name] = split_off(
                splits["train"], fraction, stratify=data.stratify
            )
    if "test" in splits:
        _check_test_classes(splits, class_names, data.test_source or data.source)

    style = _form_of(splits["train"])
    official = data.source in NAMED and data.test_source in ("", data.source)
    for name, others in (("validation", ("train",)), ("test", ("train", "validation"))):
        if name in splits:
            where = data.test_source if name == "test" and data.test_source else data.source
            splits[name] = restyle_split(splits[name], style, f"{where} ({name})", progress)
            if not (name == "test" and official):  # An official test split is scored whole.
                _leave_out_copies(splits, name, others, where, left_out)
    return Dataset(
        class_names, **splits, left_out=left_out, style=style, layout=layout, originals=originals
    )


def read_test_source(
    data: ConfigDict, trained: TrainingFormat, progress: Progress, read_digits: DigitReader | None
) -> Source:
    """Read `data.test_source` as `evaluate` would read it for the trained model."""
    fields = replaced(default_config(), {"data.source": data.test_source}).data
    try:
        return read_source(fields, progress, None, read_digits, trained)
    except ConventionError as error:
        error.args = (
            f"{error}\nThose fields describe config.data.source too. If only this file needs them,"
            " train without config.data.test_source, and give them to `digits-jax evaluate`.",
        )
        raise


def _form_of(split: Split) -> ImageStyle:
    return ImageStyle.of(split.images, split.pictures.sizes if split.pictures else None)


def _leave_out_copies(
    splits: dict[str, Split], name: str, others: tuple[str, ...], where: str, counts: dict[str, int]
) -> None:
    """Take the copies of `others` out of the split `name`, and add their number to `counts`."""
    present = [other for other in others if other in splits]
    seen = np.concatenate([splits[other].known_signatures() for other in present])
    copies = find_duplicates(splits[name], seen)
    splits[name] = drop_duplicates(splits[name], copies, f"{where} ({name})", " or ".join(present))
    if copies.any():
        counts[name] = counts.get(name, 0) + int(copies.sum())


def _share_classes(
    splits: dict[str, Split], own_names: tuple[str, ...], test_names: tuple[str, ...]
) -> tuple[str, ...]:
    """Number the classes of two sources alike. Returns the names of those that a split has."""
    named = {}
    for name, split in splits.items():
        present, positions = np.unique(split.labels, return_inverse=True)
        names = test_names if name == "test" else own_names
        named[name] = Labels([names[label] for label in present], positions, name)
    class_names, labels = encode_labels(named)
    for name, split in splits.items():
        splits[name] = replace(split, labels=labels[name])
    return class_names


def _check_training_labels(source: Source, where: str) -> None:
    if "train" not in source.raw:
        raise DataError(f"{where} has no training split, only {' and '.join(source.raw)}.")
    if "train" not in source.labelled:
        raise no_labels(where, "train on")
    if len(present := np.unique(source.labelled["train"].labels)) < 2:
        raise DataError(
            f"{where}: every training label is {source.class_names[present[0]]}, a single class."
            " If the label is elsewhere, name it in config.data.label."
        )


def _check_test_classes(splits: dict[str, Split], class_names: tuple[str, ...], where: str) -> None:
    trained, tested = (np.unique(splits[name].labels) for name in ("train", "test"))
    lacking = np.setdiff1d(tested, trained)

    def listed(labels: Any) -> str:
        return ", ".join(class_names[label] for label in labels[:12]) + ", ..." * (len(labels) > 12)

    if len(lacking) == len(tested):
        raise DataError(
            f"{where}: the test labels ({listed(tested)}) share no class with the training labels"
            f" ({listed(trained)}), so nothing could be right. Spell them alike, or name the right"
            " column in config.data.label."
        )
    if len(lacking):
        logger.warning(
            "%s: training has no image of these test classes, so they can't be right: %s.",
            where,
            listed(lacking),
        )


def _has(data: ConfigDict, split: str) -> str:
    return f"{data.source} has a {split} split of its own"


def _refuse_unused(data: ConfigDict, source: Source) -> None:
    """Raise `ConfigError` for a field about splits that the user set and that would be ignored."""
    if data.train_on_everything:
        reason = "config.data.train_on_everything is set"
    elif data.test_source:
        reason = "config.data.test_source is the test split"
    elif "test" in source.labelled:
        reason = _has(data, "test")
    else:
        return
    unused = {"test_fraction": reason} if data.test_fraction else {}
    if not data.validation_fraction:
        unused["stratify"] = f"{reason}, and no validation split is made"
    refuse_changes(data, unused, "data.")
