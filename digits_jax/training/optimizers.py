"""Optimizers, each as the direction to step against. The schedule supplies the rate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from digits_jax.ops.newton_schulz import newton_schulz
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


def muon(hyper: Hyperparameters) -> optax.GradientTransformation:
    """Nesterov momentum, made orthogonal, for kernels of at least 16 x 16. Adam for the rest.

    A convolution's kernel counts as a matrix with a column a filter.
    """

    def orthogonal(momenta: Any, params: Any = None) -> Any:
        def scaled(momentum: Array) -> Array:
            matrix = newton_schulz(momentum.reshape(-1, momentum.shape[-1]))
            return hyper.muon_scale * max(matrix.shape) ** 0.5 * matrix.reshape(momentum.shape)

        return jax.tree.map(scaled, momenta)

    def rule(param: Array) -> str:
        wide = param.ndim > 1 and min(param.shape[-1], param.size // param.shape[-1]) >= 16
        return "muon" if wide else "adam"

    kernels = optax.chain(optax.trace(hyper.momentum, nesterov=True), optax.stateless(orthogonal))
    return optax.partition({"muon": kernels, "adam": adam(hyper)}, partial(jax.tree.map, rule))


OPTIMIZERS: dict[str, Callable[[Hyperparameters], optax.GradientTransformation]] = {
    each.__name__: each for each in (adam, tensorflow_adam, sgd, dampened_sgd, muon)
}
