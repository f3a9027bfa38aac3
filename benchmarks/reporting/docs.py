"""Fills the project's documentation with tables and plots of the recorded benchmark results.

A page asks for a table with two comments, and everything between them is rewritten:

    <!-- peers:step -->
    <!-- end -->

Here "peers" names a file in `benchmarks/results/`, and "step" one of that suite's tables. The name
"conditions" gives the paragraph on the machine and the versions.
"""

import json
import re
from pathlib import Path

from benchmarks.harness.launch import REPOSITORY, RESULTS
from benchmarks.harness.record import Record
from benchmarks.reporting import markdown
from benchmarks.reporting.plot import plot_accuracy_against_time

_DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(_DOCS.glob("*.md"))]

_BLOCK = re.compile(r"<!-- (?P<suite>\w+):(?P<name>[\w-]+) -->\n.*?<!-- end -->", re.DOTALL)


def update_docs() -> None:
    """Rewrite the generated parts of every page, and draw each suite's plot again."""
    for page in PAGES:
        page.write_text(regenerate_page(page), encoding="utf-8")
    for path in RESULTS.glob("*.json"):
        suite = path.stem
        plot_accuracy_against_time(_load_record(suite), _DOCS / f"{suite}.png")


def regenerate_page(page: Path) -> str:
    """Fill in a page's generated parts from the recorded results. The file is not changed.

    Args:
        page: A Markdown file.

    Returns:
        The text that the page should have.
    """
    return _BLOCK.sub(_fill_block, page.read_text(encoding="utf-8"))


def _fill_block(block: re.Match[str]) -> str:
    """Write one generated part of a page, with its two comments."""
    suite = block["suite"]
    name = block["name"]
    record = _load_record(suite)
    if name == "conditions":
        text = markdown.describe_conditions(record)
    else:
        tables = {table.name: table for table in markdown.make_tables(record)}
        text = markdown.format_table(tables[name])
    return f"<!-- {suite}:{name} -->\n\n{text}\n\n<!-- end -->"


def _load_record(suite: str) -> Record:
    """Read a suite's recorded results."""
    return json.loads((RESULTS / f"{suite}.json").read_text(encoding="utf-8"))
