"""Drawing training curves, which show how the loss and the accuracy changed during training.

They are drawn from a run's log, metrics.jsonl, which has a row for each epoch (one pass over the
training images). "Held-out" images are those that the model was not trained on: the validation
split if there is one, and otherwise the test split.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from digits_jax.report import canvas
from digits_jax.report.canvas import Figure

Log = list[dict[str, Any]]  # The rows of one run's metrics.jsonl.

_TRAINING_KEYS = {"loss": "loss", "accuracy": "train_accuracy"}  # The log's name for each metric.

_MAX_BATCH_POINTS = 400
_MANY_EPOCHS = 30  # A curve with this many points is too crowded to have a dot on each.
_COLOUR_COUNT = 10  # Matplotlib's colours are named "C0" to "C9", and then repeat.
_MAX_LEGEND_LABEL_LENGTH = 60


def draw_curve(log: Log, metric: Literal["loss", "accuracy"]) -> Figure | None:
    """Plot one metric of one run at each epoch, on the training and the held-out images.

    A faint line behind them shows the metric on the training batches within each epoch.

    Args:
        log: The run's log.
        metric: Which metric to plot.

    Returns:
        The figure, or None if the run had no epochs.
    """
    rows = [row for row in log if "epoch" in row]
    if not rows:
        return None
    figure, axes = canvas.make_chart(metric.capitalize(), x_label="epoch")
    _plot_batches(axes, rows, metric)

    keys_by_label = {"training": _TRAINING_KEYS[metric]}
    split = _find_held_out_split(rows, metric)
    if split is not None:
        keys_by_label[split] = f"{split}_{metric}"
    epochs = [row["epoch"] for row in rows]
    line_style = "o-" if len(rows) < _MANY_EPOCHS else "-"
    for label, key in keys_by_label.items():
        values = [row[key] for row in rows]
        axes.plot(epochs, values, line_style, markersize=4, label=label)

    canvas.add_legend(axes)
    if metric == "accuracy":
        canvas.label_ticks_in_percent(axes.yaxis)
        canvas.add_grid_lines(axes)
    return figure


def _plot_batches(axes: Axes, rows: Log, metric: str) -> None:
    """Plot a metric on every training batch. In a long run, neighbouring batches are averaged."""
    values = np.concatenate([row[f"batch_{metric}"] for row in rows])
    batches_per_point = math.ceil(len(values) / _MAX_BATCH_POINTS)
    starts = np.arange(0, len(values), batches_per_point)
    sums = np.add.reduceat(values, starts)  # This adds up the values from each start to the next.
    counts = np.diff(starts, append=len(values))
    epochs = (starts + 1) * rows[-1]["epoch"] / len(values)
    axes.plot(epochs, sums / counts, color="C0", alpha=0.3, linewidth=1)


def draw_overlaid_curves(logs_by_name: Mapping[str, Sequence[Log]]) -> Figure | None:
    """Plot several runs together: loss by epoch, and held-out accuracy by epoch and by time.

    Args:
        logs_by_name: For each config's name, the log of each of its runs. Each config gets a
            colour, and each of its runs a line.

    Returns:
        The figure, or None if no run had any epochs.
    """
    if not any(_keep_logs_with_epochs(logs) for logs in logs_by_name.values()):
        return None
    figure = Figure((12, 4.4), dpi=110, layout="constrained")
    panels = figure.subplots(1, 3)
    for config_number, (name, logs) in enumerate(logs_by_name.items()):
        label = canvas.make_label(name, _MAX_LEGEND_LABEL_LENGTH)
        for run_number, log in enumerate(_keep_logs_with_epochs(logs)):
            # The legend names each config once, however many runs it has.
            _plot_run(panels, log, config_number, label if run_number == 0 else None)

    loss_by_epoch, accuracy_by_epoch, accuracy_by_time = panels
    loss_by_epoch.set(xlabel="epoch", ylabel="training loss")
    accuracy_by_epoch.set(xlabel="epoch", ylabel="held-out accuracy")
    accuracy_by_time.set(xlabel="training seconds", ylabel="held-out accuracy")
    canvas.label_ticks_in_percent(accuracy_by_epoch.yaxis)
    canvas.label_ticks_in_percent(accuracy_by_time.yaxis)
    for axes in panels:
        canvas.add_grid_lines(axes)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _plot_run(panels: Sequence[Axes], log: Log, config_number: int, label: str | None) -> None:
    """Add one run's line to each of the three plots of `draw_overlaid_curves`."""
    epochs = [row["epoch"] for row in log]
    seconds = [row["seconds"] for row in log]
    losses = [row.get("loss", np.nan) for row in log]
    split = _find_held_out_split(log, "accuracy")
    if split is None:
        accuracies = [np.nan] * len(log)  # Matplotlib draws nothing for NaN, "not a number".
    else:
        accuracies = [row.get(f"{split}_accuracy", np.nan) for row in log]

    style: dict[str, Any] = {
        "color": f"C{config_number}",
        "linestyle": "solid" if config_number < _COLOUR_COUNT else "dashed",
        "marker": "." if len(log) < _MANY_EPOCHS else "none",
        "linewidth": 1,
    }
    loss_by_epoch, accuracy_by_epoch, accuracy_by_time = panels
    loss_by_epoch.plot(epochs, losses, label=label, **style)
    accuracy_by_epoch.plot(epochs, accuracies, **style)
    accuracy_by_time.plot(seconds, accuracies, **style)


def _keep_logs_with_epochs(logs: Sequence[Log]) -> list[Log]:
    """Leave out empty logs, and those of nearest-neighbour models, which have no epochs."""
    return [log for log in logs if log and "epoch" in log[0]]


def _find_held_out_split(log: Log, metric: str) -> str | None:
    """Name the held-out split on which the log records a metric, if there is one."""
    for split in ("validation", "test"):
        if f"{split}_{metric}" in log[0]:
            return split
    return None
