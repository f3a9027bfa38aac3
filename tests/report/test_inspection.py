"""The tables and the picture of samples that `digits-jax inspect` gives."""

from pathlib import Path

import numpy as np
from PIL import Image

from digits_jax.main import main
from tests.data import sample_files


def read_printed_rows(capsys):
    """Give each line that was printed, with one space between its cells."""
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_splits_duplicates_overlap_and_balance(digits, capsys):
    images, labels = digits
    train = [*range(95), *range(5)]  # The first five images appear twice.
    test = list(range(88, 108))  # Seven of these are also training images.
    np.savez(
        "a.npz",
        x_train=images[train] / 255,
        y_train=labels[train],
        x_test=images[test] / 255,
        y_test=labels[test],
    )
    assert main(["inspect", "a.npz", "--sheet=sheet.png"]) == 0

    rows = read_printed_rows(capsys)
    assert "train 100 28 x 28 x 1 0 to 1 5 - 7" in rows
    assert "test 20 28 x 28 x 1 0 to 1 0 7 -" in rows
    sevens = [np.sum(labels[split] == 7) for split in (train, test)]
    assert f"7 {sevens[0]} ({sevens[0] / 100:.1%}) {sevens[1]} ({sevens[1] / 20:.1%})" in rows

    # The picture ends with 16 cells of 60 pixels a row, and shows each image at twice its size.
    with Image.open("sheet.png") as sheet:
        left = sheet.width - 16 * 60
        first_sample = np.asarray(sheet)[4:60:2, left : left + 56 : 2, 0]
    assert np.array_equal(first_sample, images[np.argmax(labels == 0)])


def test_a_table_with_no_labels(digits, capsys):
    images, _ = digits
    sample_files.make_unnamed_table(images[:30]).add_prefix("pixel").to_csv("test.csv", index=False)
    assert main(["inspect", "test.csv"]) == 0
    assert "train (no labels) 30 28 x 28 x 1 0 to 255 0" in read_printed_rows(capsys)
    assert len(list(Path("runs").glob("*-test.png"))) == 1
