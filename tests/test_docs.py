"""The manual's examples, run on small settings."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from digits_jax.data import sources
from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets import mnist
from digits_jax.main import main
from digits_jax.pictures.line_decoder import convert_array_to_line
from digits_jax.pictures.text_lines import as_object_array
from tests.data import sample_files
from tests.lines import TINY, draw, make_strings, write_folder

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


# Each example of an extension starts with a comment that names its file.
EXTENSIONS = {code.split()[1]: code for code in blocks("extending", "python")}
OWN_NETWORK = EXTENSIONS["tiny.py"]


@pytest.fixture
def their_files(digits):
    for name, code in EXTENSIONS.items():
        Path(name).write_text(code)
    Path("train.csv").write_text(sample_files.make_kaggle_csv(*digits))
    pd.DataFrame(digits[0][:9].reshape(9, -1)).add_prefix("pixel").to_csv("test.csv", index=False)
    write_folder(Path("amounts"), *make_strings(200))
    Image.fromarray(draw("1.50")).save("new.png")
    Path("scans").mkdir()
    for name in ("photo.jpg", "scans/1.png"):
        Image.fromarray(255 - np.kron(digits[0][0], np.ones((4, 4), np.uint8))).save(name)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # jax2onnx's own.
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page != "predict"))
        for page in sorted(PAGES)
        if blocks(page, "sh")
    ],
)
def test_commands(page, their_files, digits, monkeypatch):
    images, labels, *_ = mnist.load_official()["train"]
    small = {
        "train": RawSplit(images[:700], labels[:700]),
        "test": RawSplit(images[700:1000], labels[700:1000]),
    }
    for name in ("mnist", "mnist_42k", "svhn_grey"):
        monkeypatch.setitem(sources.NAMED, name, lambda _: dict(small))
    pictures, strings = make_strings(300, seed=1, alphabet="0123456789")
    lines = as_object_array([convert_array_to_line(each[..., None], 32) for each in pictures])
    numbers = {"train": RawSplit(lines, np.array(strings))}
    monkeypatch.setitem(sources.NAMED_LINES, "svhn_numbers", lambda *_: dict(numbers))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        line = re.sub(r"^(digits-jax|python -m \S+)", "", line).replace("--seeds=10", "--seeds=2")
        words = shlex.split(line.replace("configs/", f"{ROOT.as_posix()}/configs/"))
        trains = words[0] in ("train", "sweep") or words[0].startswith("--config")
        # Each is made as short as it can be while it still learns something.
        if not trains or "knn" in line:
            length = []
        elif "svhn_numbers" in line:
            length = [f"--config.{name}={value}" for name, value in TINY.items()]
        elif "svhn" in line:
            length = ["--config.train.epochs=4", "--config.train.steps_per_epoch=50"]
        else:
            length = [f"--config.train.epochs={0.1 if re.search('mnist_(dnn|cnn)', line) else 3}"]
        assert main(words + length) == 0, line


@pytest.mark.parametrize(
    ("page", "number", "printed"),
    [
        ("usage", 0, "(2, 10)"),
        ("predict", 0, "['7'] (1, 10)"),
        ("predict", 1, "learning_rate"),
    ],
)
def test_python(page, number, printed, their_files, capsys):
    Path("script.py").write_text(blocks(page, "python")[number])
    names = runpy.run_path("script.py")
    assert printed in capsys.readouterr().out
    assert "run" not in names or names["run"].results["accuracy"] > 0.9


def test_python_saves_a_figure():
    Path("script.py").write_text(blocks("research", "python")[0])
    assert runpy.run_path("script.py")["run"].results["accuracy"] > 0.9
    assert Path("confusion.pdf").read_bytes().startswith(b"%PDF")


def test_each_extension_is_short():
    for name, code in EXTENSIONS.items():
        assert len([line for line in code.splitlines() if line]) < 20, name


def test_links():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / (target or page.name)
            assert path.exists(), target
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]
