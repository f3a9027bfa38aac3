"""Turning files of earlier formats into today's form. No other module knows those formats.

    format  what it added
    1       config.json, metrics.jsonl, results.json and model.safetensors
    2       exact hashes of the training images; a KNN's search index is no longer saved
    3       checkpoints, examples.safetensors, calibration, and the training images' ink
    4       the training images' signatures, limits and file layout; a check of a user's network
    5       checkpoint arrays named by path; a version and the user's own fields in each config
    6       readers, whose files have strings in place of class numbers; a fine-tuned run's parent

A change to a saved name, such as a config field or a module's attribute, needs a step here.
"""

import hashlib
import logging
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from safetensors.numpy import load_file

from digits_jax.config.config_dict import default_config, flatten, nest
from digits_jax.data.dataset import Split
from digits_jax.data.datasets import svhn
from digits_jax.data.duplicates import find_duplicates
from digits_jax.data.loading import load_dataset
from digits_jax.data.signatures import NO_SIGNATURES, Signatures
from digits_jax.data.sources import NAMED
from digits_jax.errors import DataError, RunFolderError
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.evaluation.training_images import SIGNATURES, TrainingImages
from digits_jax.pictures.pixels import Pixels, split_into_blocks
from digits_jax.pictures.style import ImageStyle
from digits_jax.storage.code_check import code_changed_error
from digits_jax.storage.file_names import CONFIG, EXAMPLES, FORMAT_VERSION, METRICS, RESULTS
from digits_jax.storage.files import read_json, read_json_lines

Description = dict[str, Any]  # The JSON in a safetensors file.
Arrays = dict[str, Any]  # Its arrays, by name.

_HASHES = "training_image_hashes"
_CONFIDENCE_TOLERANCE = 0.05

# Formats 3 and 4 numbered a checkpoint's arrays in this order. The arrays that match one pattern
# come in the order of the model's attributes, as they still do.
_NUMBERED_ARRAYS = (
    r"state\.step$",
    r"state\.params\.",
    r"state\.model_state\.",
    r"state\.optimizer_state\.direction\.(inner_states\.adam\.inner_state\.)?count$",
    r"state\.optimizer_state\.direction\.(inner_states\.adam\.inner_state\.)?mu\.",
    r"state\.optimizer_state\.direction\.(inner_states\.adam\.inner_state\.)?nu\.",
    r"state\.optimizer_state\.direction\.(inner_states\.muon\.inner_state\.momentum\.)?trace\.",
    r"state\.optimizer_state\.direction\.ema\.",
    r"state\.plateau\.scale$",
    r"state\.plateau\.epoch_loss$",
    r"state\.plateau\.last_epoch_loss$",
)

logger = logging.getLogger(__name__)


