"""Finding the fields that a run would ignore, and refusing a user's change to one of them.

For example, a KNN has no epochs. A user who sets `train.epochs` for it has made a mistake, and
should hear of it before waiting for the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import find_changed_fields, flatten
from digits_jax.config.fields import FIELDS, OPTIMIZER_NUMBERS
from digits_jax.config.fields_read import find_fields_read
from digits_jax.config.registry import AUGMENTATIONS, LOSSES, MODELS, OPTIMIZERS, Registry
from digits_jax.errors import ConfigError

_KNN = ("model.k", "model.k_search", "model.knn_features")
_HOG = ("model.hog_orientations", "model.hog_cells", "model.hog_focus")
_CONVOLUTIONS = ("model.filters", "model.kernel_size", "model.stride")
_CONVNET = ("model.pool_after", "model.whiten_stem", "model.unsigned_stem", "model.conv_padding")
_BATCH_NORM = ("model.batch_norm_momentum", "model.batch_norm_epsilon", "model.batch_norm_shift")
_SMALL_DATA = ("train.small_data_steps", "train.small_data_augment")
_NETWORKS_ONLY = tuple(
    name
    for name in FIELDS
    if name.startswith(("model.", "train.", "loss.", "optimizer.", "augment.", "penalty."))
    and name not in ("model.name", *_KNN, *_HOG)
)

# Each of these sections is handed to the function that its `name` chooses.
_SECTIONS_OF_FUNCTIONS = {"optimizer": OPTIMIZERS, "loss": LOSSES, "augment": AUGMENTATIONS}

# A field, and the fields that its value leaves unused.
_CauseAndUnused = tuple[str, Sequence[str]]


def unused_fields(config: ConfigDict) -> dict[str, str]:
    """Find the fields that have no effect in a config.

    A user's own network may read any field of `config.model`, so none of those is listed for it.

    Args:
        config: A whole config.

    Returns:
        The reason for each such field, by dotted name. A reason is a clause, such as
        "config.model.name is 'knn'".
    """
    values = flatten(config)
    unused: dict[str, str] = {}
    for cause, names in (*_unused_by_model(values), *_unused_by_training(values)):
        for name in names:
            unused.setdefault(name, f"config.{cause} is {values.get(cause)!r}")
    for section, registry in _SECTIONS_OF_FUNCTIONS.items():
        choice = values.get(f"{section}.name")
        for name in _unread_by_function(values, section, registry):
            unused.setdefault(name, f"the {registry.kind} {choice!r} doesn't read it")
    return unused


def _unused_by_model(values: Mapping[str, Any]) -> Iterator[_CauseAndUnused]:
    """Yield the fields that are unused because of what a built-in model is like."""
    model = values.get("model.name")
    if model not in MODELS.built_in_names:
        return
    if model == "knn":
        yield "model.name", _NETWORKS_ONLY
    else:
        yield "model.name", _KNN + _HOG
    if model == "mlp":
        yield "model.name", _CONVOLUTIONS + _CONVNET
    if model == "cnn":
        yield "model.name", _CONVNET
    if model == "reader":
        yield "model.name", ["model.hidden_activation"]
    if values.get("model.knn_features") == "pixels":
        yield "model.knn_features", _HOG
    if not values.get("model.batch_norm"):
        yield "model.batch_norm", _BATCH_NORM
    if values.get("model.init") == "lecun_normal":
        yield "model.init", ["model.init_stddev"]
    if not values.get("model.hidden_sizes"):
        yield "model.hidden_sizes", ["model.hidden_activation"]
        if model == "mlp":
            yield "model.hidden_sizes", ["model.dropout"]


def _unused_by_training(values: Mapping[str, Any]) -> Iterator[_CauseAndUnused]:
    """Yield the fields that are unused because of how a network is trained."""
    optimizer = values.get("optimizer.name")
    if optimizer in OPTIMIZERS.built_in_names and optimizer != "muon":
        yield "optimizer.name", ["optimizer.muon_scale"]
    if optimizer in ("sgd", "dampened_sgd"):
        yield "optimizer.name", ["optimizer.beta2", "optimizer.epsilon"]
    if not values.get("penalty.strength"):
        yield "penalty.strength", ["penalty.name"]
    if not values.get("train.small_data_below"):
        yield "train.small_data_below", _SMALL_DATA


def _unread_by_function(values: Mapping[str, Any], section: str, registry: Registry) -> list[str]:
    """List the fields of a section that only its function could use, and that it doesn't read."""
    prefix = f"{section}."
    fields = [name.removeprefix(prefix) for name in values if name.startswith(prefix)]
    own_fields = [prefix + field for field in fields if prefix + field not in FIELDS]
    function = registry.registered.get(values.get(f"{section}.name", ""))
    if function is None:
        return own_fields  # No built-in choice reads a field that the user added.
    read = find_fields_read(function, fields)
    if read is None:
        return []
    candidates = own_fields
    if section == "optimizer":
        candidates += [prefix + field for field in OPTIMIZER_NUMBERS]
    return [name for name in candidates if name.removeprefix(prefix) not in read]


def refuse_unused(*configs: ConfigDict) -> None:
    """Refuse a changed field that has no effect in any of some configs.

    Args:
        configs: A run's config, or those of all of a sweep's trials. In a sweep, a field may be
            meant for only some of the trials.

    Raises:
        ConfigError: The user changed such a field.
    """
    unused_in_all = unused_fields(configs[0])
    for config in configs[1:]:
        unused = unused_fields(config)
        unused_in_all = {name: reason for name, reason in unused_in_all.items() if name in unused}
    for config in configs:
        refuse_changes(config, unused_in_all)


def refuse_changes(config: ConfigDict, unused: Mapping[str, str], prefix: str = "") -> None:
    """Refuse a user's change to any of some fields that have no effect.

    Args:
        config: A whole config, or one section of it.
        unused: The fields that have no effect, each with the reason as a clause.
        prefix: The section's name and a dot, for the message.

    Raises:
        ConfigError: The user changed one of those fields.
    """
    for name in find_changed_fields(config):
        if name in unused:
            raise ConfigError(
                f"config.{prefix}{name} would have no effect, since {unused[name]}."
                " Leave it as the recipe has it."
            )
