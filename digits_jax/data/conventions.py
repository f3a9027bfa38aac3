"""Finding out whether images are stored transposed, and whether labels are counted from 1.

A file's convention is two choices that its author made:

- The pixel order is "rows" if each image is stored row by row. It is "columns" if each is stored
  column by column, and then the images come out transposed.
- The label coding says which digit a label stands for. It is "as_given" if label 7 is the digit 7,
  "from_one" if the labels 1 to 10 are the digits 0 to 9, and "ten_is_zero" if only 10 stands for 0.

A file seldom states its convention. A model learns just as well under the wrong one, but then it
misreads all other data. So a model that is already trained reads a sample of the images under each
possible convention, to see under which one it agrees with the labels.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.labels import Labels
from digits_jax.data.rough_classifier import classify_roughly
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import Pixels

# A function that takes images, and gives the digit that each of them shows.
DigitReader = Callable[[Pixels], NDArray[np.intp]]

_SAMPLE_SIZE = 128
_MIN_IMAGES = 20
_MIN_CLASSES = 3  # One or two shapes may look like digits by chance.
_MIN_IMAGE_SIDE = 8  # In pixels.
_CONVINCING_ACCURACY = 0.6  # A convention is believed only if the model reaches this under it.
_MIN_ACCURACY_GAIN = 0.3  # It replaces the assumed one only if the accuracy rises by this much.

_DESCRIPTIONS = {
    "columns": "the images are transposed (stored column by column)",
    "from_one": "the labels are counted from 1 (label 1 is the digit 0)",
    "ten_is_zero": "the label 10 is the digit 0",
}


class ConventionError(DataError):
    """The images are probably transposed, or the labels shifted, and the file doesn't say so."""


class Convention(NamedTuple):
    """How a file stores its images and labels. The defaults are the ordinary way.

    Attributes:
        pixel_order: "rows" or "columns", as in `config.data.pixel_order`.
        label_coding: "as_given", "from_one" or "ten_is_zero", as in `config.data.label_coding`.
    """

    pixel_order: str = "rows"
    label_coding: str = "as_given"


# For each convention, a mask of the sample's images whose label a model agrees with under it.
_Agreement = dict[Convention, NDArray[np.bool_]]


def list_possible_codings(names: Sequence[str]) -> list[str]:
    """List the label codings that some labels could be in.

    Args:
        names: The labels that occur.

    Returns:
        The codings, with "as_given" first. Only labels from 1 to 10 can be in another.
    """
    codings = ["as_given"]
    if set(names) <= {str(number) for number in range(1, 11)}:
        codings.append("from_one")
        if "10" in names:
            codings.append("ten_is_zero")
    return codings


def decode_labels(labels: Labels, coding: str) -> Labels:
    """Rename labels to the digits that they stand for.

    Args:
        labels: The labels, under the names that the file has.
        coding: Their label coding.

    Returns:
        The renamed labels.

    Raises:
        DataError: The coding is "from_one", but a label isn't a whole number from 1 up.
    """
    if coding == "ten_is_zero":
        return labels._replace(names=["0" if name == "10" else name for name in labels.names])
    if coding == "from_one":
        for name in labels.names:
            if not name.isdecimal() or name == "0":
                raise DataError(
                    f"{labels.where} has the label {name!r}, so its labels are not counted from 1,"
                    " as config.data.label_coding says."
                )
        return labels._replace(names=[str(int(name) - 1) for name in labels.names])
    return labels


def describe_convention(convention: Convention) -> list[str]:
    """Say what is unusual about a convention.

    Args:
        convention: The convention.

    Returns:
        A clause for each of its two choices that isn't the ordinary one.
    """
    return [_DESCRIPTIONS[choice] for choice in convention if choice in _DESCRIPTIONS]


