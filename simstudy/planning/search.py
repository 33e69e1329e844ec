"""Correct a sample size by simulating the planned analysis until it meets its target."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.errors import InputError
from simstudy.experiments.accuracy.data import AccuracyData
from simstudy.experiments.accuracy.experiment import AccuracyExperiment
from simstudy.experiments.accuracy.methods import Scores
from simstudy.planning.targets import Check, Power, Theory, Width
from simstudy.report.terminal import print_note
from simstudy.run import run_study

MAX_SIZE = 1_000_000
MAX_SIMULATED = 100_000_000
"""Subjects times replicates in one round."""
MOST_INCOMPLETE = 0.01
"""The share of cohorts that may lack a result at some landmark."""
MOST_ROUNDS = 7
CLOSE_ENOUGH = 0.88
"""A size that meets the target is accepted unless one this much smaller should meet it too."""


@dataclass(frozen=True, eq=False)
class _Cohorts:
    """The experiment's cohorts, for one curve whose truth is already known."""

    experiment: AccuracyExperiment
    truth: pd.DataFrame
    keys: tuple[str, ...] = ("landmark",)
    axis: str = "landmark"

    def prepare(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.truth

    def draw(self, rng: np.random.Generator) -> AccuracyData:
        return self.experiment.draw(rng)


@dataclass(frozen=True)
class Curve:
    """A method's results for one curve."""

    method: Scores
    metric: str
    model: str
    columns: tuple[str, ...]
    landmarks: tuple[float, ...]

    def __call__(self, data: AccuracyData, rng: np.random.Generator) -> dict[str, Any]:
        scores = self.method.score(data, rng).columns
        rows = (scores["metric"] == self.metric) & (scores["model"] == self.model)
        rows &= np.isin(scores["landmark"], self.landmarks)
        return {name: scores[name][rows] for name in ("landmark", "estimate", *self.columns)}


@dataclass(frozen=True, eq=False)
class Search:
    """Rounds of simulation, each with new random numbers and at a corrected size."""

    experiment: AccuracyExperiment
    curve: Curve
    target: Width | Power
    theory: Theory
    replicates: int
    seed: int
    n_jobs: int
    progress: bool

    def run(self, n: int, floor: int) -> tuple[int, Check | None, pd.DataFrame]:
        """The smallest size that passed (else the best guess), its check, and every round."""
        rounds = []
        passed: dict[int, Check] = {}
        for number in range(1, MOST_ROUNDS + 1) if self.replicates else ():
            check, incomplete = self._judge(self._simulate(n, self.seed * 1000 + number))
            met = check.factor <= 1
            rounds.append((n, check.achieved, check.mcse, self.replicates, incomplete, met))
            if self.progress:
                print_note(f"Simulated n = {n:,}: {self.target.measure} {check.achieved:.4g}.")
            if met:
                passed[n] = check
                if check.factor >= CLOSE_ENOUGH:
                    break
            n = max(math.ceil(n * np.clip(check.factor * self.target.headroom, 0.4, 4)), floor)
            if n >= min(passed, default=math.inf):
                break
        n = min(passed, default=n)
        columns = ["n", "achieved", "mcse", "replicates", "incomplete", "met"]
        return n, passed.get(n), pd.DataFrame(rounds, columns=columns)

    def _simulate(self, n: int, seed: int) -> list[Floats]:
        """Replicates x landmarks for each of the curve's columns; NaN where a replicate failed."""
        replicates, curve = self.replicates, self.curve
        if n * replicates > MAX_SIMULATED:
            raise InputError(
                f"The target needs about {n:,} subjects, too many to simulate {replicates:,} "
                f"times. Give replicates={max(MAX_SIMULATED // (2 * n), 50)}, or replicates=0 "
                "for the formula alone."
            )
        truth = pd.DataFrame({"landmark": curve.landmarks, "truth": self.theory.truth})
        run = run_study(
            _Cohorts(replace(self.experiment, n=n), truth),
            {"planned": curve},
            replicates=replicates,
            seed=seed,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        table = run.replicates.reindex(columns=["replicate", "landmark", *curve.columns])
        every = pd.MultiIndex.from_product([range(1, replicates + 1), curve.landmarks])
        table = table.set_index(["replicate", "landmark"]).reindex(every)
        return [table[name].to_numpy(float).reshape(replicates, -1) for name in curve.columns]

    def _judge(self, results: list[Floats]) -> tuple[Check, float]:
        """The check, and the share of cohorts with a missing result, which must be small too."""
        complete = ~np.isnan(results[0]).any(axis=1)
        incomplete = float(1 - complete.mean())
        if isinstance(self.target, Power):  # a missing test counts as finding nothing
            check = self.target.check(self.theory, results)
        elif complete.sum() > 1:
            check = self.target.check(self.theory, [result[complete] for result in results])
        else:
            check = Check(math.nan, math.nan, 2.0, np.full(len(self.theory.sd), np.nan))
        if incomplete > MOST_INCOMPLETE:
            check = replace(check, factor=max(check.factor, 1.25))
        return check, incomplete
