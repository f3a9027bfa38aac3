"""Writes the record of a benchmark suite, which holds all its measurements, as Markdown."""

from collections.abc import Callable

from benchmarks.harness.record import Record
from benchmarks.reporting import (
    peers_tables,
    prediction_tables,
    readers_tables,
    recipes_tables,
    records_tables,
    scaling_tables,
    sweeps_tables,
    writeups_tables,
)
from benchmarks.reporting.cells import ResultTable

_TABLE_MAKERS: dict[str, Callable[[Record], list[ResultTable]]] = {
    "writeups": writeups_tables.make_tables,
    "peers": peers_tables.make_tables,
    "scaling": scaling_tables.make_tables,
    "records": records_tables.make_tables,
    "readers": readers_tables.make_tables,
    "sweeps": sweeps_tables.make_tables,
    "prediction": prediction_tables.make_tables,
    "recipes": recipes_tables.make_tables,
}


def make_tables(record: Record) -> list[ResultTable]:
    """Make the tables of whichever suite a record comes from.

    Args:
        record: A suite's record.

    Returns:
        Those of the suite's tables that have any lines.
    """
    tables = _TABLE_MAKERS[record["suite"]](record)
    return [table for table in tables if table.lines]


def describe_conditions(record: Record) -> str:
    """Say when and on what a suite was measured, and whether anything was left out.

    Args:
        record: A suite's record.

    Returns:
        One paragraph.
    """
    machine = record["machine"]
    device = machine["device"]
    hardware = f"{device['cores']} cores of {machine['processor']}"
    if device["platform"] != "cpu":
        hardware += f", with {device['kind']}"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    sentences = [
        f"Measured on {record['date']} on {hardware}.",
        f"Peak FLOP/s, from a large matrix product: {machine['flops'] / 1e9:,.0f} GFLOP/s.",
        f"Versions: {versions}.",
    ]
    if record["quick"]:
        sentences.append("This was a quick run: its work was cut short, and its figures are rough.")
    if not record["complete"]:
        sentences.append("The suite was stopped before its end.")
    return " ".join(sentences + record["notes"])


def format_table(table: ResultTable) -> str:
    """Write one table as Markdown, with every column but the first aligned to the right.

    Args:
        table: The table.

    Returns:
        Its lines, without its title.
    """
    alignments = ["---"] + ["--:"] * (len(table.header) - 1)
    lines = []
    for cells in (table.header, alignments, *table.lines):
        escaped = [cell.replace("|", r"\|") for cell in cells]
        lines.append(f"| {' | '.join(escaped)} |")
    return "\n".join(lines)


def format_page(record: Record) -> str:
    """Write a whole record as a Markdown page.

    Args:
        record: A suite's record.

    Returns:
        A heading, the conditions of the measurements, and every table.
    """
    paragraphs = [f"# Benchmark: {record['suite']}", describe_conditions(record)]
    for table in make_tables(record):
        paragraphs.append(f"## {table.title}")
        paragraphs.append(format_table(table))
    return "\n\n".join(paragraphs) + "\n"
