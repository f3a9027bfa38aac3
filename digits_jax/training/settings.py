"""A config's training fields, in the two forms that a jitted function takes.

JAX compiles a function again whenever one of its static arguments changes. Its other arguments
are traced: the compiled program takes any value for them. So choices of code go in
`StaticConfig`, and numbers go in `Hyperparameters`.
"""

from typing import Any, NamedTuple

from jax.typing import ArrayLike
from ml_collections import ConfigDict, FrozenConfigDict

from digits_jax.config.fields import OPTIMIZER_NUMBERS
from digits_jax.config.registry import AUGMENTATIONS, LOSSES, OPTIMIZERS, Code, Registry
from digits_jax.tasks import TASKS, Task
from digits_jax.training import optimizers
from digits_jax.training.augmentation import DISTORTIONS, distortions_in_use
from digits_jax.training.length import TrainingLength


class ConfiguredFunction(NamedTuple):
    """A function that a config chose by name, with the section of the config that it is given.

    Attributes:
        function: The optimizer, loss or augmentation.
        config: Its section of the config, without the fields that are traced.
        code_hash: A hash of a user's code. If they edit something that the function uses, as in a
            notebook, this changes, and so the step is compiled again.
    """

    function: Code
    config: FrozenConfigDict
    code_hash: str | None


class StaticConfig(NamedTuple):
    """The settings that change the compiled program.

    Attributes:
        task: What the labels and the logits mean.
        optimizer: The function that builds the optimizer.
        loss: The user's own loss, or None for the task's.
        augmentation: The user's own augmentation, if there is one.
        distortions: The built-in augmentations whose strength is above 0.
        penalty: The name of the penalty on weights, or None if its strength is 0.
    """

    task: Task
    optimizer: ConfiguredFunction
    loss: ConfiguredFunction | None
    augmentation: ConfiguredFunction | None
    distortions: frozenset[str]
    penalty: str | None

    @classmethod
    def of(cls, config: ConfigDict) -> "StaticConfig":
        """Take the static settings from a config.

        Args:
            config: The whole config.

        Returns:
            Its static settings.
        """
        optimizer_fields = config.optimizer.to_dict()
        for name in ("learning_rate", *_traced_optimizer_fields(config)):
            del optimizer_fields[name]
        optimizer = ConfiguredFunction(
            OPTIMIZERS.find(config.optimizer.name, optimizers.BUILT_IN),
            FrozenConfigDict(optimizer_fields),
            OPTIMIZERS.hash_code(config.optimizer.name),
        )
        return cls(
            task=TASKS[config.task],
            optimizer=optimizer,
            loss=_find_custom(LOSSES, config.loss),
            augmentation=_find_custom(AUGMENTATIONS, config.augment),
            distortions=distortions_in_use(config.augment),
            penalty=config.penalty.name if config.penalty.strength else None,
        )


class Hyperparameters(NamedTuple):
    """The settings that are traced. Runs that differ only in these share one compiled program.

    Attributes:
        learning_rate: The full learning rate, which the schedule scales.
        optimizer: A built-in optimizer's other numbers, such as `momentum`, by name.
        penalty_strength: What the penalty on weights is multiplied by.
        label_smoothing: The share of each label that is spread over all the classes.
        strengths: The strength of each built-in augmentation, by name.
        seed: The seed of the first weights, dropout and augmentation.
        steps_per_epoch: The number of steps in an epoch.
        steps: The number of steps in all.
    """

    learning_rate: ArrayLike
    optimizer: dict[str, Any]
    penalty_strength: ArrayLike
    label_smoothing: ArrayLike
    strengths: dict[str, ArrayLike]
    seed: ArrayLike
    steps_per_epoch: ArrayLike
    steps: ArrayLike

    @classmethod
    def of(cls, config: ConfigDict, length: TrainingLength) -> "Hyperparameters":
        """Take the traced settings from a config.

        Args:
            config: The whole config.
            length: The run's length.

        Returns:
            Its traced settings.
        """
        traced = _traced_optimizer_fields(config)
        return cls(
            learning_rate=float(config.optimizer.learning_rate),
            optimizer={name: float(config.optimizer[name]) for name in traced},
            penalty_strength=float(config.penalty.strength),
            label_smoothing=float(config.train.label_smoothing),
            strengths={name: float(config.augment[name]) for name in DISTORTIONS},
            seed=config.seed,
            steps_per_epoch=length.steps_per_epoch,
            steps=length.steps,
        )


def _traced_optimizer_fields(config: ConfigDict) -> tuple[str, ...]:
    """Name the fields of `config.optimizer` that are traced, besides the learning rate.

    A custom optimizer is given ordinary Python numbers instead, so that it can use them in an `if`.
    """
    return OPTIMIZER_NUMBERS if config.optimizer.name in OPTIMIZERS.built_in_names else ()


def _find_custom(registry: Registry, section: ConfigDict) -> ConfiguredFunction | None:
    """Find the user's function that a section of the config names, if it names one."""
    if section.name in registry.built_in_names:
        return None
    return ConfiguredFunction(
        registry.find(section.name, {}),
        FrozenConfigDict(section.to_dict()),
        registry.hash_code(section.name),
    )
