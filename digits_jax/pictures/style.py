"""What a model's training images look like, so that other pictures can be made to look so."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, blocks, grey_levels

Span = tuple[float, float]  # The lowest and the highest value.

_SAMPLE = 256
_LIMITS_SAMPLE = 1024
_NEAR = 20  # Grey levels.
_COARSE = 12  # Pixels on a side.
_NARROW = 0.9  # Width over height.


class Ink(NamedTuple):
    """One mark on a plain ground. Each figure is a median over images."""

    background: tuple[float, ...]  # A level for each channel.
    colour: tuple[float, ...]
    size: float  # The mark's longer side, as a share of the image's shorter one.
    stroke: float  # Its width, as a share of the mark's longer side.
    off_centre: float  # Of its mass, as a share of the image.
    # The largest ratio of width to height, in a data set that squeezes every digit. Otherwise None.
    widest: float | None = None


class Limits(NamedTuple):
    """What nearly all training images stay within. An image that does too is left as it is."""

    background: Span  # In grey levels.
    contrast: Span  # The ink's level less the ground's, so it is negative for dark ink.
    size: Span  # These three are as in `Ink`.
    stroke: Span
    off_centre: Span
    # Of the picture files that the images were resized from, or else of the images themselves.
    height: Span
    aspect: Span  # Width over height.


class Tones(NamedTuple):
    """A figure for each image."""

    background: NDArray[np.float32]
    contrast: NDArray[np.float32]
    plain: NDArray[np.bool_]  # Whether it is a mark on a ground that is about even.


class ImageStyle(NamedTuple):
    """The shape of a model's images and, unless they are photographs, their ink and its limits."""

    shape: tuple[int, ...]
    ink: Ink | None  # None for photographs, such as SVHN's.
    limits: Limits | None = None

    @classmethod
    def of(cls, images: Pixels, picture_sizes: NDArray[np.int32] | None = None) -> "ImageStyle":
        """Measure training images. `picture_sizes` has their files' widths and heights, if any."""
        shape = images.shape[1:]
        if (ink := _ink(_sample(images, _SAMPLE).astype(np.float32))) is None:
            return cls(shape, None)
        return cls(shape, ink, _limits(_sample(images, _LIMITS_SAMPLE), picture_sizes))

    def has_usual_tones(self, tones: Tones) -> NDArray[np.bool_]:
        """For each image, whether its ground and its contrast are like the training images'."""
        assert self.limits
        return within(tones.background, self.limits.background) & within(
            tones.contrast, self.limits.contrast
        )

    def has_usual_mark(self, images: Pixels) -> NDArray[np.bool_]:
        """For each image, whether its mark's size, stroke and place are within the limits."""
        assert self.limits
        spans = self.limits.size, self.limits.stroke, self.limits.off_centre
        usual = np.zeros(len(images), bool)
        for rows in blocks(images):
            usual[rows] = np.all(list(map(within, _measured_marks(images[rows]), spans)), 0)
        return usual

    def has_usual_size(self, picture_sizes: NDArray[np.int32]) -> NDArray[np.bool_]:
        """For each width and height, whether the training pictures had about that size."""
        assert self.limits
        widths, heights = picture_sizes.T
        return within(heights, self.limits.height) & within(widths / heights, self.limits.aspect)

    def in_usual_tones(self, images: Pixels) -> Pixels:
        """The images on the training images' ground, with their polarity and contrast.

        A contrast that is usual but for its sign is kept, so inverting an image twice restores it.
        """
        assert self.ink
        assert self.limits
        colours = np.array([self.ink.background, self.ink.colour], np.float32)
        background, ink = grey_levels(colours[None, None])[0, 0]
        usual = (ink - background) or 1
        redone = np.empty_like(images)
        for rows in blocks(images):
            own = tones_of(images[rows])
            kept = within(abs(own.contrast) * np.sign(usual), self.limits.contrast)
            scale = np.where(kept, abs(usual) * np.sign(own.contrast), own.contrast)
            strength = grey_levels(images[rows]) - own.background[:, None, None]
            strength /= np.where(scale, scale, 1)[:, None, None]
            painted = (colours[0] + strength[..., None] * (colours[1] - colours[0])).clip(0, 255)
            redone[rows] = painted.round() if images.dtype == np.uint8 else painted
        return redone


def tones_of(images: Pixels) -> Tones:
    """Each image's ground, taken from its corners, and the contrast of its strongest pixel."""
    count, height, width, channels = images.shape
    grey = images[..., 0] if channels == 1 else grey_levels(images)
    # These are the 2 x 2 pixels in each corner, sorted, so that the ninth is their median.
    down, across = min(1, height - 1), min(1, width - 1)
    ys, xs = np.ix_([0, down, -1 - down, -1], [0, across, -1 - across, -1])
    corners = np.sort(grey[:, ys, xs].reshape(count, 16).astype(np.float32), axis=1)
    background, flat = corners[:, 8], grey.reshape(count, height * width)
    brighter, darker = flat.max(1) - background, flat.min(1) - background
    contrast = np.where(brighter >= -darker, brighter, darker)
    # A digit may reach into one corner, so a quarter of these pixels may differ from the ground.
    unevenness = np.minimum(corners[:, 11] - corners[:, 0], corners[:, 15] - corners[:, 4])
    return Tones(background, contrast, unevenness < 0.3 * abs(contrast))


