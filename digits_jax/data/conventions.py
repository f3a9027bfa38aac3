"""Whether images are stored transposed, and whether labels are counted from 1.

A file seldom says either, and a model learns from it just as well, only to misread everything
else. So a sample is read in each way, to see which way its labels agree with.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.datasets import mnist
from digits_jax.data.labels import Labels
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import Pixels, corner_level, grey_levels

DigitReader = Callable[[Pixels], NDArray[np.intp]]  # From images to the digit that each shows.

_SAMPLE, _FEWEST = 128, 20  # Images.
_FEWEST_CLASSES = 3  # One or two shapes may look like digits by chance.
_SMALLEST_SIDE = 8
_CONVINCING = 0.6  # The share of a sample that must be read as its labels say.
_FAR_BETTER = 0.3  # The share by which one way must beat another.
_THUMBNAIL, _EXAMPLES = 10, 500


class ConventionError(DataError):
    """The images are probably transposed, or the labels shifted, and the file doesn't say so."""


class Convention(NamedTuple):
    """Values for the two fields of `config.data` of these names."""

    pixel_order: str = "rows"
    label_coding: str = "as_given"


def possible_codings(names: Sequence[str]) -> list[str]:
    """What labels of these names might mean, with the plain meaning first."""
    if not set(names) <= set(map(str, range(1, 11))):
        return ["as_given"]
    return ["as_given", "from_one", *(["ten_is_zero"] if "10" in names else [])]


def recoded(labels: Labels, coding: str) -> Labels:
    """The labels under the names of the digits that they stand for."""
    if coding == "ten_is_zero":
        return labels._replace(names=["0" if name == "10" else name for name in labels.names])
    if coding == "from_one":
        if odd := [name for name in labels.names if not name.isdecimal() or name == "0"]:
            raise DataError(
                f"{labels.where} has the label {odd[0]!r}, so its labels are not counted from 1,"
                " as config.data.label_coding says."
            )
        return labels._replace(names=[str(int(name) - 1) for name in labels.names])
    return labels


def checked(
    assumed: Convention,
    orders: Sequence[str],
    codings: Sequence[str],
    images: Pixels,
    labels: Labels,
    read_digits: DigitReader,
    *,
    format_allows: bool,
) -> Convention:
    """The convention that a split is stored in.

    Args:
        assumed: What is taken unless the images clearly show otherwise.
        orders: The pixel orders that are possible.
        codings: The label codings that are possible.
        images: The split's images, as they are stored.
        labels: Their labels.
        read_digits: A trained model.
        format_allows: Whether the file's format or name is known for either convention.

    Raises:
        ConventionError: The images show another convention, and nothing else speaks for it.
    """
    digit_labels = set(labels.names) <= set(map(str, range(11)))
    enough = len(images) >= _FEWEST and len(set(labels.names)) >= _FEWEST_CLASSES
    choices = [Convention(*pair) for pair in product(orders, codings)]
    if (
        not (digit_labels and enough and len(choices) > 1)
        or min(images.shape[1:3]) < _SMALLEST_SIDE
    ):
        return assumed
    rows = _balanced_sample(labels.positions)
    samples = {"rows": images[rows], "columns": images[rows].swapaxes(1, 2)}
    meant = {
        coding: np.array(recoded(labels, coding).names, int)[labels.positions[rows]]
        for coding in codings
    }

    def agreement(read: DigitReader) -> dict[Convention, NDArray[np.bool_]]:
        digits = {order: read(samples[order]) for order in orders}
        return {each: digits[each.pixel_order] == meant[each.label_coding] for each in choices}

    # The model takes a second to start, so it is asked only if a rough reading leaves a doubt.
    shares = {each: right.mean() for each, right in agreement(_read_roughly).items()}
    if shares[assumed] >= max(_CONVINCING, *shares.values()):
        return assumed

    right = agreement(read_digits)
    best = max(choices, key=lambda each: right[each].mean())
    if right[best].mean() < _CONVINCING:  # These are other scripts or other things.
        return assumed
    order, coding = assumed
    if right[best].mean() - right[Convention(order, best.label_coding)].mean() >= _FAR_BETTER:
        order = best.pixel_order
    relabelled = meant[best.label_coding] != meant[coding]
    if relabelled.any():
        before, after = (right[Convention(order, c)] for c in (coding, best.label_coding))
        if after[relabelled].mean() - before[relabelled].mean() >= _FAR_BETTER:
            coding = best.label_coding

    found = Convention(order, coding)
    surprises = {
        field: value
        for field, value, expected, plain in zip(
            Convention._fields, found, assumed, Convention(), strict=True
        )
        if value not in (expected, plain)
    }
    if surprises and not format_allows:
        affected = relabelled | (order != assumed.pixel_order)
        better, worse = (right[each][affected].mean() for each in (found, assumed))
        raise _doubt(labels.where, surprises, better, worse)
    return found


