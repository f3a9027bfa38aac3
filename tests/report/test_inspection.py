"""`digits-jax inspect`."""

from pathlib import Path

import numpy as np
from PIL import Image

from digits_jax.main import main
from tests.data import forms


def printed_rows(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_splits_duplicates_overlap_and_balance(digits, capsys):
    x, y, train, test = digits[0] / 255, digits[1], np.r_[:95, :5], np.r_[88:108]
    np.savez("a.npz", x_train=x[train], y_train=y[train], x_test=x[test], y_test=y[test])
    assert main(["inspect", "a.npz", "--sheet=sheet.png"]) == 0
    rows = printed_rows(capsys)
    assert "train 100 28 x 28 x 1 0 to 1 5 - 7" in rows
    assert "test 20 28 x 28 x 1 0 to 1 0 7 -" in rows
    sevens = [np.sum(y[split] == 7) for split in (train, test)]
    assert f"7 {sevens[0]} ({sevens[0] / 100:.1%}) {sevens[1]} ({sevens[1] / 20:.1%})" in rows
    with Image.open("sheet.png") as sheet:
        first_zero = np.asarray(sheet)[4:60:2, sheet.width - 16 * 60 :: 2, 0][:, :28]
    assert np.array_equal(first_zero, digits[0][np.argmax(y == 0)])


def test_a_table_with_no_labels(digits, capsys):
    forms.bare(digits[0][:30]).add_prefix("pixel").to_csv("test.csv", index=False)
    assert main(["inspect", "test.csv"]) == 0
    assert "train (no labels) 30 28 x 28 x 1 0 to 255 0" in printed_rows(capsys)
    assert len(list(Path("runs").glob("*-test.png"))) == 1
