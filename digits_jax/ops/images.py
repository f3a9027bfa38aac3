"""Converting a batch of images to grey, and resizing it.

Both are needed in two places: inside a model, on JAX arrays (`models/preprocess.py`), and while
images are prepared for a model, on NumPy arrays (`pictures/pixels.py`). A batch of images has the
shape (images, height, width, channels).
"""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

# How much red, green and blue each add to a pixel's grey level. Green counts most, because the eye
# is most sensitive to it.
GreyWeights = tuple[float, float, float]

# These are two common roundings of the same standard weights, and they differ only in red. Saved
# models depend on both, so replacing either with the other would change their predictions.
# A model's own preprocessing uses these, so its weights were trained with them.
MODEL_GREY_WEIGHTS: GreyWeights = (0.299, 0.587, 0.114)
# Images are measured and converted with these before they reach a model.
PICTURE_GREY_WEIGHTS: GreyWeights = (0.2989, 0.587, 0.114)


def convert_to_grey(images: Array | NDArray[Any], weights: GreyWeights) -> Any:
    """Turn each pixel into one grey level, the weighted sum of its red, green and blue.

    Args:
        images: A batch of images in any dtype. One channel is grey and three are red, green and
            blue. A second or a fourth channel is opacity, which is ignored.
        weights: `MODEL_GREY_WEIGHTS` or `PICTURE_GREY_WEIGHTS`.

    Returns:
        The images in float32, with one channel. They are a NumPy array if `images` is one, and
        otherwise a JAX array.
    """
    if images.shape[3] < 3:
        return images[..., :1].astype(np.float32)

    if isinstance(images, np.ndarray):
        # NumPy computes the sum about twice as fast when it is written as one matrix product.
        colours = images[..., :3].astype(np.float32).reshape(-1, 3)
        grey = colours @ np.array(weights, np.float32)
        return grey.reshape(*images.shape[:3], 1)

    pixels = images.astype(np.float32)
    red = weights[0] * pixels[..., 0, None]
    green = weights[1] * pixels[..., 1, None]
    blue = weights[2] * pixels[..., 2, None]
    return red + green + blue


def resize_images(images: Array | NDArray[Any], height: int, width: int) -> Array:
    """Resize each image by linear interpolation, which blends neighbouring pixels.

    Args:
        images: A batch of images in any dtype.
        height: The new height in pixels.
        width: The new width in pixels. The images are stretched if their proportions change.

    Returns:
        The images in float32, with as many channels as before.
    """
    shape = (len(images), height, width, images.shape[3])
    return jax.image.resize(images.astype(np.float32), shape, "linear")
