"""The result of comparing runs, and the tables that show it.

`experiments/compare.py` does the comparing. `evaluation/significance.py` explains the p-values.
"""

from typing import Any, NamedTuple

from digits_jax.evaluation.significance import compute_bonferroni_level
from digits_jax.report.tables import EMPTY_CELL, Table, make_wall_clock_table
from digits_jax.storage.same_run import comparable_fields
from digits_jax.storage.saved_run import SavedRun

_SMALLEST_P_VALUE_SHOWN = 1e-9

# The keys in results.json that hold hashes of a user's own code, by the name that a table shows.
_CODE_HASH_KEYS = {
    "the model's code": ("code", "network_code"),
    "the training code": ("training_code",),  # This covers the optimizer, loss and augmentation.
}


class Entry(NamedTuple):
    """One config in a comparison, which is one row of its tables.

    Attributes:
        name: What the tables call it.
        runs: Its runs, one for each random seed.
    """

    name: str
    runs: list[SavedRun]

    @property
    def accuracies(self) -> list[float]:
        """The accuracy of each run that has one, from 0 to 1."""
        accuracies = [run.results["accuracy"] for run in self.runs]
        return [accuracy for accuracy in accuracies if accuracy is not None]

    @property
    def character_error_rates(self) -> list[float]:
        """The character error rate of each run that has one. Only a reader's runs do."""
        rates = [run.results.get("character_error_rate") for run in self.runs]
        return [rate for rate in rates if rate is not None]

    @property
    def all_finished(self) -> bool:
        """Whether every run finished and has an accuracy.

        Only such an entry can win. Averaging just the seeds that worked would flatter it.
        """
        all_finished = all(run.results["status"] == "finished" for run in self.runs)
        return all_finished and len(self.accuracies) == len(self.runs)


class Difference(NamedTuple):
    """How an entry compares with the best one that was scored on the same images.

    Attributes:
        name: The entry's name.
        behind: The best entry's mean accuracy minus this one's, from 0 to 1.
        p_images: The p-value of the test over images, or None if a run kept no predictions.
        p_seeds: The p-value of the test over seeds, or None if there are too few seeds.
        verdict: The conclusion in words, such as "real" or "within chance".
    """

    name: str
    behind: float
    p_images: float | None
    p_seeds: float | None
    verdict: str


class Ranking(NamedTuple):
    """Entries that were scored on the same images, in order of accuracy.

    Attributes:
        data: A description of those images.
        entries: The entries, the best first. Any with a failed run come last.
        differences: How each later entry compares with the best. Failed ones are left out.
    """

    data: str
    entries: list[Entry]
    differences: list[Difference]


class Comparison(NamedTuple):
    """The result of `compare`.

    Attributes:
        rankings: A ranking for each set of images that the runs were scored on.
    """

    rankings: list[Ranking]

    def tables(self) -> list[Table]:
        """Make each ranking's table of accuracy and time, and its table of differences if any."""
        tables = []
        for ranking in self.rankings:
            results_by_name = {}
            for entry in ranking.entries:
                results_by_name[entry.name] = [run.results for run in entry.runs]
            tables.append(make_wall_clock_table(results_by_name, title=ranking.data))
            if ranking.differences:
                tables.append(_make_difference_table(ranking))
        return tables

    def differing_fields(self) -> Table:
        """Make a table of the settings in which the entries differ, with a column for each."""
        entries = []
        for ranking in self.rankings:
            entries.extend(ranking.entries)
        setups = [describe_setup(entry.runs[0]) for entry in entries]
        all_settings: dict[str, Any] = {}  # Only its keys matter: every name, in order.
        for setup in setups:
            all_settings.update(setup)

        rows = []
        for name in all_settings:
            values = [str(setup.get(name, EMPTY_CELL)) for setup in setups]
            if len(set(values)) > 1:
                rows.append((name, *values))
        entry_names = [entry.name for entry in entries]
        return Table(("field", *entry_names), rows, "Fields that differ")


def describe_setup(run: SavedRun) -> dict[str, Any]:
    """Collect everything that decides what a run learns, except for its seed.

    Args:
        run: A finished run.

    Returns:
        The config fields that affect the result, hashes of any code of the user's own, and a hash
        of the training images. Each is under the name that a table shows for it.
    """
    setup = {name: value for name, value in comparable_fields(run.fields).items() if name != "seed"}
    for name, keys in _CODE_HASH_KEYS.items():
        hashes = [run.results[key] for key in keys if run.results.get(key)]
        if hashes:
            setup[name] = " ".join(hashes)
    setup["the training images"] = run.results["fingerprints"]["train"]
    return setup


def _make_difference_table(ranking: Ranking) -> Table:
    """Make the table that compares each entry of a ranking with the best."""
    rows = [
        (
            difference.name,
            f"{100 * difference.behind:.2f}",
            _format_p_value(difference.p_images),
            _format_p_value(difference.p_seeds),
            difference.verdict,
        )
        for difference in ranking.differences
    ]
    header = ("run", "points behind", "p, images", "p, seeds", "the difference is")
    level = compute_bonferroni_level(len(rows))
    return Table(header, rows, f"Against {ranking.entries[0].name}, at p < {level:.2g}")


def _format_p_value(p_value: float | None) -> str:
    """Write a p-value with two significant digits."""
    if p_value is None:
        return EMPTY_CELL
    if p_value < _SMALLEST_P_VALUE_SHOWN:
        return f"< {_SMALLEST_P_VALUE_SHOWN:g}"
    return f"{p_value:.2g}"
