"""One training step and one evaluation step, for every architecture and backend."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Int

from digits_jax.evaluation.eval_step import Graph
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.preprocess import StoredImages
from digits_jax.runtime.precision import Jit32
from digits_jax.training.augmentation import augment
from digits_jax.training.optimizers import OPTIMIZERS
from digits_jax.training.penalties import PENALTIES
from digits_jax.training.schedules import Plateau, learning_rate
from digits_jax.training.settings import Hyperparameters, StaticConfig

Values = Array | np.ndarray


class TrainState(NamedTuple):
    """Everything that changes as a network trains."""

    step: Array
    params: nnx.State
    model_state: nnx.State  # BatchNorm's statistics, and dropout's key and count.
    optimizer: optax.OptState
    plateau: Plateau


class StepMetrics(NamedTuple):
    """Of the batch, before the update. The loss includes the penalty."""

    loss: Values
    accuracy: Values
    learning_rate: Values


@partial(Jit32, static_argnames=("spec", "static_config"))
def initialise(
    spec: ModelSpec, static_config: StaticConfig, hyper: Hyperparameters, images: StoredImages
) -> tuple[Graph, TrainState]:
    model = Classifier(spec, nnx.Rngs(jax.random.key(hyper.seed)))
    model.fit(images)
    params, model_state = nnx.state(model, nnx.Param), nnx.state(model, nnx.Not(nnx.Param))
    optimizer = OPTIMIZERS[static_config.optimizer](hyper).init(params)
    return nnx.graphdef(model), TrainState(
        jnp.int32(0), params, model_state, optimizer, Plateau.start()
    )


@partial(Jit32, static_argnames=("graph", "static_config"))
def train_step(
    graph: Graph,
    static_config: StaticConfig,
    hyper: Hyperparameters,
    state: TrainState,
    images: StoredImages,
    labels: Int[Array, " batch"],
) -> tuple[TrainState, StepMetrics]:
    def objective(params: nnx.State) -> tuple[Array, tuple[Array, nnx.State]]:
        model = nnx.merge(graph, params, state.model_state, copy=True)
        model.train()
        inputs = augment(model.preprocess(images), static_config.augmentations, hyper, state.step)
        logits = model.logits(inputs)
        targets = jax.nn.one_hot(labels, logits.shape[1])
        targets = optax.smooth_labels(targets, hyper.label_smoothing)
        loss = optax.softmax_cross_entropy(logits, targets).mean()
        if static_config.penalty:
            loss += hyper.penalty_strength * PENALTIES[static_config.penalty](params, len(labels))
        return loss, (logits, nnx.state(model, nnx.Not(nnx.Param)))

    (loss, (logits, model_state)), grads = jax.value_and_grad(objective, has_aux=True)(state.params)

    optimizer = state.optimizer
    if static_config.reset_each_epoch:
        epoch_starts = state.step % hyper.steps_per_epoch == 0
        optimizer = jax.tree.map(lambda leaf: jnp.where(epoch_starts, 0, leaf), optimizer)
    directions, optimizer = OPTIMIZERS[static_config.optimizer](hyper).update(grads, optimizer)
    rate = learning_rate(static_config.schedule, state.step, state.plateau, hyper)

    def stepped(param: Array, way: Array) -> Array:
        return param - rate * (way + hyper.weight_decay * param if param.ndim > 1 else way)

    params = jax.tree.map(stepped, state.params, directions)

    plateau = state.plateau.after(state.step, loss, hyper)
    metrics = StepMetrics(loss, jnp.mean(logits.argmax(-1) == labels), rate)
    return TrainState(state.step + 1, params, model_state, optimizer, plateau), metrics
