"""The bundled `handwriting` model's data: MNIST, USPS and European scans, all in MNIST's form."""

from pathlib import Path

import numpy as np

from digits_jax.config.config_dict import default_config
from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets import mnist
from digits_jax.data.datasets.flourishes import flourished
from digits_jax.data.normalise import normalise
from digits_jax.data.readers import concatenated, read_path
from digits_jax.data.readers.pictures import decode
from digits_jax.data.signatures import signatures
from digits_jax.errors import DataError
from digits_jax.pictures.restyle import one_digit_each
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.environment import data_home
from digits_jax.runtime.progress import Progress

VALIDATION_WRITERS = ("writer03", "writer10", "writer17")
_SCAN_SIDE = 64


def splits(progress: Progress) -> dict[str, RawSplit]:
    """Validation is three whole writers. Test is MNIST's and USPS's own."""
    scans = sorted(_find("european_handwriting").glob("[0-9]/*.png"))
    data = default_config().data
    usps = normalise(read_path(_find("usps.h5"), data), data).labelled
    official = {
        name: RawSplit(s.images[..., None], s.labels) for name, s in mnist.official().items()
    }
    style = ImageStyle.of(official["train"].images)

    def european(validation: bool, weight: float = 1) -> RawSplit:
        paths = [p for p in scans if p.name.startswith(VALIDATION_WRITERS) == validation]
        assert style.ink
        pen = style._replace(ink=style.ink._replace(stroke=weight * style.ink.stroke))
        images = one_digit_each(list(map(str, paths)), pen, progress)
        return RawSplit(images, np.array([int(path.parent.name) for path in paths]))

    def postal(name: str) -> RawSplit:
        return RawSplit(one_digit_each(usps[name].images, style, progress), usps[name].labels)

    pens = [_inked(european(False, weight)) for weight in (0.6, 1, 1.4)]
    real = concatenated([official["train"], _inked(postal("train")), *pens])
    train = concatenated([real, flourished(official["train"], concatenated(pens))])
    # People have the scans as they were, or resized for the model, and not as they are drawn here.
    originals = [usps["train"].images]
    originals += [decode(list(map(str, scans)), (side, side)).images for side in (28, _SCAN_SIDE)]
    return {
        "train": train._replace(originals=np.concatenate(list(map(signatures, originals)))),
        "validation": european(True),
        "test": concatenated([official["test"], postal("test")]),
    }


def _inked(split: RawSplit) -> RawSplit:
    """Where no digit was found there is nothing to learn. Held-out splits keep those, as misses."""
    assert split.labels is not None
    found = split.images.any((1, 2, 3))
    return RawSplit(split.images[found], split.labels[found])


def _find(name: str) -> Path:
    if found := sorted(data_home().glob(f"*/{name}")):
        return found[0]
    raise DataError(
        f"The source handwriting needs {data_home() / 'handwriting' / name}. docs/predict.md says"
        " what that is. The trained model needs no data: digits-jax predict PICTURE."
    )
