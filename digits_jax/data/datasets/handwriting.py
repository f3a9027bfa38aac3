"""The data that the bundled `handwriting` model is trained on.

It joins three data sets, so that the model knows more ways of writing than MNIST has:

- MNIST.
- USPS, which has digits from envelopes of the United States Postal Service.
- Scans of digits by European writers, in a folder for each digit. inference/bundled/NOTICE.md names
  their source.

The last two are redrawn in MNIST's image style, which is a centred white digit on black, of 28 x 28
pixels. The user must supply their files, as docs/predict.md describes. Some digits are added again
with extra strokes drawn on (see extra_strokes.py).
"""

from pathlib import Path

import numpy as np

from digits_jax.config.config_dict import default_config
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.datasets import mnist
from digits_jax.data.datasets.extra_strokes import make_digits_with_extra_strokes
from digits_jax.data.normalise import normalise
from digits_jax.data.readers.concatenation import concatenate_raw_splits
from digits_jax.data.readers.paths import read_path
from digits_jax.data.readers.pictures import read_pictures
from digits_jax.data.signatures import Signatures, compute_signatures
from digits_jax.errors import DataError
from digits_jax.pictures.restyle import redraw_as_single_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.environment import data_home
from digits_jax.runtime.progress import Progress

# The name of each scan's file starts with its writer.
VALIDATION_WRITERS = ("writer03", "writer10", "writer17")

# Each training scan is drawn once at each of these multiples of MNIST's stroke width.
_STROKE_SCALES = (0.6, 1, 1.4)
_MNIST_SIDE = 28
_SCAN_SIDE = 64  # The side that pictures of mixed sizes get when they are read as a data set.


def load_splits(progress: Progress) -> dict[str, RawSplit]:
    """Build the data set `handwriting`.

    Args:
        progress: Is told how many images have been redrawn.

    Returns:
        The splits "train", "validation" and "test". The validation split is all the scans of three
        writers. The test split is MNIST's and USPS's own test splits.

    Raises:
        DataError: The USPS file or the folder of scans isn't in the data folder.
    """
    scans = sorted(_find_in_data_folder("european_handwriting").glob("[0-9]/*.png"))
    training_scans = [path for path in scans if not path.name.startswith(VALIDATION_WRITERS)]
    validation_scans = [path for path in scans if path.name.startswith(VALIDATION_WRITERS)]
    usps = _load_usps()
    mnist_splits = _load_mnist()
    style = ImageStyle.measure(mnist_splits["train"].images)

    european = [
        _drop_blanks(_redraw_scans(training_scans, _scale_stroke(style, scale), progress))
        for scale in _STROKE_SCALES
    ]
    usps_train = _drop_blanks(_redraw_usps(usps["train"], style, progress))
    synthetic = make_digits_with_extra_strokes(
        mnist_splits["train"], concatenate_raw_splits(european)
    )
    train = concatenate_raw_splits([mnist_splits["train"], usps_train, *european, synthetic])
    original_signatures = _compute_original_signatures(usps["train"], scans)

    # The held-out splits keep their blanks, which then count as the model's mistakes.
    validation = _redraw_scans(validation_scans, style, progress)
    usps_test = _redraw_usps(usps["test"], style, progress)
    return {
        "train": train._replace(original_signatures=original_signatures),
        "validation": validation,
        "test": concatenate_raw_splits([mnist_splits["test"], usps_test]),
    }


def _load_mnist() -> dict[str, RawSplit]:
    """Load MNIST's splits, with an axis for the one channel."""
    return {
        name: RawSplit(split.images[..., None], split.labels)
        for name, split in mnist.load_official().items()
    }


def _load_usps() -> dict[str, Split]:
    """Load USPS's splits from the data folder."""
    data = default_config().data
    raw = read_path(_find_in_data_folder("usps.h5"), data)
    return normalise(raw, data).labelled


def _scale_stroke(style: ImageStyle, scale: float) -> ImageStyle:
    """Give the same image style with strokes that are `scale` times as wide."""
    assert style.ink
    return style._replace(ink=style.ink._replace(stroke=scale * style.ink.stroke))


def _redraw_scans(paths: list[Path], style: ImageStyle, progress: Progress) -> RawSplit:
    """Redraw scans in an image style. The name of each one's folder is its label."""
    images = redraw_as_single_digits([str(path) for path in paths], style, progress)
    labels = np.array([int(path.parent.name) for path in paths])
    return RawSplit(images, labels)


def _redraw_usps(split: Split, style: ImageStyle, progress: Progress) -> RawSplit:
    """Redraw one of USPS's splits in an image style."""
    return RawSplit(redraw_as_single_digits(split.images, style, progress), split.labels)


def _drop_blanks(split: RawSplit) -> RawSplit:
    """Remove the images that are blank because no digit was found. They teach nothing."""
    has_ink = split.images.any(axis=(1, 2, 3))
    return split.select(np.flatnonzero(has_ink))


def _compute_original_signatures(usps_train: Split, scans: list[Path]) -> Signatures:
    """Compute the signatures that the images had before they were redrawn.

    With these, `evaluate` on the original files sees that the model was trained on them.
    """
    signatures = [compute_signatures(usps_train.images)]
    for side in (_MNIST_SIDE, _SCAN_SIDE):
        resized = read_pictures([str(path) for path in scans], (side, side))
        signatures.append(compute_signatures(resized.images))
    return np.concatenate(signatures)


def _find_in_data_folder(name: str) -> Path:
    """Find a file or folder of this name in any subfolder of the data folder."""
    matches = sorted(data_home().glob(f"*/{name}"))
    if not matches:
        raise DataError(
            f"The source handwriting needs {data_home() / 'handwriting' / name}. docs/predict.md"
            " says what that is. The trained model needs no data: digits-jax predict PICTURE."
        )
    return matches[0]
