"""A model's image style: what its training images look like.

MNIST's style, for example, is a white digit 20 pixels high, centred on a black square of 28 x 28.
A model that was trained on it would misread a small blue digit in the corner of a white page. So
the style is measured on the training images and saved with the model, and `restyle.py` uses it to
make other inputs look the same.

`tones.py` explains contrast and polarity, and `geometry.py` how a digit is measured.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.decoder import get_border
from digits_jax.pictures.geometry import make_ink_masks, measure_aspect_ratios, measure_geometry
from digits_jax.pictures.pixels import Pixels, grey_levels, round_for_dtype, split_into_blocks
from digits_jax.pictures.tones import Tones, measure_tones

Interval = tuple[float, float]  # The lowest and the highest value, both included.

# The most training images that `Ink` and `Limits` are each measured on.
_INK_SAMPLE_SIZE = 256
_LIMITS_SAMPLE_SIZE = 1024

# A pixel counts as background if no channel differs from the background's by this many levels.
_BACKGROUND_TOLERANCE = 20
# Images are photographs if less than this share of their border pixels counts as background.
_MIN_PLAIN_BORDER_SHARE = 0.6
# In images with a side shorter than this, the coarse pixels make strokes seem too wide.
_COARSE_SIDE = 12
# A data set has squeezed its digits if 98% of them have a width under 0.9 of their height.
_WIDEST_QUANTILE = 0.98
_SQUEEZED_ASPECT_RATIO = 0.9
# Limits run between these quantiles of the training images, so that rare outliers don't set them.
_LIMIT_QUANTILES = (0.002, 0.998)


class Ink(NamedTuple):
    """How a typical training digit is drawn on its plain background.

    All but `widest` are medians over the training images. The field names are saved in model files.

    Attributes:
        background: The background's colour, as a level from 0 to 255 for each channel.
        colour: The ink's colour, in the same way.
        size: The digit's longer side, as a share of the image's shorter side.
        stroke: The width of its strokes, as a share of the digit's longer side.
        off_centre: How far its centre of mass is from the middle, as a share of the image's side.
        widest: The largest ratio of a digit's width to its height, if the data set squeezes every
            digit to be narrow. Otherwise it is None.
    """

    background: tuple[float, ...]
    colour: tuple[float, ...]
    size: float
    stroke: float
    off_centre: float
    widest: float | None = None


class Limits(NamedTuple):
    """The intervals that nearly all training images lie in. A value inside one is called usual.

    An input whose values are all usual is left as it is. The field names are saved in model files.

    Attributes:
        background: The background's grey level.
        contrast: The ink's grey level minus the background's, which is negative for dark ink.
        size: The digit's size, as in `Ink`.
        stroke: The width of its strokes, as in `Ink`.
        off_centre: Its distance from the middle, as in `Ink`.
        height: The height in pixels of the picture files that the images were resized from, or of
            the images themselves if they did not come from files.
        aspect: The width divided by the height, of those same files or images.
    """

    background: Interval
    contrast: Interval
    size: Interval
    stroke: Interval
    off_centre: Interval
    height: Interval
    aspect: Interval


class ImageStyle(NamedTuple):
    """What a model's training images look like.

    Attributes:
        shape: An image's height, width and channels.
        ink: How a typical digit is drawn. It is None if the images are photographs with no plain
            background, such as SVHN's house numbers. The methods that compare or correct images
            can't be used then.
        limits: How much the images vary. It is None if `ink` is.
    """

    shape: tuple[int, ...]
    ink: Ink | None
    limits: Limits | None = None

    @classmethod
    def measure(
        cls, images: Pixels, picture_sizes: NDArray[np.int32] | None = None
    ) -> "ImageStyle":
        """Measure the style of some training images.

        Args:
            images: An array of shape (images, height, width, channels), from 0 to 255.
            picture_sizes: The width and height of the file that each image was resized from, if
                they came from picture files.

        Returns:
            Their style.
        """
        shape = images.shape[1:]
        ink = _measure_ink(sample_evenly(images, _INK_SAMPLE_SIZE).astype(np.float32))
        if ink is None:
            return cls(shape, None)
        limits = _measure_limits(sample_evenly(images, _LIMITS_SAMPLE_SIZE), picture_sizes)
        return cls(shape, ink, limits)

    def has_usual_tones(self, tones: Tones) -> NDArray[np.bool_]:
        """Compare the background and the contrast of some images with the training images'.

        Args:
            tones: The images' tones, from `measure_tones`.

        Returns:
            For each image, whether both are within the limits.
        """
        assert self.limits
        has_usual_background = _is_within(tones.background, self.limits.background)
        return has_usual_background & _is_within(tones.contrast, self.limits.contrast)

    def has_usual_geometry(self, images: Pixels) -> NDArray[np.bool_]:
        """Compare the size, stroke width and position of some digits with the training digits'.

        Args:
            images: An array of shape (images, height, width, channels).

        Returns:
            For each image, whether all three are within the limits.
        """
        assert self.limits
        is_usual = np.zeros(len(images), bool)
        for rows in split_into_blocks(images):
            geometry = measure_geometry(make_ink_masks(images[rows]))
            is_usual[rows] = (
                _is_within(geometry.size, self.limits.size)
                & _is_within(geometry.stroke, self.limits.stroke)
                & _is_within(geometry.off_centre, self.limits.off_centre)
            )
        return is_usual

    def has_usual_size(self, picture_sizes: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Compare the sizes of some pictures with the training pictures'.

        Args:
            picture_sizes: Each picture's width and height, of shape (pictures, 2).

        Returns:
            For each picture, whether its height and its proportions are within the limits.
        """
        assert self.limits
        widths, heights = picture_sizes.T
        has_usual_height = _is_within(heights, self.limits.height)
        return has_usual_height & _is_within(widths / heights, self.limits.aspect)

    def match_tones(self, images: Pixels) -> Pixels:
        """Repaint images with the training images' background, polarity and contrast.

        If only the sign of an image's contrast is unusual, its magnitude is kept. So a training
        image that was inverted is restored exactly.

        Args:
            images: An array of shape (images, height, width, channels), with this style's channels.

        Returns:
            The repainted images, with the same shape and dtype.
        """
        assert self.ink
        assert self.limits
        colours = np.array([self.ink.background, self.ink.colour], np.float32)
        background_colour, ink_colour = colours
        # The two colours are converted to grey as if they were one image of two pixels.
        background_level, ink_level = grey_levels(colours[None, None])[0, 0]
        usual_contrast = (ink_level - background_level) or 1

        repainted = np.empty_like(images)
        for rows in split_into_blocks(images):
            tones = measure_tones(images[rows])
            # Choose the contrast in each image that will be painted in the ink's full colour.
            with_usual_sign = abs(tones.contrast) * np.sign(usual_contrast)
            keeps_magnitude = _is_within(with_usual_sign, self.limits.contrast)
            full_contrast = np.where(
                keeps_magnitude, abs(usual_contrast) * np.sign(tones.contrast), tones.contrast
            )
            full_contrast = np.where(full_contrast == 0, 1, full_contrast)  # For blank images.

            # A pixel's strength is 0 for the background and 1 for full ink.
            strength = grey_levels(images[rows]) - tones.background[:, None, None]
            strength /= full_contrast[:, None, None]
            painted = background_colour + strength[..., None] * (ink_colour - background_colour)
            repainted[rows] = round_for_dtype(painted.clip(0, 255), images.dtype)
        return repainted


