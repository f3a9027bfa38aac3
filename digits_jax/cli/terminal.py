"""Showing things in the terminal, with the Rich library.

Logs and progress bars go to standard error, and results go to standard output. So redirecting the
output to a file saves only the results.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from digits_jax.report import reader_tables, summary, tables
from digits_jax.report.visible_text import name_character
from digits_jax.runtime.progress import Progress

_WIDTH_IN_A_FILE = 200  # A file or a pipe has no width of its own to fit tables to.


class _ConsoleHandler(logging.Handler):
    """Prints log messages through a Rich console, which keeps them above its progress bars."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        """Print one message."""
        self.console.out(record.getMessage(), highlight=False)


@contextmanager
def live_progress(level: int = logging.INFO) -> Iterator[Progress]:
    """Show the package's log, above a progress bar for each task, during a `with` block.

    Args:
        level: The least important level of log message to show.

    Yields:
        The function to pass to the library as `progress`. It takes a task's name, how much of the
        task is done, and how much there is in all.
    """
    console = Console(stderr=True)
    bars = rich.progress.Progress(console=console, refresh_per_second=4, redirect_stdout=False)
    bar_ids: dict[str, rich.progress.TaskID] = {}

    def progress(task: str, done: int, total: int) -> None:
        """Move a task's bar, which is added when the task first reports."""
        if task not in bar_ids:
            bar_ids[task] = bars.add_task(task)
        elif done < bars.tasks[bar_ids[task]].completed:
            bars.reset(bar_ids[task])  # Another run has started a task of the same name.
        bars.update(bar_ids[task], completed=done, total=total)

    handler = _ConsoleHandler(console)
    logger = logging.getLogger("digits_jax")
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        with bars:
            yield progress
    finally:
        logger.removeHandler(handler)


def show(*blocks: str | tables.Table, text_columns: int = 1) -> None:
    """Print paragraphs and tables, with a blank line before each.

    Args:
        blocks: The paragraphs and tables.
        text_columns: How many of a table's first columns hold text, and so are aligned left. The
            others hold figures, and are aligned right.
    """
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE
    for block in blocks:
        console.print()
        if isinstance(block, str):
            console.print(block, soft_wrap=True)
            continue
        if block.title:
            console.print(block.title, soft_wrap=True)
        console.print(_make_rich_table(block, text_columns))


def show_results(name: str, results: tables.Results, ending: str = "") -> None:
    """Print a model's scores: tables of where it goes wrong and of its times, and its accuracy.

    Args:
        name: What to call the model in the table of times.
        results: The scores, as in results.json.
        ending: A sentence to put last.
    """
    devices = _describe_devices(results["device"])
    fine_tuning = summary.describe_fine_tuning(results)
    if results["accuracy"] is None:
        nothing = f"Nothing was held out, so there is no accuracy ({devices})."
        show(_join_sentences(nothing, fine_tuning, ending))
        return

    accuracy = f"Test accuracy {results['accuracy']:.2%} on {results['sizes']['test']:,} images"
    duplicates = (results["copies_left_out"] or {}).get("test")
    if duplicates:
        accuracy += f", without {duplicates:,} duplicates of training images"
    if "character_error_rate" in results:
        score_tables = reader_tables.make_score_tables(results)
        remarks = _remark_on_reader(results)
    else:
        score_tables = [tables.make_class_table(results), tables.make_confusion_table(results)]
        remarks = _remark_on_classifier(results)
    show(
        *score_tables,
        tables.make_wall_clock_table({name: [results]}),
        _join_sentences(f"{accuracy} ({devices}).", *remarks, fine_tuning, ending),
    )


def _remark_on_classifier(results: tables.Results) -> Iterator[str]:
    """Yield the sentences that follow a classifier's accuracy."""
    unread = results["unread"]
    if unread:
        yield f"{unread:,} pictures gave no digit or several, and count as mistakes."
    missing_classes = results["classes_not_in_training"]
    if missing_classes:
        yield f"Training had no image of these classes: {', '.join(missing_classes)}."


def _remark_on_reader(results: tables.Results) -> Iterator[str]:
    """Yield the sentences that follow a reader's accuracy."""
    if results["characters"]:  # There is no rate if every label is empty.
        yield f"Character error rate {results['character_error_rate']:.2%}."
    yield summary.describe_string_scores(results)
    missing = [name_character(character) for character in results["classes_not_in_training"]]
    if missing:
        yield f"No training label had these characters: {', '.join(missing)}."


def _join_sentences(*sentences: str) -> str:
    """Make a paragraph of the sentences that aren't empty."""
    return " ".join(sentence for sentence in sentences if sentence)


def _make_rich_table(table: tables.Table, text_columns: int) -> rich.table.Table:
    """Convert one of our tables to Rich's."""
    rich_table = rich.table.Table(
        box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False
    )
    # `Text` keeps Rich from reading square brackets in a cell as colours and styles.
    for position, name in enumerate(table.header):
        is_text = position < text_columns
        rich_table.add_column(Text(name), justify="left" if is_text else "right", overflow="fold")
    for row in table.rows:
        rich_table.add_row(*[Text(cell) for cell in row])
    return rich_table


def _describe_devices(device: tables.Results) -> str:
    """Name the devices that a run used, as in `cpu` or `2 x cpu`."""
    count = device["count"]
    return f"{count} x {device['kind']}" if count > 1 else device["kind"]
