"""The Muon optimizer in PyTorch, as digits_jax's fast recipes use it.

Muon is SGD with momentum in which each kernel's update is first orthogonalised: all its singular
values are brought near 1, so that it moves about equally far in every direction. PyTorch's own Muon
doesn't take convolutions, so it is written out here.
"""

from typing import Any

import torch
from torch import Tensor, nn

# The Newton-Schulz iteration orthogonalises a matrix X with nothing but matrix products. Each step
# replaces X with (a + b G + c G^2) X, where G is X times its transpose, the Gram matrix.
_NEWTON_SCHULZ_STEPS = 5
_A, _B, _C = 3.4445, -4.7750, 2.0315
_SMALLEST_SIDE = 16  # A kernel with fewer rows or columns, as a matrix, is left to AdamW.


class Muon:
    """Updates the kernels with Muon, unless they are small, and all other weights with AdamW."""

    def __init__(self, model: nn.Module, settings: dict[str, Any]) -> None:
        """Start with no momentum.

        Args:
            model: The network to train.
            settings: `config.optimizer`, as a dictionary.
        """
        self._momentum = settings["momentum"]
        self._weight_decay = settings["weight_decay"]
        self._muon_scale = settings["muon_scale"]
        kernels = [param for param in model.parameters() if param.ndim > 1]
        vectors = [param for param in model.parameters() if param.ndim == 1]
        small_kernels = [kernel for kernel in kernels if _is_small(kernel)]
        self._large_kernels = [kernel for kernel in kernels if not _is_small(kernel)]
        self._velocities = [torch.zeros_like(kernel) for kernel in self._large_kernels]
        self._adam = torch.optim.AdamW(
            [{"params": small_kernels}, {"params": vectors, "weight_decay": 0}],
            betas=(self._momentum, settings["beta2"]),
            weight_decay=self._weight_decay,
            fused=True,
        )

    def step(self, learning_rate: float) -> None:
        """Update every weight from the gradient that `backward` left on it.

        Args:
            learning_rate: The learning rate for this step.
        """
        for group in self._adam.param_groups:
            group["lr"] = learning_rate
        self._adam.step()
        with torch.no_grad():
            for kernel, velocity in zip(self._large_kernels, self._velocities, strict=True):
                velocity.mul_(self._momentum).add_(kernel.grad)
                # Nesterov momentum looks one step further along the velocity.
                direction = kernel.grad.add(velocity, alpha=self._momentum)
                update = _newton_schulz(direction.flatten(1))
                step_size = learning_rate * self._muon_scale * max(update.shape) ** 0.5
                kernel.mul_(1 - learning_rate * self._weight_decay)
                kernel.sub_(update.reshape_as(kernel), alpha=step_size)


def _is_small(kernel: Tensor) -> bool:
    """Tell whether a kernel has too few filters, or too few weights in each, for Muon."""
    return min(len(kernel), kernel[0].numel()) < _SMALLEST_SIDE


def _newton_schulz(matrix: Tensor) -> Tensor:
    """Orthogonalise a matrix."""
    if len(matrix) > matrix.shape[1]:
        return _newton_schulz(matrix.T).T
    matrix = matrix / matrix.norm()
    # Like digits_jax, work on the small Gram matrix, and multiply the wide matrix only at the end.
    gram = matrix @ matrix.T
    product = torch.eye(len(matrix))
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        gram = factor @ gram @ factor
        product = factor @ product
    return product @ matrix
