"""Refusing a setting that the user changed and that the run would ignore."""

from collections.abc import Mapping

from ml_collections import ConfigDict

from digits_jax.config.config_dict import changed_fields, flatten
from digits_jax.config.fields import FIELDS
from digits_jax.config.registry import OPTIMIZERS
from digits_jax.errors import ConfigError

_KNN = ("model.k", "model.k_search", "model.knn_features")
_HOG = ("model.hog_orientations", "model.hog_cells", "model.hog_focus")
_CONVOLUTIONS = ("model.filters", "model.kernel_size", "model.stride")
_CONVNET = ("model.pool_after", "model.whiten_stem", "model.conv_padding")
_BATCH_NORM = ("model.batch_norm_momentum", "model.batch_norm_epsilon", "model.batch_norm_shift")
_SMALL_DATA = ("train.small_data_steps", "train.small_data_augment")
_NETWORKS_ONLY = tuple(
    name
    for name in FIELDS
    if name.startswith(("model.", "train.", "loss.", "optimizer.", "augment.", "penalty."))
    and name not in ("model.name", *_KNN, *_HOG)
)


def unused_fields(config: ConfigDict) -> dict[str, str]:
    """The dotted fields that have no effect in `config`, each with the reason as a clause.

    A user's own network may read any field of `config.model`, so none of those is listed for it.
    """
    fields = flatten(config)
    model, optimizer = fields.get("model.name"), fields.get("optimizer.name")
    built_in = model in ("mlp", "cnn", "convnet", "knn")
    # Each rule is: whether it holds, the field that makes it hold, and the fields left unused.
    rules = [
        (model == "knn", "model.name", _NETWORKS_ONLY),
        (built_in and model != "knn", "model.name", _KNN + _HOG),
        (model == "mlp", "model.name", _CONVOLUTIONS + _CONVNET),
        (model == "cnn", "model.name", _CONVNET),
        (built_in and fields.get("model.knn_features") == "pixels", "model.knn_features", _HOG),
        (built_in and not fields.get("model.batch_norm"), "model.batch_norm", _BATCH_NORM),
        (
            built_in and fields.get("model.init") == "lecun_normal",
            "model.init",
            ("model.init_stddev",),
        ),
        (
            built_in and not fields.get("model.hidden_sizes"),
            "model.hidden_sizes",
            ("model.hidden_activation",),
        ),
        (
            model == "mlp" and not fields.get("model.hidden_sizes"),
            "model.hidden_sizes",
            ("model.dropout",),
        ),
        (
            optimizer in OPTIMIZERS.built_in_names and optimizer != "muon",
            "optimizer.name",
            ("optimizer.muon_scale",),
        ),
        (
            optimizer in ("sgd", "dampened_sgd"),
            "optimizer.name",
            ("optimizer.beta2", "optimizer.epsilon"),
        ),
        (not fields.get("penalty.strength"), "penalty.strength", ("penalty.name",)),
        (not fields.get("train.small_data_below"), "train.small_data_below", _SMALL_DATA),
    ]
    unused: dict[str, str] = {}
    for holds, cause, names in rules:
        for name in names if holds else ():
            unused.setdefault(name, f"config.{cause} is {fields.get(cause)!r}")
    return unused


def refuse_unused(*configs: ConfigDict) -> None:
    """Raise `ConfigError` for a changed field that has no effect in any of `configs`.

    A sweep passes all its trials, since a field may be meant for only some of them.
    """
    unused = [unused_fields(config) for config in configs]
    everywhere = {name: why for name, why in unused[0].items() if all(name in u for u in unused)}
    for config in configs:
        refuse_changes(config, everywhere)


def refuse_changes(config: ConfigDict, unused: Mapping[str, str], prefix: str = "") -> None:
    """Raise `ConfigError` if the user changed one of the `unused` fields.

    Args:
        config: A whole config, or one section of it.
        unused: The fields that have no effect, each with the reason as a clause.
        prefix: The section's name and a dot, for the message.
    """
    for name in changed_fields(config):
        if name in unused:
            raise ConfigError(
                f"config.{prefix}{name} would have no effect, since {unused[name]}."
                " Leave it as the recipe has it."
            )
