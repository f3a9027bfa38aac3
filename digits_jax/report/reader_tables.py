"""The tables of a reader's scores, which the terminal and the report show."""

from digits_jax.evaluation.line_examples import LineExamples
from digits_jax.report.tables import Results, Table
from digits_jax.report.visible_text import describe_edit, make_visible

_EDITS_SHOWN = 10


def make_score_tables(results: Results) -> list[Table]:
    """Tabulate the accuracy for each length of label, and the commonest misread characters.

    Args:
        results: The results of a reader that was scored.

    Returns:
        Those two tables, or only the first if the reader made no mistake.
    """
    by_length = results["accuracy_by_length"]
    columns = (by_length["length"], by_length["accuracy"], by_length["images"])
    length_rows = [
        (str(length), f"{accuracy:.2%}", f"{images:,}")
        for length, accuracy, images in zip(*columns, strict=True)
    ]
    tables = [Table(("characters", "accuracy", "images"), length_rows, "By length of label")]

    edit_rows = [
        (describe_edit(edit["label"], edit["predicted"]), f"{edit['count']:,}")
        for edit in results["confused_characters"][:_EDITS_SHOWN]
    ]
    if edit_rows:
        tables.append(Table(("mistake", "times"), edit_rows, "Confused characters"))
    return tables


def make_mistake_table(examples: LineExamples) -> Table:
    """Tabulate the surest mistakes. Unlike their figure, it never cuts a long string short.

    Args:
        examples: A run's examples.

    Returns:
        A table with a row for each mistake that the run kept.
    """
    rows = []
    for row, confidence in zip(examples.mistake_rows, examples.mistake_confidence, strict=True):
        label = make_visible(str(examples.labels[row]))
        reading = make_visible(str(examples.predicted[row]))
        rows.append((label, reading, f"{confidence:.0%}"))
    return Table(("label", "read as", "confidence"), rows, "The most confident mistakes")
