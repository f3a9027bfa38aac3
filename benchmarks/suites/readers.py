"""The `readers` suite: the recipes that read SVHN's whole house numbers, beside tuned PyTorch.

It times one training step of each recipe, and then whole runs. The best recipe's run is long, so it
has one seed and is not repeated in PyTorch.
"""

import json
from functools import cache

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.launch import RESULTS
from benchmarks.harness.seeds import SeededJob, measure_over_seeds
from benchmarks.harness.session import Session
from benchmarks.suites.recipes import train_command_jobs
from digits_jax import load_config

FAST = "svhn_numbers_fast"
BEST = "svhn_numbers_best"
RECIPES = (FAST, BEST)


def measure(session: Session, only: str | None = None) -> None:
    """Measure both recipes, or one. Of the whole runs, a quick session has only our fast one.

    Args:
        session: Takes and saves the measurements.
        only: The one recipe to measure. The other's published rows are then copied to the record.
    """
    recipes = [only] if only else list(RECIPES)
    if not session.quick:
        for recipe in sorted(set(RECIPES) - set(recipes)):
            _keep_published_rows(session, recipe)
    for recipe in recipes:
        _measure_steps(session, recipe)
    if FAST in recipes:
        jobs = train_command_jobs(session, FAST, FAST, {})
        if jobs and not session.quick:
            jobs.append(_describe_pytorch_run(session, FAST))
        measure_over_seeds(session, "records", jobs)
    if BEST in recipes and not session.quick:
        jobs = train_command_jobs(session, BEST, BEST, {})
        measure_over_seeds(session, "records", [job._replace(max_seeds=1) for job in jobs])


def _measure_steps(session: Session, recipe: str) -> None:
    """Time a recipe's training step in digits_jax and in PyTorch, which take turns."""
    config = load_config(recipe)
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    arguments = {"workload": str(session.write_workload(config, dataset).folder)}
    baselines = (catalogue.OUR_READER, catalogue.PYTORCH_READER)
    jobs = [Job(baseline, "time_steps", arguments) for baseline in baselines]
    session.measure_in_turns("steps", recipe, jobs)


def _describe_pytorch_run(session: Session, recipe: str) -> SeededJob:
    """Describe a whole run in PyTorch. Each seed has its own batches, and so its own workload."""

    @cache
    def make_job(seed: int) -> Job:
        config = load_config(recipe, {"seed": seed})
        dataset = session.load_dataset(config)
        assert dataset is not None
        workload = session.write_workload(config, dataset)
        return Job(catalogue.PYTORCH_READER, "run_recipe", {"workload": str(workload.folder)})

    return SeededJob(recipe, make_job)


def _keep_published_rows(session: Session, recipe: str) -> None:
    """Copy a recipe's rows from the published record, with a note on when they were measured."""
    path = RESULTS / "readers.json"
    if not path.exists():
        return
    published = json.loads(path.read_text(encoding="utf-8"))
    rows = [row for row in published["rows"] if row["workload"] == recipe]
    if not rows:
        return
    opening = f"The rows of {recipe} are from an earlier run"
    # Rows that were copied once before keep the date of their first note.
    notes = [note for note in published["notes"] if note.startswith(opening)]
    machine = published["machine"]
    hardware = f"{machine['device']['cores']} cores of {machine['processor']}"
    session.record["rows"] += rows
    session.record["notes"] += notes or [f"{opening}, on {published['date']} on {hardware}."]
