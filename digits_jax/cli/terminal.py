"""What the command line shows: logs and progress on standard error, results on standard output."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from digits_jax.report import tables
from digits_jax.runtime.progress import Progress


@contextmanager
def live_progress(level: int = logging.INFO) -> Iterator[Progress]:
    """Show the package's log, above a bar for each task."""
    console = Console(stderr=True)
    bars = rich.progress.Progress(console=console, refresh_per_second=4, redirect_stdout=False)
    tasks: dict[str, rich.progress.TaskID] = {}

    def progress(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task)
        elif done < bars.tasks[tasks[task]].completed:  # The next run's task of the same name.
            bars.reset(tasks[task])
        bars.update(tasks[task], completed=done, total=total)

    class AboveTheBars(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            console.out(record.getMessage(), highlight=False)

    logger, handler = logging.getLogger("digits_jax"), AboveTheBars()
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        with bars:
            yield progress
    finally:
        logger.removeHandler(handler)


def show(*blocks: str | tables.Table) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # A file or a pipe has no width to fold tables to.
    for block in blocks:
        console.print()
        if isinstance(block, str) or block.title:
            console.print(block if isinstance(block, str) else block.title, soft_wrap=True)
        if not isinstance(block, str):
            console.print(_drawn(block))


def _drawn(table: tables.Table) -> Table:
    """No cell is read as markup."""
    drawn = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
    for position, name in enumerate(table.header):
        drawn.add_column(Text(name), justify="right" if position else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(Text, row))
    return drawn


def show_results(name: str, results: tables.Results, ending: str = "") -> None:
    device = _devices(results["device"])
    if results["accuracy"] is None:
        show(f"Nothing was held out, so there is no accuracy ({device}). {ending}")
        return
    copies = (results.get("copies_left_out") or {}).get("test")
    without = f", without {copies:,} copies of training images" if copies else ""
    notes = []
    if unread := results.get("unread"):
        notes.append(f"{unread:,} pictures gave no digit or several, and count as mistakes.")
    if lacking := results.get("classes_not_in_training"):
        notes.append(f"Training had no image of these classes: {', '.join(lacking)}.")
    ending = " ".join([*notes, ending])
    show(
        tables.class_table(results),
        tables.confusion_table(results),
        tables.wall_clock_table({name: [results]}),
        f"Test accuracy {results['accuracy']:.2%} on {results['sizes']['test']:,} images{without}"
        f" ({device}). {ending}".rstrip(),
    )


def _devices(device: tables.Results) -> str:
    return (
        f"{count} x {device['kind']}" if (count := device.get("count", 1)) > 1 else device["kind"]
    )
