"""What differs between kinds of problem: the targets, the loss, decoding and the metrics.

The training loop and the experiments ask a `Task` for all of these. To add a kind of problem,
subclass `Task`, list it here, and allow its name for `config.task` in config/fields.py.
"""

from digits_jax.tasks.classification import Classification
from digits_jax.tasks.sequence import SequenceTask
from digits_jax.tasks.task import Task

# The value of `config.task` chooses one of these.
TASKS: dict[str, Task] = {"classification": Classification(), "sequence": SequenceTask()}
