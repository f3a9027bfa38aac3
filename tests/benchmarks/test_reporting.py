"""Tests of the benchmarks' tables, and of the copies of them in the docs."""

import pytest

from benchmarks.reporting import cells, docs


def test_the_text_of_cells():
    assert cells.format_median_and_range([1, 30, 2]) == "2.00 (1.00-30.0)"
    assert cells.format_ratio([6, 9, 30], [3]) == "3.00x"
    assert cells.format_ratio([], [3]) == "-"


@pytest.mark.parametrize("page", docs.PAGES, ids=lambda page: page.name)
def test_the_docs_show_the_recorded_results(page):
    assert page.read_text(encoding="utf-8") == docs.regenerate_page(page)
