"""Times the predictions of a saved digits_jax model in ONNX Runtime.

ONNX is a file format for trained networks, and ONNX Runtime is a fast engine that runs such files.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.harness.prediction_timer import time_prediction


def predict(model_folder: str, test_file: str, exporter: str) -> dict[str, float]:
    """Export a model to ONNX, and time its predictions at its best batch size.

    Args:
        model_folder: The folder of the saved model.
        test_file: A .npz file with the arrays "images" and "labels".
        exporter: Which library writes the ONNX file: "pytorch" or "digits_jax". PyTorch's file has
            fewer operations, so it is the one that shows ONNX Runtime at its best.

    Returns:
        The seconds under "steady", and the "accuracy".
    """
    if exporter == "pytorch":
        onnx_file = _export_with_pytorch(Path(model_folder), test_file)
    else:
        onnx_file = _export_with_digits_jax(Path(model_folder))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(onnx_file, options)

    def classify(images: np.ndarray) -> np.ndarray:
        outputs = session.run(None, {"images": images.astype(np.float32)})
        return outputs[0].argmax(1)

    return time_prediction(classify, test_file)


def _export_with_pytorch(model_folder: Path, test_file: str) -> bytes:
    """Rebuild the model in PyTorch, and return the ONNX file that PyTorch writes for it."""
    # PyTorch is slow to import, and the other exporter doesn't need it.
    from benchmarks.baselines.pytorch.prediction import export_to_onnx

    with np.load(test_file) as arrays:
        example_images = arrays["images"][:2]
    return export_to_onnx(model_folder, example_images)


def _export_with_digits_jax(model_folder: Path) -> bytes:
    """Return the ONNX file that `digits_jax.export` writes."""
    import digits_jax  # JAX is slow to import, and the other exporter doesn't need it.

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.onnx")
        digits_jax.export(digits_jax.load(model_folder), path)
        return path.read_bytes()
