"""Writing a run's report: one web page with its accuracy, figures, config and timings.

The page is made by filling in the Jinja template page.html, which is beside this file. The figures
are embedded in the page, so it can be sent to someone without any other file.
"""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment

from digits_jax.config.fields import FIELDS
from digits_jax.evaluation.line_examples import LineExamples
from digits_jax.report import reader_tables, summary
from digits_jax.report.figures import FIGURES
from digits_jax.report.tables import Table, make_class_table
from digits_jax.storage.file_names import REPORT
from digits_jax.storage.files import explain_write_errors, write_atomically
from digits_jax.storage.saved_run import SavedRun

_TEMPLATE_PATH = Path(__file__).with_name("page.html")


def write_report(run: SavedRun) -> None:
    """Write report.html in a run's folder, and each of its figures as a PNG in figures/.

    Args:
        run: A run that has ended. It may have failed.

    Raises:
        RunFolderError: A file can't be written.
    """
    pictures = {}
    for name, png in _save_figures(run).items():
        description = name.replace("_", " ")
        pictures[description] = base64.b64encode(png).decode()  # Base64 writes bytes as text.

    # With autoescape, text such as a class named "<script>" is shown, not treated as HTML.
    environment = Environment(autoescape=True)
    template = environment.from_string(_TEMPLATE_PATH.read_text(encoding="utf-8"))
    page = template.render(
        name=run.folder.resolve().name,
        results=run.results,
        fields=run.fields,
        changed_fields=_find_changed_fields(run.fields),
        pictures=pictures,
        string_scores=summary.describe_string_scores(run.results),
        fine_tuning=summary.describe_fine_tuning(run.results),
        tables=_make_tables(run),
    )
    with write_atomically(run.folder / REPORT) as temporary_file:
        temporary_file.write_text(page, encoding="utf-8", errors="replace")


def _save_figures(run: SavedRun) -> dict[str, bytes]:
    """Draw and save every figure that the run has data for, and return each one's PNG by name."""
    folder = run.folder / "figures"
    pngs = {}
    for name, draw in FIGURES.items():
        figure = draw(run)
        if figure is None:
            continue
        pngs[name] = figure.to_png()
        with explain_write_errors(folder):
            folder.mkdir(exist_ok=True)
            (folder / f"{name}.png").write_bytes(pngs[name])
    return pngs


def _make_tables(run: SavedRun) -> list[Table]:
    """Make the tables of a run's scores. A run that held nothing out has none."""
    if "precision" in run.results:
        return [make_class_table(run.results)._replace(title="By class")]
    if "accuracy_by_length" not in run.results:
        return []
    tables = reader_tables.make_score_tables(run.results)
    if isinstance(run.examples, LineExamples) and len(run.examples.mistakes):
        tables.append(reader_tables.make_mistake_table(run.examples))
    return tables


def _find_changed_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the config fields that differ from their default, or that have none."""
    defaults = {name: field.default for name, field in FIELDS.items()}
    # Values are compared as JSON, because a saved config has lists where a default has tuples.
    return {
        name: value
        for name, value in fields.items()
        if name not in defaults or json.dumps(value) != json.dumps(defaults[name])
    }
