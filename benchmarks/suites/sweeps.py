"""The `sweeps` suite: three ways to try 16 settings of a recipe's optimizer.

A sweep trains once for each combination of some settings, and each such run is called a trial. The
suite times one `digits-jax sweep` against 16 separate commands, and against one PyTorch process.
"""

from dataclasses import replace
from itertools import product

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.session import Session
from benchmarks.suites.recipes import config_flags
from digits_jax import load_config
from digits_jax.data.dataset import Dataset

OUR_SWEEP = "digits-jax sweep"
_SEPARATE_COMMANDS = "16 x digits-jax train"

_EPOCHS = {"mnist_dnn": 4, "svhn_bn": 20}  # For each recipe that is swept.
_QUICK_EPOCHS = {"mnist_dnn": 2}
_RATE_FACTORS = (0.1, 0.3, 1, 2)  # They multiply the recipe's own learning rate.
_MOMENTA = [0.5, 0.8, 0.9, 0.95]


def measure(session: Session) -> None:
    """Time the three ways on each recipe.

    Args:
        session: Takes and saves the measurements.
    """
    epochs_by_recipe = _QUICK_EPOCHS if session.quick else _EPOCHS
    for recipe, epochs in epochs_by_recipe.items():
        _measure_recipe(session, recipe, epochs)


def _measure_recipe(session: Session, recipe: str, epochs: int) -> None:
    """Time the three ways on one recipe."""
    fields = {"train.epochs": epochs, "data.validation_fraction": 0.1}
    config = load_config(recipe, fields)
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    rates = [config.optimizer.learning_rate * factor for factor in _RATE_FACTORS]
    grid = {"optimizer.learning_rate": rates, "optimizer.momentum": _MOMENTA}
    trials = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    sweep_command = ["sweep", *config_flags(recipe, fields)]
    for name, values in grid.items():
        sweep_command.append(f"--vary={name}={','.join(map(str, values))}")
    train_commands = [
        config_flags(recipe, {**fields, **trial, "run.report": False}) for trial in trials
    ]
    # PyTorch scores a workload's test split, so the validation images take that place.
    sweep_data = Dataset(dataset.class_names, dataset.train, test=dataset.validation)
    workload = session.write_workload(config, sweep_data)
    jobs = [
        _digits_jax_job(OUR_SWEEP, [sweep_command]),
        _digits_jax_job(_SEPARATE_COMMANDS, train_commands),
        Job(catalogue.PYTORCH_TUNED, "sweep", {"workload": str(workload.folder), "trials": trials}),
    ]
    session.measure_in_turns("sweep", f"{recipe}, {epochs} epochs", jobs)


def _digits_jax_job(name: str, commands: list[list[str]]) -> Job:
    """Describe a job that runs `digits-jax` once with each list of arguments."""
    python_commands = [["-m", "digits_jax.main", *arguments] for arguments in commands]
    baseline = replace(catalogue.PYTHON_COMMANDS, name=name)
    return Job(baseline, "run_commands", {"commands": python_commands})