def _balanced_sample(classes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Random rows, about equally many of each class, so that a rare class is tried too."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    present = np.unique(classes)
    each = -(-_SAMPLE // len(present))
    return np.concatenate([shuffled[classes[shuffled] == one][:each] for one in present])[:_SAMPLE]


def describe(convention: Convention) -> list[str]:
    """What is unusual about a convention, as clauses."""
    return [_MEANINGS[value] for value in convention if value in _MEANINGS]


_MEANINGS = {
    "columns": "the images are transposed (stored column by column)",
    "from_one": "the labels are counted from 1 (label 1 is the digit 0)",
    "ten_is_zero": "the label 10 is the digit 0",
}


def _doubt(where: str, fields: dict[str, str], better: float, worse: float) -> ConventionError:
    def flags(values: dict[str, str]) -> str:
        return " ".join(f"--config.data.{field}={values[field]}" for field in fields)

    return ConventionError(
        f"{where}: it seems that {' and '.join(map(_MEANINGS.__getitem__, fields.values()))}."
        f" Taken so, the bundled model reads {better:.0%} of a sample of them as labelled, and"
        f" otherwise {worse:.0%}. If that is so, add {flags(fields)}\n"
        f"To use the data as it is, add {flags(Convention()._asdict())}"
    )


def _read_roughly(images: Pixels) -> NDArray[np.intp]:
    """The digit of the nearest of a few MNIST images. It is quick, but often wrong."""
    thumbnails, digits = _examples()
    return digits[(_thumbnails(images) @ thumbnails.T).argmax(1)]


@cache
def _examples() -> tuple[NDArray[Any], NDArray[np.intp]]:
    images, digits = mnist.first_images(_EXAMPLES)
    return _thumbnails(images[..., None]), digits.astype(np.intp)


def _thumbnails(images: Pixels) -> NDArray[Any]:
    """Each image's ink on a small grid around its centre, as a vector of length 1."""
    grey = grey_levels(images)
    ink = abs(grey - corner_level(grey)[:, None, None])
    ink *= ink > 0.25 * ink.max((1, 2), keepdims=True)
    offsets, variance = [], np.zeros(len(ink))
    for mass in (ink.sum(2), ink.sum(1)):
        mass /= mass.sum(1, keepdims=True) + 1e-9
        places = np.arange(mass.shape[1])
        offsets.append(places - (mass @ places)[:, None])
        variance = np.maximum(variance, (mass * offsets[-1] ** 2).sum(1))
    spread = np.sqrt(variance + 0.25)[:, None, None]
    # Each cell of the grid is a Gaussian blur of the pixels near it.
    cells = np.linspace(-1.8, 1.8, _THUMBNAIL)[:, None]
    down, across = (np.exp(-((each[:, None] / spread - cells) ** 2) / 0.1) for each in offsets)
    small = (down @ ink @ across.swapaxes(1, 2)).reshape(len(ink), -1)
    return small / (np.linalg.norm(small, axis=1, keepdims=True) + 1e-9)
