"""Starting a network from the weights of a parent, which is a model that is already trained."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from digits_jax.errors import ConfigError
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec


class ParentWeights(NamedTuple):
    """What a new network takes over from its parent.

    Attributes:
        arrays: The parent's weights, BatchNorm statistics and mean image, by dotted path.
        output_positions: Where each of the parent's outputs is among the new network's.
    """

    arrays: dict[str, ArrayLike]
    output_positions: ArrayLike

    @classmethod
    def of(cls, parent: TrainedModel, spec: ModelSpec) -> "ParentWeights":
        """Take a parent's weights.

        Args:
            parent: The trained model.
            spec: The new network. It has all of the parent's classes, and may have more.

        Returns:
            The weights.
        """
        variables = parent.module.named_variables()
        arrays = {name: np.asarray(variable.get_value()) for name, variable in variables.items()}
        positions = [spec.class_names.index(name) for name in parent.class_names]
        if spec.task == "sequence":  # The blank's output comes before those of the characters.
            positions = [0, *(position + 1 for position in positions)]
        return cls(dict(arrays), np.array(positions, np.int32))

    def copy_into(self, model: Classifier) -> None:
        """Replace a new network's random weights. Those of any new class stay random.

        Args:
            model: The network, which is changed in place.

        Raises:
            ConfigError: A user's network differs from its parent in more than its outputs.
        """
        variables = model.named_variables()
        unmatched = sorted(variables.keys() ^ self.arrays.keys())
        if unmatched:
            raise ConfigError(f"This network and the one it starts from differ in {unmatched[0]}.")
        for name, variable in variables.items():
            inherited = jnp.asarray(self.arrays[name])
            if inherited.shape != variable.shape:
                inherited = self._add_outputs(name, inherited, variable[...], model.num_outputs)
            variable.set_value(inherited)

    def _add_outputs(self, name: str, inherited: Array, fresh: Array, num_outputs: int) -> Array:
        """Put the weights of the parent's outputs among those of a layer that has more."""
        positions = jnp.asarray(self.output_positions)
        expected_shapes = (*fresh.shape[:-1], len(positions)), (*fresh.shape[:-1], num_outputs)
        if (inherited.shape, fresh.shape) != expected_shapes:
            raise ConfigError(
                f"{name} has the shape {fresh.shape}, and in the model that it starts from"
                f" {inherited.shape}. Only a last axis with one entry for each class can grow."
            )
        return fresh.at[..., positions].set(inherited)
