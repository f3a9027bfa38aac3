"""Exporting a network to ONNX, checked by running the file in ONNX Runtime."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.special import log_softmax

import digits_jax
from digits_jax.main import main
from digits_jax.pictures.text_lines import as_object_array, pad_lines
from tests.lines import draw
from tests.test_docs import OWN_NETWORK, blocks

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # jax2onnx raises these.


def export(model, *flags):
    """Export a model and check its file. Give its session in ONNX Runtime, and our own model."""
    assert main(["export", f"--model={model}", "model.onnx", *flags]) == 0
    graph = onnx.load("model.onnx")
    onnx.checker.check_model(graph, full_check=True)
    # Older runtimes refuse anything newer.
    assert [(each.domain, each.version) for each in graph.opset_import] == [("", 18)]
    assert graph.ir_version == onnx.helper.find_min_ir_version_for(graph.opset_import)
    session = onnxruntime.InferenceSession("model.onnx")
    ours = digits_jax.load(model)
    names = session.get_modelmeta().custom_metadata_map["class_names"]
    assert tuple(json.loads(names)) == ours.class_names
    return session, ours


def check(model, images, *flags):
    """Export a classifier, and check that ONNX Runtime gives the same probabilities as we do."""
    session, ours = export(model, *flags)
    for batch_size in (1, 7):
        batch = images[:batch_size]
        (logits,) = session.run(["logits"], {"images": batch.astype(np.float32)})
        assert_allclose(log_softmax(logits, 1), np.log(ours.predict_proba(batch)), atol=2e-3)


def check_reader(model, *flags):
    """Export a reader, and compare its outputs with ours at several widths, padded and not."""
    session, ours = export(model, *flags)
    assert ours.calibration
    assert [each.shape for each in session.get_inputs()] == [["batch", 32, "width", 1]]
    assert [each.shape for each in session.get_outputs()] == [["batch", "frames", 13]]
    readings = ours.read([draw(text) for text in ("7", "10", "-2.5", "90817263.45")])
    lines = as_object_array([reading.seen for reading in readings])
    expected = ours.log_probabilities(lines)

    def run(batch):
        return session.run(["logits"], {"images": batch.astype(np.float32)})[0]

    for line, frames, padded in zip(lines, expected, run(pad_lines(lines, 164)), strict=True):
        assert_allclose(run(line[None])[0], frames, atol=2e-3)
        assert_allclose(padded[: len(frames)], frames, atol=2e-3)
        assert padded[len(frames) :].argmax(axis=1).tolist() == [0] * (41 - len(frames))


@pytest.mark.slow
def test_a_reader_and_the_manuals_example(tiny_reader, capsys):
    check_reader(tiny_reader.workdir)
    Path("model.onnx").rename("reader.onnx")
    (example,) = [code for code in blocks("predict", "python") if "onnxruntime" in code]
    assert "digits_jax" not in example
    Path("script.py").write_text(example)
    capsys.readouterr()
    for text in ("7", "2468", "5503"):
        Image.fromarray(draw(text, scale=3)).save("amount.png")
        runpy.run_path("script.py")
        assert capsys.readouterr().out == f"{text}\n"


@pytest.mark.slow
def test_the_bundled_models(digits):
    check("street", np.random.default_rng(0).integers(0, 256, (7, 32, 32, 3)))
    Path("model.onnx").unlink()
    check("handwriting", digits[0][..., None])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "fields"),
    [
        ("svhn_bn", {"model__dropout": 0.2, "data__validation_fraction": 0.1}),
        (
            "mnist_deep_cnn",
            {"preprocess__test_shift": 1, "preprocess__size": 20, "model__hidden_sizes": ()},
        ),
    ],
)
def test_runs(recipe, fields, quick, digits):
    check(quick(recipe, **fields).workdir, digits[0][..., None])


@pytest.mark.slow
def test_a_network_of_your_own(quick, digits):
    Path("tiny.py").write_text(OWN_NETWORK)
    check(quick("tiny.py").workdir, digits[0][..., None], "--config=tiny.py")
    with_flax_pooling = OWN_NETWORK.replace(
        "max_pool(self.conv(images))", "nnx.max_pool(self.conv(images), (2, 2), (2, 2))"
    )
    Path("tiny.py").write_text(with_flax_pooling)
    with pytest.raises(digits_jax.DigitsError, match="not Flax's"):
        digits_jax.export(quick("tiny.py").predictor, "stock.onnx")


def test_refusals(quick, capsys, monkeypatch):
    Path("kept.onnx").write_text("mine")
    assert main(["export", "kept.onnx"]) == 1
    assert main(["export", f"--model={quick('mnist_knn').workdir}"]) == 1
    monkeypatch.setitem(sys.modules, "jax2onnx", None)  # Importing it then fails.
    assert main(["export"]) == 1
    err = capsys.readouterr().err
    assert all(words in err for words in ("kept.onnx exists", "is a KNN", "digits-jax[onnx]"))
    assert Path("kept.onnx").read_text() == "mine"
