"""Copying a run's metrics to TensorBoard, an optional tool that plots them while the run trains.

TensorBoard reads "events files". Each is a series of records called events, and an event holds the
"scalars" of one training step: single named numbers, such as the loss. Our own log, metrics.jsonl,
has a row of metrics for each epoch, and every row becomes one event.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from digits_jax.runtime.imports import only_installed_packages
from digits_jax.storage.files import explain_write_errors
from digits_jax.storage.saved_run import read_rows

_EVENTS_FILE_PREFIX = "events.out.tfevents."  # TensorBoard finds its files by this name.


def open_scalar_writer(folder: Path) -> Callable[[dict[str, Any]], None]:
    """Start a new events file, and copy into it the rows that the run's log already holds.

    Args:
        folder: The run's folder.

    Returns:
        A function that adds one row of metrics. If TensorBoard isn't installed, it does nothing.

    Raises:
        RunFolderError: The events file can't be written.
    """
    try:
        # We write the records ourselves. TensorBoard's usual writer imports TensorFlow if it can,
        # and it writes in another thread, where the error from a full disk would be lost.
        with only_installed_packages():
            from tensorboard.compat.proto.event_pb2 import Event, SessionLog
            from tensorboard.summary.writer.record_writer import RecordWriter
    except ModuleNotFoundError:
        return lambda row: None

    with explain_write_errors(folder):
        events_path = _retire_earlier_files(folder)
    # A TensorBoard that is already open must forget the steps that it has read, or a resumed run
    # would show them twice. It takes one START for the start of the run, and forgets on a second.
    # It ignores both unless the file begins with this version.
    start = Event(step=0, session_log=SessionLog(status=SessionLog.START))
    header = [Event(file_version="brain.Event:2"), start, start]

    def write_row(row: dict[str, Any]) -> None:
        # A nearest-neighbour model has no steps. It has a row for each number of neighbours, k.
        row_event = Event(step=row.get("step") or row["k"])
        for name, value in row.items():
            if isinstance(value, float):
                row_event.summary.value.add(tag=name, simple_value=value)
        with explain_write_errors(folder):
            events_path.parent.mkdir(exist_ok=True)
            with events_path.open("ab") as file:
                is_new_file = file.tell() == 0
                events = [*header, row_event] if is_new_file else [row_event]
                for event in events:
                    event.wall_time = time.time()
                    RecordWriter(file).write(event.SerializeToString())

    for row in read_rows(folder):
        write_row(row)
    return write_row


def _retire_earlier_files(run_folder: Path) -> Path:
    """Empty the run's earlier events files, and return a new path whose name sorts after theirs.

    An open TensorBoard never reads a file again from its start, and moves on only to a later name.
    Its Python reader stops for good if the file that it is on is deleted, so the empty ones stay.
    """
    events_folder = run_folder / "tensorboard"
    if events_folder.exists() and not events_folder.is_dir():
        # A file of the user's has that name. TensorBoard looks in the run's folder as well.
        events_folder = run_folder
    number = int(time.time())
    for earlier_file in events_folder.glob(f"{_EVENTS_FILE_PREFIX}*"):
        suffix = earlier_file.name.removeprefix(_EVENTS_FILE_PREFIX)
        if suffix.isdecimal():  # Other programs' events files have more than a number here.
            earlier_file.write_bytes(b"")
            number = max(number, int(suffix) + 1)
    return events_folder / f"{_EVENTS_FILE_PREFIX}{number:010}"
