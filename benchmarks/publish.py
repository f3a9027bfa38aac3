"""Rewrite the docs' tables and plots from benchmarks/results: `python -m benchmarks.publish`."""

import json
import re
from pathlib import Path

from benchmarks import report
from benchmarks.plot import plot
from benchmarks.session import ROOT

RESULTS = ROOT / "benchmarks" / "results"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"(<!-- (\w+):([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def regenerated(page: Path) -> str:
    """The page with each `<!-- SUITE:TABLE -->` block filled in."""

    def fill(block: re.Match[str]) -> str:
        start, suite, name, end = block.groups()
        record = json.loads((RESULTS / f"{suite}.json").read_text(encoding="utf-8"))
        bodies = {table.name: report.markdown_table(table) for table in report.tables(record)}
        body = (bodies | {"conditions": report.conditions(record)})[name]
        return f"{start}\n{body}\n\n{end}"

    return _BLOCK.sub(fill, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page), encoding="utf-8")
    for path in RESULTS.glob("*.json"):
        plot(json.loads(path.read_text(encoding="utf-8")), ROOT / "docs" / f"{path.stem}.png")
