"""Bringing the contents of a model file from an earlier format to the current one."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from digits_jax.storage import run_folder


def model_in_current_format(
    description: dict[str, Any], arrays: dict[str, Any], folder: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model's description and arrays as the current release would have saved them.

    What an earlier format didn't record is taken from config.json in `folder`, or left out.
    """
    if description["format_version"] >= 4:
        return description, arrays
    if "body.index.examples" in arrays:  # Format 1 kept a KNN's examples inside a saved index.
        others = {key: array for key, array in arrays.items() if not key.startswith("body.index.")}
        arrays = others | {"body.examples": arrays["body.index.examples"]}

    layout = {"value_range": description["config"].get("data", {}).get("value_range", ())}
    if (folder / run_folder.CONFIG).is_file():
        fields = run_folder.saved_fields(folder)
        layout |= {name: fields[f"data.{name}"] for name in ("label", "images", "image_shape")}
        if re.search(r"emnist|\.mat$", fields["data.source"].lower()):
            layout["pixel_order"] = "rows"  # The model learned such files as they are stored.
    style = None
    if "ink" in description:  # From format 3.
        ink = description["ink"]
        style = {"ink": ink, "limits": ink and _limits_around(ink, description["image_shape"])}
    return {"calibration": None, **description, "form": style, "layout": layout}, arrays


def _limits_around(ink: dict[str, Any], shape: list[int]) -> dict[str, Any]:
    """Format 3 saved only the training images' medians, so the limits are set wide around them."""
    background = float(np.mean(ink["ground"][:3]))
    contrast = float(np.mean(ink["colour"][:3])) - background
    return {
        "ground": (background - 40, background + 40),
        "contrast": tuple(sorted((0.45 * contrast, 2.5 * contrast))),
        "size": (0.7 * ink["size"], 1.15 * ink["size"]),
        "stroke": (0.4 * ink["stroke"], 2.5 * ink["stroke"]),
        "off_centre": (0, ink["off_centre"] + 0.05),
        "height": (shape[0], shape[0]),
        "aspect": (shape[1] / shape[0], shape[1] / shape[0]),
    }
