"""Writes a model's results as text, in each format that `digits-jax predict --format` offers.

A *reading* is the result for one picture, or for one row of a table of images.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from digits_jax.inference.readings import Digit, Reading

# A spreadsheet runs a cell that starts like this as a formula. A whole negative number is harmless.
# Some spreadsheets remove any spaces at the start first.
_FORMULA_START = r" *([=+@\t\r]|-(?!\d+$))"
# A reader's numbers may also have a plus sign, and a decimal point or comma.
_PLAIN_NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)"
_COLUMN_GAP = "  "


def format_table(readings: Sequence[Reading]) -> str:
    """Write results as a table with aligned columns, for a person to read.

    The table is laid out here, because the Rich library takes seconds over thousands of rows.

    Args:
        readings: The results. Those with an error are left out.

    Returns:
        A line of headings, and then a line for each result.
    """
    number_columns = _choose_number_columns(readings)
    rows = [["file", *number_columns, "prediction", "confidence"]]
    for reading in readings:
        if reading.error:
            continue
        numbers = [getattr(reading, name) for name in number_columns]
        prediction = reading.prediction or "no digit"
        cells = [reading.file, *numbers, prediction, _format_confidence(reading, ".1%")]
        rows.append([_make_printable(cell) for cell in cells])
    return _align_columns(rows)


def format_csv(readings: Sequence[Reading]) -> str:
    """Write results as CSV, which is safe to open in a spreadsheet.

    Args:
        readings: The results, which must all come from files. Those with an error are left out.

    Returns:
        A header, and then a line for each result.
    """
    number_columns = _choose_number_columns(readings)
    rows = [["file", *number_columns, "prediction", "confidence"]]
    for reading in readings:
        if reading.error:
            continue
        # With `./` in front, a name such as `=1+1.jpg` is still a path to the same file.
        file = _escape_formula(reading.file or "", prefix="./")
        numbers = [getattr(reading, name) for name in number_columns]
        prediction = _escape_prediction(reading)
        rows.append([file, *numbers, prediction, _format_confidence(reading, ".4f")])
    return _write_csv(rows)


def format_json(readings: Sequence[Reading], *, calibrated: bool) -> str:
    """Write results as JSON, for another program to read.

    Args:
        readings: The results, including any with an error.
        calibrated: Whether the model's confidence was adjusted on validation data, so that it
            matches how often the model is right.

    Returns:
        A JSON list, with an object for each result on a line of its own.
    """
    lines = [json.dumps(_describe_reading(reading, calibrated)) for reading in readings]
    return "[\n" + ",\n".join(lines) + "\n]\n"


def format_kaggle_submission(readings: Sequence[Reading]) -> str:
    """Write results as an entry for the Digit Recognizer competition on the Kaggle website.

    Args:
        readings: The result for each row of the competition's test table.

    Returns:
        CSV with the columns `ImageId` and `Label`.
    """
    rows = [(reading.row, _escape_prediction(reading)) for reading in readings]
    return _write_csv([("ImageId", "Label"), *rows])


def _choose_number_columns(readings: Sequence[Reading]) -> list[str]:
    """Return the columns `page` and `row`, each only if some result has a number for it."""
    names = []
    if any(reading.page for reading in readings):
        names.append("page")
    if any(reading.row for reading in readings):
        names.append("row")
    return names


def _format_confidence(reading: Reading, number_format: str) -> str:
    """Write a result's confidence as text, which is empty if the result has none."""
    confidence = reading.confidence
    return "" if confidence is None else format(confidence, number_format)


def _make_printable(cell: object) -> str:
    """Write a cell as text, with `?` for any character that could disturb a terminal."""
    text = str(cell or "")
    return "".join(character if character.isprintable() else "?" for character in text)


def _align_columns(rows: list[list[str]]) -> str:
    """Join rows into lines, padding each cell to the width of the longest in its column."""
    widths = [len(max(column, key=len)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(_COLUMN_GAP.join(padded).rstrip() + "\n")
    return "".join(lines)


def _describe_reading(reading: Reading, calibrated: bool) -> dict[str, Any]:
    """Build the JSON object for one result."""
    description: dict[str, Any] = {"file": reading.file}
    if reading.page:
        description["page"] = reading.page
    if reading.error:
        if reading.row:
            description["row"] = reading.row
        description["error"] = reading.error
        return description
    description["prediction"] = reading.prediction
    description["confidence"] = reading.confidence
    description["calibrated"] = calibrated
    if reading.row:
        description["row"] = reading.row
    if reading.is_string or not reading.row:
        description["digits"] = [_describe_digit(digit) for digit in reading.digits]
    return description


def _describe_digit(digit: Digit) -> dict[str, Any]:
    """Build the JSON object for one digit of a picture."""
    return {
        "prediction": digit.label,
        "confidence": digit.confidence,
        "box": digit.box,
        "line": digit.line,
    }


def _escape_prediction(reading: Reading) -> str:
    """Write a prediction so that a spreadsheet can't run it, but leave a plain number as it is."""
    text = reading.prediction
    if reading.is_string and re.fullmatch(_PLAIN_NUMBER, text):
        return text
    return _escape_formula(text)


def _escape_formula(text: str, prefix: str = "'") -> str:
    """Put `prefix` before text that a spreadsheet would otherwise run as a formula."""
    return prefix + text if re.match(_FORMULA_START, text) else text


def _write_csv(rows: Iterable[Sequence[object]]) -> str:
    """Join rows into CSV text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
