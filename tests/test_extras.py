"""The user's own files may have the names of optional libraries."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import digits_jax
from digits_jax.errors import MissingExtraError
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.storage.tensorboard import open_scalar_writer
from tests.processes import ROOT

NOT_OURS = "raise SystemExit('A file of the user was run.')"


@pytest.fixture
def not_installed(monkeypatch):
    """Python then finds a library only in the working directory, as `python -m` looks there."""

    def hide(library):
        home = Path(find_spec(library).origin).parents[1]
        for name in [name for name in sys.modules if name.split(".")[0] == library]:
            monkeypatch.delitem(sys.modules, name)
        others = [entry for entry in sys.path if Path(entry) != home]
        monkeypatch.setattr(sys, "path", [str(Path.cwd()), *others])

    return hide


def test_a_folder_is_not_taken_for_tensorboard(not_installed):
    not_installed("tensorboard")
    Path("tensorboard").mkdir()
    open_scalar_writer(Path())({"step": 1, "loss": 1.0})
    assert list(Path("tensorboard").iterdir()) == []
    assert "tensorboard" not in sys.modules


def test_a_folder_is_not_taken_for_the_onnx_converter(not_installed):
    model = digits_jax.load()
    not_installed("jax2onnx")
    Path("jax2onnx").mkdir()
    with pytest.raises(MissingExtraError, match=r"digits-jax\[onnx\]"):
        digits_jax.export(model, "model.onnx")


def test_libraries_that_pip_put_in_the_working_directory_are_found(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    before = list(sys.path)
    Path("beside.py").touch()
    with only_installed_packages():
        assert not find_spec("beside")
    Path("beside-1.0.dist-info").mkdir()
    with only_installed_packages():
        assert find_spec("beside")
    assert sys.path == before


@pytest.mark.slow
@pytest.mark.parametrize("form", ["{}.py", "{}/__init__.py"])
def test_the_installed_libraries_win_over_the_users_code(form, small_source):
    for name in ("tensorboard", "onnx", "jax2onnx", "onnxruntime"):
        (path := Path("code", form.format(name))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(NOT_OURS)
    Path("code/script.py").write_text(
        "import digits_jax\n"
        f"config = digits_jax.load_config('mnist_dnn', {{'data.source': {small_source!r}}})\n"
        "digits_jax.export(digits_jax.train(config, 'run').predictor, 'model.onnx')\n"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "code/script.py"], env=environment, check=True)
    assert list(Path("run/tensorboard").iterdir())
    assert Path("model.onnx").exists()
