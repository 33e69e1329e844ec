"""What `plan` returns."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from simstudy.planning.targets import Power, Theory, Width


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A sample size, and the evidence for it.

    Attributes
    ----------
    n, formula_n
        The size to use, and the size that the influence-function variance alone gives.
    binding_landmark
        Where the band is widest, or the pointwise test weakest. For the whole-curve test, the
        landmark with the clearest difference, which carries it.
    confirmed
        Whether a simulation at ``n`` cleared the target by two Monte Carlo SEs.
    landmarks
        By landmark at ``n``: the expected counts, the true value, its standard error, the size
        that the formula gives for that landmark, and the simulated width or pointwise power.
    rounds
        Each simulated size with what it achieved. ``incomplete`` is the share of cohorts that
        lacked a result at some landmark.
    """

    n: int
    formula_n: int
    binding_landmark: float
    confirmed: bool
    metric: str
    model: str
    horizon: float
    target: Width | Power
    theory: Theory
    landmarks: pd.DataFrame
    rounds: pd.DataFrame
    note: str = ""

    @property
    def summary(self) -> pd.DataFrame:
        """The plan as one row."""
        row = {
            "n": self.n,
            "formula_n": self.formula_n,
            "binding_landmark": self.binding_landmark,
            "metric": self.metric,
            "model": self.model,
            "horizon": self.horizon,
            "measure": self.target.measure,
            "target": self.target.value,
            **self._confirmation,
            "confirmed": self.confirmed,
            "note": self.note,
        }
        return pd.DataFrame([row])

    @property
    def sentences(self) -> list[str]:
        lines = [
            f"n = {self.n:,} subjects give {self.target}, for {self.metric} of {self.model}.",
            f"The binding landmark is {self.binding_landmark:g}. "
            f"The large-sample formula alone gives n = {self.formula_n:,}.",
        ]
        if self.confirmed:
            found = self._confirmation
            lines.append(
                f"In {found['replicates']:,.0f} simulated cohorts of that size, the "
                f"{self.target.measure} was {found['achieved']:.4g} "
                f"(Monte Carlo SE {found['mcse']:.2g})."
            )
        elif self.rounds.empty:
            lines.append("The size was not checked by simulation.")
        else:
            lines.append("NOT CONFIRMED: no simulated size met the target, so this is a guess.")
        return lines + [self.note] * bool(self.note)

    @property
    def _confirmation(self) -> dict[str, float]:
        names = ["achieved", "mcse", "replicates"]
        if not self.confirmed:
            return dict.fromkeys(names, float("nan"))
        row = self.rounds[self.rounds["met"] & (self.rounds["n"] == self.n)].iloc[-1]
        return {name: row[name] for name in names}

    def __repr__(self) -> str:
        table = self.landmarks.to_string(index=False, float_format="{:.4g}".format)
        return "\n".join([*self.sentences, table])

    def _repr_html_(self) -> str:
        table = self.landmarks.to_html(index=False, float_format="{:.4g}".format)
        return f"<p>{escape(' '.join(self.sentences))}</p>{table}"
