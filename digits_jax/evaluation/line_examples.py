"""What a reader's run keeps of its data. examples.py does the same for a classifier's.

A safetensors file holds only arrays of numbers. So each line is an array of its own there, which
needs no padding, and each list of strings is stored as the bytes of its JSON.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import Split
from digits_jax.data.strings import Strings
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.line_decoder import Line
from digits_jax.pictures.text_lines import Lines, as_object_array

_LINES_KEPT = 12  # This many samples are kept, and this many mistakes.
_MAX_BYTES = 400_000  # The samples' pixels take no more than this, and nor do the mistakes'.

_LINE_FIELDS = ("samples", "mistakes")
_STRING_FIELDS = ("sample_labels", "labels", "predicted")


class LineExamples(NamedTuple):
    """The content of a reader's examples.safetensors. The fields' names are part of its format.

    Attributes:
        samples: A few training lines. Very large ones are shrunk, and so are very large mistakes.
        sample_labels: Their strings.
        labels: The true string of every held-out line.
        predicted: The string that it was read as.
        mistakes: The held-out lines that the model got wrong with the most confidence.
        mistake_rows: Their positions in the held-out split.
        mistake_confidence: The probability that the model gave to each wrong string.
    """

    samples: Lines
    sample_labels: Strings
    labels: Strings
    predicted: Strings
    mistakes: Lines
    mistake_rows: NDArray[np.int64]
    mistake_confidence: NDArray[np.float32]

    @classmethod
    def of(
        cls, train: Split, held_out: Split, predicted: Strings, confidence: NDArray[np.float32]
    ) -> "LineExamples":
        """Pick what to keep.

        Args:
            train: The training split.
            held_out: The split that the run is scored on. It may be empty.
            predicted: The reading of each held-out line.
            confidence: The probability of each reading.

        Returns:
            The examples.
        """
        samples = sample_evenly(train, _LINES_KEPT)
        wrong = np.flatnonzero(predicted != held_out.labels)
        surest_first = np.argsort(-confidence[wrong], kind="stable")
        worst = wrong[surest_first[:_LINES_KEPT]]
        return cls(
            samples=_shrink_if_large(samples.images),
            sample_labels=samples.labels,
            labels=held_out.labels,
            predicted=predicted,
            mistakes=_shrink_if_large(held_out.images[worst]),
            mistake_rows=worst,
            mistake_confidence=confidence[worst],
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Give the arrays to save, by name."""
        arrays = self._asdict()
        for name in _STRING_FIELDS:
            text = json.dumps(arrays[name].tolist())
            arrays[name] = np.frombuffer(text.encode(), np.uint8)
        for name in _LINE_FIELDS:
            for number, line in enumerate(arrays.pop(name)):
                arrays[f"{name}.{number}"] = line
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "LineExamples":
        """Undo `to_arrays`.

        Args:
            arrays: The arrays that were saved.

        Returns:
            The examples.

        Raises:
            KeyError: An array is missing.
            ValueError: A list of strings is not valid JSON.
        """
        fields = {name: arrays[name] for name in cls._fields if name not in _LINE_FIELDS}
        for name in _STRING_FIELDS:
            fields[name] = np.array(json.loads(arrays[name].tobytes()), str)
        counts = {"samples": len(fields["sample_labels"]), "mistakes": len(fields["mistake_rows"])}
        for name, count in counts.items():
            fields[name] = as_object_array([arrays[f"{name}.{number}"] for number in range(count)])
        return cls(**fields)


def _shrink_if_large(lines: Lines) -> Lines:
    """Scale some lines down, all by one factor, if they take more than `_MAX_BYTES` together."""
    size = sum(line.size for line in lines)
    if size <= _MAX_BYTES:
        return lines
    scale = math.sqrt(_MAX_BYTES / size)
    return as_object_array([_shrink(line, scale) for line in lines])


def _shrink(line: Line, scale: float) -> Line:
    """Scale a line down, in its own proportions."""
    height, width, channels = line.shape
    new_height = int(height * scale)
    new_width = width * new_height // height
    picture = Image.fromarray(line[..., 0] if channels == 1 else line)
    shrunk = picture.resize((new_width, new_height), Image.Resampling.BOX)
    return np.asarray(shrunk).reshape(new_height, new_width, channels)
