"""What TensorBoard's own readers show of a run."""

from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

from digits_jax.storage.file_names import METRICS
from digits_jax.storage.run_folder import append_metrics
from digits_jax.storage.saved_run import read_rows
from digits_jax.storage.tensorboard import open_scalar_writer
from tests.storage.test_resume import stop, train

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # TensorBoard raises these.


def open_reader(folder, kind="server", tag="loss"):
    """Open the reader that TensorBoard's server uses, or the one that users' scripts do.

    It returns a function that reloads the reader, and gives the (step, value) pairs that it shows.
    """
    if kind == "script":
        reader = event_accumulator.EventAccumulator(folder)
        return lambda: [(event.step, event.value) for event in reader.Reload().Scalars(tag)]
    reader = plugin_event_accumulator.EventAccumulator(folder)

    def reload():
        events = reader.Reload().Tensors(tag)
        return [(event.step, make_ndarray(event.tensor_proto)) for event in events]

    return reload


def continue_from(kept, rows):
    """Cut the log back to `kept` rows, as resuming does, and then add `rows`."""
    with Path(METRICS).open("a+") as file:
        file.seek(0)
        file.truncate(len("".join(file.readlines()[:kept])))
    write = open_scalar_writer(Path())
    for step, loss in rows:
        row = {"step": step, "loss": loss}
        append_metrics(Path(), row)
        write(row)


@pytest.mark.parametrize("kind", ["server", "script"])
@pytest.mark.parametrize("kept", [0, 1, 2, 3])
def test_an_open_reader_follows_each_resume_and_shows_no_step_twice(kind, kept):
    rows = [(step, 1.0) for step in (1, 2, 3)]
    continue_from(0, rows)
    shown = open_reader("tensorboard", kind)
    assert shown() == rows
    for loss in range(2, 14):
        rows = rows[:kept] + [(step, float(loss)) for step in range(kept + 1, 5)]
        continue_from(kept, rows[kept:])
        assert shown() == open_reader("tensorboard", kind)() == rows


def test_half_an_event_from_a_kill_does_no_harm():
    continue_from(0, [(1, 1.0), (2, 1.0)])
    (events,) = Path("tensorboard").iterdir()
    events.write_bytes(events.read_bytes()[:-9])
    shown = open_reader("tensorboard")
    assert shown() == [(1, 1.0)]
    continue_from(1, [(2, 2.0)])
    assert shown() == [(1, 1.0), (2, 2.0)]


def test_a_file_named_tensorboard_in_the_runs_folder_is_kept():
    Path("tensorboard").write_text("mine")
    continue_from(0, [(1, 1.0)])
    assert open_reader(".")() == [(1, 1.0)]
    assert Path("tensorboard").read_text() == "mine"


@pytest.mark.slow
def test_an_open_reader_follows_a_real_run(small_source):
    fields = {"data.source": small_source, "train.epochs": 5, "train.steps_per_epoch": 20}
    stop(fields, 20)
    shown = open_reader("run/tensorboard", tag="seconds")  # They differ when a step is run again.
    assert len(shown()) == 1
    with pytest.raises(ZeroDivisionError):
        train(fields, "run", 80, lambda: 1 / 0)
    assert len(shown()) == 3
    train(fields, "run")
    assert shown() == [(row["step"], np.float32(row["seconds"])) for row in read_rows(Path("run"))]
