"""A network as an ONNX file."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.extend.core import jaxpr_as_fun

from digits_jax.errors import ConfigError, needs_extra
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.knn import KNN
from digits_jax.ops.backends import tracing
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.runtime.precision import in_32_bits
from digits_jax.storage.files import replacing

# A runtime refuses a file whose operators (the opset) or format (the IR version) are newer than it
# knows. These two came together, with ONNX 1.13.
_OPSET, _IR_VERSION = 18, 8


@in_32_bits()
def export(model: TrainedModel, path: str | Path) -> None:
    """Write a network as an ONNX file, whose graph goes from `images` to `logits`.

    The images are float32 (batch, height, width, channels), from 0 to 255. The softmax of the
    logits is `predict_proba`: preprocessing and calibration are in the graph.

    Args:
        model: A trained network, as `load` returns it.
        path: The file to write.

    Raises:
        ConfigError: The model is a KNN, or it pools with Flax's own functions.
        MissingExtraError: The `onnx` extra isn't installed.
    """
    if isinstance(model.module.body, KNN):
        raise ConfigError("Only a network can be exported, and this model is a KNN.")
    with needs_extra("onnx"), only_installed_packages():
        from jax2onnx import to_onnx

    module, shape = nnx.clone(model.module), model.spec.image_shape
    module.eval()

    def logits(image: Array) -> Array:
        scores = jax.nn.log_softmax(module(image[None]))
        return (model.calibration(scores) if model.calibration else scores)[0]

    # Traced for one image and then batched, since a network may take `len` of its batch.
    with tracing(exporting=True), jax.disable_jit():
        program = jax.make_jaxpr(logits)(jnp.zeros(shape))
    if "reduce_window" in str(program):  # The file would be written, and no runtime would run it.
        raise ConfigError("To export it, pool with digits_jax.models.layers.max_pool, not Flax's.")
    graph = to_onnx(
        jax.vmap(lambda image: jaxpr_as_fun(program)(image)[0]),
        [("batch", *shape)],
        opset=_OPSET,
        input_names=["images"],
        output_names=["logits"],
    )
    graph.ir_version = _IR_VERSION
    graph.metadata_props.add(key="class_names", value=json.dumps(model.class_names))
    with replacing(Path(path).expanduser()) as partial:
        partial.write_bytes(graph.SerializeToString())
