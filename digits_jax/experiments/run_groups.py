"""Finding the runs to compare, and grouping those that differ only in their random seed."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from digits_jax.report.comparison import Entry, describe_setup
from digits_jax.storage.file_names import RESULTS
from digits_jax.storage.saved_run import Folder, SavedRun

BEST = "best"  # A sweep copies the runs of its best trial to a subfolder with this name.


def open_runs(folders: Iterable[Folder]) -> list[SavedRun]:
    """Open every run that some folders stand for.

    Args:
        folders: Each is a run's folder, a folder that contains runs, or a sweep's folder. A sweep
            stands for the runs of its best trial.

    Returns:
        The runs. One that was named more than once is in the list once.

    Raises:
        RunFolderError: A folder holds no finished run.
    """
    folders_by_full_path = {}
    for folder in folders:
        for run_folder in _find_run_folders(Path(folder).expanduser()):
            folders_by_full_path[run_folder.resolve()] = run_folder
    return [SavedRun.open(folder) for folder in folders_by_full_path.values()]


def group_seeds(runs: Iterable[SavedRun]) -> list[Entry]:
    """Group runs that have the same config, code and data, but different seeds.

    Args:
        runs: Any runs.

    Returns:
        An entry for each group, named after the folders of its runs.
    """
    groups: list[list[SavedRun]] = []
    groups_by_setup: dict[str, list[list[SavedRun]]] = {}
    for run in runs:
        setup = json.dumps([describe_setup(run), identify_held_out_images(run)], sort_keys=True)
        candidates = groups_by_setup.setdefault(setup, [])
        # Running a seed again adds no evidence, so a repeat starts another group.
        group = _find_group_without_seed(candidates, run.fields["seed"])
        if group is None:
            group = []
            candidates.append(group)
            groups.append(group)
        group.append(run)

    prefixes = [_find_common_prefix(group) for group in groups]
    return [Entry(_name_group(group, prefixes), group) for group in groups]


def identify_held_out_images(run: SavedRun) -> tuple[str | None, str | None]:
    """Identify the images that a run was scored on, which were held out from its training.

    Args:
        run: A finished run.

    Returns:
        The name of their split, such as "test", and their fingerprint, which is a hash of the
        split's contents. Both are None if the run trained on all of its images.
    """
    split = run.results["split"]
    return split, run.results["fingerprints"].get(split)


def _find_run_folders(folder: Path) -> list[Path]:
    """List the folders of the runs that one folder stands for."""
    if (folder / RESULTS).exists():
        return [folder]
    for pattern in (f"{BEST}/*/{RESULTS}", f"*/{RESULTS}"):
        results_files = sorted(folder.glob(pattern))
        if results_files:
            return [file.parent for file in results_files]
    return [folder]  # Opening it will raise an error that says that it holds no run.


def _find_group_without_seed(groups: list[list[SavedRun]], seed: int) -> list[SavedRun] | None:
    """Find the first group that has no run with this seed, if there is one."""
    for group in groups:
        if all(run.fields["seed"] != seed for run in group):
            return group
    return None


def _find_common_prefix(runs: list[SavedRun]) -> str:
    """Find the text that all of these runs' paths start with."""
    paths = [str(run.folder) for run in runs]
    # This compares letter by letter, as we want: "runs/seed-0" and "runs/seed-1" give "runs/seed-".
    return os.path.commonprefix(paths)  # noqa: RUF071


def _name_group(runs: list[SavedRun], all_prefixes: list[str]) -> str:
    """Name a group after its folders, as in "runs/seed-*", so that it differs from the others."""
    prefix = _find_common_prefix(runs)
    if len(runs) == 1:
        return prefix
    if not prefix or all_prefixes.count(prefix) > 1:
        return f"{runs[0].folder} and others"
    parent = runs[0].folder.parent
    groups_in_parent = sum(other.startswith(str(parent)) for other in all_prefixes)
    if parent.name == BEST and groups_in_parent == 1:
        return str(parent.parent)  # A sweep's only winner is named after the sweep.
    return f"{prefix}*"
