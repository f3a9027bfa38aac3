"""The figures of a run's report, which can also be drawn one at a time in a notebook.

    from digits_jax.report import figures
    figures.confusion("runs/mine").savefig("confusion.pdf")

Each function is named after the figure that it draws, and returns a Matplotlib figure. "Held-out"
images are those that the run was scored on, and not trained on. A "reader" is a model that reads
whole strings.
"""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes

from digits_jax.config.config_dict import nest
from digits_jax.evaluation.line_examples import LineExamples
from digits_jax.report import canvas, curves, reader_figures
from digits_jax.report.canvas import Figure
from digits_jax.report.visible_text import make_visible
from digits_jax.storage.saved_run import Folder, SavedRun

RunOrFolder = Folder | SavedRun

_BAR_GROUP_WIDTH = 0.8  # The bars of one class fill this share of the space between two classes.

_PALE_GREEN = "#d9ecd9"
_DARK_CELL = 0.6  # Above this share of the largest error count, a cell needs white text.
_MAX_COUNT_FONT_SIZE = 8
_CONFUSION_ROW_SPACE = 380  # A row's counts fit if its characters times their font size is this.

_SMALLEST_DOT_AREA = 4  # Matplotlib measures a dot's area in square points.
_SHARED_DOT_AREA = 300  # The dots divide this among them, by their numbers of images.

_MISTAKES_PER_ROW = 6
_MAX_CAPTION_NAME_LENGTH = 4
_CAPTION_OFFSET = 0.34  # A caption starts this far below its image's centre, in rows.


def samples(run: RunOrFolder) -> Figure | None:
    """Show a few training images, with a row for each class, or a reader's above their labels.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run kept no example images.
    """
    run = SavedRun.open(run)
    examples = run.examples
    if examples is None:
        return None
    if isinstance(examples, LineExamples):
        return reader_figures.draw_samples(examples)
    figure, axes = canvas.make_chart("Training images", height=canvas.TALL_HEIGHT)
    labels = np.unique(examples.sample_labels)
    rows = [examples.samples[examples.sample_labels == label] for label in labels]
    canvas.show_image_grid(axes, rows, row_gap=0.04)
    class_names = [run.results["class_names"][label] for label in labels]
    canvas.label_ticks_with_classes(axes.yaxis, class_names)
    return figure


def model_inputs(run: RunOrFolder) -> Figure | None:
    """Show a few of a reader's training lines as its network gets them, after preprocessing.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run is not a reader's or kept no example images.
    """
    run = SavedRun.open(run)
    if not isinstance(run.examples, LineExamples):
        return None
    return reader_figures.draw_model_inputs(run.examples, nest(run.fields).preprocess)


def class_balance(run: RunOrFolder) -> Figure | None:
    """Draw a bar chart of the share of each split's images that each class has.

    For a reader, it shows each character's share of all those in the split's labels.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run didn't record these counts.
    """
    run = SavedRun.open(run)
    results = run.results
    counts_by_split = results.get("class_counts")
    if not counts_by_split:
        return None
    names = results["class_names"]
    if run.is_reader:
        names = [make_visible(character) for character in names]
    kind = "character" if run.is_reader else "class"
    figure, axes = canvas.make_chart(f"{kind.capitalize()} balance, by split", x_label=kind)
    bar_width = _BAR_GROUP_WIDTH / len(counts_by_split)
    group_lefts = np.arange(len(names)) - _BAR_GROUP_WIDTH / 2
    for number, (split, counts) in enumerate(counts_by_split.items()):
        shares = np.divide(counts, max(1, sum(counts)))  # A split's labels may all be empty.
        _plot_bars(axes, group_lefts + number * bar_width, bar_width, shares, label=split)
    canvas.label_ticks_with_classes(axes.xaxis, names)
    canvas.label_ticks_in_percent(axes.yaxis)
    axes.set_ymargin(0.2)  # This leaves room for the legend above the bars.
    axes.legend(loc="upper right", ncols=3, frameon=False, fontsize=9, handlelength=1)
    return figure


def _plot_bars(
    axes: Axes, lefts: np.ndarray, width: float, heights: np.ndarray, label: str
) -> None:
    """Draw a series of bars as one shape, because `axes.bar` is slow to draw each separately."""
    edges = np.column_stack([lefts, lefts + width]).ravel()
    # The shape's outline rises for each bar, and drops to 0 for each gap between two bars.
    steps = np.zeros(len(edges) - 1)
    steps[::2] = heights
    axes.stairs(steps, edges, fill=True, label=label)


