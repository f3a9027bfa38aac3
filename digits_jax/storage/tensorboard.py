"""A run's rows as TensorBoard scalars, if that extra is installed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from digits_jax.runtime.imports import only_installed_packages
from digits_jax.storage.files import writing
from digits_jax.storage.saved_run import read_rows

_PREFIX = "events.out.tfevents."


def scalars(folder: Path) -> Callable[[dict[str, Any]], None]:
    """Start a new events file, and copy into it the rows that the run's log already holds.

    Args:
        folder: The run's folder.

    Returns:
        A function that adds one row. Without TensorBoard, it does nothing.
    """
    try:
        # Its public writer imports TensorFlow where it can, and hides a full disk in a thread.
        with only_installed_packages():
            from tensorboard.compat.proto.event_pb2 import Event, SessionLog
            from tensorboard.summary.writer.record_writer import RecordWriter
    except ModuleNotFoundError:
        return lambda row: None

    with writing(folder):
        events = _next_file(folder)
    # A second START tells an open TensorBoard to forget the steps that it has read. It takes the
    # first for the start of the run, and it heeds neither unless the file gives this version.
    start = Event(step=0, session_log=SessionLog(status=SessionLog.START))
    heading = [Event(file_version="brain.Event:2"), start, start]

    def write(row: dict[str, Any]) -> None:
        event = Event(step=row.get("step") or row["k"])
        for name in (name for name, value in row.items() if isinstance(value, float)):
            event.summary.value.add(tag=name, simple_value=row[name])
        with writing(folder):
            events.parent.mkdir(exist_ok=True)
            with events.open("ab") as file:
                for each in [event] if file.tell() else [*heading, event]:
                    each.wall_time = time.time()
                    RecordWriter(file).write(each.SerializeToString())

    for row in read_rows(folder):
        write(row)
    return write


def _next_file(folder: Path) -> Path:
    """Empty the run's earlier events files, and name one that sorts after them.

    An open TensorBoard never reads a file again from its start, and moves on only to a later name.
    Its Python reader stops for good if the file that it is on is deleted, so the empty ones stay.
    """
    place = folder / "tensorboard"
    if place.exists() and not place.is_dir():
        place = folder  # A file of the user's has that name. TensorBoard looks here as well.
    number = int(time.time())
    for earlier in place.glob(f"{_PREFIX}*"):
        if (ending := earlier.name.removeprefix(_PREFIX)).isdecimal():
            earlier.write_bytes(b"")
            number = max(number, int(ending) + 1)
    return place / f"{_PREFIX}{number:010}"
