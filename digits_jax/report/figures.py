"""A run's figures. Each takes a run or its folder, and gives None if the run has no such data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from digits_jax.report.canvas import MOST_TICKS, Figure, chart, mosaic, name_ticks, plain
from digits_jax.storage.saved_run import Folder, SavedRun

Source = Folder | SavedRun

_POINTS = 400


def samples(run: Source) -> Figure | None:
    run = SavedRun.open(run)
    if (examples := run.examples) is None:
        return None
    figure, axes = chart("Training images", "", "", 4.2)
    present = np.unique(examples.sample_labels)
    mosaic(axes, [examples.samples[examples.sample_labels == label] for label in present], 0.04)
    name_ticks(axes.yaxis, [run.results["class_names"][label] for label in present])
    return figure


def class_balance(run: Source) -> Figure | None:
    results = SavedRun.open(run).results
    if not (counts := results.get("class_counts")):
        return None
    figure, axes = chart("Class balance, by split", "class", "")
    shares = {name: np.divide(each, sum(each)) for name, each in counts.items()}
    _bars(axes, results["class_names"], shares)
    return figure


def loss_curve(run: Source) -> Figure | None:
    return _curve(SavedRun.open(run), "loss", "loss")


def accuracy_curve(run: Source) -> Figure | None:
    return _curve(SavedRun.open(run), "accuracy", "train_accuracy")


def accuracy_by_k(run: Source) -> Figure | None:
    if not (rows := [row for row in SavedRun.open(run).rows if "k" in row]):
        return None
    figure, axes = chart("Validation accuracy against k", "k", "")
    axes.plot([row["k"] for row in rows], [row["validation_accuracy"] for row in rows], ".-")
    axes.locator_params("x", integer=True)
    return _in_percent(figure)


def confusion(run: Source) -> Figure | None:
    results = SavedRun.open(run).results
    if "confusion" not in results:
        return None
    figure, axes = chart("Confusion", "predicted", "true", 4.2)
    counts = np.array(results["confusion"])
    errors = np.where(np.eye(len(counts)), np.nan, counts)  # The diagonal would drown them.
    most = max(1, np.nan_to_num(errors).max())
    axes.set_facecolor("#d9ecd9")
    axes.imshow(errors, "Oranges", vmin=0, vmax=most, aspect="auto", interpolation="nearest")
    size = min(8, 380 / len(counts) / (len(str(counts.max())) + 1))
    for row, column in np.argwhere(counts) if len(counts) <= MOST_TICKS else ():
        colour = "white" if errors[row, column] > 0.6 * most else "black"
        axes.text(column, row, counts[row, column], c=colour, size=size, ha="center", va="center")
    for axis in (axes.xaxis, axes.yaxis):
        name_ticks(axis, results["class_names"])
    return figure


def precision_recall(run: Source) -> Figure | None:
    results = SavedRun.open(run).results
    if "precision" not in results:
        return None
    figure, axes = chart("Precision and recall", "class", "")
    for name, mark in (("precision", "o"), ("recall", "x")):
        axes.plot(results[name], mark, label=name)
    name_ticks(axes.xaxis, results["class_names"])
    _legend(axes)
    return _in_percent(figure)


def calibration(run: Source) -> Figure | None:
    results = SavedRun.open(run).results
    if not (bins := results.get("reliability")):
        return None
    title = f"Calibration: error {results['calibration_error']:.2%}"
    figure, axes = chart(title, "confidence (area: images)", "accuracy")
    axes.plot((0, 1), (0, 1), "--", c="grey", lw=1)
    areas = 4 + 300 * np.divide(bins["images"], sum(bins["images"]))
    axes.scatter(bins["confidence"], bins["accuracy"], areas, alpha=0.75, clip_on=False)
    axes.xaxis.set_major_formatter(_percent)
    return _in_percent(figure)


def mistakes(run: Source) -> Figure | None:
    run = SavedRun.open(run)
    if (examples := run.examples) is None or not (count := len(examples.mistakes)):
        return None
    figure, axes = chart("The most confident mistakes", "", "", 4.2)
    axes.set_position((0.03, 0.02, 0.94, 0.89))
    mosaic(axes, np.split(examples.mistakes, range(6, count, 6)), 0.55)
    names = [plain(name, 4) for name in run.results["class_names"]]
    for place, row in enumerate(examples.mistake_rows):
        said = f"{names[examples.labels[row]]} as {names[examples.predicted[row]]}"
        caption = f"{said}\n{examples.mistake_confidence[place]:.0%}"
        axes.text(place % 6, place // 6 + 0.34, caption, size=8, ha="center", va="top")
    return figure


FIGURES: dict[str, Callable[[Source], Figure | None]] = {
    each.__name__: each
    for each in (
        loss_curve,
        accuracy_curve,
        accuracy_by_k,
        precision_recall,
        calibration,
        class_balance,
        confusion,
        mistakes,
        samples,
    )
}


def overlaid(runs: Mapping[str, list[SavedRun]]) -> Figure | None:
    """Each config's loss and held-out accuracy, in a colour of its own and with a line a seed."""
    curves = {
        name: [r.rows for r in seeds if r.rows and "epoch" in r.rows[0]]
        for name, seeds in runs.items()
    }
    if not any(curves.values()):
        return None
    figure = Figure((12, 4.4), dpi=110, layout="constrained")
    panels = figure.subplots(1, 3)
    for colour, (name, seeds) in enumerate(curves.items()):
        for number, rows in enumerate(seeds):
            held_out = _held_out(rows, "accuracy")
            pairs = (("epoch", "loss"), ("epoch", held_out), ("seconds", held_out))
            for axes, (x, y) in zip(panels, pairs, strict=True):
                points = np.array([(row[x], row.get(y or "", np.nan)) for row in rows]).T
                label = plain(name, 60) if y == "loss" and not number else None
                style = "." * (len(rows) < 30) + ("-" if colour < 10 else "--")
                axes.plot(*points, style, c=f"C{colour}", lw=1, label=label)
                axes.set(xlabel=x.replace("seconds", "training seconds"))
    for axes, name in zip(panels, ("training loss", *["held-out accuracy"] * 2), strict=True):
        axes.set(ylabel=name)
        axes.grid(alpha=0.3)
    for axes in panels[1:]:
        axes.yaxis.set_major_formatter(_percent)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _curve(run: SavedRun, name: str, of_training: str) -> Figure | None:
    if not (rows := [row for row in run.rows if "epoch" in row]):
        return None
    figure, axes = chart(name.capitalize(), "epoch", "")
    batches = np.concatenate([row[f"batch_{name}"] for row in rows])
    starts = np.arange(0, len(batches), -(-len(batches) // _POINTS))
    means = np.add.reduceat(batches, starts) / np.diff(starts, append=len(batches))
    axes.plot((starts + 1) * rows[-1]["epoch"] / len(batches), means, c="C0", alpha=0.3, lw=1)
    epochs, style = [row["epoch"] for row in rows], "o-" if len(rows) < 30 else "-"
    for key in filter(None, (of_training, _held_out(rows, name))):
        label = "training" if key == of_training else key.split("_")[0]
        axes.plot(epochs, [row[key] for row in rows], style, ms=4, label=label)
    _legend(axes)
    return _in_percent(figure) if name == "accuracy" else figure


def _held_out(rows: list[dict[str, Any]], name: str) -> str | None:
    return next((key for key in (f"validation_{name}", f"test_{name}") if key in rows[0]), None)


def _bars(axes: Axes, names: list[str], series: Mapping[str, np.ndarray]) -> None:
    """Each series is one outline, since a patch for each bar is slow."""
    width = 0.8 / len(series)
    for number, (name, values) in enumerate(series.items()):
        left = np.arange(len(names)) - 0.4 + number * width
        heights = np.column_stack([values, 0 * values]).ravel()[:-1]
        axes.stairs(heights, np.column_stack([left, left + width]).ravel(), fill=True, label=name)
    name_ticks(axes.xaxis, names)
    axes.set_ymargin(0.2)
    axes.yaxis.set_major_formatter(_percent)
    axes.legend(loc="upper right", ncols=3, frameon=False, fontsize=9, handlelength=1)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.03, 0.98),
        ncols=2,
        frameon=False,
        fontsize=9,
        handlelength=1,
        columnspacing=0.8,
        handletextpad=0.3,
    )


def _in_percent(figure: Figure) -> Figure:
    figure.axes[0].yaxis.set_major_formatter(_percent)
    figure.axes[0].grid(alpha=0.3)
    return figure


def _percent(share: float, position: float) -> str:
    return f"{round(100 * share, 4):g}%"
