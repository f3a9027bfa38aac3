"""A config as JSON, in config.json and inside a model file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, nest
from digits_jax.config.fields import FIELDS
from digits_jax.errors import ConfigError
from digits_jax.storage import migrations
from digits_jax.storage.file_names import FORMAT_VERSION


def config_to_json(config: ConfigDict) -> dict[str, Any]:
    """Prepare a config for saving.

    The fields that the user added are listed, so that loading can tell them from a field that is
    mistyped or belongs to another release.

    Args:
        config: A whole config, or some of its sections.

    Returns:
        Its sections as dicts, beside `format_version` and any `own_fields`.

    Raises:
        ConfigError: A field has a value that JSON can't hold.
    """
    saved = {"format_version": FORMAT_VERSION, **config.to_dict()}
    own_fields = [name for name in flatten(config) if name not in FIELDS]
    if own_fields:
        saved["own_fields"] = own_fields
    try:
        json.dumps(saved)
    except TypeError as error:
        raise ConfigError(f"A config may hold only what JSON can: {error}.") from error
    return saved


def config_from_json(saved: Mapping[str, Any]) -> ConfigDict:
    """Rebuild a config that this release or an earlier one saved.

    Args:
        saved: What `config_to_json` gave.

    Returns:
        The locked config.

    Raises:
        ValueError: It has an unknown field. Ignoring that could silently change the model.
    """
    fields, own_fields = migrations.upgrade_config(saved)
    for name in fields:
        if name not in FIELDS and name not in own_fields:
            raise ValueError(f"there is no field {name}")
    return nest(fields)


def read_config(path: Path) -> ConfigDict:
    """Read a config.json.

    Args:
        path: The file.

    Returns:
        The locked config.

    Raises:
        ValueError: The file isn't JSON, or has an unknown field.
    """
    return config_from_json(json.loads(path.read_text(encoding="utf-8-sig")))
