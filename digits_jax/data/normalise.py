"""From what a reader found to a source: shape, range, pixel order and labels, each settled once."""

import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data import conventions
from digits_jax.data.conventions import Convention, DigitReader
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.labels import Labels, as_names, encode_labels, refuse_strays
from digits_jax.data.layout import FileLayout
from digits_jax.data.ranges import BYTES, LARGEST_SMALL_WHITE, Range, to_pixels
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import Pixels, as_images, transposed, without_opacity
from digits_jax.pictures.style import ImageStyle

_FEW = 16  # So few images may all happen to be dark.

logger = logging.getLogger(__name__)


class TrainingFormat(NamedTuple):
    """The training data of the model that other data is being read for."""

    style: ImageStyle
    layout: FileLayout


class Source(NamedTuple):
    """A source's own splits, before any is made or loses its copies."""

    class_names: tuple[str, ...]
    labelled: dict[str, Split]
    unlabelled: dict[str, Pixels]
    layout: FileLayout
    raw: Mapping[str, RawSplit]  # As they were stored.


def normalise(
    raw: Mapping[str, RawSplit],
    data: ConfigDict,
    read_digits: DigitReader | None = None,
    trained: TrainingFormat | None = None,
) -> Source:
    """Bring a source's splits to one shape, range and set of classes.

    Args:
        raw: The splits as they are stored.
        data: The fields that the user gave, as in `config.data`.
        read_digits: A model that checks for transposed images and shifted labels. Without one,
            they are taken as `data` and the file's name say.
        trained: The model that the source is for, unless it is the source to train on.
    """
    pixels, labels = {}, {}
    found_range: Range = ()
    for name, split in raw.items():
        where = (split.origin or data.source) + f" ({name})" * (len(raw) > 1)
        usual = found_range if _is_small(found_range) or len(split.images) < _FEW else ()
        pixels[name], own_range = scaled_images(split, where, data, trained, usual)
        found_range = found_range or own_range
        if split.labels is not None:
            labels[name] = as_names(split.labels, len(pixels[name]), where)
    pixels = _in_one_shape(pixels, data.source)

    first = "test" if trained and "test" in labels else next(iter(labels or raw))
    order, coding = _convention(
        raw[first], pixels[first], labels.get(first), data, read_digits, trained
    )
    if clauses := conventions.describe(Convention(order, coding)):
        logger.info("%s: %s.", data.source, ", and ".join(clauses))
    pictures = {name: split.pictures for name, split in raw.items()}
    if order == "columns":  # Such pictures are no longer what their files show.
        pixels, pictures = {name: transposed(each) for name, each in pixels.items()}, {}
    labels = {name: conventions.recoded(each, coding) for name, each in labels.items()}
    if "as_given" not in (data.label_coding, trained and trained.layout.label_coding):
        refuse_strays(labels)

    class_names, positions = encode_labels(labels)
    labelled = {
        name: Split(pixels.pop(name), positions[name], pictures.get(name)) for name in positions
    }
    stored_shape = raw[first].images.shape[1:]
    # An array of whole images in memory is taken to be upright, unless the user said otherwise.
    expects_columns = order == "columns" and (len(stored_shape) == 1 or data.pixel_order == order)
    layout = FileLayout(
        data.label,
        data.images,
        tuple(data.image_shape),
        tuple(data.value_range),
        data.pixel_order,
        data.label_coding if coding == "as_given" else coding,
        found_range,
        stored_shape if expects_columns else (),
    )
    return Source(class_names, labelled, pixels, layout, raw)


def scaled_images(
    split: RawSplit, where: str, data: ConfigDict, trained: TrainingFormat | None, usual: Range = ()
) -> tuple[Pixels, Range]:
    """A split's images from 0 to 255, in the order that they are stored in, and their own range.

    `where` names them in messages, and `usual` is the range of the source's other splits.
    """
    shape, stated = tuple(data.image_shape), data.value_range
    if trained:
        layout, style = trained.layout, trained.style
        if not shape and split.images.shape[1:] == (math.prod(layout.image_shape or style.shape),):
            shape = layout.image_shape or style.shape
        if not split.pictures:
            stated = stated or layout.value_range
        usual = usual or _expected_range(trained, len(split.images))
    if shape and assumed_order(split, data, trained) == "columns":
        shape = _with_sides_exchanged(shape)
    pixels, found = to_pixels(as_images(split.images, where, shape), where, stated, usual)
    # A model from before format 4 may have been trained with the opacity as a channel.
    keeps_opacity = trained is not None and trained.style.shape == pixels.shape[1:]
    return pixels if keeps_opacity else without_opacity(pixels), found


