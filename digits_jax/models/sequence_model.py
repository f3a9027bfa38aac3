"""A whole model for the sequence task, and building the whole model that a spec asks for."""

import inspect

import jax.numpy as jnp
from flax import nnx

from digits_jax.errors import ConfigError
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.layers import clear_padding
from digits_jax.models.preprocess import LinePreprocess, StoredImages, find_line_columns
from digits_jax.models.shapes import ColumnMask, FrameLogits, Images
from digits_jax.ops.backends import tracing
from digits_jax.ops.ctc import BLANK, IMPOSSIBLE
from digits_jax.pictures.text_lines import FRAME_WIDTH


class SequenceModel(Classifier):
    """A model that classifies each frame of a line, as the blank or as a character.

    Its images are a batch of padded lines (see pictures/text_lines.py). A frame of padding is
    always a certain blank. That changes no string's probability, so neither the loss nor decoding
    needs to know where a line ends.
    """

    preprocess_type = LinePreprocess

    def find_mask(self, images: StoredImages) -> ColumnMask:
        """Find which columns of a batch belong to its lines, and are not padding."""
        return find_line_columns(images)

    def logits(self, inputs: Images, mask: ColumnMask | None = None) -> FrameLogits:
        """Run the architecture alone.

        Args:
            inputs: Lines that are already preprocessed.
            mask: Which of their columns are not padding. By default, all of them.

        Returns:
            A logit for each line, frame and code.

        Raises:
            ConfigError: A user's network doesn't give logits of that shape.
        """
        batch, _, width, _ = inputs.shape
        if mask is None:
            mask = jnp.ones((batch, width), bool)
        with tracing(dtype=self.compute_dtype):
            logits = self.body(clear_padding(inputs, mask), mask)

        expected = (batch, width // FRAME_WIDTH, self.num_outputs)
        shape = getattr(logits, "shape", type(logits).__name__)
        if shape != expected:
            raise ConfigError(
                f"A reader gives one frame for every {FRAME_WIDTH} columns. So for images of shape"
                f" {inputs.shape}, its logits must have the shape {expected}, not {shape}."
            )
        certain_blank = jnp.where(jnp.arange(self.num_outputs) == BLANK, 0, IMPOSSIBLE)
        is_in_line = mask[:, ::FRAME_WIDTH, None]
        return jnp.where(is_in_line, logits, certain_blank[None, None])


def build_module(spec: ModelSpec, rngs: nnx.Rngs) -> Classifier:
    """Build the whole model for a spec's task, with random weights.

    Args:
        spec: What to build.
        rngs: The random keys for the first weights and for dropout.

    Returns:
        The model.

    Raises:
        ConfigError: The network doesn't take the arguments that this task gives it.
    """
    if spec.task == "sequence":
        module: Classifier = SequenceModel(spec, rngs)
        _check_arguments(module, spec, ("images", "mask"))
    else:
        module = Classifier(spec, rngs)
        _check_arguments(module, spec, ("images",))
    return module


def _check_arguments(module: Classifier, spec: ModelSpec, names: tuple[str, ...]) -> None:
    """Check that a model's network can be called with one argument for each of these names."""
    try:
        inspect.signature(module.body).bind(*names)
    except TypeError:
        raise ConfigError(
            f"The model '{spec.model.name}' doesn't suit config.task = '{spec.task}', for which a"
            f" network needs the method __call__(self, {', '.join(names)})."
        ) from None
