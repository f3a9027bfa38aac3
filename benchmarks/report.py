"""A recorded suite as tables and Markdown."""

from collections.abc import Callable
from typing import Any

from benchmarks.suites import peers, prediction, recipes, records, scaling, sweeps, writeups
from benchmarks.summary import Table

Record = dict[str, Any]

_TABLES: dict[str, Callable[[Record], list[Table]]] = {
    "writeups": writeups.tables,
    "peers": peers.tables,
    "scaling": scaling.tables,
    "records": records.tables,
    "sweeps": sweeps.tables,
    "prediction": prediction.tables,
    "recipes": recipes.tables,
}


def tables(record: Record) -> list[Table]:
    return [table for table in _TABLES[record["suite"]](record) if table.rows]


def conditions(record: Record) -> str:
    machine = record["machine"]
    device = machine["device"]
    accelerator = "" if device["platform"] == "cpu" else f", with {device['kind']}"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    sentences = [
        f"Measured on {record['date']} on {device['cores']} cores of {machine['processor']}"
        f"{accelerator}, whose matrix-product ceiling was {machine['flops'] / 1e9:,.0f} GFLOP/s.",
        f"Versions: {versions}.",
        *["This is the quick form: its work is cut short, and its figures are rough."]
        * record["quick"],
        *["The suite was stopped before its end."] * (not record["complete"]),
        *record["notes"],
    ]
    return " ".join(sentences)


def markdown_table(table: Table) -> str:
    rule = ["---", *["--:"] * (len(table.header) - 1)]
    lines = (
        [cell.replace("|", r"\|") for cell in line] for line in (table.header, rule, *table.rows)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(record: Record) -> str:
    parts = (f"## {table.title}\n\n{markdown_table(table)}" for table in tables(record))
    return "\n\n".join((f"# Benchmark: {record['suite']}", conditions(record), *parts)) + "\n"
