"""The "plateau" learning-rate schedule, for the baselines that train the SVHN networks.

The learning rate is divided by 10 after an epoch whose loss rose. digits_jax has the same rule, but
a baseline can't import it without paying for JAX's import.
"""

from collections.abc import Sequence

RATE_DIVISOR = 10
_MIN_EPOCHS = 3
_MIN_RATE = 1e-4


def should_lower_rate(learning_rate: float, epoch_losses: Sequence[float]) -> bool:
    """Decide whether the next epoch's learning rate is divided by `RATE_DIVISOR`.

    Args:
        learning_rate: The present rate. One that is already tiny is not lowered again.
        epoch_losses: The mean loss of each epoch so far. The first few epochs keep their rate.

    Returns:
        Whether to lower the rate.
    """
    if len(epoch_losses) < _MIN_EPOCHS or learning_rate < _MIN_RATE:
        return False
    return epoch_losses[-1] > epoch_losses[-2]
