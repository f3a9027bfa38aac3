"""A run as one self-contained page."""

import base64
import json
from pathlib import Path

from jinja2 import Environment

from digits_jax.config.fields import FIELDS
from digits_jax.report import tables
from digits_jax.report.figures import FIGURES
from digits_jax.storage.files import replacing, writing
from digits_jax.storage.run_folder import REPORT
from digits_jax.storage.saved_run import SavedRun


def write_report(run: SavedRun) -> None:
    """And each of its figures as a PNG."""
    pictures, results = {}, run.results
    for name, draw in FIGURES.items():
        if figure := draw(run):
            with writing(folder := run.folder / "figures"):
                folder.mkdir(exist_ok=True)
                (folder / f"{name}.png").write_bytes(png := figure._repr_png_())
            pictures[name.replace("_", " ")] = base64.b64encode(png).decode()
    changed = {
        k: v
        for k, v in run.fields.items()
        if k not in FIELDS or json.dumps(v) != json.dumps(FIELDS[k][0])
    }
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            name=run.folder.resolve().name,
            results=results,
            fields=run.fields,
            changed=changed,
            pictures=pictures,
            classes=tables.class_table(results) if "precision" in results else None,
        )
    )
    with replacing(run.folder / REPORT) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
