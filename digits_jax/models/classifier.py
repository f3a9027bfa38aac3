"""An architecture behind its preprocessing, and the description that it is built from."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from ml_collections import ConfigDict, FrozenConfigDict

from digits_jax.models.convnet import ConvNet
from digits_jax.models.knn import Derived
from digits_jax.models.layers import tune
from digits_jax.models.preprocess import Preprocess, StoredImages
from digits_jax.models.registry import Architecture, find_architecture
from digits_jax.models.shapes import Images, Logits
from digits_jax.ops.backends import tracing


@dataclass(frozen=True)
class ModelSpec:
    """All that decides a classifier's graph. Equal blueprints share compiled programs."""

    architecture: Architecture
    model: FrozenConfigDict
    preprocess: FrozenConfigDict
    image_shape: tuple[int, ...]
    class_names: tuple[str, ...]

    @classmethod
    def of(
        cls, config: ConfigDict, image_shape: tuple[int, ...], class_names: tuple[str, ...]
    ) -> "ModelSpec":
        model, preprocess = (FrozenConfigDict(config[s].to_dict()) for s in ("model", "preprocess"))
        return cls(find_architecture(model.name), model, preprocess, image_shape, class_names)


class Classifier(nnx.Module):
    def __init__(self, spec: ModelSpec, rngs: nnx.Rngs) -> None:
        self.preprocess = Preprocess(spec.preprocess, spec.image_shape)
        self.body: Any = spec.architecture(
            spec.model, self.preprocess.output_shape, len(spec.class_names), rngs=rngs
        )
        self.test_shift = spec.preprocess.test_shift
        self.compute_dtype = spec.model.compute_dtype
        self.whitens = spec.model.whiten_stem and isinstance(self.body, ConvNet)
        tune(self.body)

    def fit(self, sample: StoredImages) -> None:
        """Take from the training images all that is set before the first step."""
        self.preprocess.fit(sample)
        if self.whitens:
            self.body.whiten_stem(self.preprocess(sample))

    def logits(self, inputs: Images) -> Logits:
        with tracing(dtype=self.compute_dtype):
            return self.body(inputs)

    def __call__(self, images: StoredImages, *, shifted: bool = True) -> Logits:
        inputs, shift = self.preprocess(images), self.test_shift
        if not (shifted and shift):
            return self.logits(inputs)
        padded = jnp.pad(inputs, ((0, 0), (shift, shift), (shift, shift), (0, 0)), "edge")

        def view(corner: Array) -> Logits:
            moved = lax.dynamic_slice(padded, (0, corner[0], corner[1], 0), inputs.shape)
            return nnx.log_softmax(self.logits(moved))

        corners = shift * jnp.array([(1, 1), (0, 0), (0, 2), (2, 0), (2, 2)])
        return nnx.logsumexp(lax.map(view, corners), 0)

    def named_variables(self) -> dict[str, nnx.Variable]:
        """All that prediction depends on and can't work out again, by dotted path."""
        return {
            ".".join(map(str, path)): node
            for path, node in nnx.iter_graph(self)
            if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState | Derived)
        }