def within(values: NDArray[Any], span: Span) -> NDArray[np.bool_]:
    """For each value, whether it lies in the span, ends included."""
    return (values >= span[0]) & (values <= span[1])


def border(images: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], 1)


def stroke_width(marks: NDArray[np.bool_]) -> Any:
    """Twice the area over the perimeter, along the last two axes."""
    edges = sum(np.diff(marks, 1, axis, False, False).sum((-2, -1)) for axis in (-2, -1))
    return 2 * marks.sum((-2, -1)) / np.maximum(edges * np.pi / 4, 1)  # Stairs overstate a slope.


def _sample(images: Pixels, count: int) -> Pixels:
    return images[:: -(-len(images) // count)]


def _ink(images: NDArray[np.float32]) -> Ink | None:
    channels = images.shape[3]
    background = np.median(edge := border(images), (0, 1))
    if np.mean(abs(edge - background).max(2) < _NEAR) < 0.6:
        return None
    strength = abs(images - background).max(3)
    peaks = strength.max((1, 2))
    if np.median(peaks) < _NEAR:
        return None
    images, strength, peaks = (array[peaks >= _NEAR] for array in (images, strength, peaks))
    count = len(peaks)
    strongest = images.reshape(count, -1, channels)[
        range(count), strength.reshape(count, -1).argmax(1)
    ]
    marks = strength > peaks[:, None, None] / 2
    size, stroke, off_centre = _shapes(marks)
    if (side := min(marks.shape[1:])) < _COARSE:  # Such pixels widen a stroke by about half of one.
        stroke = np.maximum(stroke - 0.5 / (size * side), stroke / 2)
    widest = float(np.quantile(_extent(marks.any(1)) / _extent(marks.any(2)), 0.98))
    return Ink(
        tuple(background.tolist()),
        tuple(np.median(strongest, 0).tolist()),
        min(1.0, float(np.median(size))),
        float(np.median(stroke)),
        float(np.median(off_centre)),
        widest if widest < _NARROW else None,
    )


def _limits(images: Pixels, picture_sizes: NDArray[np.int32] | None) -> Limits:
    def span(values: NDArray[Any], share: float = 0, margin: float = 0) -> Span:
        """All but the odd outlier, widened by a `share` of each end and then by a `margin`."""
        low, high = np.quantile(values, (0.002, 0.998)).tolist()
        return low - share * abs(low) - margin, high + share * abs(high) + margin

    tones, (size, stroke, off_centre) = tones_of(images), _measured_marks(images)
    marked = (tones.contrast != 0) | (not tones.contrast.any())  # A blank has no polarity.
    widths, heights = np.array([images.shape[2:0:-1]] if picture_sizes is None else picture_sizes).T
    varied = len(np.unique(widths)) > 1 or len(np.unique(heights)) > 1
    return Limits(
        background=span(tones.background, margin=0.05 * float(np.median(abs(tones.contrast)))),
        contrast=span(tones.contrast[marked], 0.2),
        size=span(size[marked], 0.1),
        stroke=span(stroke[marked], 0.25),
        off_centre=span(off_centre[marked], margin=0.03),
        height=span(heights, 0.25 * varied),
        aspect=span(widths / heights, 0.25 * varied),
    )


def _measured_marks(images: Pixels) -> tuple[NDArray[Any], ...]:
    """The size, stroke and place of each image's mark, whatever its tones."""
    tones = tones_of(images)
    background, contrast = tones.background[:, None, None], tones.contrast[:, None, None]
    return _shapes((grey_levels(images) - background) * np.sign(contrast) > abs(contrast) / 2)


def _shapes(marks: NDArray[np.bool_]) -> tuple[NDArray[Any], ...]:
    """The size, the stroke and the distance from the centre of each mark, as in `Ink`."""
    _, height, width = marks.shape
    sides, offsets = [], []
    for axis, side in ((2, height), (1, width)):
        mass = marks.sum(axis)
        sides.append(_extent(mass > 0))
        centre = mass @ (np.arange(side) + 0.5) / np.maximum(mass.sum(1), 1)
        offsets.append(abs(centre / side - 0.5))
    longer = np.maximum(*sides)
    return longer / min(height, width), stroke_width(marks) / longer, np.maximum(*offsets)


def _extent(inked: NDArray[Any]) -> NDArray[np.intp]:
    """For each row of `inked`, the length from its first true value to its last."""
    return inked.shape[1] - inked.argmax(1) - inked[:, ::-1].argmax(1)
