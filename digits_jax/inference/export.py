"""Exporting a trained network to ONNX, a file format for running networks without Python or JAX.

An ONNX file holds the weights and a "graph": the operations that lead from the input to the output.
A program that runs such files, such as ONNX Runtime, is called a runtime.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from digits_jax.errors import ConfigError, needs_extra
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.knn import KNN
from digits_jax.ops.backends import tracing
from digits_jax.pictures.text_lines import FRAME_WIDTH, MIN_WIDTH
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.runtime.precision import in_32_bits
from digits_jax.storage.files import write_atomically

# A runtime refuses a file whose set of operations (the "opset") or file format (the "IR version")
# is newer than it knows. So we use two fairly old ones, which both came with ONNX 1.13.
_OPSET_VERSION = 18
_IR_VERSION = 8

Shape = tuple[Any, ...]  # Each size is a number, or a symbol that stands for any number.


@in_32_bits()
def export(model: TrainedModel, path: str | Path) -> None:
    """Write a network as an ONNX file, with an input named `images` and an output named `logits`.

    The images are float32, from 0 to 255, with the shape (batch, height, width, channels). The
    logits are a score for each class. Preprocessing and calibration are part of the graph, so the
    softmax of the logits is what `predict_proba` gives.

    A reader's images may have any width that is a multiple of 4, and columns of -1 on the right are
    padding. Its logits have the shape (batch, width / 4, 1 + characters), with the blank first.

    Args:
        model: A trained network, as `load` returns it.
        path: The file to write.

    Raises:
        ConfigError: The model is a KNN, uses Flax's own pooling functions, or is a reader whose
            code needs to know its width.
        MissingExtraError: The optional `onnx` libraries aren't installed.
    """
    if isinstance(model.module.body, KNN):
        raise ConfigError("Only a network can be exported, and this model is a KNN.")
    if model.spec.task == "sequence":
        with _explain_fixed_width():
            onnx_model = _convert_to_onnx(model, _make_shape_of_any_width(model))
        onnx_model.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "frames"
    else:
        (batch,) = jax.export.symbolic_shape("batch")
        onnx_model = _convert_to_onnx(model, (batch, *model.spec.image_shape))
    onnx_model.ir_version = _IR_VERSION
    onnx_model.metadata_props.add(key="class_names", value=json.dumps(model.class_names))
    with write_atomically(Path(path).expanduser()) as temporary_file:
        temporary_file.write_bytes(onnx_model.SerializeToString())


def _make_shape_of_any_width(model: TrainedModel) -> Shape:
    """Give the shape of a reader's input, with symbols in place of its batch size and width."""
    height, _, channels = model.spec.image_shape
    batch, width = jax.export.symbolic_shape("batch, width", constraints=[f"width >= {MIN_WIDTH}"])
    return batch, height, width, channels


@contextmanager
def _explain_fixed_width() -> Iterator[None]:
    """Say what is wrong if the code in a `with` block treats the width's symbol as a number."""
    try:
        yield
    except (jax.errors.InconclusiveDimensionOperation, TypeError) as error:
        cause, _, _ = str(error).partition("\n")
        raise ConfigError(
            "An exported reader takes lines of any width, but a step of this network can be"
            " exported for only one width. A recurrent layer, any other loop over the frames and"
            f" jnp.pad are such steps. The cause was: {cause}"
        ) from error


def _convert_to_onnx(model: TrainedModel, shape: Shape) -> Any:
    """Make the ONNX graph of a model, for a batch of images of this shape."""
    with needs_extra("onnx"), only_installed_packages():
        from jax2onnx import to_onnx

    program = _trace_one_image(model, shape[1:])
    # Flax pools with the operation `reduce_window`. It would be exported without complaint, but no
    # runtime could run the file.
    if "reduce_window" in str(program):
        raise ConfigError("To export it, pool with digits_jax.models.layers.max_pool, not Flax's.")

    def run_program(image: Array) -> Array:
        (logits,) = jaxpr_as_fun(program)(image)
        return logits

    return to_onnx(
        jax.vmap(run_program),  # This makes a function of one image into a function of a batch.
        [jax.ShapeDtypeStruct(shape, jnp.float32)],
        opset=_OPSET_VERSION,
        input_names=["images"],
        output_names=["logits"],
    )


def _trace_one_image(model: TrainedModel, shape: Shape) -> ClosedJaxpr:
    """Record the operations that the model applies to one image. JAX calls the record a jaxpr.

    The exported file must accept a batch of any size. A network may call `len` on its batch, which
    needs a fixed size, so it is recorded for a batch of one and extended to any size afterwards.
    """

    def compute_logits(image: Array) -> Array:
        module = nnx.clone(model.module)  # Flax lets a layer change only a copy that is made here.
        module.eval()
        if model.spec.task == "sequence":
            # This cuts nothing off, but it shows JAX that the width is a whole number of frames.
            frames = image.shape[1] // FRAME_WIDTH
            image = lax.slice_in_dim(image, 0, frames * FRAME_WIDTH, axis=1)
        batch = image[None]
        log_probabilities = jax.nn.log_softmax(module(batch))
        if model.calibration:
            log_probabilities = model.calibration(log_probabilities)
        return log_probabilities[0]

    # While exporting, our layers use their plain operations rather than those tuned for a CPU.
    with tracing(exporting=True), jax.disable_jit():
        return jax.make_jaxpr(compute_logits)(jax.ShapeDtypeStruct(shape, jnp.float32))
