"""Any number of devices and processes gives one device's results."""

import json
import re
import sys
import time

import jax
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AbstractMesh
from numpy.testing import assert_allclose

import digits_jax
from digits_jax.config.recipes import find_bundled_recipes
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.main import main
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.runtime.placement import AXIS
from digits_jax.training import chunks, loop
from digits_jax.training.length import TrainingLength
from digits_jax.training.settings import Hyperparameters, StaticConfig
from digits_jax.training.train_step import initialise
from tests.equivalence import on_devices
from tests.processes import finish, flags, log, model_bytes, start, start_two, wait_for

posix = pytest.mark.skipif(sys.platform == "win32", reason="JAX has no collectives there")


def measured(process):
    return json.loads(re.search("RESULT (.*)", finish(process))[1])


def assert_alike(found, expected, devices):
    assert found["devices"] == [devices] * 3
    assert len(found["losses"]) == 20
    assert_allclose(found["losses"], expected["losses"], rtol=1e-4)
    assert_allclose(found["test_loss"], expected["test_loss"], rtol=1e-4)
    assert_allclose(found["reader_loss"], expected["reader_loss"], rtol=0.02)
    assert found["neighbours"] == expected["neighbours"]
    assert found["confusion"] == expected["confusion"]


@pytest.fixture(scope="module")
def single():
    return measured(start(module=on_devices.__name__, devices=1))


@pytest.mark.slow
@pytest.mark.parametrize("devices", [2, 4])
def test_simulated_devices(devices, single):
    assert single["devices"] == [1] * 3
    assert_alike(measured(start(module=on_devices.__name__, devices=devices)), single, devices)


@posix
@pytest.mark.slow
def test_two_processes(single):
    for process in start_two(module=on_devices.__name__):
        assert_alike(measured(process), single, 2)


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="there is no accelerator")
def test_the_accelerators(single):
    assert_alike(on_devices.measure(), single, jax.device_count())


@posix
@pytest.mark.slow
@pytest.mark.parametrize("lost", [1, 0])
def test_a_lost_process_ends_the_other_and_the_run_resumes(lost, small_source):
    fields = {
        "data.source": small_source,
        "train.epochs": 40,
        "train.steps_per_epoch": 20,
        "run.report": False,
    }
    words = [*flags("svhn_bn", fields), "--config.train.batch_size=50", "--workdir=run"]
    processes = start_two(*words, "--config.run.checkpoint_seconds=0")
    wait_for("run/checkpoint.safetensors", processes[0])
    processes[lost].kill()
    began, output = time.monotonic(), finish(processes[1 - lost], None)
    assert time.monotonic() - began < 45
    assert processes[1 - lost].returncode
    assert "Another process has stopped" in output
    finish(processes[lost], None)
    assert main(words) == 0
    assert [row["step"] for row in log("run")] == list(range(20, 801, 20))


@posix
@pytest.mark.slow
def test_two_processes_stop_together_and_continue_together(small_source):
    fields = {
        "data.source": small_source,
        "train.epochs": 20,
        "train.steps_per_epoch": 20,
        "model.dropout": 0.2,
    }
    words = [*flags("svhn_bn", fields), "--config.train.batch_size=50"]
    processes = start_two(*words, "--workdir=run")
    wait_for("run/tensorboard", processes[0])
    processes[1].terminate()
    assert all(finish(process, None) and process.returncode for process in processes)
    assert "Continuing from step" in "".join(map(finish, start_two(*words, "--workdir=run")))
    assert "2 x cpu" in "".join(map(finish, start_two(*words, "--workdir=whole")))
    assert (model_bytes("run"), log("run")) == (model_bytes("whole"), log("whole"))


@pytest.mark.parametrize(
    ("address", "bound"),
    [("127.0.0.1:9", "127.0.0.1:9"), ("localhost:9", "localhost:9"), ("node:9", None)],
)
def test_a_local_coordinator_listens_on_loopback_alone(address, bound, monkeypatch):
    asked = {}
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: asked.update(options))
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    digits_jax.connect(address, 2, 0)
    assert asked["coordinator_bind_address"] == bound


def test_a_split_too_large_for_the_device_gives_the_same_bits(quick, monkeypatch):
    resident = quick(train__steps_per_dispatch=7)
    monkeypatch.setattr(chunks, "_device_memory", lambda mesh: 0)
    assert model_bytes(quick(train__steps_per_dispatch=7)) == model_bytes(resident)


@pytest.mark.slow
def test_bfloat16_is_near_float32_but_not_it(quick):
    exact, rough = (quick("mnist_cnn", model__compute_dtype=t) for t in ("float32", "bfloat16"))
    first, second = (log(run)[0]["batch_loss"][:5] for run in (exact, rough))
    assert_allclose(first, second, rtol=0.03)
    assert not np.allclose(first, second, rtol=1e-5)
    assert abs(exact.results["accuracy"] - rough.results["accuracy"]) < 0.05


@pytest.mark.parametrize("recipe", find_bundled_recipes())
def test_every_recipe_lowers_for_accelerators(recipe):
    config, shape = digits_jax.load_config(recipe), (32, 32, 3)
    spec = ModelSpec.of(config, shape, tuple("0123456789"))
    images = jax.ShapeDtypeStruct((256, *shape), np.uint8)
    label_shape = (256, 3) if config.task == "sequence" else (256,)
    labels, rows = (jax.ShapeDtypeStruct(size, np.int32) for size in (label_shape, (4, 64)))

    def lowered(step, *arguments):
        return jax.export.export(step, platforms=("cuda", "tpu"))(*arguments).mlir_module()

    def remembering(images, labels):
        module = Classifier(spec, nnx.Rngs(0))
        module.body.remember(module.body.features(module.preprocess(images)), labels)
        return nnx.split(module)

    with jax.default_matmul_precision(None):  # As users have it: TF32, unless a product says not.
        if config.model.name == "knn":
            text = lowered(jax.jit(remembering), images, labels)
            graph, variables = jax.eval_shape(remembering, images, labels)
            text += lowered(eval_step, graph, True, variables, images)
            assert all("HIGHEST" in line for line in re.findall(".*dot_general .*", text))
        else:
            static_config, hyper = (
                StaticConfig.of(config),
                Hyperparameters.of(config, TrainingLength.of(config, 256)),
            )
            graph, state = initialise.eval_shape(spec, static_config, hyper, images)
            with jax.sharding.use_abstract_mesh(
                AbstractMesh((4,), (AXIS,), (jax.sharding.AxisType.Auto,))
            ):
                text = lowered(
                    loop.train_chunk, graph, static_config, hyper, state, (images,), labels, rows, 4
                )
            text += lowered(
                eval_step, graph, True, nnx.merge_state(state.params, state.model_state), images
            )
    assert "dot_general" in text
    assert "optimization_barrier" not in text  # Of the CPU's detours.
