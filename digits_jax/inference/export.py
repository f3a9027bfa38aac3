"""Exporting a trained network to ONNX, a file format for running networks without Python or JAX.

An ONNX file holds the weights and a "graph": the operations that lead from the input to the output.
A program that runs such files, such as ONNX Runtime, is called a runtime.
"""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from digits_jax.errors import ConfigError, needs_extra
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.knn import KNN
from digits_jax.ops.backends import tracing
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.runtime.precision import in_32_bits
from digits_jax.storage.files import write_atomically

# A runtime refuses a file whose set of operations (the "opset") or file format (the "IR version")
# is newer than it knows. So we use two fairly old ones, which both came with ONNX 1.13.
_OPSET_VERSION = 18
_IR_VERSION = 8


@in_32_bits()
def export(model: TrainedModel, path: str | Path) -> None:
    """Write a network as an ONNX file, with an input named `images` and an output named `logits`.

    The images are float32, from 0 to 255, with the shape (batch, height, width, channels). The
    logits are a score for each class. Preprocessing and calibration are part of the graph, so the
    softmax of the logits is what `predict_proba` gives.

    Args:
        model: A trained network, as `load` returns it.
        path: The file to write.

    Raises:
        ConfigError: The model is a KNN, or it uses Flax's own pooling functions.
        MissingExtraError: The optional `onnx` libraries aren't installed.
    """
    if isinstance(model.module.body, KNN):
        raise ConfigError("Only a network can be exported, and this model is a KNN.")
    with needs_extra("onnx"), only_installed_packages():
        from jax2onnx import to_onnx

    program = _trace_one_image(model)
    # Flax pools with the operation `reduce_window`. It would be exported without complaint, but no
    # runtime could run the file.
    if "reduce_window" in str(program):
        raise ConfigError("To export it, pool with digits_jax.models.layers.max_pool, not Flax's.")

    def run_program(image: Array) -> Array:
        (logits,) = jaxpr_as_fun(program)(image)
        return logits

    onnx_model = to_onnx(
        jax.vmap(run_program),  # This makes a function of one image into a function of a batch.
        [("batch", *model.spec.image_shape)],
        opset=_OPSET_VERSION,
        input_names=["images"],
        output_names=["logits"],
    )
    onnx_model.ir_version = _IR_VERSION
    onnx_model.metadata_props.add(key="class_names", value=json.dumps(model.class_names))
    with write_atomically(Path(path).expanduser()) as temporary_file:
        temporary_file.write_bytes(onnx_model.SerializeToString())


def _trace_one_image(model: TrainedModel) -> ClosedJaxpr:
    """Record the operations that the model applies to one image. JAX calls the record a jaxpr.

    The exported file must accept a batch of any size. A network may call `len` on its batch, which
    needs a fixed size, so it is recorded for a batch of one and extended to any size afterwards.
    """
    module = nnx.clone(model.module)
    module.eval()

    def compute_logits(image: Array) -> Array:
        batch = image[None]
        log_probabilities = jax.nn.log_softmax(module(batch))
        if model.calibration:
            log_probabilities = model.calibration(log_probabilities)
        return log_probabilities[0]

    # While exporting, our layers use their plain operations rather than those tuned for a CPU.
    with tracing(exporting=True), jax.disable_jit():
        return jax.make_jaxpr(compute_logits)(jnp.zeros(model.spec.image_shape))
