"""What `digits-jax inspect` shows of pictures whose labels are strings."""

from pathlib import Path

import numpy as np
import pytest

from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets.named import NAMED_LINES
from digits_jax.main import main
from digits_jax.pictures.text_lines import as_object_array
from digits_jax.report import line_grid
from tests.lines import draw, write_folder
from tests.report.test_inspection import read_printed_rows


def write_labels(folder, labels):
    rng = np.random.default_rng(0)
    return write_folder(Path(folder), [draw(label, rng=rng) for label in labels], labels)


@pytest.fixture
def captions(monkeypatch):
    """The captions of the sheet, which is still drawn."""
    seen = []
    draw_grid = line_grid.draw_line_grid

    def record(*arguments):
        figure = draw_grid(*arguments)
        seen.extend(text.get_text() for text in figure.axes[0].texts)
        return figure

    monkeypatch.setattr(line_grid, "draw_line_grid", record)
    return seen


def test_sizes_alphabet_lengths_and_duplicates(capsys, captions):
    train = ["007", "1.50", "", "1 5", "1.50"]
    write_folder(Path("data/train"), [draw(label) for label in train], train)
    write_folder(Path("data/test"), [draw("007"), draw("9876543")], ["007", "9876543"])
    assert main(["inspect", "data", "--sheet=sheet.png"]) == 0

    rows = read_printed_rows(capsys)
    assert "train 5 4 32 32 to 60 48 1 1 - 1" in rows
    assert "test 2 2 32 48 to 100 74 1 0 1 -" in rows
    assert "'0' 4 (28.6%) 2 (20.0%)" in rows
    assert "space 1 (7.1%) 0 (0.0%)" in rows
    assert "0 1 (20.0%) 0 (0.0%)" in rows
    command = "digits-jax train --config=svhn_numbers_fast --config.data.source=data"
    assert any("read as strings" in row and row.endswith(command) for row in rows)
    assert {"007\n(train)", "(empty)\n(train)", "1␣5\n(train)", "007\n(test)"} <= set(captions)
    assert Path("sheet.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("folder", "labels", "flags", "are_strings"),
    [
        ("data/test", ["1829", "1790", "1803", "1811", "1856"], [], True),
        ("data/test", ["", ""], [], True),
        ("data/train", ["007", "042"] * 3, [], True),
        ("data/train", ["00", "01", "02"] * 2, [], False),
        ("data/train", ["12", "345"] * 2, [], False),
        ("data/train", ["12", "345"] * 2, ["--config.task=sequence"], True),
        ("data/train", ["12", "345"] * 2, ["--config=svhn_numbers_fast"], True),
        ("data/train", ["007", "042"] * 3, ["--config=mnist_knn"], False),
    ],
)
def test_classes_or_strings(capsys, folder, labels, flags, are_strings):
    write_labels(folder, labels)
    assert main(["inspect", "data", *flags]) == 0
    assert ("read as strings" in capsys.readouterr().out) == are_strings


def test_a_named_set_of_lines_and_a_test_source(monkeypatch, capsys):
    def load(progress, height):
        lines = as_object_array([draw(label)[:, :32, None] for label in ("12", "07")])
        return {"train": RawSplit(lines, np.array(["12", "07"]))}

    monkeypatch.setitem(NAMED_LINES, "numbers", load)
    other = write_labels("other", ["345"])
    assert main(["inspect", "numbers", f"--config.data.test_source={other}"]) == 0
    rows = read_printed_rows(capsys)
    assert "'7' 1 (25.0%) 0 (0.0%)" in rows
    assert "3 0 (0.0%) 1 (100.0%)" in rows


def test_errors_name_their_cause(capsys):
    write_folder(Path("data"), [draw("1"), draw("2")], ["1.5", "2" * 30])
    for flags, cause in [
        ([], "too long for its picture"),
        (["--config.task=classification"], "svhn_numbers_fast"),
        (["--config.task=strings"], "classification or sequence"),
    ]:
        assert main(["inspect", "data", *flags]) == 1
        assert cause in capsys.readouterr().err
