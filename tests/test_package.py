"""What importing the package does, and that Python and the command line agree."""

import os
import subprocess
import sys

import jax
import pytest

import digits_jax
from tests.processes import ROOT, finish, flags, model_bytes, start


def run_python(code):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True)


def modules_after(code):
    return run_python(f"{code}\nimport sys; print(*sys.modules)").stdout.splitlines()[-1].split()


def test_every_public_name_exists():
    for name in digits_jax.__all__:
        assert getattr(digits_jax, name).__name__ == name
    with pytest.raises(AttributeError, match="trian"):
        _ = digits_jax.trian


def test_importing_it_loads_next_to_nothing():
    modules = modules_after("import digits_jax")
    assert {name for name in modules if "jax" in name} == {"digits_jax", "digits_jax.errors"}


@pytest.mark.slow
def test_predicting_imports_no_training_code():
    modules = modules_after(
        "import digits_jax, digits_jax.main, numpy\n"
        "digits_jax.load().predict(numpy.zeros((2, 28, 28)))\n"
        "numpy.save('blank.npy', numpy.zeros((2, 28, 28)))\n"
        "assert digits_jax.main.main(['predict', 'blank.npy']) == 0"
    )
    assert "digits_jax.inference.predictor" in modules
    assert not [name for name in modules if name.startswith("digits_jax.training")]


@pytest.mark.slow
@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU repeats its bits")
@pytest.mark.parametrize("first", ["", "digits_jax.load()"], ids=["at_once", "after_predicting"])
def test_python_gives_the_bits_of_the_command_line(small_source, first):
    # This network is large enough to be shared between the CPU's two halves.
    fields = {"data.source": small_source, "train.epochs": 8, "run.report": False}
    finish(start(*flags("svhn_fast", fields), "--workdir=command"))
    config = f"digits_jax.load_config('svhn_fast', {fields!r})"
    run_python(f"import digits_jax\n{first}\ndigits_jax.train({config}, 'python')")
    assert model_bytes("python") == model_bytes("command")
