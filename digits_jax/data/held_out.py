"""Bringing a held-out split to a model's form, exactly as `predict` would bring its images."""

import logging

from digits_jax.data.dataset import Split
from digits_jax.data.readers.pictures import KEPT_SIDE, decode
from digits_jax.data.signatures import signatures
from digits_jax.errors import reading
from digits_jax.pictures.restyle import restyle, restyle_pictures
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress

logger = logging.getLogger(__name__)


def restyle_split(split: Split, style: ImageStyle, where: str, progress: Progress) -> Split:
    """The split as a model of this `style` is shown it. It keeps its images' earlier signatures."""
    earlier, unread = [], None
    if split.pictures is None or split.images.shape[1:3] != style.shape[:2]:
        images = restyle(split.images, style, progress)
    else:
        images, unread = restyle_pictures(split.images, split.pictures, style, progress)
        sources, sizes = split.pictures
        width, height = sizes[0].tolist()
        resized = (height, width) != style.shape[:2]
        if resized and (sizes == sizes[0]).all() and max(width, height) <= KEPT_SIDE:
            with reading(where):  # They may be padded copies, which resizing has hidden.
                earlier.append(signatures(decode(sources.tolist(), (width, height)).images))
        if unread.any():
            logger.warning(
                "%s: no digit, or more than one, was found in %s of the pictures, such as %s."
                " They count as mistakes.",
                where,
                f"{unread.sum():,}",
                sources[unread.argmax()],
            )
    if earlier or images is not split.images:
        earlier.append(split.signatures)
    if images is not split.images:
        changed = len(images)
        if images.shape == split.images.shape:
            changed = int((images != split.images).any((1, 2, 3)).sum())
        counts = f"{changed:,} of {len(images):,}"
        logger.info("%s: %s images are brought to the model's form.", where, counts)
    return Split(images, split.labels, None, unread, tuple(earlier))
