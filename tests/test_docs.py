"""The manual's examples, run."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from digits_jax.main import main
from tests.data import forms

ROOT = Path(__file__).parents[1]
USAGE = (ROOT / "docs" / "usage.md").read_text(encoding="utf-8")
SCRIPT, OWN_NETWORK = re.findall(r"```python\n(.*?)```", USAGE, re.DOTALL)


@pytest.mark.parametrize("flags", re.findall(r"^(?:digits-jax|python -m \S+) (.*)", USAGE, re.M))
def test_commands(flags, small_source):
    words = shlex.split(flags.replace("configs/", f"{ROOT.as_posix()}/configs/"))
    assert main([*words, f"--config.data.source={small_source}", "--config.train.epochs=0.1"]) == 0


def test_the_commands_on_your_own_data(digits):
    Path("train.csv").write_text(forms.kaggle(*digits))
    page = (ROOT / "docs" / "data.md").read_text(encoding="utf-8")
    assert [main(shlex.split(flags)) for flags in re.findall(r"^digits-jax (.*)", page, re.M)] == [
        0
    ] * 4


def test_the_python_example():
    Path("script.py").write_text(SCRIPT)
    assert runpy.run_path("script.py")["run"].results["accuracy"] > 0.9


def test_the_own_network_example(small_source):
    Path("tiny.py").write_text(OWN_NETWORK)
    assert main(["--config=tiny.py", f"--config.data.source={small_source}"]) == 0
