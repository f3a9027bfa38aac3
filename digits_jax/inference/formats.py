"""Readings as text: for people, for programs, and for Kaggle."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from digits_jax.inference.readings import Reading


def as_table(readings: Sequence[Reading]) -> str:
    """Laid out here, since Rich takes seconds over thousands of rows."""
    header, *rows = _rows(readings)
    cells = [
        header,
        *(
            [*place, text or "no digit", "" if share is None else f"{share:.1%}"]
            for *place, text, share in rows
        ),
    ]
    lines = [
        ["".join(c if c.isprintable() else "?" for c in str(cell or "")) for cell in line]
        for line in cells
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def as_csv(readings: Sequence[Reading]) -> str:
    """A cell that a spreadsheet would run is made text. A file's name stays a path to the file."""
    header, *rows = _rows(readings)
    safe = (
        (_inert(file, "./"), *row, _inert(text, "'"), "" if share is None else f"{share:.4f}")
        for file, *row, text, share in rows
    )
    return _delimited([header, *safe])


def as_json(readings: Sequence[Reading], *, calibrated: bool) -> str:
    def entry(reading: Reading) -> dict[str, Any]:
        place = {"file": reading.file, **({"page": reading.page} if reading.page else {})}
        if reading.error:
            return {**place, "error": reading.error}
        digits = [
            {"prediction": d.label, "confidence": d.confidence, "box": d.box, "line": d.line}
            for d in reading.digits
        ]
        return {
            **place,
            "prediction": reading.prediction,
            "confidence": reading.confidence,
            "calibrated": calibrated,
            **({"row": reading.row} if reading.row else {"digits": digits}),
        }

    return "[\n" + ",\n".join(json.dumps(entry(reading)) for reading in readings) + "\n]\n"


def as_submission(readings: Sequence[Reading]) -> str:
    """For Kaggle's Digit Recognizer."""
    rows = ((reading.row, _inert(reading.prediction, "'")) for reading in readings)
    return _delimited([("ImageId", "Label"), *rows])


def _rows(readings: Sequence[Reading]) -> list[list[Any]]:
    """A header and a row for each reading. It has `page` and `row` only if they are used."""
    numbers = [name for name in ("page", "row") if any(getattr(r, name) for r in readings)]
    header = ["file", *numbers, "prediction", "confidence"]
    return [header, *([getattr(r, name) for name in header] for r in readings if not r.error)]


def _inert(text: str, prefix: str) -> str:
    return prefix + text if re.match(r"[=+@\t\r]|-(?!\d+$)", text) else text


def _delimited(rows: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()
