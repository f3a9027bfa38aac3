"""SVHN's MATLAB files: `X` has the images along its last axis, and `y` calls the digit 0 ten."""

from pathlib import Path

from scipy.io import loadmat

from digits_jax.data.dataset import RawSplit


def read_mat(path: Path) -> RawSplit:
    arrays = loadmat(path, variable_names=("X", "y"))
    if "X" not in arrays or "y" not in arrays:
        raise ValueError("it lacks the variables X and y.")
    images, labels = arrays["X"], arrays["y"].ravel()
    if images.shape != (32, 32, 3, len(labels)):
        raise ValueError(f"X has shape {images.shape}, not (32, 32, 3, {len(labels)}).")
    return RawSplit(images.transpose(3, 0, 1, 2), labels % 10)