def _is_within(values: NDArray[Any], interval: Interval) -> NDArray[np.bool_]:
    """Tell for each value whether it lies in the interval."""
    low, high = interval
    return (values >= low) & (values <= high)


def _measure_ink(images: NDArray[np.float32]) -> Ink | None:
    """Measure how the digits are drawn, or return None if they aren't ink on a plain background."""
    border = get_border(images)
    background = np.median(border, axis=(0, 1))
    is_plain = abs(border - background).max(axis=2) < _BACKGROUND_TOLERANCE
    if is_plain.mean() < _MIN_PLAIN_BORDER_SHARE:
        return None

    # A pixel's strength is how far it is from the background, in the channel that differs most.
    strength = abs(images - background).max(axis=3)
    peaks = strength.max(axis=(1, 2))
    if np.median(peaks) < _BACKGROUND_TOLERANCE:  # Most of the images are blank.
        return None
    has_ink = peaks >= _BACKGROUND_TOLERANCE
    images = images[has_ink]
    strength = strength[has_ink]
    masks = strength > peaks[has_ink, None, None] / 2

    size, stroke, off_centre = measure_geometry(masks)
    side = min(masks.shape[1:])
    if side < _COARSE_SIDE:
        # Coarse pixels widen a stroke by about half a pixel. Take that off, but at most halve it.
        half_a_pixel = 0.5 / (size * side)
        stroke = np.maximum(stroke - half_a_pixel, stroke / 2)
    widest = float(np.quantile(measure_aspect_ratios(masks), _WIDEST_QUANTILE))
    return Ink(
        background=tuple(background.tolist()),
        colour=_measure_ink_colour(images, strength),
        size=min(1.0, float(np.median(size))),
        stroke=float(np.median(stroke)),
        off_centre=float(np.median(off_centre)),
        widest=widest if widest < _SQUEEZED_ASPECT_RATIO else None,
    )


