"""A run's rows as TensorBoard scalars, if that extra is installed."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from digits_jax.storage.files import writing
from digits_jax.storage.saved_run import read_rows


def scalars(folder: Path) -> Callable[[dict[str, Any]], None]:
    """The events start afresh from the log, so a run that continues repeats none."""
    if not find_spec("tensorboard"):
        return lambda row: None
    # Its public writer imports TensorFlow where it can, and hides a full disk in a thread.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    events = folder / "tensorboard" / "events.out.tfevents.0"

    def write(row: dict[str, Any]) -> None:
        event = Event(step=row.get("step") or row["k"], wall_time=time.time())
        for name in (name for name, value in row.items() if isinstance(value, float)):
            event.summary.value.add(tag=name, simple_value=row[name])
        with writing(folder):
            events.parent.mkdir(exist_ok=True)
            with events.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())

    with writing(folder):
        events.unlink(missing_ok=True)
    for row in read_rows(folder):
        write(row)
    return write
