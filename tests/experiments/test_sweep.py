import json
import signal
from pathlib import Path

import pytest

import digits_jax
from digits_jax import Range
from digits_jax.errors import RunFolderError
from digits_jax.experiments import sweep as search
from digits_jax.experiments.search_space import choose_trials, parse_values
from digits_jax.main import main
from tests.lines import TINY
from tests.processes import flags, log, model_bytes

RATE = "optimizer.learning_rate"


@pytest.fixture
def fields(small_source):
    return {
        "data.source": small_source,
        "train.epochs": 2,
        "train.steps_per_epoch": 20,
        "train.batch_size": 50,
    }


def test_trials_are_their_configs_run_alone(fields, monkeypatch):
    loads, load = [], search.load_run_data
    monkeypatch.setattr(search, "load_run_data", lambda *given: loads.append(given) or load(*given))
    config = digits_jax.load_config("mnist_dnn", fields)
    done = digits_jax.sweep(config, {RATE: [1e-5, 1e3, 3e-3]}, "sweep", seeds=2)
    assert len(loads) == 1
    best, poor, diverged = done.trials.rankings[0].entries
    assert [best.name, poor.name] == ["3: learning_rate=0.003", "1: learning_rate=1e-05"]
    assert [run.results["status"] for run in diverged.runs] == ["diverged"] * 2
    assert all(run.results["seconds"]["compile"] == 0 for run in best.runs)
    assert not any(
        "test" in path.read_text() for path in Path("sweep/trials").glob("*/[mr]*.json*")
    )

    (winner,) = done.winners.rankings[0].entries
    for trial, tested in [(poor.runs[1], None), (best.runs[1], winner.runs[1])]:
        alone = digits_jax.train(digits_jax.load_config(trial.folder / "config.json"))
        assert (model_bytes(alone), log(alone)) == (model_bytes(trial.folder), log(trial.folder))
        assert not tested or tested.results["confusion"] == alone.results["confusion"]
    assert [entry.name for entry in digits_jax.compare(["sweep"]).rankings[0].entries] == ["sweep"]


def test_it_continues_where_it_stopped(fields):
    def interrupt(task, done, total):
        if done == 2:
            signal.raise_signal(signal.SIGINT)

    config, space = digits_jax.load_config("mnist_dnn", fields), {RATE: Range(1e-4, 1e-2, log=True)}
    with pytest.raises(KeyboardInterrupt):
        digits_jax.sweep(config, space, "sweep", interrupt, trials=9)
    before = {path: path.read_text() for path in Path("sweep").rglob("results.json")}
    assert 2 <= len(before) < 9
    with pytest.raises(RunFolderError, match="seeds was 1 and is now 2"):
        digits_jax.sweep(config, space, "sweep", trials=9, seeds=2)
    resumed, whole = (
        digits_jax.sweep(config, space, name, trials=9) for name in ("sweep", "whole")
    )
    assert all(path.read_text() == text for path, text in before.items())
    assert len(resumed.trials.rankings[0].entries) == 9
    for folder in Path("whole/trials").iterdir():
        assert model_bytes(folder) == model_bytes(resumed.workdir / "trials" / folder.name)
    assert whole.winners.rankings[0].entries[0].name == resumed.winners.rankings[0].entries[0].name


def test_the_command_with_a_trial_that_cannot_run(small_source, capsys):
    fields = {"data.source": small_source}
    assert main(["sweep", *flags("mnist_knn", fields), "--vary=model.k=1,9999", "--workdir=s"]) == 0
    out = capsys.readouterr().out
    assert "1 failed" in out
    assert out.count("test accuracy") == 1
    assert json.loads(Path("s/best/001-seed-0/results.json").read_text())["model"]["k"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--vary=model.dropuot=0,0.5"], "Did you mean model.dropout"),
        (["--vary=model.dropout=0,2"], "below 1"),
        (["--vary=model.dropout=0:0.5"], "--trials"),
        (["--vary=model.dropout"], "needs a list"),
        (["--vary=seed=1,2"], "--seeds"),
        (["--seeds=0"], "1 to 10,000"),
        (["--config.data.source=gone.csv"], "gone.csv"),
    ],
)
def test_mistakes_are_found_before_anything_runs(words, message, capsys):
    assert main(["sweep", "--config=mnist_dnn", "--workdir=s", *words]) == 1
    assert message in capsys.readouterr().err
    assert not Path("s").exists()


def test_values_as_typed_and_as_drawn():
    assert parse_values("[64], (128,32),[]") == ["[64]", "(128,32)", "[]"]
    assert parse_values("1e-4:1e-2:log") == Range(1e-4, 1e-2, log=True)
    drawn = choose_trials(
        {"a": Range(1e-4, 1, log=True), "b": Range(1, 3)}, 400, {"seed": 0, "b": 1}
    )
    assert {point["b"] for point in drawn} == {1, 2, 3}
    assert 170 < sum(point["a"] < 1e-2 for point in drawn) < 230


@pytest.mark.slow
def test_a_sweep_of_readers(strings_source, capsys):
    command = flags("svhn_numbers_fast", TINY | {"data.source": strings_source, "run.report": True})
    assert main(["sweep", *command, f"--vary={RATE}=1e-7,0.02", "--workdir=sweep"]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "validation accuracy % character error rate %" in out
    assert "1 nothing_learned" in out

    (winner,) = digits_jax.compare(["sweep"]).rankings[0].entries
    results = winner.runs[0].results
    scores = f"{100 * results['accuracy']:.2f} {100 * results['character_error_rate']:.2f}"
    assert f"2: learning_rate=0.02 1 {scores}" in out
    assert (winner.runs[0].folder / "figures/accuracy_by_length.png").exists()


def test_the_task_is_not_swept(capsys):
    assert main(["sweep", "--config=mnist_dnn", "--vary=task=classification,sequence"]) == 1
    assert "can't vary config.task" in capsys.readouterr().err
