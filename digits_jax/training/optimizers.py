"""Optimizers, each as the direction to step against. The schedule supplies the rate."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from digits_jax.training.settings import Hyperparameters


def adam(hyper: Hyperparameters) -> optax.GradientTransformation:
    """m_hat / (sqrt(v_hat) + epsilon), as in the paper, Optax and PyTorch."""
    return _adam(hyper, lambda correction: hyper.epsilon * correction)


def tensorflow_adam(hyper: Hyperparameters) -> optax.GradientTransformation:
    """Adam with epsilon added before bias correction, as in TensorFlow and Keras.

    That is `adam` with epsilon / sqrt(1 - beta2^t), 32 times more at the first step.
    """
    return _adam(hyper, lambda _: hyper.epsilon)


def _adam(
    hyper: Hyperparameters, epsilon: Callable[[Array], ArrayLike]
) -> optax.GradientTransformation:
    """Bias correction is applied to two scalars, which saves two divisions a weight."""

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        count = state.count + 1
        first = optax.tree.update_moment(grads, state.mu, hyper.momentum, 1)
        second = optax.tree.update_moment(grads, state.nu, hyper.beta2, 2)
        correction = jnp.sqrt(1 - hyper.beta2**count)
        scale, floor = correction / (1 - hyper.momentum**count), epsilon(correction)
        directions = jax.tree.map(lambda m, v: scale * m / (jnp.sqrt(v) + floor), first, second)
        return directions, optax.ScaleByAdamState(count, first, second)

    return optax.GradientTransformation(optax.scale_by_adam().init, update)


def sgd(hyper: Hyperparameters) -> optax.GradientTransformation:
    """v = momentum * v + g."""
    return optax.trace(hyper.momentum)


def dampened_sgd(hyper: Hyperparameters) -> optax.GradientTransformation:
    """v = momentum * v + (1 - momentum) * g, from v = 0."""
    return optax.ema(hyper.momentum, debias=False)


OPTIMIZERS: dict[str, Callable[[Hyperparameters], optax.GradientTransformation]] = {
    optimizer.__name__: optimizer for optimizer in (adam, tensorflow_adam, sgd, dampened_sgd)
}
