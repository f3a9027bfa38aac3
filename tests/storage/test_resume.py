import errno
import json
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event

import digits_jax
from digits_jax.errors import RunFolderError
from digits_jax.main import main
from digits_jax.storage import files
from tests.processes import finish, flags, log, model_bytes, start, wait_for
from tests.test_docs import OWN_NETWORK

pytestmark = pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="only a CPU repeats its bits"
)
posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


@pytest.fixture
def fields(small_source):
    """With dropout, BatchNorm, momentum and a plateau schedule, there is much to get wrong."""
    return {
        "data.source": small_source,
        "model.dropout": 0.2,
        "train.epochs": 4.5,
        "train.steps_per_epoch": 20,
        "train.batch_size": 50,
        "train.steps_per_dispatch": 7,
    }


def train(fields, workdir, at=None, then=None, recipe="svhn_bn", **options):
    def progress(task, done, total):
        if (task, done) == ("training", at):
            then()

    return digits_jax.train(digits_jax.load_config(recipe, fields), workdir, progress, **options)


def stop(fields, at=27, **options):
    with pytest.raises(KeyboardInterrupt):
        train(fields, "run", at, lambda: signal.raise_signal(signal.SIGINT), **options)


def assert_same_run(first, second):
    assert model_bytes(first) == model_bytes(second)
    assert log(first) == log(second)


def test_ctrl_c_anywhere_loses_nothing(fields, caplog):
    whole = train(fields, "whole")
    for step in (7, 20, 54, 90):
        stop(fields, step)
    with caplog.at_level("INFO"):
        resumed = train(fields | {"train.steps_per_dispatch": 64}, "run")
    assert "Continuing from step 90" in caplog.text
    assert_same_run("whole", "run")
    assert resumed.results["confusion"] == whole.results["confusion"]
    assert not Path("run/checkpoint.safetensors").exists()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_crash_after_the_checkpoint_repeats_no_row(fields):
    train(fields, "whole")
    stop(fields)
    with pytest.raises(ZeroDivisionError):
        train(fields, "run", 67, lambda: 1 / 0)
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"epoch": 4, "st')
    train(fields, "run")
    assert_same_run("whole", "run")

    events, scalars = max(Path("run/tensorboard").iterdir()).read_bytes(), []
    while events:
        length = int.from_bytes(events[:8], "little")
        event, events = Event.FromString(events[12 : 12 + length]), events[16 + length :]
        scalars += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    assert scalars == [(row["step"], np.float32(row["loss"])) for row in log("run")]


def test_a_finished_run_is_returned_as_it_is(fields):
    first = train(fields, "run")
    assert train(fields, "run", 7, pytest.fail).results == json.loads(json.dumps(first.results))


def test_a_change_is_refused_with_the_difference(fields, digits):
    stop(fields, data=digits)
    saved = Path("run/checkpoint.safetensors").read_bytes()
    with pytest.raises(RunFolderError, match=r"model\.dropout was 0\.2 and is now 0\.3"):
        train(fields | {"model.dropout": 0.3}, "run", data=digits)
    with pytest.raises(RunFolderError, match=r"train split was 700 images .* now 630"):
        train(fields, "run", data=(digits[0][:900], digits[1][:900]))
    assert Path("run/checkpoint.safetensors").read_bytes() == saved
    Path("run/checkpoint.safetensors").write_bytes(saved[:999])
    with pytest.raises(RunFolderError, match="Delete it to start"):
        train(fields, "run", data=digits)


def test_arrays_are_matched_by_their_path(fields):
    stop(fields)
    path = Path("run/checkpoint.safetensors")
    arrays, metadata = files.read_arrays(path)
    assert arrays["state.params.body.output.kernel"].shape == (20, 10)
    assert arrays["state.optimizer_state.direction.ema.body.output.kernel"].shape == (20, 10)
    renamed = {name.replace(".ema.", ".average."): array for name, array in arrays.items()}
    files.save_arrays(path, renamed, metadata)
    with pytest.raises(RunFolderError, match=r"differ in the array .*direction\.average\."):
        train(fields, "run")
    files.save_arrays(path, arrays, metadata | {"format_version": 99})
    with pytest.raises(RunFolderError, match="needs a newer"):
        train(fields, "run")


def test_a_changed_network_is_refused(small_source):
    Path("tiny.py").write_text(OWN_NETWORK)
    train(fields := {"data.source": small_source, "train.epochs": 3}, "run", recipe="tiny.py")
    Path("tiny.py").write_text(OWN_NETWORK.replace("relu", "sigmoid"))
    with pytest.raises(RunFolderError, match="the model's code was"):
        train(fields, "run", recipe="tiny.py")


def test_a_folder_in_use_is_refused(fields):
    with pytest.raises(RunFolderError, match="in use by another process"):
        train(fields, "run", 7, lambda: train(fields, "run"))


def test_a_full_disk_leaves_the_last_checkpoint(fields, monkeypatch, capsys):
    def full(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    train(fields, "whole")
    stop(fields)
    words = [*flags("svhn_bn", fields), "--config.run.checkpoint_seconds=0"]
    with monkeypatch.context() as patch:
        patch.setattr(files, "save_file", full)
        assert main([*words, "--workdir=run"]) == 1
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9))
        assert main([*words, "--workdir=early"]) == 1
    err = capsys.readouterr().err
    assert "Can't write to run: No space left" in err
    assert "early has 0.0 MB free" in err
    assert not Path("early").exists()
    assert not list(Path("run").glob("*.partial"))
    train(fields, "run")
    assert_same_run("whole", "run")


@posix
@pytest.mark.slow
def test_sigterm_saves_and_the_same_command_continues(fields):
    words = [
        *flags("svhn_bn", fields | {"train.epochs": 150, "run.report": False}),
        "--workdir=run",
    ]
    wait_for("run/tensorboard", process := start(*words))
    process.terminate()
    assert "run it again with --workdir=run" in finish(process, 130)
    assert main(words) == 0
    assert [row["step"] for row in log("run")] == list(range(20, 3001, 20))


@posix
@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["svhn_bn", "svhn_fast"])
def test_twenty_kills(recipe, fields):
    epochs = {"svhn_bn": 200, "svhn_fast": 25}[recipe]
    words = flags(recipe, fields | {"train.epochs": epochs, "run.checkpoint_seconds": 0})
    finish(start(*words, "--workdir=whole"))
    rng, partial, in_a_save = (
        np.random.default_rng(0),
        Path("run/checkpoint.safetensors.partial"),
        0,
    )
    for kill in range(20):
        shutil.rmtree(partial, ignore_errors=True)
        process = start(*words, "--workdir=run")
        if kill % 5 == 0:
            time.sleep(rng.uniform(0, 2))
        else:
            wait_for(partial, process)
            time.sleep(rng.uniform(0, 0.1))
            if kill % 2:
                wait_for(partial, process)
        process.kill()
        finish(process, -signal.SIGKILL)
        in_a_save += partial.exists()
    assert in_a_save >= 2
    assert "Continuing from step" in finish(start(*words, "--workdir=run"))
    assert_same_run("whole", "run")
