"""One training step, for every network, task and device, and the state that the first one takes.

`Jit32` is `jax.jit`, kept to 32-bit numbers. settings.py explains `static_config` and
`hyperparameters`, which hold the config's training fields.
"""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError
from digits_jax.evaluation.eval_step import Graph
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.preprocess import StoredImages
from digits_jax.models.sequence_model import build_module
from digits_jax.models.shapes import ColumnMask
from digits_jax.runtime.precision import Jit32
from digits_jax.training import custom_code
from digits_jax.training.augmentation import distort
from digits_jax.training.inherit import ParentWeights
from digits_jax.training.penalties import PENALTIES
from digits_jax.training.schedules import Plateau, make_schedule
from digits_jax.training.settings import Hyperparameters, StaticConfig
from digits_jax.training.state import StepMetrics, TrainState

# Flax makes the random keys of the first weights by mixing 0, 1, 2 and so on into the seed. Mixing
# in this large number gives a custom augmentation keys that are independent of those.
_CUSTOM_AUGMENTATION_STREAM = 2**31 - 1


@partial(Jit32, static_argnames=("graph", "static_config"))
def train_step(
    graph: Graph,
    static_config: StaticConfig,
    hyperparameters: Hyperparameters,
    state: TrainState,
    images: StoredImages,
    labels: Array,
) -> tuple[TrainState, StepMetrics]:
    """Compute the loss and its gradients on one batch, and update the weights.

    Args:
        graph: The model's structure.
        static_config: The task, the optimizer, the loss and the augmentation.
        hyperparameters: The learning rate, the seed and the other numbers.
        state: All that changes as the network trains: the step, the weights (`params`), BatchNorm's
            statistics and dropout's key (`model_state`), and the optimizer's state.
        images: The batch's pixels, from 0 to 255.
        labels: The batch's labels. For a reader, each is a row of its characters' codes.

    Returns:
        The next state, and the batch's metrics from before the update.
    """
    task = static_config.task

    def build_model(params: nnx.State) -> Classifier:
        # It is a copy, so that BatchNorm and dropout don't change `state` when the model is called.
        model = nnx.merge(graph, params, state.model_state, copy=True)
        model.train()
        return model

    # Preprocessing is part of the model, so that a saved model includes it.
    model = build_model(state.params)
    mask = model.find_mask(images)  # For a reader, this tells the lines from their padding.
    inputs = _augment(model.preprocess(images), mask, static_config, hyperparameters, state.step)

    def loss_fn(params: nnx.State) -> tuple[Array, tuple[Array, nnx.State]]:
        model = build_model(params)
        logits = model.logits(inputs, mask)
        targets = task.make_targets(labels, logits, hyperparameters.label_smoothing)
        if static_config.loss is None:
            losses = task.loss(logits, targets)
        else:
            losses = custom_code.call_loss(
                static_config.loss,
                logits,
                targets,
                labels=labels,
                images=inputs,
                model=lambda other_inputs: build_model(params).logits(other_inputs, mask),
                params=params,
            )
        loss = losses.mean()
        if static_config.penalty:
            penalty = PENALTIES[static_config.penalty](params, batch_size=len(labels))
            loss += hyperparameters.penalty_strength * penalty
        new_model_state = nnx.state(model, nnx.Not(nnx.Param))
        return loss, (logits, new_model_state)

    def value_fn(params: nnx.State, obj_fn: object = None) -> Array:
        # Some Optax optimizers call this function `value_fn`, and others `obj_fn`, so it is passed
        # under both names below. A line search hands the name that it doesn't use back to here.
        return loss_fn(params)[0]

    (loss, (logits, model_state)), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)

    # An Optax optimizer is only a pair of functions, so building it here costs nothing at run time.
    optimizer, optimizer_state, rate = _prepare_optimizer(static_config, hyperparameters, state)
    # Most optimizers ignore the named arguments. Line searches and second-order methods use them.
    updates, optimizer_state = optimizer.update(
        grads,
        optimizer_state,
        state.params,
        value=loss,
        grad=grads,
        value_fn=value_fn,
        obj_fn=value_fn,
    )
    next_state = TrainState(
        step=state.step + 1,
        params=optax.apply_updates(state.params, updates),
        model_state=model_state,
        optimizer_state=optimizer_state,
        # One of the schedules lowers the learning rate when the loss rises, so the loss is tracked.
        plateau=state.plateau.record_loss(state.step, loss, hyperparameters),
    )
    return next_state, StepMetrics(loss, task.batch_accuracy(logits, labels), learning_rate=rate)


