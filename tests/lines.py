"""Pictures of strings, and a reader that is small enough to train in a test."""

import csv

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import digits_jax

TINY = {
    "model.filters": (16, 24),
    "model.pool_after": (1, 2, 2),
    "model.hidden_sizes": (32,),
    "train.batch_size": 16,
    "train.steps_per_epoch": 100,
    "train.epochs": 3,
    "data.validation_fraction": 0.15,
}


def draw(text, scale=1, rng=None):
    """Print a string in dark on light, 32 pixels high. `rng` makes each picture differ."""
    font = ImageFont.load_default(22 * scale)
    left, top = (4, 2) if rng is None else rng.integers(1, 6, 2)
    picture = Image.new("L", ((13 * len(text) + 8) * scale, 32 * scale), 220)
    ImageDraw.Draw(picture).text((left * scale, top * scale), text, fill=30, font=font)
    pixels = np.asarray(picture)
    if rng is not None:
        pixels = (pixels + rng.normal(0, 12, pixels.shape)).clip(0, 255).astype(np.uint8)
    return pixels


def make_strings(count, seed=0, alphabet="0123456789.-", lengths=(0, 4)):
    """Give a list of pictures, at most 60 pixels wide by default, and a list of their labels."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(lengths[0], lengths[1] + 1, count)
    labels = ["".join(rng.choice(list(alphabet), size)) for size in sizes]
    return [draw(label, rng=rng) for label in labels], labels


def write_folder(folder, images, labels, delimiter=","):
    """Save pictures and their labels.csv, and give the folder's path as text."""
    folder.mkdir(parents=True)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, delimiter=delimiter)
        table.writerow(["file", "label"])
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            Image.fromarray(image).save(folder / f"{number:04}.png")
            table.writerow([f"{number:04}.png", label])
    return str(folder)


def tiny_config(**overrides):
    """`a__b=1` overrides `a.b`. Configs that differ only in numbers share their compiled steps."""
    fields = {name.replace("__", "."): value for name, value in overrides.items()}
    return digits_jax.load_config("svhn_numbers_fast", TINY | fields)
