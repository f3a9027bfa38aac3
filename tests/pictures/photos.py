"""Made-up photos of MNIST's test digits, with the troubles that real ones have."""

import numpy as np
from PIL import Image
from scipy import ndimage

BLUE, PENCIL, BLACK, RED = (30, 40, 150), (110, 110, 115), (20, 20, 20), (200, 30, 30)


def strokes(digit, side, thinning=0.5):
    """From 0 to 1, `side` pixels high."""
    large = Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)
    smooth = ndimage.gaussian_filter(np.asarray(large) / 255, side / 40)
    return ((smooth / smooth.max() - thinning) * side / 12 + 0.5).clip(0, 1)


def written(lines, rng, size=(480, 360), side=150):
    """Lines of digits at a random place."""
    ink, pitch = np.zeros(size[::-1]), round(0.9 * side)
    left = rng.integers(10, size[0] - max(map(len, lines)) * pitch - side // 10 - 10)
    top = rng.integers(10, size[1] - len(lines) * side - 10)
    for row, line in enumerate(lines):
        for column, digit in enumerate(line):
            y, x = top + row * side, left + column * pitch
            ink[y : y + side, x : x + side] += strokes(digit, side)
    return ink.clip(0, 1)


def over(background, colour, ink):
    return np.asarray(background) * (1 - ink[..., None]) + np.multiply(colour, ink[..., None])


def ruled(shape, rng, colour, squared=False, pitch=60):
    y, x = np.indices(shape)
    tilt = rng.uniform(-0.1, 0.1)
    places = [y * (1 + x / 10_000) + tilt * x, *([x - tilt * y] * squared)]
    lines = [
        (1.3 - abs((p + rng.uniform(0, pitch)) % pitch - pitch / 2)).clip(0, 1) for p in places
    ]
    return over((240, 238, 230), colour, np.max(lines, axis=0))


def shaded(pixels, rng):
    y, x = np.indices(pixels.shape[:2])
    angle = rng.uniform(0, 2 * np.pi)
    along = np.cos(angle) * (x - x.mean()) + np.sin(angle) * (y - y.mean())
    return pixels * ((0.7 + 0.25 * np.tanh(along / 8)) * (1 - x / x.max() / 5))[..., None]


def on_a_desk(ink, rng):
    sheet = np.pad(over((235, 235, 230), BLUE, ink), ((15, 15), (15, 15), (0, 0)), "edge")
    turned = Image.fromarray(sheet.astype(np.uint8)).rotate(
        rng.uniform(-8, 8), Image.Resampling.BILINEAR, expand=True, fillcolor=(70, 45, 30)
    )
    return np.stack(
        [np.pad(c, 40, constant_values=c[0, 0]) for c in np.moveaxis(np.array(turned), 2, 0)],
        axis=2,
    )


def grainy(pixels, rng, grain=3):
    return pixels + rng.normal(0, grain, pixels.shape)


SCENES = {
    "drawing": lambda ink, rng: over((255, 255, 255), BLACK, ink),
    "chalk": lambda ink, rng: grainy(over((40, 70, 50), (230, 230, 220), ink), rng, 6),
    "yellow": lambda ink, rng: over((255, 255, 255), (255, 230, 0), ink),
    "red on green": lambda ink, rng: over((0, 130, 0), (255, 0, 0), ink),
    "shadow": lambda ink, rng: grainy(shaded(over((240, 235, 225), PENCIL, ink), rng), rng),
    "ruled": lambda ink, rng: grainy(over(ruled(ink.shape, rng, (150, 180, 220)), BLUE, ink), rng),
    "black rules": lambda ink, rng: over(ruled(ink.shape, rng, (60, 60, 60)), RED, ink),
    "squared": lambda ink, rng: grainy(
        shaded(over(ruled(ink.shape, rng, (160, 160, 170), True, 30), BLACK, ink), rng), rng
    ),
    "dim": lambda ink, rng: grainy(over((90, 85, 80), (40, 40, 45), ink), rng, 14),
    "desk": lambda ink, rng: grainy(on_a_desk(ink, rng), rng),
    "dust": lambda ink, rng: over(
        (255, 255, 255), BLACK, np.maximum(ink, rng.random(ink.shape) < 0.01)
    ),
}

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
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))
