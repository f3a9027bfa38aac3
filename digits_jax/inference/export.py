"""A network as an ONNX file."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.extend.core import jaxpr_as_fun

from digits_jax.errors import ConfigError, needs_extra
from digits_jax.models.knn import KNN
from digits_jax.ops.backends import tracing
from digits_jax.runtime import only_installed_packages
from digits_jax.storage.files import replacing
from digits_jax.training.fitted import Fitted


def export(model: Fitted, path: str | Path) -> None:
    """From `images`, float32 (batch, height, width, channels) from 0 to 255, to `logits`.

    Their softmax is `predict_proba`: preprocessing and calibration are in the graph.
    """
    if isinstance(model.module.body, KNN):
        raise ConfigError("Only a network can be exported, and this model is a KNN.")
    with needs_extra("onnx"), only_installed_packages():
        from jax2onnx import to_onnx

    module, shape = nnx.clone(model.module), model.blueprint.image_shape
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
        input_names=["images"],
        output_names=["logits"],
    )
    graph.metadata_props.add(key="class_names", value=json.dumps(model.class_names))
    with replacing(Path(path).expanduser()) as partial:
        partial.write_bytes(graph.SerializeToString())
