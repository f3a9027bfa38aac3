"""Temporary."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, flatten


def from_saved(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Every dotted field of a saved config. One that was added since it was saved is a default."""
    fields = flatten(ConfigDict(saved))
    if "data.pixel_order" not in fields and fields.get("data.train_on_everything"):
        fields["data.validation_fraction"] = 0.0  # Before format 4, such a run held nothing out.
    return flatten(default_config()) | fields
