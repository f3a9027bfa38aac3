"""The built-in optimizers. Each is an Optax chain, built just as a user's own optimizer is.

An optimizer turns gradients into updates, which are added to the weights. All of these choose a
direction, add weight decay, and multiply by minus the learning rate.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from ml_collections import ConfigDict

from digits_jax.ops.newton_schulz import newton_schulz

_SMALLEST_MUON_SIDE = 16  # Muon leaves a smaller matrix to Adam.


def kernel_mask(params: Any) -> Any:
    """Mark the weights that weight decay should shrink. Pass this to Optax as `mask`.

    Args:
        params: A model's weights.

    Returns:
        The same tree, with True for the kernels of dense layers and convolutions, and False for
        vectors such as biases and BatchNorm's scales.
    """
    return jax.tree.map(lambda param: param.ndim > 1, params)


def adam(config: ConfigDict, learning_rate: optax.Schedule) -> optax.GradientTransformation:
    """Build Adam as its paper, Optax and PyTorch define it.

    Args:
        config: `config.optimizer`.
        learning_rate: The learning rate at each step.

    Returns:
        The optimizer.
    """
    return _chain(_scale_by_adam(config), config, learning_rate)


def tensorflow_adam(
    config: ConfigDict, learning_rate: optax.Schedule
) -> optax.GradientTransformation:
    """Build Adam as TensorFlow and Keras define it, with epsilon added before bias correction.

    That is `adam` with epsilon / sqrt(1 - beta2^t), which is 32 times more at the first step.

    Args:
        config: `config.optimizer`.
        learning_rate: The learning rate at each step.

    Returns:
        The optimizer.
    """
    return _chain(_scale_by_adam(config, like_tensorflow=True), config, learning_rate)


def sgd(config: ConfigDict, learning_rate: optax.Schedule) -> optax.GradientTransformation:
    """Build stochastic gradient descent, with velocity = momentum * velocity + gradient.

    Args:
        config: `config.optimizer`.
        learning_rate: The learning rate at each step.

    Returns:
        The optimizer.
    """
    return _chain(optax.trace(config.momentum), config, learning_rate)


def dampened_sgd(config: ConfigDict, learning_rate: optax.Schedule) -> optax.GradientTransformation:
    """Build SGD with velocity = momentum * velocity + (1 - momentum) * gradient.

    Args:
        config: `config.optimizer`.
        learning_rate: The learning rate at each step.

    Returns:
        The optimizer.
    """
    return _chain(optax.ema(config.momentum, debias=False), config, learning_rate)


def muon(config: ConfigDict, learning_rate: optax.Schedule) -> optax.GradientTransformation:
    """Build Muon, which makes each kernel's momentum an orthogonal matrix before it steps.

    A convolution's kernel counts as a matrix with a column for each filter. Vectors and small
    matrices are left to Adam.

    Args:
        config: `config.optimizer`.
        learning_rate: The learning rate at each step.

    Returns:
        The optimizer.
    """

    def orthogonalise(momentum: Array, param: Array | None = None) -> Array:
        matrix = newton_schulz(momentum.reshape(-1, momentum.shape[-1]))
        # The entries of an orthogonal matrix have a root mean square of 1 / sqrt(longer side).
        return config.muon_scale * max(matrix.shape) ** 0.5 * matrix.reshape(momentum.shape)

    for_matrices = optax.named_chain(
        ("momentum", optax.trace(config.momentum, nesterov=True)),
        ("orthogonalise", optax.stateless_with_tree_map(orthogonalise)),
    )
    direction = optax.partition(
        {"muon": for_matrices, "adam": _scale_by_adam(config)},
        lambda params: jax.tree.map(_muon_or_adam, params),
    )
    return _chain(direction, config, learning_rate)


BUILT_IN: dict[str, Callable[[ConfigDict, optax.Schedule], optax.GradientTransformation]] = {
    "adam": adam,
    "tensorflow_adam": tensorflow_adam,
    "sgd": sgd,
    "dampened_sgd": dampened_sgd,
    "muon": muon,
}


def _chain(
    direction: optax.GradientTransformation, config: ConfigDict, learning_rate: optax.Schedule
) -> optax.GradientTransformation:
    """Follow a direction with weight decay and the learning rate. Checkpoints hold these names."""
    return optax.named_chain(
        ("direction", direction),
        ("weight_decay", optax.add_decayed_weights(config.weight_decay, mask=kernel_mask)),
        ("learning_rate", optax.scale_by_learning_rate(learning_rate)),
    )


def _scale_by_adam(
    config: ConfigDict, *, like_tensorflow: bool = False
) -> optax.GradientTransformation:
    """Do what `optax.scale_by_adam` does, with two divisions fewer for each weight.

    Optax corrects the bias of every weight's two averages. Here that is done once, on scalars.
    """
    beta1 = config.momentum
    beta2 = config.beta2

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        count = state.count + 1
        means = optax.tree.update_moment(grads, state.mu, beta1, order=1)
        mean_squares = optax.tree.update_moment(grads, state.nu, beta2, order=2)
        correction = jnp.sqrt(1 - beta2**count)
        scale = correction / (1 - beta1**count)
        epsilon = config.epsilon if like_tensorflow else config.epsilon * correction

        def direction(mean: Array, mean_square: Array) -> Array:
            return scale * mean / (jnp.sqrt(mean_square) + epsilon)

        directions = jax.tree.map(direction, means, mean_squares)
        return directions, optax.ScaleByAdamState(count, means, mean_squares)

    return optax.GradientTransformation(optax.scale_by_adam().init, update)


def _muon_or_adam(param: Array) -> str:
    """Say which of Muon's two parts updates an array of weights."""
    if param.ndim < 2:
        return "adam"
    columns = param.shape[-1]
    rows = param.size // columns
    return "muon" if min(rows, columns) >= _SMALLEST_MUON_SIDE else "adam"
