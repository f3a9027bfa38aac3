"""Optimizers, each as the direction to step against. The schedule supplies the rate."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import optax

from digits_jax.training.settings import Hyperparameters


def adam(hyper: Hyperparameters) -> optax.GradientTransformation:
    """m_hat / (sqrt(v_hat) + epsilon), as in the paper, Optax and PyTorch."""
    return optax.scale_by_adam(hyper.momentum, hyper.beta2, hyper.epsilon)


def tensorflow_adam(hyper: Hyperparameters) -> optax.GradientTransformation:
    """Adam with epsilon added before bias correction, as in TensorFlow and Keras.

    That is `adam` with epsilon / sqrt(1 - beta2^t), 32 times more at the first step.
    """

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        epsilon = hyper.epsilon / jnp.sqrt(1 - hyper.beta2 ** (state.count + 1))
        return adam(hyper._replace(epsilon=epsilon)).update(grads, state, params)

    return optax.GradientTransformation(adam(hyper).init, update)


def sgd(hyper: Hyperparameters) -> optax.GradientTransformation:
    """v = momentum * v + g."""
    return optax.trace(hyper.momentum)


def dampened_sgd(hyper: Hyperparameters) -> optax.GradientTransformation:
    """v = momentum * v + (1 - momentum) * g, from v = 0."""
    return optax.ema(hyper.momentum, debias=False)


OPTIMIZERS: dict[str, Callable[[Hyperparameters], optax.GradientTransformation]] = {
    optimizer.__name__: optimizer for optimizer in (adam, tensorflow_adam, sgd, dampened_sgd)
}
