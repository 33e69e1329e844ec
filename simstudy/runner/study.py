"""Everything that decides a study's results."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

from estimators.errors import InputError, refuse
from simstudy.runner.experiment import Experiment, Method
from simstudy.storage.columns import RESERVED

MOST_REPLICATES = 10_000_000
DRAW = "draw"


@dataclass(frozen=True, eq=False)
class Study:
    """An experiment, the methods to compare on it, and how long to run.

    Attributes
    ----------
    replicates
        How many data sets to draw; with ``target_mcse``, the most to draw.
    level
        The nominal level of intervals built from ``se``; tests reject at ``1 - level``.
    time_limit
        Seconds that one call of a method may take before it is recorded as a failure.
    target_mcse
        Stop once each named measure's Monte Carlo SE is this small for every method and
        estimand, as in ``{"coverage": 0.005}``.
    """

    experiment: Experiment
    methods: Mapping[str, Method]
    replicates: int = 1000
    seed: int = 1
    level: float = 0.95
    time_limit: float | None = None
    target_mcse: Mapping[str, float] | None = None
    title: str = "Simulation study"
    aims: str = ""

    def __post_init__(self) -> None:
        problems = [*_check_experiment(self.experiment), *_check_methods(self.methods)]
        if not isinstance(self.replicates, Integral) or not 0 < self.replicates <= MOST_REPLICATES:
            problems.append(f"replicates must be a whole number from 1 to {MOST_REPLICATES:,}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            problems.append("seed must be a whole number, 0 or more.")
        if not 0 < self.level < 1:
            problems.append("level must lie between 0 and 1, as in level=0.95.")
        if self.time_limit is not None and not 0 < self.time_limit < 1e7:
            problems.append("time_limit must be a positive number of seconds, under 1e7.")
        if not all(target > 0 for target in (self.target_mcse or {}).values()):
            problems.append("Each target_mcse must be positive.")
        refuse(problems)

    @property
    def keys(self) -> list[str]:
        """The columns that identify an estimand."""
        return list(self.experiment.keys)

    @property
    def axis(self) -> str | None:
        """The key along which curves run, if any."""
        return getattr(self.experiment, "axis", None)


def _check_experiment(experiment: Experiment) -> list[str]:
    if isinstance(experiment, type):
        raise InputError(f"The experiment is a class. Pass an instance: {experiment.__name__}().")
    missing = [name for name in ("keys", "prepare", "draw") if not hasattr(experiment, name)]
    if isinstance(experiment, Mapping) or experiment is None:
        return ["The experiment needs a _target_ that names its class."]
    if missing:
        return [f"The experiment has no {' or '.join(missing)}; it needs keys, prepare and draw."]
    keys, axis = experiment.keys, getattr(experiment, "axis", None)
    if not isinstance(keys, list | tuple) or not all(isinstance(key, str) for key in keys):
        return ["The experiment's keys must be a list of column names, such as ['term']."]
    problems = [f"'{key}' cannot be a key column. Rename it." for key in keys if key in RESERVED]
    if axis is not None and axis not in keys:
        problems.append(f"The experiment's axis '{axis}' is not one of its keys.")
    return problems


def _check_methods(methods: Mapping[str, Method]) -> list[str]:
    if not isinstance(methods, Mapping) or not methods:
        return ["A study needs at least one named method."]
    problems = []
    for name, method in methods.items():
        if name == DRAW or not isinstance(name, str) or not name.strip():
            problems.append(f"{name!r} cannot name a method. Choose another name.")
        if isinstance(method, type):
            problems.append(f"Method '{name}' is a class. Pass an instance: {method.__name__}().")
        elif not callable(method):
            problems.append(
                f"Method '{name}' cannot be called. Its _target_ must name a function of "
                "(data, rng), or a class with __call__(self, data, rng)."
            )
    return problems