def detect_convention(
    assumed: Convention,
    orders: Sequence[str],
    codings: Sequence[str],
    images: Pixels,
    labels: Labels,
    read_digits: DigitReader,
    *,
    format_allows: bool,
) -> Convention:
    """Find the convention that a split is stored in, by reading a sample of its images.

    Args:
        assumed: The convention to keep unless the images clearly show another.
        orders: The pixel orders that are possible.
        codings: The label codings that are possible.
        images: The split's images, as they are stored.
        labels: Their labels.
        read_digits: A trained model.
        format_allows: Whether files of this format or name are known to come in unusual
            conventions. If so, an unusual one is accepted without asking the user.

    Returns:
        The convention.

    Raises:
        ConventionError: The images show an unusual convention, and nothing else speaks for it.
    """
    if len(orders) * len(codings) == 1 or not _can_be_checked(images, labels):
        return assumed
    rows = _sample_each_class(labels.indices)
    sample = images[rows]
    digits_by_coding = {}
    for coding in codings:
        digits = np.array(decode_labels(labels, coding).names, int)
        digits_by_coding[coding] = digits[labels.indices[rows]]

    # The trained model takes a second to start, so it is asked only if a rough one leaves a doubt.
    rough = _measure_agreement(classify_roughly, sample, orders, digits_by_coding)
    best_rough_accuracy = max(agrees.mean() for agrees in rough.values())
    if rough[assumed].mean() >= max(_CONVINCING_ACCURACY, best_rough_accuracy):
        return assumed

    agreement = _measure_agreement(read_digits, sample, orders, digits_by_coding)
    best = max(agreement, key=lambda convention: agreement[convention].mean())
    if agreement[best].mean() < _CONVINCING_ACCURACY:
        return assumed  # The images are digits of another script, or not digits at all.

    relabelled = digits_by_coding[best.label_coding] != digits_by_coding[assumed.label_coding]
    found = _adopt_clear_gains(assumed, best, agreement, relabelled)
    surprises = _find_surprises(found, assumed)
    if surprises and not format_allows:
        affected = relabelled | (found.pixel_order != assumed.pixel_order)
        found_accuracy = agreement[found][affected].mean()
        assumed_accuracy = agreement[assumed][affected].mean()
        raise _make_error(labels.where, surprises, found_accuracy, assumed_accuracy)
    return found


def _can_be_checked(images: Pixels, labels: Labels) -> bool:
    """Decide whether a split has enough readable images, with labels from 0 to 10."""
    names = set(labels.names)
    return (
        names <= {str(number) for number in range(11)}
        and len(names) >= _MIN_CLASSES
        and len(images) >= _MIN_IMAGES
        and min(images.shape[1:3]) >= _MIN_IMAGE_SIDE
    )


def _sample_each_class(classes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Pick random rows, about equally many of each class, so that a rare class is tried too."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    present = np.unique(classes)
    per_class = math.ceil(_SAMPLE_SIZE / len(present))
    picks = [shuffled[classes[shuffled] == number][:per_class] for number in present]
    return np.concatenate(picks)[:_SAMPLE_SIZE]


def _measure_agreement(
    read_digits: DigitReader,
    sample: Pixels,
    orders: Sequence[str],
    digits_by_coding: dict[str, NDArray[np.intp]],
) -> _Agreement:
    """Find the images that a model reads as their labels say, under each convention."""
    upright = {"rows": sample, "columns": sample.swapaxes(1, 2)}
    predictions = {order: read_digits(upright[order]) for order in orders}
    return {
        Convention(order, coding): predictions[order] == digits_by_coding[coding]
        for order, coding in product(orders, digits_by_coding)
    }


def _adopt_clear_gains(
    assumed: Convention, best: Convention, agreement: _Agreement, relabelled: NDArray[np.bool_]
) -> Convention:
    """Take each of the best convention's two choices only if it is far better than the assumed one.

    The codings are compared only on the `relabelled` images, whose digit differs between them.
    That may be only a tenth of the sample.
    """
    order = assumed.pixel_order
    in_assumed_order = agreement[Convention(order, best.label_coding)]
    if agreement[best].mean() - in_assumed_order.mean() >= _MIN_ACCURACY_GAIN:
        order = best.pixel_order

    coding = assumed.label_coding
    if relabelled.any():
        before = agreement[Convention(order, coding)][relabelled].mean()
        after = agreement[Convention(order, best.label_coding)][relabelled].mean()
        if after - before >= _MIN_ACCURACY_GAIN:
            coding = best.label_coding
    return Convention(order, coding)


def _find_surprises(found: Convention, assumed: Convention) -> dict[str, str]:
    """Give the choices of `found` that are neither assumed nor ordinary, by their fields' names."""
    ordinary = Convention()
    surprises = {}
    if found.pixel_order not in (assumed.pixel_order, ordinary.pixel_order):
        surprises["pixel_order"] = found.pixel_order
    if found.label_coding not in (assumed.label_coding, ordinary.label_coding):
        surprises["label_coding"] = found.label_coding
    return surprises


def _make_error(
    where: str, surprises: dict[str, str], found_accuracy: float, assumed_accuracy: float
) -> ConventionError:
    """Make the error that gives the user the flags to accept the finding, and to reject it."""
    ordinary = Convention()._asdict()
    finding = " and ".join(_DESCRIPTIONS[choice] for choice in surprises.values())
    accept = " ".join(f"--config.data.{field}={surprises[field]}" for field in surprises)
    reject = " ".join(f"--config.data.{field}={ordinary[field]}" for field in surprises)
    return ConventionError(
        f"{where}: it seems that {finding}. Read in that way, {found_accuracy:.0%} of a sample"
        f" have the label that the bundled model gives them, and otherwise {assumed_accuracy:.0%}."
        f" If that is so, add {accept}\n"
        f"To use the data as it is, add {reject}"
    )
