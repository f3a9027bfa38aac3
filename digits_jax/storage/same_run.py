"""Checking that a folder holds the run that the user means to continue, and not some other one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from digits_jax.config.fields import affects_the_result
from digits_jax.errors import RunFolderError

_DIFFERENCES_SHOWN = 8


def comparable_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the config fields that a run's result depends on.

    Args:
        fields: A config's fields, by dotted name.

    Returns:
        Those fields as JSON gives them back, so that they can be compared with saved ones.
    """
    relevant = {name: value for name, value in fields.items() if affects_the_result(name)}
    return json.loads(json.dumps(relevant))


def check_same(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Check that two descriptions of a run agree.

    Args:
        folder: The run's folder, for the message.
        before: The description of the run in the folder.
        now: The description of the run that is being started.

    Raises:
        RunFolderError: They differ. The message says how.
    """
    differences = [
        f"{name} was {before.get(name)} and is now {now.get(name)}"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
    if len(differences) > _DIFFERENCES_SHOWN:
        differences[_DIFFERENCES_SHOWN:] = ["and more"]
    if differences:
        raise occupied_error(folder, "; ".join(differences))


def check_as_recorded(folder: Path, recorded: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Do what `check_same` does, but pass over whatever the saved run didn't record.

    Args:
        folder: The run's folder, for the message.
        recorded: The saved description.
        now: The description of the run that is being started.

    Raises:
        RunFolderError: They differ in something that was recorded.
    """
    check_same(folder, {**now, **recorded}, now)


def occupied_error(folder: Path, difference: str) -> RunFolderError:
    """Make the error for a folder that holds another run.

    Args:
        folder: The folder.
        difference: A clause that says how its run differs.

    Returns:
        The error, which says what to do.
    """
    return RunFolderError(
        f"{folder} already holds a run that differs: {difference}. Choose another --workdir, or"
        " delete it."
    )
