"""A whole model, which is an architecture behind its preprocessing, and its specification."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax
from ml_collections import ConfigDict, FrozenConfigDict

from digits_jax.config.registry import MODELS
from digits_jax.models.convnet import ConvNet
from digits_jax.models.knn import Derived
from digits_jax.models.layers import tune
from digits_jax.models.preprocess import Preprocess, StoredImages
from digits_jax.models.reader import ConvReader
from digits_jax.models.registry import Architecture, find_architecture
from digits_jax.models.shapes import ColumnMask, Images, Logits
from digits_jax.ops.backends import tracing


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to build a model, apart from its weights.

    Models with equal specs share their compiled programs.

    Attributes:
        task: The value of `config.task`.
        architecture: The class that `config.model.name` names.
        code_hash: A hash of that class and all that it uses, if it is the user's own.
        model: The fields of `config.model`.
        preprocess: The fields of `config.preprocess`.
        image_shape: The height, width and channels of the images, before preprocessing. For a
            reader, the width is the least that a line may have.
        class_names: The name of each class, in the order of the model's outputs. For a reader, they
            are its alphabet, and its outputs start with the blank.
    """

    task: str
    architecture: Architecture
    code_hash: str | None
    model: FrozenConfigDict
    preprocess: FrozenConfigDict
    image_shape: tuple[int, ...]
    class_names: tuple[str, ...]

    @classmethod
    def of(
        cls, config: ConfigDict, image_shape: tuple[int, ...], class_names: tuple[str, ...]
    ) -> "ModelSpec":
        """Specify the model that a config asks for on some data.

        Args:
            config: The whole config.
            image_shape: The height, width and channels of the data's images.
            class_names: The names of the data's classes.

        Returns:
            The spec.
        """
        return cls(
            task=config.task,
            architecture=find_architecture(config.model.name),
            code_hash=MODELS.hash_code(config.model.name),
            model=FrozenConfigDict(config.model.to_dict()),
            preprocess=FrozenConfigDict(config.preprocess.to_dict()),
            image_shape=image_shape,
            class_names=class_names,
        )

    @property
    def num_outputs(self) -> int:
        """The number of logits for an image, or for a frame, whose first is that of the blank."""
        return len(self.class_names) + (1 if self.task == "sequence" else 0)


class Classifier(nnx.Module):
    """A model that goes from pixels between 0 and 255 to a logit (a raw score) for each class.

    Args:
        spec: What to build.
        rngs: The random keys for the first weights and for dropout.

    Attributes:
        preprocess: The module that scales the pixels.
        body: The architecture itself: a network or a KNN.
    """

    preprocess_type = Preprocess

    def __init__(self, spec: ModelSpec, rngs: nnx.Rngs) -> None:
        self.preprocess = self.preprocess_type(spec.preprocess, spec.image_shape)
        self.num_outputs = spec.num_outputs
        self.body: Any = spec.architecture(
            spec.model, self.preprocess.output_shape, spec.num_outputs, rngs=rngs
        )
        self.test_shift = spec.preprocess.test_shift
        self.compute_dtype = spec.model.compute_dtype
        self.whitens = spec.model.whiten_stem and isinstance(self.body, ConvNet | ConvReader)
        # JAX compiles again when a module's attributes change, so this makes it notice new code.
        self.code_hash = spec.code_hash
        tune(self.body)

    def initialise_from_data(self, sample: StoredImages) -> None:
        """Set what is measured before training: the mean image, and a ConvNet's first filters.

        Args:
            sample: Some of the training images.
        """
        self.preprocess.fit(sample)
        if self.whitens:
            self.body.blocks[0].whiten(self.preprocess(sample))

    def find_mask(self, images: StoredImages) -> ColumnMask | None:
        """Find which columns of a batch are not padding. A classifier's images have no padding."""
        return None

    def logits(self, inputs: Images, mask: ColumnMask | None = None) -> Logits:
        """Run the architecture alone.

        Args:
            inputs: Images that are already preprocessed.
            mask: What `find_mask` gave for them.

        Returns:
            A logit for each image and class.
        """
        with tracing(dtype=self.compute_dtype):
            return self.body(inputs)

    def __call__(self, images: StoredImages, *, shifted: bool = True) -> Logits:
        """Preprocess images and run the architecture on them.

        Args:
            images: Pixels from 0 to 255, of shape (batch, height, width, channels).
            shifted: Whether `config.preprocess.test_shift` applies, if it is set.

        Returns:
            A logit for each image and class.
        """
        inputs = self.preprocess(images)
        if shifted and self.test_shift:
            return self._average_over_shifts(inputs)
        return self.logits(inputs, self.find_mask(images))

    def named_variables(self) -> dict[str, nnx.Variable]:
        """Give the variables that a model file holds, each by its dotted path.

        Random keys are left out, and so is whatever can be worked out from the rest.
        """
        variables = {}
        for path, node in nnx.iter_graph(self):
            if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState | Derived):
                variables[".".join(map(str, path))] = node
        return variables

    def _average_over_shifts(self, inputs: Images) -> Logits:
        """Combine the predictions for each image and four copies of it, moved diagonally."""
        shift = self.test_shift
        padded = jnp.pad(inputs, ((0, 0), (shift, shift), (shift, shift), (0, 0)), "edge")

        def predict_crop(corner: Array) -> Logits:
            crop = lax.dynamic_slice(padded, (0, corner[0], corner[1], 0), inputs.shape)
            return nnx.log_softmax(self.logits(crop))

        # These are the top left corners of the crops. The first crop is the image itself.
        corners = shift * jnp.array([(1, 1), (0, 0), (0, 2), (2, 0), (2, 2)])
        return nnx.logsumexp(lax.map(predict_crop, corners), axis=0)
