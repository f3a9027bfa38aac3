"""Noticing that training has diverged: its loss or its weights have blown up."""

import math
from typing import Any

import jax
import numpy as np

from digits_jax.errors import DivergedError


def check_losses(losses: Any, steps_before: int) -> None:
    """Check that some steps' losses are finite.

    Args:
        losses: The loss of each step.
        steps_before: The number of steps before the first of them, for the message.

    Raises:
        DivergedError: A loss is infinite or NaN.
    """
    bad = np.flatnonzero(~np.isfinite(losses))
    if len(bad):
        raise _diverged(f"the loss is {losses[bad[0]]} at step {steps_before + bad[0] + 1:,}")


def check_model(params: Any, outputs: np.ndarray) -> None:
    """Check that the last update, which no loss has seen, left a usable model.

    Args:
        params: The final weights.
        outputs: The model's outputs for some images.

    Raises:
        DivergedError: A weight or an output is infinite or NaN.
    """
    for array in (*outputs, *jax.tree.leaves(params)):
        if not np.isfinite(array).all():
            raise _diverged("its weights or outputs are no longer finite")


def check_no_lasting_spike(losses: Any, chance_loss: float) -> None:
    """Check that a run whose loss shot up has come back down.

    A blow-up can stay finite, or switch off every ReLU and leave the model guessing.

    Args:
        losses: The loss of every step.
        chance_loss: The loss of a model that only guesses.

    Raises:
        DivergedError: The loss rose tenfold, and over the last tenth of the run was a guesser's.
    """
    final_loss = losses[-math.ceil(len(losses) / 10) :].mean()
    if losses.max() > 10 * losses[0] and final_loss > 0.95 * chance_loss:
        raise _diverged(f"the loss rose to {losses.max():.3g}, and ended no better than a guess")


def _diverged(how: str) -> DivergedError:
    """Make the error, from a clause that says what happened."""
    return DivergedError(f"The run diverged: {how}. Try a lower config.optimizer.learning_rate.")
