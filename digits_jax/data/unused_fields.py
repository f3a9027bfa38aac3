"""Refusing a field of `config.data` that the user changed, but that this source would ignore.

For example, `config.data.test_fraction` has no effect on a source with a test split of its own. An
error is better than a run that silently differs from what the user asked for.
"""

from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.config.unused_fields import refuse_changes
from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets.named import NAMED
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.pictures.pixels import MAX_CHANNELS


def refuse_unused_reading_fields(data: ConfigDict, raw: dict[str, RawSplit]) -> None:
    """Refuse a changed field about how to read a source, if this source has no use for it.

    Args:
        data: The user's settings, `config.data`.
        raw: The source's splits as they are stored, by name.

    Raises:
        ConfigError: The user changed such a field.
    """
    first = next(iter(raw.values()))
    reader = detect_format(Path(first.origin))
    reasons = {}

    is_picture_folder = first.pictures and not reader
    if not first.origin or reader in ("csv", "npy", "idx") or is_picture_folder:
        reasons["images"] = f"{data.source} has no keys to choose among"
    if data.source in NAMED or reader == "idx":
        reasons["label"] = f"{data.source} has only one set of labels"

    stored_shape = first.images.shape[1:]
    stored_sides = _drop_channels(stored_shape)
    holds = f"{data.source} holds arrays of shape {stored_shape}"
    is_flat = first.images.ndim <= 2
    if not is_flat and stored_sides != _drop_channels(data.image_shape):
        reasons["image_shape"] = holds

    has_pictures = any(split.pictures for split in raw.values())
    if data.picture_size and not has_pictures:
        asked_sides = [data.picture_size[0], data.picture_size[-1]]  # One number means a square.
        if asked_sides != stored_sides:
            reasons["picture_size"] = f"{holds}, not pictures; config.preprocess.size resizes those"
    refuse_changes(data, reasons, "data.")


def refuse_unused_split_fields(data: ConfigDict, *, has_test_split: bool) -> None:
    """Refuse a changed field about making a test split, if none will be made.

    Args:
        data: The user's settings, `config.data`.
        has_test_split: Whether the source has a labelled test split of its own.

    Raises:
        ConfigError: The user changed such a field.
    """
    if data.train_on_everything:
        reason = "config.data.train_on_everything is set"
    elif data.test_source:
        reason = "config.data.test_source is the test split"
    elif has_test_split:
        reason = f"{data.source} has a test split of its own"
    else:
        return
    reasons = {}
    if data.test_fraction:
        reasons["test_fraction"] = reason
    if not data.validation_fraction:
        reasons["stratify"] = f"{reason}, and no validation split is made"
    refuse_changes(data, reasons, "data.")


def refuse_validation_fraction(data: ConfigDict) -> None:
    """Refuse a changed `validation_fraction`. Call this if the source has a validation split.

    Args:
        data: The user's settings, `config.data`.

    Raises:
        ConfigError: The user changed that field.
    """
    reason = f"{data.source} has a validation split of its own"
    refuse_changes(data, {"validation_fraction": reason}, "data.")


def _drop_channels(shape: tuple[int, ...]) -> list[int]:
    """Give the sides in an image's shape, without its number of channels."""
    return [length for length in shape if length > MAX_CHANNELS]
