"""Warns about files, arrays and columns that are not read, so that no data is dropped silently."""

import logging
from collections.abc import Collection

_MAX_NAMES_SHOWN = 10

logger = logging.getLogger(__name__)


def warn_unused(source: object, names: Collection[object]) -> None:
    """Log a warning that lists the parts of a source that may be data but are not read.

    Args:
        source: The name or path of the file or folder that is being read.
        names: The names of its unused parts. If there are none, nothing is logged.
    """
    if not names:
        return
    listed = ", ".join(str(name) for name in list(names)[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        listed += f" and {len(names) - _MAX_NAMES_SHOWN:,} more"
    logger.warning("%s: these are not used: %s.", source, listed)