def _measure_ink_colour(images: NDArray[np.float32], strength: NDArray[Any]) -> tuple[float, ...]:
    """Take the median, over the images, of the colour of each one's strongest pixel."""
    count, _, _, channels = images.shape
    strongest = strength.reshape(count, -1).argmax(axis=1)
    colours = images.reshape(count, -1, channels)[np.arange(count), strongest]
    return tuple(np.median(colours, axis=0).tolist())


def _measure_limits(images: Pixels, picture_sizes: NDArray[np.int32] | None) -> Limits:
    """Measure the intervals that nearly all the images lie in, and allow some room beyond them."""
    tones = measure_tones(images)
    geometry = measure_geometry(make_ink_masks(images))
    typical_contrast = float(np.median(abs(tones.contrast)))

    # A blank image has no polarity and no digit, so it is left out, unless all of them are blank.
    is_counted = tones.contrast != 0
    if not is_counted.any():
        is_counted[:] = True

    if picture_sizes is None:
        _, height, width, _ = images.shape
        picture_sizes = np.array([[width, height]])
    widths, heights = picture_sizes.T
    # If all the training pictures have one size, only that exact size is usual.
    sizes_vary = len(np.unique(widths)) > 1 or len(np.unique(heights)) > 1
    size_margin = 0.25 if sizes_vary else 0.0

    return Limits(
        background=_find_interval(tones.background, margin=0.05 * typical_contrast),
        contrast=_find_interval(tones.contrast[is_counted], relative_margin=0.2),
        size=_find_interval(geometry.size[is_counted], relative_margin=0.1),
        stroke=_find_interval(geometry.stroke[is_counted], relative_margin=0.25),
        off_centre=_find_interval(geometry.off_centre[is_counted], margin=0.03),
        height=_find_interval(heights, relative_margin=size_margin),
        aspect=_find_interval(widths / heights, relative_margin=size_margin),
    )


def _find_interval(
    values: NDArray[Any], *, relative_margin: float = 0, margin: float = 0
) -> Interval:
    """Cover all but rare outliers, then move each end out by a share of itself and by `margin`."""
    low, high = np.quantile(values, _LIMIT_QUANTILES).tolist()
    return low - relative_margin * abs(low) - margin, high + relative_margin * abs(high) + margin
