"""The figures that are drawn differently for a reader, or only for one. figures.py offers them."""

import jax
import numpy as np
from ml_collections import ConfigDict

from digits_jax.evaluation.line_examples import LineExamples
from digits_jax.models.preprocess import LinePreprocess
from digits_jax.pictures.text_lines import as_object_array, measure_widths, pad_lines
from digits_jax.report import canvas
from digits_jax.report.canvas import Figure
from digits_jax.report.line_grid import draw_line_grid
from digits_jax.report.reader_tables import make_mistake_table
from digits_jax.report.tables import Results
from digits_jax.report.visible_text import describe_edit, make_visible

_EDITS_SHOWN = 12
_ROOM_FOR_EDITS = 0.15  # The edits' names need this much more of the chart's width than numbers do.
_COLOURS_BY_KIND = {"replaced": "C0", "dropped": "C1", "added": "C2"}

_MAX_COUNTED_BARS = 12  # With more bars than this, there is no room for a count on each.
_ROOM_FOR_COUNT = 0.08  # The plot goes this far above 100%, so that a full bar has room for one.

_CLIPPED_PERCENT = 1  # This percentage of the inputs is drawn black, and as many white.
_WHITE = 255


def draw_samples(examples: LineExamples) -> Figure:
    """Show a few training lines above their labels.

    Args:
        examples: A run's examples.

    Returns:
        The figure.
    """
    captions = [[make_visible(label)] for label in examples.sample_labels.tolist()]
    return draw_line_grid("Training lines", examples.samples, captions)


def draw_model_inputs(examples: LineExamples, preprocess: ConfigDict) -> Figure:
    """Show the same lines as `draw_samples`, after the model's preprocessing.

    Args:
        examples: A run's examples.
        preprocess: The `preprocess` section of its config.

    Returns:
        The figure.
    """
    widths = measure_widths(examples.samples)
    batch = pad_lines(examples.samples, widths.max())
    module = LinePreprocess(preprocess, batch.shape[1:])
    padded = np.asarray(jax.jit(module.__call__)(batch))
    inputs = [line[:, :width] for line, width in zip(padded, widths, strict=True)]

    # The inputs are no longer from 0 to 255. All are drawn on one scale, so that they compare.
    values = np.concatenate([line.ravel() for line in inputs])
    limits = np.percentile(values, (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT))
    lines = as_object_array([np.interp(line, limits, (0, _WHITE)) for line in inputs])
    captions = [[make_visible(label)] for label in examples.sample_labels.tolist()]
    return draw_line_grid("What the model is shown, before augmentation", lines, captions)


def draw_mistakes(examples: LineExamples) -> Figure:
    """Show the surest mistakes, each with its label, its reading and the model's confidence.

    Args:
        examples: A run's examples, which have at least one mistake.

    Returns:
        The figure.
    """
    table = make_mistake_table(examples)
    # The two strings start in the same column, which makes their difference easy to see.
    captions = [
        [f"label {label}", f"read  {reading}  ({confidence})"]
        for label, reading, confidence in table.rows
    ]
    return draw_line_grid(table.title, examples.mistakes, captions)


def draw_accuracy_by_length(results: Results) -> Figure:
    """Draw a bar for each length of label, with its number of images above it.

    Args:
        results: The results of a reader that was scored.

    Returns:
        The figure.
    """
    by_length = results["accuracy_by_length"]
    has_counts = np.ptp(by_length["length"]) < _MAX_COUNTED_BARS
    x_label = "characters in the label" + (" (above: images)" if has_counts else "")
    figure, axes = canvas.make_chart("Accuracy by length", x_label)
    bars = axes.bar(by_length["length"], by_length["accuracy"])
    if has_counts:
        axes.bar_label(bars, [f"{count:,}" for count in by_length["images"]], size=7)
        axes.set_xticks(by_length["length"])
    else:
        axes.locator_params("x", integer=True)
    axes.set_ylim(0, 1 + _ROOM_FOR_COUNT)
    canvas.label_ticks_in_percent(axes.yaxis)
    return figure


def draw_confused_characters(results: Results) -> Figure:
    """Draw a bar for each of the commonest ways in which a character was misread.

    Args:
        results: The results of a reader that made at least one mistake.

    Returns:
        The figure.
    """
    edits = results["confused_characters"][:_EDITS_SHOWN]
    figure, axes = canvas.make_chart("Confused characters", x_label="times")
    left, bottom, width, height = axes.get_position().bounds
    axes.set_position((left + _ROOM_FOR_EDITS, bottom, width - _ROOM_FOR_EDITS, height))
    colours = [_COLOURS_BY_KIND[_find_kind(edit["label"], edit["predicted"])] for edit in edits]
    axes.barh(range(len(edits)), [edit["count"] for edit in edits], color=colours)
    names = [describe_edit(edit["label"], edit["predicted"]) for edit in edits]
    axes.set_yticks(range(len(edits)), names, size=8, parse_math=False)
    axes.set_ylim(_EDITS_SHOWN - 0.5, -0.5)  # The commonest is at the top.
    axes.locator_params("x", integer=True)
    return figure


def _find_kind(label: str, predicted: str) -> str:
    """Tell whether an edit replaced, dropped or added a character."""
    if not predicted:
        return "dropped"
    return "replaced" if label else "added"
