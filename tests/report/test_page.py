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

COMMON = {"precision_recall", "calibration", "class_balance", "confusion", "mistakes", "samples"}


def drawn(folder):
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    embedded = {base64.b64decode(png) for png in re.findall(r'base64,([^"]*)', page)}
    assert embedded == {path.read_bytes() for path in Path(folder).glob("figures/*")}
    assert not re.search(r'(src|href)="(?!data:)|<script', page)
    return page, {path.stem for path in Path(folder).glob("figures/*")}


def test_a_networks_report_reproduces_its_run(small_source, digits):
    fields = {"data.source": small_source, "train.epochs": 0.1, "run.report": True, "seed": 5}
    assert main([*flags("mnist_dnn", fields), "--workdir=run", "--profile"]) == 0
    page, names = drawn("run")
    assert names == COMMON | {"loss_curve", "accuracy_curve"}
    assert re.search(r"interval is \d+\.\d\d% to \d+\.\d\d%, on\s+300 images", page)
    assert list(Path("run/profile").rglob("*.xplane.pb"))
    command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    for words in (command[1:], ["--config=run/config.json"]):
        assert main([*words, "--config.run.report=false", f"--workdir={len(words)}"]) == 0
        assert model_bytes(str(len(words))) == model_bytes("run")


def test_the_mistakes_are_the_most_confident_ones(digits):
    data = {"train": (digits[0][:700], digits[1][:700]), "test": (digits[0][700:], digits[1][700:])}
    run = digits_jax.train(digits_jax.load_config("mnist_dnn", {"train.epochs": 0.1}), data=data)
    found = run.predictor.predict_proba(data["test"][0])
    worst = np.argmax(found.max(1) * (found.argmax(1) != data["test"][1]))
    caption = f"{data['test'][1][worst]} as {found[worst].argmax()}\n{found[worst].max():.0%}"
    assert figures.mistakes(run).axes[0].texts[0].get_text() == caption
    assert figures.accuracy_by_k(run) is None


def test_a_knns_report_keeps_labels_as_text(digits):
    names = np.array(["<script>x", "$\\frac$", "七", "_"])[digits[1] % 4]
    config = digits_jax.load_config("mnist_knn", {"run.report": True})
    page, found = drawn(digits_jax.train(config, data=(digits[0], names)))
    assert found == COMMON | {"accuracy_by_k"}
    assert "&lt;script&gt;x" in page


def test_runs_with_no_accuracy_have_reports(quick):
    with pytest.raises(DivergedError):
        quick(workdir="diverged", optimizer__learning_rate=1e3, run__report=True)
    assert "Diverged" in drawn("diverged")[0]
    assert (
        "Nothing was held out" in drawn(quick(data__train_on_everything=True, run__report=True))[0]
    )
