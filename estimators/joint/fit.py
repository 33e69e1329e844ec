"""Maximum likelihood for the joint model, from tables and formulas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.columns import Table
from estimators.cox.tables import normal_quantile
from estimators.errors import InputError, suggestion
from estimators.formulas import split_formula
from estimators.joint.baselines import BASELINES
from estimators.joint.coding import Coding, learn_coding, split_marker
from estimators.joint.cubics import checked_knots
from estimators.joint.layout import Layout, Uncertainty
from estimators.joint.model import JointModel
from estimators.joint.optimum import Optimum, joint_optimum, marker_optimum
from estimators.joint.result import JointFit, coefficient_tables
from estimators.joint.sample import Sample, standardise
from estimators.joint.tables import FollowUp, read_follow_up

ASSOCIATIONS = ("value", "slope")
MAX_KNOTS = 30
# The fewest events for each parameter of the hazard: to fit at all, and to fit without a note.
FEWEST_EVENTS = 2
FEW_EVENTS = 5


def fit_joint_model(
    subjects: Table,
    visits: Table,
    marker: str,
    hazard: str = "1",
    *,
    association: str | Sequence[str] = ASSOCIATIONS,
    baseline: str = "weibull",
    knots: Sequence[float] | None = None,
    random: str = "time",
    competing: bool = False,
    level: float = 0.95,
) -> JointFit:
    """Fit a linear mixed marker and a proportional hazard that share their random effects.

    The hazard is h0(t) exp(gamma'w + alpha_value m(t) + alpha_slope m'(t)), where m is the
    error-free marker. Censoring and visit times may depend on what was observed before them.
    Check ``converged`` or ``status`` on the result before using it.

    Parameters
    ----------
    subjects
        One row per subject: ``id``, ``time``, ``event`` (0 or 1) and the covariates.
    visits
        One row per visit: ``id``, ``time`` and the marker. Visits that lack the marker are skipped.
    marker
        Such as ``"log_bili ~ age + time"`` or ``"log(bili) ~ sex * ns(time, df=3)"``.
    hazard
        The covariates w, such as ``"age + drug"``.
    association
        ``"value"``, ``"slope"`` or both.
    baseline, knots
        ``exponential``, ``weibull``, ``gompertz``, ``piecewise`` or ``spline``. The last two have
        knots, by default at quantiles of the event times.
    random
        The functions of time that get a random effect beside the intercept: ``"1"`` for none,
        ``"time"``, or two, such as ``"ns(time, df=2)"``.
    competing
        Whether event codes 1, 2, ... are competing causes. Each gets a hazard of the same form,
        with its own coefficients; those of cause 2 end in ``_cause2``.
    """
    kinds = checked_association(association)
    if baseline not in BASELINES:
        raise InputError(
            f"There is no baseline '{baseline}'. {suggestion(str(baseline), BASELINES)}"
        )
    data = _Data.read(subjects, visits, marker, hazard, random, level, competing)
    n_causes = int(data.follow_up.event.max(initial=1))
    rarest = min(data.event_times(n_causes), key=len)
    layout = replace(
        data.layout,
        baseline=baseline,
        knots=_knots(baseline, knots, rarest),
        association=kinds,
        n_causes=n_causes,
    )
    return data.fit(layout)


def refit(
    model: JointModel,
    subjects: Table,
    visits: Table,
    *,
    association: str | Sequence[str] = ASSOCIATIONS,
    level: float = 0.95,
) -> JointFit:
    """Fit a model of the same form as `model`: its terms, knots and causes, but not its values."""
    layout = Layout.of(model.marker, model.hazards, checked_association(association))
    follow_up = read_follow_up(subjects, visits, model.marker.name, competing=model.n_causes > 1)
    if follow_up.event.max(initial=0) > model.n_causes:
        raise InputError(f"subjects has event codes beyond the model's {model.n_causes} causes.")
    n = follow_up.time.size
    in_marker, in_hazard = model.term_columns(subjects, n)
    marker_rows = _rows(map(in_marker, layout.marker_terms), n)
    hazard_rows = _rows(map(in_hazard, layout.hazard_terms), n)
    return _Data(follow_up, model.coding, layout, marker_rows, hazard_rows, level).fit(layout)


def fit_mixed_model(
    subjects: Table, visits: Table, marker: str, *, random: str = "time", level: float = 0.95
) -> JointFit:
    """Fit the marker's linear mixed model alone, by maximum likelihood (not REML).

    The arguments are those of `fit_joint_model`. ``model.predict_marker`` gives the best linear
    unbiased predictions; the model's hazard is only the cohort's crude event rate.
    """
    data = _Data.read(subjects, visits, marker, "1", random, level, competing=True)
    sample, to_user, shift = data.standardised(data.layout)
    optimum = marker_optimum(data.layout, sample)
    shift[-1] = np.log(max(np.count_nonzero(sample.event), 0.5) / sample.time.sum())
    fit = data.result(data.layout, optimum, to_user[:, :-1], shift, [])
    return replace(
        fit,
        model=replace(fit.model, uncertainty=None),
        coefficients=fit.coefficients.iloc[:-1],
        covariance=fit.covariance.iloc[:-1, :-1],
    )


@dataclass(frozen=True, eq=False)
class _Data:
    """The checked and coded tables, with the layout that their terms give."""

    follow_up: FollowUp
    coding: Coding | None
    layout: Layout
    in_marker: Floats
    in_hazard: Floats
    level: float

    def __post_init__(self) -> None:
        normal_quantile(self.level)  # refuses a wrong level before the fit, not after

    @classmethod
    def read(
        cls,
        subjects: Table,
        visits: Table,
        marker: str,
        hazard: str,
        random: str,
        level: float,
        competing: bool,
    ) -> "_Data":
        response, terms = split_marker(marker)
        follow_up = read_follow_up(subjects, visits, response, competing=competing)
        coding, basis, n_random = learn_coding(
            subjects,
            follow_up.history,
            terms,
            right_side(hazard, "hazard"),
            right_side(random, "random"),
        )
        n = follow_up.time.size
        in_marker = coding.marker_columns(subjects, n, basis)
        in_hazard = coding.hazard_columns(subjects)
        layout = Layout(response, tuple(in_marker), basis, n_random, hazard_terms=tuple(in_hazard))
        rows = _rows(in_marker.values(), n), _rows(in_hazard.values(), n)
        return cls(follow_up, coding, layout, *rows, level)

    def event_times(self, n_causes: int) -> list[Floats]:
        time, event = self.follow_up.time, self.follow_up.event
        return [time[event == cause] for cause in range(1, n_causes + 1)]

    def fit(self, layout: Layout) -> JointFit:
        notes = _check_events(layout, self.event_times(layout.n_causes))
        sample, to_user, shift = self.standardised(layout)
        return self.result(layout, joint_optimum(layout, sample, to_user), to_user, shift, notes)

    def standardised(self, layout: Layout) -> tuple[Sample, Floats, Floats]:
        return standardise(layout, self.follow_up, self.in_marker, self.in_hazard)

    def result(
        self, layout: Layout, optimum: Optimum, to_user: Floats, shift: Floats, notes: list[str]
    ) -> JointFit:
        # A column of U can change sign freely; a model's has a positive diagonal.
        signs = np.where(np.diag(layout.root(optimum.point.theta)) < 0, -1.0, 1.0)
        to_user = to_user.copy()
        to_user[layout.blocks["root"]] *= signs[layout.triangle[1], None]
        vector = to_user @ optimum.point.theta + shift
        covariance = uncertainty = None
        if optimum.status == "converged":
            covariance = to_user @ optimum.point.covariance @ to_user.T
            uncertainty = Uncertainty(layout.association, covariance)
        try:
            marker, (hazard, *competing) = layout.parts(vector)
        except InputError as error:
            raise InputError(f"The fit left the range of the model. {error}") from None
        coefficients, reported = coefficient_tables(layout, vector, covariance, self.level)
        variances = coefficients.loc[[f"D_{j}{j}" for j in range(layout.n_random)]]
        for term in variances.index[variances["lower"] == 0]:
            notes = [*notes, f"The variance {term} may be 0, so its limits are only rough."]
        if skipped := self.follow_up.skipped:
            notes = [*notes, f"{skipped:,} visits lack the marker and were skipped."]
        return JointFit(
            model=JointModel(marker, hazard, tuple(competing), self.coding, uncertainty),
            coefficients=coefficients,
            covariance=reported,
            loglik=optimum.point.loglik,
            status=optimum.status,
            message=optimum.message,
            n_subjects=self.follow_up.time.size,
            n_events=int(np.count_nonzero(self.follow_up.event)),
            n_visits=self.follow_up.history.time.size,
            notes=tuple(notes),
        )


def _rows(columns: Iterable[Floats], n: int) -> Floats:
    return np.reshape(list(columns), (-1, n))


def right_side(formula: str, name: str) -> str:
    """The terms of a formula that has no response. A leading ``~`` is allowed."""
    response, terms = split_formula(formula) if isinstance(formula, str) else ("", "")
    if response is not None or "|" in terms.partition("(")[0]:
        raise InputError(
            f"{name} takes only terms, such as 'time' or 'age + sex', not {formula!r}."
        )
    return terms


def checked_association(association: str | Sequence[str]) -> tuple[str, ...]:
    """The kinds of association, in their standard order."""
    asked = [association] if isinstance(association, str) else list(association or ())
    if not asked or not set(asked) <= set(ASSOCIATIONS):
        raise InputError(f"association must be value, slope or both, not {association!r}.")
    return tuple(kind for kind in ASSOCIATIONS if kind in asked)


def _knots(baseline: str, given: Sequence[float] | None, event_times: Floats) -> tuple[float, ...]:
    """The baseline's knots, checked, or else placed so that events are shared evenly."""
    spline = baseline == "spline"
    if not spline and baseline != "piecewise":
        if given is not None:
            raise InputError(f"knots apply to a piecewise or spline baseline, not to {baseline}.")
        return ()
    if event_times.size == 0:
        raise InputError("Too few events: there are none.")
    if given is None:
        count = int(np.clip(event_times.size // 15, 3, 5))
        shares = np.linspace(0.05, 0.95, count) if spline else np.arange(1, count) / count
        chosen = np.unique(np.quantile(event_times, shares))
        given = (chosen if spline else chosen[chosen < event_times.max()]).tolist()
    knots = checked_knots(given, at_least=2 if spline else 0, from_zero=spline)
    if len(knots) > MAX_KNOTS:
        raise InputError(f"A baseline may have up to {MAX_KNOTS} knots, not {len(knots)}.")
    return knots


def _check_events(layout: Layout, event_times: list[Floats]) -> list[str]:
    """Refuse a cause with too few events, overall or between two knots. Returns any notes."""
    notes, knots = [], layout.knots
    parameters = layout.blocks["alpha"].stop - layout.blocks["baseline"].start
    for cause, times in enumerate(event_times, start=1):
        events = f"events of cause {cause}" if layout.n_causes > 1 else "events"
        few = f"{times.size} {events} for {parameters} parameters of the hazard"
        if times.size < FEWEST_EVENTS * parameters:
            raise InputError(f"Too few events: {few}. Use fewer terms, or a larger cohort.")
        if times.size < FEW_EVENTS * parameters:
            notes.append(f"Only {few}: expect bias.")
        counts = np.bincount(np.searchsorted(knots, times), minlength=len(knots) + 1)
        for piece in range(1, len(knots)) if layout.baseline == "spline" else range(counts.size):
            if counts[piece] == 0:
                start, end = (0, *knots, np.inf)[piece : piece + 2]
                raise InputError(f"No {events} lie between {start:g} and {end:g}. Move a knot.")
    return notes