def upgrade_config(saved: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Read a saved config of any format.

    Args:
        saved: The JSON of a config.json, or of the config in a model file.

    Returns:
        Every field by its dotted name, with the default for any that wasn't saved. Also the names
        of the fields that the user added.

    Raises:
        ValueError: The format is newer than this release.
    """
    sections = dict(saved)
    version = _check_version(sections.pop("format_version", 1))
    own_fields = sections.pop("own_fields", [])
    fields = flatten(ConfigDict(sections))
    defaults = flatten(default_config())
    if version < 5:
        # Only a network could have fields of its own, and they weren't listed.
        own_fields = [name for name in fields.keys() - defaults if name.startswith("model.")]
        # The config had no version, but every format before 4 lacked `pixel_order`.
        if "data.pixel_order" not in fields and fields.get("data.train_on_everything"):
            fields["data.validation_fraction"] = 0.0  # Such a run held nothing out.
    return defaults | fields, own_fields


def upgrade_model(
    description: Description, arrays: Arrays, folder: Path
) -> tuple[Description, Arrays]:
    """Bring the contents of a model file to the current format.

    Args:
        description: The file's JSON.
        arrays: The file's arrays.
        folder: The run's folder. What the file didn't record may be in its config.json.

    Returns:
        The description and the arrays as this release would have saved them.

    Raises:
        ValueError: The format is newer than this release.
    """
    version = _check_version(description["format_version"])
    if version < 2:
        arrays = _drop_knn_index(arrays)
    if version < 3:
        description = description | {"ink": None, "calibration": None}
    if version < 4:
        description = _add_limits_and_layout(description, folder, has_style=version == 3)
    if version < 5:
        description = _rename_form_to_style(description)
    return description, arrays


def upgrade_results(results: Any) -> dict[str, Any]:
    """Bring the content of a results.json to the current format.

    Args:
        results: The JSON as it was saved.

    Returns:
        The same, with defaults for the entries that were added later. A measurement that the run
        never made, such as its calibration error, is still missing.

    Raises:
        ValueError: It isn't a run's, or its format is newer than this release.
    """
    if not isinstance(results, dict) or "format_version" not in results:
        raise ValueError("it is not a run's")
    if _check_version(results["format_version"]) >= 4:
        return results
    added = {"unread": 0, "classes_not_in_training": [], "copies_left_out": None}
    device = {"count": 1, "processes": 1} | results.get("device", {})
    return added | results | {"device": device}


def upgrade_checkpoint_metadata(metadata: Description) -> Description:
    """Bring a checkpoint's JSON to the current format.

    Args:
        metadata: The JSON as it was saved.

    Returns:
        The same, without what can no longer be compared with a run that starts today.

    Raises:
        ValueError: The format is newer than this release.
    """
    version = _check_version(metadata.get("format_version", 3))
    origin = dict(metadata["origin"])
    if version < 5 and "the code that the model uses" not in origin:  # Format 4 has that entry.
        # More duplicates are found in held-out splits today. They never affected the weights.
        origin.pop("the validation split", None)
        origin.pop("the test split", None)
    return metadata | {"origin": origin}


def upgrade_checkpoint_arrays(arrays: Arrays, names: Sequence[str], folder: Path) -> Arrays:
    """Name a checkpoint's arrays by path, if they are numbered.

    Args:
        arrays: The arrays as they were saved.
        names: The paths of the arrays in this run's checkpoints today.
        folder: The run's folder.

    Returns:
        The arrays by path.

    Raises:
        ValueError: The checkpoint has another number of arrays than this run needs.
    """
    if "0" not in arrays:
        return arrays
    numbered = [name for pattern in _NUMBERED_ARRAYS for name in names if re.match(pattern, name)]
    history = ("loss", "accuracy", "learning_rate")
    if len(arrays) != len(numbered) + len(history):
        raise ValueError(f"it has {len(arrays)} arrays, not {len(numbered) + len(history)}")
    upgraded = {name: arrays[str(number)] for number, name in enumerate(numbered)}
    upgraded |= {f"history.{name}": arrays[name] for name in history}

    # The schedule had no count of its own. It counts the steps since the optimizer's last reset.
    count = int(upgraded["state.step"])
    rows = read_json_lines(folder / METRICS)
    if rows and _read_fields(folder)["optimizer.reset_each_epoch"]:
        count -= rows[-1]["step"]
    upgraded["state.optimizer_state.learning_rate.count"] = np.array(count, np.int32)
    return upgraded


def open_training_images(style: ImageStyle | None, arrays: Arrays, folder: Path) -> TrainingImages:
    """Give what a saved model remembers of its training images.

    Args:
        style: The images' style. Formats 1 and 2 have none.
        arrays: The model file's arrays about the images. Formats 1 to 3 have no signatures.
        folder: The run's folder, from whose data anything missing is measured when it is needed.

    Returns:
        An object that answers the same questions for every format.
    """
    if SIGNATURES in arrays:
        return TrainingImages(style, arrays)
    return _RemeasuredTrainingImages(style, arrays, folder)


def check_network_by_its_mistakes(model: TrainedModel, folder: Path) -> None:
    """Do what `code_check.check_outputs` does for a user's network in format 3.

    That format saved no outputs to compare, but it has the run's worst mistakes.

    Args:
        model: The model, built from the code that is registered now.
        folder: The run's folder.

    Raises:
        RunFolderError: The model no longer makes those mistakes with the same confidence.
    """
    if not (folder / EXAMPLES).exists():
        return
    examples = load_file(folder / EXAMPLES)
    if not len(examples["mistakes"]):
        return
    probabilities = np.exp(model.log_probabilities(examples["mistakes"]))
    predicted = examples["predicted"][examples["mistake_rows"]]
    confidence = probabilities[np.arange(len(predicted)), predicted]
    if abs(confidence - examples["mistake_confidence"]).mean() > _CONFIDENCE_TOLERANCE:
        raise code_changed_error(model, folder)


class _RemeasuredTrainingImages(TrainingImages):
    """The training images of a model whose file has no signatures, and perhaps no style.

    Both are measured from the training data. That is slow, so it waits until one is asked for.
    """

    def __init__(self, style: ImageStyle | None, arrays: Arrays, folder: Path) -> None:
        super().__init__(style, arrays)
        self.folder = folder

    def find_style(self) -> ImageStyle | None:
        """Give the saved style, or else measure it."""
        return self.style or self._measured[0]

    def find_signatures(self) -> Signatures:
        """Measure the signatures, or give none if the training data is gone."""
        signatures = self._measured[1]
        if signatures is None:
            logger.warning(
                "This run's training data is gone or changed, so it can't be recognised."
            )
            return NO_SIGNATURES
        return signatures

    def find_duplicates(self, as_read: Split, restyled: Split) -> NDArray[np.bool_] | None:
        """Compare with the training data or, if that is gone, with any exact hashes of it."""
        signatures = self._measured[1]
        if signatures is not None:
            return find_duplicates(restyled, signatures)
        problem = "This run's training data is gone or changed"
        if _HASHES not in self.arrays:
            logger.warning("%s, so its duplicates can't be left out.", problem)
            return None
        logger.warning("%s, so only exact duplicates are left out.", problem)
        known = self.arrays[_HASHES]
        return np.isin(_hash(as_read.images), known) | np.isin(_hash(restyled.images), known)

    @cached_property
    def _measured(self) -> tuple[ImageStyle | None, Signatures | None]:
        """The style and the signatures, or None for both if the data is gone or has changed."""
        try:
            data = nest(_read_fields(self.folder)).data
            fingerprint = read_json(self.folder / RESULTS)["fingerprints"]["train"]
            is_svhn = data.source.startswith("svhn") and data.source in NAMED
            if is_svhn and not svhn.is_downloaded():
                return None, None  # This is no reason to start a large download.
            dataset = load_dataset(data)
        except (DataError, RunFolderError, OSError, ValueError, KeyError):
            return None, None
        if dataset.train.fingerprint != fingerprint:
            return None, None
        return dataset.style, dataset.seen_signatures()


def _check_version(version: Any) -> int:
    """Give a format's version back, unless this release can't read it."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"its format, {version}, needs a newer digits_jax")
    return version


def _read_fields(folder: Path) -> dict[str, Any]:
    """Read the fields of a run's config.json."""
    fields, _ = upgrade_config(read_json(folder / CONFIG))
    return fields


def _drop_knn_index(arrays: Arrays) -> Arrays:
    """Go from format 1 to 2, which keeps only the examples of a KNN's index."""
    if "body.index.examples" not in arrays:
        return arrays
    others = {name: array for name, array in arrays.items() if not name.startswith("body.index.")}
    return others | {"body.examples": arrays["body.index.examples"]}


def _add_limits_and_layout(description: Description, folder: Path, has_style: bool) -> Description:
    """Go from format 3 to 4."""
    description = dict(description)
    sections = dict(description["config"])
    layout = {"value_range": sections.pop("data", {}).get("value_range", ())}
    if (folder / CONFIG).is_file():
        fields = _read_fields(folder)
        layout |= {name: fields[f"data.{name}"] for name in ("label", "images", "image_shape")}
        if re.search(r"emnist|\.mat$", fields["data.source"].lower()):
            layout["pixel_order"] = "rows"  # The model learned such files as they are stored.

    ink = description.pop("ink")
    limits = None if ink is None else _estimate_limits(ink, description["image_shape"])
    form = {"ink": ink, "limits": limits} if has_style else None
    return description | {"config": sections, "form": form, "layout": layout}


def _estimate_limits(ink: dict[str, Any], shape: list[int]) -> dict[str, Any]:
    """Set wide limits around the training images' medians, which are all that format 3 saved."""
    background = float(np.mean(ink["ground"][:3]))
    contrast = float(np.mean(ink["colour"][:3])) - background
    height, width = shape[:2]
    return {
        "ground": (background - 40, background + 40),
        "contrast": tuple(sorted((0.45 * contrast, 2.5 * contrast))),
        "size": (0.7 * ink["size"], 1.15 * ink["size"]),
        "stroke": (0.4 * ink["stroke"], 2.5 * ink["stroke"]),
        "off_centre": (0, ink["off_centre"] + 0.05),
        "height": (height, height),
        "aspect": (width / height, width / height),
    }


def _rename_form_to_style(description: Description) -> Description:
    """Go from format 4 to 5, in which `form` is `style` and `ground` is `background`."""

    def rename(fields: dict[str, Any] | None) -> dict[str, Any] | None:
        if fields is None:
            return None
        return {"background" if name == "ground" else name: fields[name] for name in fields}

    description = dict(description)
    form = description.pop("form")
    style = None if form is None else {"ink": rename(form["ink"]), "limits": rename(form["limits"])}
    return description | {"style": style}


def _hash(images: Pixels) -> NDArray[np.uint64]:
    """Hash each image as formats 2 and 3 did, with its pixels rounded to bytes."""
    digests = bytearray()
    for rows in split_into_blocks(images):
        block = images[rows] if images.dtype == np.uint8 else images[rows].round()
        for image in np.ascontiguousarray(block, np.uint8):
            digests += hashlib.sha256(image.data).digest()[:8]
    return np.frombuffer(digests, "<u8")
