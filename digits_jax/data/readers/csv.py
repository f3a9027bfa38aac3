"""Delimited text, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict
from pyarrow import csv as arrow

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import open_bytes, refuse_oversize
from digits_jax.data.readers.columns import Column, from_columns, is_numeral
from digits_jax.runtime.threads import in_threads

_THREADS = 2  # Reading lines keeps up with no more.
_BLOCK = 2**22  # Characters, and also the longest line. Each block costs a chunk in every column.


class Opening(NamedTuple):
    delimiter: str
    skipped: int  # Lines of title.
    rows: list[list[str]]  # The next few, but for blank ones.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    start = opening(path)
    headed, width = _is_header(start.rows[0]), len(start.rows[0])
    if len(start.rows) == headed:
        raise ValueError("it holds no images.")
    header = [name.strip() for name in start.rows[0]] if headed else [""] * width
    # These may hold a label, a file's name or a note, so they are read as text.
    loose = {0, 1, width - 2, width - 1}
    loose |= {place for place, name in enumerate(header) if headed and not re.search(r"\d", name)}
    comma = any(is_numeral(cell) for row in start.rows for cell in row if "," in cell)
    parse = partial(
        _parse, start.delimiter, "," if comma else ".", [p in loose for p in range(width)]
    )
    columns = _joined(in_threads(parse, _blocks(path, start.skipped + headed), _THREADS))
    empty = [column.dtype.kind == "f" and np.isnan(column).all() for column in columns]
    used = [place for place in range(width) if header[place] or not empty[place]]
    names = [header[place] for place in used] if headed else None
    return {"train": from_columns(names, [columns[place] for place in used], data)}


def opening(path: Path) -> Opening:
    with open_text(path) as file:
        lines = [_line(file) for _ in range(20)]
    if not (filled := [line for line in lines if re.search(r"\w", line)]):
        raise ValueError("it is empty.")
    if "\0" in filled[0]:
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8.")
    body = filled[len(filled) // 2 :]
    delimiter = next((d for d in "\t;|, " if 2 * sum(d in line for line in body) > len(body)), ",")
    rows = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
    cells = [list(filter(str.strip, row)) for row in rows]
    widest = max(map(len, cells))

    def is_title(cells: list[str]) -> bool:
        """It is short, but not a row of numbers that was cut short."""
        return 2 * len(cells) <= widest and not (len(cells) > 1 and all(map(is_numeral, cells)))

    skipped = list(map(is_title, cells)).index(False)
    return Opening(delimiter, skipped, list(compress(rows[skipped:], cells[skipped:])))


def open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", errors="replace")


def _is_header(row: list[str]) -> bool:
    """Mostly names, or the 0, 1, 2, ... that pandas writes for columns with none."""
    numerals = [cell.strip() for cell in row if is_numeral(cell)]
    counting = any(numerals == list(map(str, range(n, n + len(numerals)))) for n in (0, 1))
    labelled = "label" in (cell.strip().lower() for cell in row)
    return labelled or 2 * len(numerals) < len(row) or (counting and len(numerals) > 16)


def _blocks(path: Path, skipped: int) -> Iterator[dict[int, str]]:
    """The lines that aren't blank, by their numbers, a block at a time."""
    first = 1
    with open_text(path) as file:
        while text := file.read(_BLOCK) + _line(file):
            lines = dict(enumerate(text.removesuffix("\n").split("\n"), first))
            block = {n: line for n, line in lines.items() if n > skipped and line.lstrip('\t;|, "')}
            first += len(lines)
            yield from [block] if block else []


def _line(file: io.TextIOWrapper) -> str:
    if len(line := file.readline(_BLOCK)) == _BLOCK:
        raise ValueError(f"it has a line of over {_BLOCK >> 20} MiB.")
    return line


def _parse(delimiter: str, point: str, loose: list[bool], lines: dict[int, str]) -> pa.Table:
    content = pa.py_buffer("\n".join(lines.values()).encode())

    def table(kind: pa.DataType) -> pa.Table:
        types = {str(place): pa.string() if text else kind for place, text in enumerate(loose)}
        return arrow.read_csv(
            pa.BufferReader(content),
            # Threads would lose the row numbers in messages.
            arrow.ReadOptions(use_threads=False, block_size=len(content), column_names=list(types)),
            arrow.ParseOptions(delimiter=delimiter),
            arrow.ConvertOptions(column_types=types, decimal_point=point),
        )

    for kind in (pa.uint8(), pa.float32()):  # Bytes are the usual case, and parse far faster.
        try:
            return table(kind)
        except pa.ArrowInvalid as error:
            reason = re.sub(
                r"Row #(\d+)", lambda row: f"row {list(lines)[int(row[1]) - 1]}", str(error)
            )
    raise ValueError(
        re.sub(r"In CSV column #(\d+):", lambda at: f"column {int(at[1]) + 1},", reason)
    )


def _joined(blocks: Iterator[pa.Table]) -> list[Column]:
    tables, size = [], 0
    for block in blocks:
        refuse_oversize(size := size + block.get_total_buffer_size())
        tables.append(block)
    chunked = pa.concat_tables(tables, promote_options="permissive").columns[::-1]
    tables.clear()  # Each column is freed as soon as it is converted.
    columns = [_converted(chunked.pop()) for _ in range(len(chunked))]
    pa.default_memory_pool().release_unused()
    return columns


def _converted(column: pa.ChunkedArray) -> Column:
    """Text becomes the smallest type of number that holds it, unless any of it is no number."""
    if column.type != pa.string():
        # Arrow's own `to_numpy` imports pandas where that is installed, which takes longer.
        return column.to_numpy() if column.null_count else np.from_dlpack(column.combine_chunks())
    cells = column.to_pylist()
    with suppress(ValueError):
        values = {cell: float(cell.strip().replace(",", ".") or "nan") for cell in set(cells)}
        small = set(values.values()) <= set(range(256))
        return np.fromiter(map(values.get, cells), np.uint8 if small else float)
    return np.array(cells, object)
