"""Restyling a held-out split, which is a test or validation split.

A model's image style is what its training images look like: their size, their background, and the
colour and thickness of their ink. To restyle an image is to bring it to that style. `predict`
restyles every image that it is given, so the images that a model is scored on are restyled in
exactly the same way. Then the score says how well `predict` will do.
"""

import logging

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.labels import READER_ADVICE
from digits_jax.data.readers.pictures import MAX_KEPT_SIDE, read_pictures
from digits_jax.data.signatures import Signatures, compute_signatures
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.pixels import Pixels
from digits_jax.pictures.restyle import restyle, restyle_pictures
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress

logger = logging.getLogger(__name__)


def restyle_split(
    split: Split,
    style: ImageStyle,
    where: str,
    progress: Progress,
    unread_fate: str = "count as mistakes",
) -> Split:
    """Bring a split's images to a model's image style.

    Args:
        split: The split, as it was read.
        style: The model's image style.
        where: The split's name in messages.
        progress: Is told how many pictures have been searched for digits.
        unread_fate: What a warning says happens to pictures with no digit or several.

    Returns:
        The restyled split. It keeps the signatures that its images had before, so that duplicates
        of training images can still be found in it.
    """
    if split.has_lines:  # They were brought to the model's height and channels as they were read.
        return split
    earlier_signatures = []
    unread = None
    if split.pictures is None or split.images.shape[1:3] != style.shape[:2]:
        images = restyle(split.images, style, progress)
    else:
        images, unread = restyle_pictures(split.images, split.pictures, style, progress)
        unresized = _compute_unresized_signatures(split.pictures, style, where)
        if unresized is not None:
            earlier_signatures.append(unresized)
        _warn_of_unread(unread, split.pictures, where, unread_fate)

    was_restyled = images is not split.images
    if earlier_signatures or was_restyled:
        earlier_signatures.append(split.signatures)
    if was_restyled:
        _log_changes(split.images, images, where)
    return Split(images, split.labels, unread=unread, signatures_as_read=tuple(earlier_signatures))


def restyle_training_split(
    split: Split, style: ImageStyle, where: str, progress: Progress
) -> Split:
    """Do what `restyle_split` does, for images that will be trained on.

    Args:
        split: The split, as it was read.
        style: The model's image style.
        where: The split's name in messages.
        progress: Is told how many pictures have been searched for digits.

    Returns:
        The restyled split, without the pictures in which no digit, or more than one, was found.

    Raises:
        DataError: That leaves none.
    """
    restyled = restyle_split(split, style, where, progress, "are not trained on").without_unread()
    if not len(restyled):
        raise DataError(f"{where}: no picture shows exactly one digit. {READER_ADVICE}")
    return restyled


def _compute_unresized_signatures(
    pictures: PictureFiles, style: ImageStyle, where: str
) -> Signatures | None:
    """Compute the signatures of pictures at their own size, if that could reveal duplicates.

    Small pictures that all have one size may be training images with padding around them. A
    signature ignores padding, but not the resizing that the pictures had when they were read.
    """
    width, height = pictures.sizes[0].tolist()
    were_resized = (height, width) != style.shape[:2]
    have_one_size = (pictures.sizes == pictures.sizes[0]).all()
    are_small = max(width, height) <= MAX_KEPT_SIDE
    if not (were_resized and have_one_size and are_small):
        return None
    with explain_read_errors(where):
        unresized = read_pictures(pictures.sources.tolist(), (width, height))
        return compute_signatures(unresized.images)


def _warn_of_unread(
    unread: NDArray[np.bool_], pictures: PictureFiles, where: str, fate: str
) -> None:
    """Warn if there are pictures in which no digit, or more than one, was found."""
    if unread.any():
        logger.warning(
            "%s: no digit, or more than one, was found in %s of the pictures, such as %s. They %s.",
            where,
            f"{unread.sum():,}",
            pictures.sources[unread.argmax()],
            fate,
        )


def _log_changes(before: Pixels, after: Pixels, where: str) -> None:
    """Log how many images restyling has changed."""
    changed = len(after)
    if after.shape == before.shape:
        changed = int((after != before).any(axis=(1, 2, 3)).sum())
    counts = f"{changed:,} of {len(after):,}"
    logger.info("%s: %s images are brought to the model's image style.", where, counts)
