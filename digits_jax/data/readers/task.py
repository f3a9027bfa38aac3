"""How the readers of files learn that data is read for the sequence task.

They are given a copy of `config.data` that has one more field. They then leave the labels as text,
and leave pictures undecoded, since each picture will keep its own proportions (see data/lines.py).
"""

from ml_collections import ConfigDict


def for_sequence_task(data: ConfigDict) -> ConfigDict:
    """Make the settings for reading lines and strings.

    Args:
        data: The `config.data` section of the config.

    Returns:
        A copy, for which `is_for_sequence_task` is true.
    """
    return ConfigDict({**data, "task": "sequence"})


def is_for_sequence_task(data: ConfigDict) -> bool:
    """Tell whether some settings came from `for_sequence_task`.

    Args:
        data: The settings that a reader was given.

    Returns:
        True if it should read lines and strings.
    """
    return data.get("task") == "sequence"
