"""One evaluation step."""

from functools import partial

import jax
from flax import nnx
from jaxtyping import Array, Float

from digits_jax.models.classifier import Classifier
from digits_jax.models.preprocess import StoredImages
from digits_jax.ops.backends import tracing
from digits_jax.runtime.precision import Jit32

Graph = nnx.GraphDef[Classifier]


@partial(Jit32, static_argnames=("graph", "shifted"))
def eval_step(
    graph: Graph, shifted: bool, variables: nnx.State, images: StoredImages
) -> Float[Array, "batch classes"]:
    """Log-probabilities, with dropout off and BatchNorm on its running statistics."""
    model = nnx.merge(graph, variables, copy=True)
    model.eval()
    with tracing(predicting=True):
        return jax.nn.log_softmax(model(images, shifted=shifted))
