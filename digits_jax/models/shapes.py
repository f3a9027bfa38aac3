"""Names for the arrays that every architecture takes and returns.

`Images` have the shape (batch, height, width, channels). `Logits` are a model's scores, one for
each class, which the softmax function turns into probabilities.

The text in such a type lists the array's axes. It is there for the reader, and nothing checks it.
"""

from jaxtyping import Array, Bool, Float

from digits_jax.ops.windows import Images

__all__ = ["ColumnMask", "FrameLogits", "Images", "Logits"]

Logits = Float[Array, "batch classes"]
# A reader scores each frame, which is a narrow strip of a line.
FrameLogits = Float[Array, "batch frames classes"]
# It is True for the columns that belong to a line, and False for the padding to their right.
ColumnMask = Bool[Array, "batch width"]
