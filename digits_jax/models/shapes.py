"""Names for the arrays that every architecture takes and returns.

`Images` have the shape (batch, height, width, channels). `Logits` are a model's scores, one for
each class, which the softmax function turns into probabilities.

The text in such a type lists the array's axes. It is there for the reader, and nothing checks it.
"""

from jaxtyping import Array, Float

from digits_jax.ops.windows import Images

__all__ = ["Images", "Logits"]

Logits = Float[Array, "batch classes"]