def loss_curve(run: RunOrFolder) -> Figure | None:
    """Plot the loss on the training and held-out images as training went on.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run had no epochs, as for a nearest-neighbour model.
    """
    return curves.draw_curve(SavedRun.open(run).rows, "loss")


def accuracy_curve(run: RunOrFolder) -> Figure | None:
    """Plot the accuracy on the training and held-out images as training went on.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run had no epochs, as for a nearest-neighbour model.
    """
    return curves.draw_curve(SavedRun.open(run).rows, "accuracy")


def accuracy_by_k(run: RunOrFolder) -> Figure | None:
    """Plot a nearest-neighbour model's validation accuracy for each number of neighbours, k.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run didn't search for the best k.
    """
    rows = [row for row in SavedRun.open(run).rows if "k" in row]
    if not rows:
        return None
    figure, axes = canvas.make_chart("Validation accuracy against k", x_label="k")
    neighbour_counts = [row["k"] for row in rows]
    accuracies = [row["validation_accuracy"] for row in rows]
    axes.plot(neighbour_counts, accuracies, ".-")
    axes.locator_params("x", integer=True)
    canvas.label_ticks_in_percent(axes.yaxis)
    canvas.add_grid_lines(axes)
    return figure


def confusion(run: RunOrFolder) -> Figure | None:
    """Draw the confusion matrix, which counts how often each class was predicted as each class.

    Correct predictions lie on the green diagonal. Elsewhere, darker cells are commoner mistakes.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run was not scored or is a reader's.
    """
    results = SavedRun.open(run).results
    if "confusion" not in results:
        return None
    figure, axes = canvas.make_chart("Confusion", "predicted", "true", canvas.TALL_HEIGHT)
    counts = np.array(results["confusion"])
    # The diagonal's counts are so large that every mistake would look pale beside them. A cell
    # that is NaN ("not a number") isn't drawn, so the green background shows there instead.
    errors = counts.astype(float)
    np.fill_diagonal(errors, np.nan)
    most_errors = max(1, np.nan_to_num(errors).max())
    axes.set_facecolor(_PALE_GREEN)
    axes.imshow(errors, "Oranges", vmin=0, vmax=most_errors, aspect="auto", interpolation="nearest")
    if len(counts) <= canvas.MAX_NAMED_CLASSES:
        _write_counts(axes, counts, is_dark=errors > _DARK_CELL * most_errors)
    for axis in (axes.xaxis, axes.yaxis):
        canvas.label_ticks_with_classes(axis, results["class_names"])
    return figure


def _write_counts(axes: Axes, counts: np.ndarray, is_dark: np.ndarray) -> None:
    """Write each count that isn't 0 in its cell of the confusion matrix."""
    characters_per_cell = len(str(counts.max())) + 1
    size = min(_MAX_COUNT_FONT_SIZE, _CONFUSION_ROW_SPACE / len(counts) / characters_per_cell)
    for row, column in np.argwhere(counts):
        colour = "white" if is_dark[row, column] else "black"
        text = str(counts[row, column])
        axes.text(column, row, text, color=colour, size=size, ha="center", va="center")


def precision_recall(run: RunOrFolder) -> Figure | None:
    """Plot each class's precision and recall.

    Precision is the share of the predictions of a class that were right. Recall is the share of a
    class's images that were predicted correctly.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run was not scored or is a reader's.
    """
    results = SavedRun.open(run).results
    if "precision" not in results:
        return None
    figure, axes = canvas.make_chart("Precision and recall", x_label="class")
    axes.plot(results["precision"], "o", label="precision")
    axes.plot(results["recall"], "x", label="recall")
    canvas.label_ticks_with_classes(axes.xaxis, results["class_names"])
    canvas.label_ticks_in_percent(axes.yaxis)
    canvas.add_legend(axes)
    canvas.add_grid_lines(axes)
    return figure


def accuracy_by_length(run: RunOrFolder) -> Figure | None:
    """Plot the share of strings that a reader got exactly right, for each length of label.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run was not scored or is not a reader's.
    """
    results = SavedRun.open(run).results
    if "accuracy_by_length" not in results:
        return None
    return reader_figures.draw_accuracy_by_length(results)