def assumed_order(split: RawSplit, data: ConfigDict, trained: TrainingFormat | None) -> str:
    """The pixel order that the user, the file's name or the model's training data says."""
    if data.pixel_order != "auto":
        return data.pixel_order
    if split.pictures or (trained and trained.layout.pixel_order == "rows"):
        return "rows"
    like_training = trained and split.images.shape[1:] == trained.layout.transposed_shape
    return "columns" if like_training or _is_emnist(split) else "rows"


def may_be_either_order(split: RawSplit) -> bool:
    """MATLAB and EMNIST store columns, but many such files were written again by other tools."""
    return _is_matlab(split) or _is_emnist(split)


def _is_matlab(split: RawSplit) -> bool:
    return split.origin.lower().endswith(".mat")


def _is_emnist(split: RawSplit) -> bool:
    return re.search(r"(?<![a-z])emnist", Path(split.origin).name.lower()) is not None


def _convention(
    split: RawSplit,
    pixels: Pixels,
    labels: Labels | None,
    data: ConfigDict,
    read_digits: DigitReader | None,
    trained: TrainingFormat | None,
) -> Convention:
    """What the user stated is obeyed. The rest is assumed, and then checked on the images."""
    saved = trained.layout if trained else FileLayout()
    orders = [assumed_order(split, data, trained)]
    in_doubt = data.pixel_order == "auto" and saved.pixel_order != "rows"
    if in_doubt and pixels.shape[1] == pixels.shape[2]:
        orders.append("rows" if orders == ["columns"] else "columns")
    codings = [data.label_coding]
    if data.label_coding == "auto":
        codings = conventions.possible_codings(labels.names) if labels else ["as_given"]
        if saved.label_coding == "as_given":
            codings = ["as_given"]
    is_svhn = _is_matlab(split) and split.images.ndim == 4
    likely = "ten_is_zero" if is_svhn else saved.label_coding
    coding = likely if likely in codings else codings[0]
    assumed = Convention(orders[0], coding)
    if labels is None or read_digits is None:
        return assumed
    either = may_be_either_order(split)
    return conventions.checked(
        assumed, orders, codings, pixels, labels, read_digits, format_allows=either
    )


def _expected_range(trained: TrainingFormat, count: int) -> Range:
    """The range to prefer for `count` images, where their own values fit it and a smaller one."""
    found = trained.layout.found_range
    if _is_small(found):
        return found
    # A faint mark of ink can safely be brightened, but a photograph may really be dark. And before
    # format 4, data with a small range was trained on as if it were dark photographs.
    if not trained.style.ink and (count < _FEW or not found):
        return BYTES
    return ()


def _is_small(value_range: Range) -> bool:
    return bool(value_range) and 1 < value_range[1] <= LARGEST_SMALL_WHITE


def _with_sides_exchanged(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Height and width exchanged, with any channels left first or last."""
    if len(shape) == 3 and shape[2] > 4:
        return shape[0], shape[2], shape[1]
    return shape[1], shape[0], *shape[2:]


def _in_one_shape(splits: dict[str, NDArray[Any]], source: str) -> dict[str, Pixels]:
    if {images.shape[3] for images in splits.values()} == {1, 3}:  # One split may have no colour.
        splits = {name: x if x.shape[3] == 3 else x.repeat(3, 3) for name, x in splits.items()}
    if len({images.shape[1:] for images in splits.values()}) > 1:
        shapes = ", ".join(f"{images.shape[1:]} in {name}" for name, images in splits.items())
        raise DataError(
            f"{source}: the splits have images of different shapes: {shapes}. Give them apart, as"
            " config.data.source and config.data.test_source."
        )
    return splits
