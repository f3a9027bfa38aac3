"""A run's report.html and its figures."""

import base64
import html
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import digits_jax
from digits_jax.errors import DivergedError
from digits_jax.main import main
from digits_jax.report import figures
from tests.processes import flags, model_bytes

FIGURES_OF_EVERY_MODEL = {
    "precision_recall",
    "calibration",
    "class_balance",
    "confusion",
    "mistakes",
    "samples",
}


def read_report(folder):
    """Check that a run's page needs no other file, and give its text and its figures' names."""
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    figure_files = list(Path(folder).glob("figures/*"))
    embedded = {base64.b64decode(png) for png in re.findall(r'base64,([^"]*)', page)}
    assert embedded == {path.read_bytes() for path in figure_files}
    assert not re.search(r'(src|href)="(?!data:)|<script', page)
    return page, {path.stem for path in figure_files}


def test_a_networks_report_reproduces_its_run(small_source):
    fields = {"data.source": small_source, "train.epochs": 0.1, "run.report": True, "seed": 5}
    assert main([*flags("mnist_dnn", fields), "--workdir=run", "--profile"]) == 0
    page, figure_names = read_report("run")
    assert figure_names == FIGURES_OF_EVERY_MODEL | {"loss_curve", "accuracy_curve"}
    assert re.search(r"interval is \d+\.\d\d% to \d+\.\d\d%, on\s+300 images", page)
    assert list(Path("run/profile").rglob("*.xplane.pb"))

    command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    repeats = {"from_command": command[1:], "from_config": ["--config=run/config.json"]}
    for workdir, arguments in repeats.items():
        assert main([*arguments, "--config.run.report=false", f"--workdir={workdir}"]) == 0
        assert model_bytes(workdir) == model_bytes("run")


def test_the_mistakes_are_the_most_confident_ones(digits):
    images, labels = digits
    test_images, test_labels = images[700:], labels[700:]
    data = {"train": (images[:700], labels[:700]), "test": (test_images, test_labels)}
    run = digits_jax.train(digits_jax.load_config("mnist_dnn", {"train.epochs": 0.1}), data=data)

    probabilities = run.predictor.predict_proba(test_images)
    predicted = probabilities.argmax(axis=1)
    confidence = probabilities.max(axis=1)
    worst = np.argmax(np.where(predicted != test_labels, confidence, 0))
    caption = f"{test_labels[worst]} as {predicted[worst]}\n{confidence[worst]:.0%}"
    assert figures.mistakes(run).axes[0].texts[0].get_text() == caption
    assert figures.accuracy_by_k(run) is None


def test_a_knns_report_keeps_labels_as_text(digits):
    images, labels = digits
    # These mean something to HTML or to Matplotlib, or are missing from its font.
    awkward_names = np.array(["<script>x", "$\\frac$", "七", "_"])
    config = digits_jax.load_config("mnist_knn", {"run.report": True})
    run = digits_jax.train(config, data=(images, awkward_names[labels % 4]))
    page, figure_names = read_report(run)
    assert figure_names == FIGURES_OF_EVERY_MODEL | {"accuracy_by_k"}
    assert "&lt;script&gt;x" in page


def test_runs_with_no_accuracy_have_reports(quick):
    with pytest.raises(DivergedError):
        quick(workdir="diverged", optimizer__learning_rate=1e3, run__report=True)
    page, _ = read_report("diverged")
    assert "Diverged" in page

    page, _ = read_report(quick(data__train_on_everything=True, run__report=True))
    assert "Nothing was held out" in page