@partial(Jit32, static_argnames=("spec", "static_config"))
def initialise(
    spec: ModelSpec,
    static_config: StaticConfig,
    hyperparameters: Hyperparameters,
    start: StoredImages | ParentWeights,
) -> tuple[Graph, TrainState]:
    """Build a network as it is before training, and its optimizer's state.

    Args:
        spec: The model to build.
        static_config: The optimizer, among other things.
        hyperparameters: The seed, among other things.
        start: The weights of a trained model. Or, for random weights, some training images, from
            which the mean image and a ConvNet's first filters are measured.

    Returns:
        The model's structure, and the state before the first step.
    """
    model = build_module(spec, nnx.Rngs(jax.random.key(hyperparameters.seed)))
    if isinstance(start, ParentWeights):
        start.copy_into(model)
    else:
        model.initialise_from_data(start)
    params = nnx.state(model, nnx.Param)
    plateau = Plateau.start()
    schedule = make_schedule(static_config.optimizer.config.schedule, hyperparameters, plateau)
    state = TrainState(
        step=jnp.int32(0),
        params=params,
        model_state=nnx.state(model, nnx.Not(nnx.Param)),
        optimizer_state=_build_optimizer(static_config, hyperparameters, schedule).init(params),
        plateau=plateau,
    )
    return nnx.graphdef(model), state


def _augment(
    inputs: Array,
    mask: ColumnMask | None,
    static_config: StaticConfig,
    hyperparameters: Hyperparameters,
    step: Array,
) -> Array:
    """Apply the built-in distortions, then the user's own. The seed and the step decide both."""
    key = jax.random.key(hyperparameters.seed)
    step_key = jax.random.fold_in(key, step)
    inputs = distort(inputs, static_config.distortions, hyperparameters.strengths, step_key, mask)
    if static_config.augmentation is None:
        return inputs
    custom_key = jax.random.fold_in(jax.random.fold_in(key, _CUSTOM_AUGMENTATION_STREAM), step)
    return custom_code.call_augmentation(static_config.augmentation, custom_key, inputs, mask=mask)


def _prepare_optimizer(
    static_config: StaticConfig, hyperparameters: Hyperparameters, state: TrainState
) -> tuple[optax.GradientTransformationExtraArgs, optax.OptState, Array]:
    """Give this step's optimizer, its state, and the learning rate to log.

    With `config.optimizer.reset_each_epoch`, the optimizer forgets its state as each epoch starts.
    """
    config = static_config.optimizer.config
    steps_since_reset = state.step
    if config.reset_each_epoch:
        steps_since_reset = state.step % hyperparameters.steps_per_epoch
    last_reset = state.step - steps_since_reset
    schedule = make_schedule(config.schedule, hyperparameters, state.plateau, last_reset)
    optimizer = _build_optimizer(static_config, hyperparameters, schedule)

    optimizer_state = state.optimizer_state
    if config.reset_each_epoch:
        fresh_state = optimizer.init(state.params)
        optimizer_state = optax.tree.where(steps_since_reset == 0, fresh_state, optimizer_state)
    return optimizer, optimizer_state, jnp.asarray(schedule(steps_since_reset))


def _build_optimizer(
    static_config: StaticConfig, hyperparameters: Hyperparameters, schedule: optax.Schedule
) -> optax.GradientTransformationExtraArgs:
    """Call the built-in or registered function that `config.optimizer.name` names."""
    build, static_fields, _ = static_config.optimizer
    traced_fields = {"learning_rate": hyperparameters.learning_rate, **hyperparameters.optimizer}
    with custom_code.explain_missing_field("optimizer"):
        optimizer = build(ConfigDict({**static_fields, **traced_fields}), schedule)
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise ConfigError(
            f"The optimizer '{static_fields.name}' must return an Optax optimizer, such as"
            f" optax.adam(learning_rate), not a value of type {type(optimizer).__name__}."
        )
    return optax.with_extra_args_support(optimizer)