def confused_characters(run: RunOrFolder) -> Figure | None:
    """Plot the characters that a reader most often replaced, dropped or added.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run made no mistakes or is not a reader's.
    """
    results = SavedRun.open(run).results
    if not results.get("confused_characters"):
        return None
    return reader_figures.draw_confused_characters(results)


def calibration(run: RunOrFolder) -> Figure | None:
    """Plot accuracy against confidence, to show whether the model's confidence can be trusted.

    Each dot is a group of predictions with similar confidence, and its area shows how many there
    are. A dot below the dashed line means that the model was more confident than it was accurate.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run didn't measure this.
    """
    results = SavedRun.open(run).results
    bins = results.get("reliability")
    if not bins:
        return None
    title = f"Calibration: error {results['calibration_error']:.2%}"
    figure, axes = canvas.make_chart(title, "confidence (area: images)", "accuracy")
    axes.plot((0, 1), (0, 1), "--", color="grey", linewidth=1)
    shares = np.divide(bins["images"], sum(bins["images"]))
    areas = _SMALLEST_DOT_AREA + _SHARED_DOT_AREA * shares
    axes.scatter(bins["confidence"], bins["accuracy"], areas, alpha=0.75, clip_on=False)
    canvas.label_ticks_in_percent(axes.xaxis)
    canvas.label_ticks_in_percent(axes.yaxis)
    canvas.add_grid_lines(axes)
    return figure


def mistakes(run: RunOrFolder) -> Figure | None:
    """Show the held-out images that the model got wrong with the most confidence.

    A caption such as "4 as 9" means that the label is 4 and the prediction was 9. A reader's
    captions have the label above the reading.

    Args:
        run: A run, or the path of its folder.

    Returns:
        The figure, or None if the run made no mistakes or kept no example images.
    """
    run = SavedRun.open(run)
    examples = run.examples
    if examples is None or len(examples.mistakes) == 0:
        return None
    if isinstance(examples, LineExamples):
        return reader_figures.draw_mistakes(examples)
    figure, axes = canvas.make_chart("The most confident mistakes", height=canvas.TALL_HEIGHT)
    axes.set_position((0.03, 0.02, 0.94, 0.89))  # With no ticks, the plot can fill the margins.
    starts = range(0, len(examples.mistakes), _MISTAKES_PER_ROW)
    rows = [examples.mistakes[start : start + _MISTAKES_PER_ROW] for start in starts]
    canvas.show_image_grid(axes, rows, row_gap=0.55)

    class_names = run.results["class_names"]
    short_names = [canvas.make_label(name, _MAX_CAPTION_NAME_LENGTH) for name in class_names]
    for number, image_index in enumerate(examples.mistake_rows):
        true_name = short_names[examples.labels[image_index]]
        predicted_name = short_names[examples.predicted[image_index]]
        caption = f"{true_name} as {predicted_name}\n{examples.mistake_confidence[number]:.0%}"
        row, column = divmod(number, _MISTAKES_PER_ROW)
        axes.text(column, row + _CAPTION_OFFSET, caption, size=8, ha="center", va="top")
    return figure


def overlaid(runs: Mapping[str, list[SavedRun]]) -> Figure | None:
    """Plot the training curves of several configs together, for `digits-jax compare`.

    Args:
        runs: For each config's name, its runs, one for each seed.

    Returns:
        The figure, or None if no run had any epochs.
    """
    logs_by_name = {}
    for name, config_runs in runs.items():
        logs_by_name[name] = [run.rows for run in config_runs]
    return curves.draw_overlaid_curves(logs_by_name)


# The figures of a run's report, in order, by the names of their PNG files.
FIGURES: dict[str, Callable[[RunOrFolder], Figure | None]] = {
    "loss_curve": loss_curve,
    "accuracy_curve": accuracy_curve,
    "accuracy_by_k": accuracy_by_k,
    "precision_recall": precision_recall,
    "accuracy_by_length": accuracy_by_length,
    "calibration": calibration,
    "class_balance": class_balance,
    "confusion": confusion,
    "confused_characters": confused_characters,
    "mistakes": mistakes,
    "samples": samples,
    "model_inputs": model_inputs,
}
