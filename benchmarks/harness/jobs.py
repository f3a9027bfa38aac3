"""The description of one measurement: which program is timed, and what it is asked to do."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Baseline:
    """A program that can be timed, such as a PyTorch script or digits_jax itself.

    Attributes:
        name: Its name in the results and the tables.
        module: The dotted name of the module that holds its code.
        package: The library that it needs. Without it, its rows say "not installed".
        options: Keyword arguments that every call of its functions gets.
        environment: Environment variables for its process.
        python: The path of the Python interpreter that runs it.
    """

    name: str
    module: str
    package: str
    options: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    python: str = sys.executable


@dataclass(frozen=True)
class Job:
    """One call of a baseline's function, which is timed in a process of its own.

    Attributes:
        baseline: The program to run.
        function: The name of a function in the baseline's module.
        arguments: The function's keyword arguments, which must be valid as JSON. Two are special.
            "workload" is a folder, which the function receives as a `Workload`. "seed" is not
            passed on, but replaces the seed in that workload's config.
    """

    baseline: Baseline
    function: str
    arguments: Mapping[str, Any]
