"""An architecture behind its preprocessing, and the description that it is built from."""

from dataclasses import dataclass
from typing import Any

from flax import nnx
from ml_collections import ConfigDict, FrozenConfigDict

from digits_jax.models.layers import tune
from digits_jax.models.networks import Logits
from digits_jax.models.preprocess import Preprocess, StoredImages
from digits_jax.models.registry import Architecture, find_architecture


@dataclass(frozen=True)
class Blueprint:
    """All that decides a classifier's graph. Equal blueprints share compiled programs."""

    architecture: Architecture
    model: FrozenConfigDict
    preprocess: FrozenConfigDict
    image_shape: tuple[int, ...]
    class_names: tuple[str, ...]

    @classmethod
    def of(
        cls, config: ConfigDict, image_shape: tuple[int, ...], class_names: tuple[str, ...]
    ) -> "Blueprint":
        model, preprocess = (FrozenConfigDict(config[s].to_dict()) for s in ("model", "preprocess"))
        return cls(find_architecture(model.name), model, preprocess, image_shape, class_names)


class Classifier(nnx.Module):
    def __init__(self, blueprint: Blueprint, rngs: nnx.Rngs) -> None:
        self.preprocess = Preprocess(blueprint.preprocess, blueprint.image_shape)
        self.body: Any = blueprint.architecture(
            blueprint.model, blueprint.image_shape, len(blueprint.class_names), rngs=rngs
        )
        tune(self.body)

    def __call__(self, images: StoredImages) -> Logits:
        return self.body(self.preprocess(images))

    def named_variables(self) -> dict[str, nnx.Variable]:
        """All that prediction depends on, by dotted path."""
        return {
            ".".join(map(str, path)): node
            for path, node in nnx.iter_graph(self)
            if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState)
        }
