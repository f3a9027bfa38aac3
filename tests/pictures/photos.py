"""Synthetic photos of MNIST's test digits, with the troubles that real photos have.

A photo is made in three steps. `written` lays out digits as ink, which is an array from 0 for none
to 1 for full ink. A function in `SCENES` puts the ink on some kind of paper. `picture` then turns
the pixels into a Pillow image.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

BLUE = (30, 40, 150)
PENCIL = (110, 110, 115)
BLACK = (20, 20, 20)
RED = (200, 30, 30)


def enlarge_digit(digit, side, thinning=0.5):
    """Enlarge an MNIST digit to `side` pixels, as ink with smooth, sharp edges."""
    large = Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)
    smooth = ndimage.gaussian_filter(np.asarray(large) / 255, side / 40)
    return ((smooth / smooth.max() - thinning) * side / 12 + 0.5).clip(0, 1)


def written(lines, rng, size=(480, 360), side=150):
    """Write lines of MNIST digits at a random place on a page of `size`, and return the ink."""
    width, height = size
    ink = np.zeros((height, width))
    pitch = round(0.9 * side)  # The distance from one digit to the next.
    left = rng.integers(10, width - max(map(len, lines)) * pitch - side // 10 - 10)
    top = rng.integers(10, height - len(lines) * side - 10)
    for row, line in enumerate(lines):
        for column, digit in enumerate(line):
            y, x = top + row * side, left + column * pitch
            ink[y : y + side, x : x + side] += enlarge_digit(digit, side)
    return ink.clip(0, 1)


def paint(background, colour, ink):
    """Paint the ink in a colour on a background, which is a colour or an image."""
    return np.asarray(background) * (1 - ink[..., None]) + np.multiply(colour, ink[..., None])


def make_ruled_paper(shape, rng, colour, squared=False, pitch=60):
    """Make paper with tilted, slightly bent lines that are `pitch` pixels apart."""
    y, x = np.indices(shape)
    tilt = rng.uniform(-0.1, 0.1)
    positions = [y * (1 + x / 10_000) + tilt * x]
    if squared:
        positions.append(x - tilt * y)
    lines = []
    for position in positions:
        distance_to_line = abs((position + rng.uniform(0, pitch)) % pitch - pitch / 2)
        lines.append((1.3 - distance_to_line).clip(0, 1))
    return paint((240, 238, 230), colour, np.max(lines, axis=0))


def add_shadow(pixels, rng):
    """Cast a shadow over half of the picture, and dim the light towards the right."""
    y, x = np.indices(pixels.shape[:2])
    angle = rng.uniform(0, 2 * np.pi)
    along = np.cos(angle) * (x - x.mean()) + np.sin(angle) * (y - y.mean())
    return pixels * ((0.7 + 0.25 * np.tanh(along / 8)) * (1 - x / x.max() / 5))[..., None]


def put_on_desk(ink, rng):
    """Write the ink on a sheet that lies askew on a brown desk."""
    sheet = np.pad(paint((235, 235, 230), BLUE, ink), ((15, 15), (15, 15), (0, 0)), "edge")
    turned = Image.fromarray(sheet.astype(np.uint8)).rotate(
        rng.uniform(-8, 8), Image.Resampling.BILINEAR, expand=True, fillcolor=(70, 45, 30)
    )
    channels = np.moveaxis(np.array(turned), 2, 0)
    padded = [np.pad(channel, 40, constant_values=channel[0, 0]) for channel in channels]
    return np.stack(padded, axis=2)


def add_noise(pixels, rng, deviation=3):
    """Add a camera's noise."""
    return pixels + rng.normal(0, deviation, pixels.shape)


# Each function takes ink and a random generator, and returns the pixels of a colour photo.
SCENES = {
    "drawing": lambda ink, rng: paint((255, 255, 255), BLACK, ink),
    "chalk": lambda ink, rng: add_noise(paint((40, 70, 50), (230, 230, 220), ink), rng, 6),
    "yellow": lambda ink, rng: paint((255, 255, 255), (255, 230, 0), ink),
    "red on green": lambda ink, rng: paint((0, 130, 0), (255, 0, 0), ink),
    "shadow": lambda ink, rng: add_noise(add_shadow(paint((240, 235, 225), PENCIL, ink), rng), rng),
    "ruled": lambda ink, rng: add_noise(
        paint(make_ruled_paper(ink.shape, rng, (150, 180, 220)), BLUE, ink), rng
    ),
    "black lines": lambda ink, rng: paint(make_ruled_paper(ink.shape, rng, (60, 60, 60)), RED, ink),
    "squared": lambda ink, rng: add_noise(
        add_shadow(
            paint(make_ruled_paper(ink.shape, rng, (160, 160, 170), True, 30), BLACK, ink), rng
        ),
        rng,
    ),
    "dim": lambda ink, rng: add_noise(paint((90, 85, 80), (40, 40, 45), ink), rng, 14),
    "desk": lambda ink, rng: add_noise(put_on_desk(ink, rng), rng),
    "dust": lambda ink, rng: paint(
        (255, 255, 255), BLACK, np.maximum(ink, rng.random(ink.shape) < 0.01)
    ),
}

# Each function returns pixels that hold no digit.
NOISES = {
    "uniform": lambda rng, shape: rng.uniform(0, 255, shape),
    "colour": lambda rng, shape: rng.uniform(0, 255, (*shape, 3)),
    "clipped": lambda rng, shape: rng.normal(255, 30, shape),
    "black and white": lambda rng, shape: 255 * (rng.random(shape) < 0.5),
    "pepper": lambda rng, shape: 255 * (rng.random(shape) > 0.05),
    "blurred": lambda rng, shape: 128 + ndimage.gaussian_filter(rng.normal(0, 200, shape), 2),
    "white": lambda rng, shape: np.full(shape, 255),
    "black": lambda rng, shape: np.zeros(shape),
    "gradient": lambda rng, shape: np.indices(shape).sum(0) * 255 / sum(shape),
}


def picture(pixels):
    """Convert pixels from 0 to 255 to a Pillow image."""
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))
