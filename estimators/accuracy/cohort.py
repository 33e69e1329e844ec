"""Outcomes and predicted risks, checked and put in order of time once for every landmark."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel
from estimators.errors import InputError, listing, refuse

MARGINAL = "marginal"
MAX_MODELS = 50
MAX_WINDOWS = 1000


class RowNames(Protocol):
    """What a message calls the row at a position. Any list or array will do."""

    def __getitem__(self, position: int, /) -> object: ...


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subjects by increasing time, events before censorings, so that each risk set is a tail.

    Attributes
    ----------
    order
        The input row of each subject.
    censored, of_cause
        Who was censored, and who had the event of interest. The rest had a competing event.
    risks
        For each model, landmarks x horizons x subjects.
    first
        The first subject at risk at each landmark.
    """

    order: Ints
    time: Floats
    censored: Bools
    of_cause: Bools
    risks: dict[str, Floats]
    landmarks: Floats
    horizons: Floats
    first: Ints
    input_rows: int

    def arrange(self, values: ArrayLike, name: str) -> np.ndarray:
        """Put values that came in the input's row order into the cohort's order."""
        array = np.asarray(values)
        if array.shape[:1] != (self.input_rows,):
            raise InputError(
                f"{name} has shape {array.shape}; it needs a row for each of the "
                f"{self.input_rows:,} subjects."
            )
        return np.take(array, self.order, axis=0)

    def subset(self, members: Bools) -> "Cohort":
        """The cohort of some of the subjects, marked in the cohort's order."""
        time = self.time[members]
        return Cohort(
            order=self.order[members],
            time=time,
            censored=self.censored[members],
            of_cause=self.of_cause[members],
            risks={model: risk.compress(members, axis=2) for model, risk in self.risks.items()},
            landmarks=self.landmarks,
            horizons=self.horizons,
            first=np.searchsorted(time, self.landmarks, side="right"),
            input_rows=self.input_rows,
        )


@lru_cache(maxsize=4096)
def window_end(landmark: float, horizon: float) -> float:
    """s + t as the user means it: 0.1 + 0.7 reaches 0.8, and 5/12 + 1 reaches 17/12."""

    def meant(number: float) -> Fraction:
        simple = Fraction(number).limit_denominator(100_000)
        return simple if float(simple) == number else Fraction(repr(number))

    landmark, horizon = float(landmark), float(horizon)
    return max(landmark + horizon, float(meant(landmark) + meant(horizon)))


def build_cohort(
    time: ArrayLike,
    event: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    landmarks: ArrayLike,
    horizon: ArrayLike,
    cause: int | None,
    row_names: RowNames | None = None,
) -> Cohort:
    """Check the input, naming all its problems at once, and sort it.

    Messages name rows by `row_names`, or else by their position, counted from 1.
    """
    times, codes = as_numbers(time, "time"), as_numbers(event, "event")
    starts = np.atleast_1d(as_numbers(landmarks, "landmarks"))
    horizons = np.atleast_1d(as_numbers(horizon, "horizon"))
    refuse(_design_problems(times, codes, predictions, starts, horizons))
    shape = (times.size, starts.size, horizons.size)
    given = {str(model): _shaped(risk, model, shape) for model, risk in predictions.items()}

    # The bits of a time that is not negative sort as it does, and the sign bit is spare.
    order = np.argsort((times.view(np.uint64) << np.uint64(1)) | (codes == 0))
    sorted_times, sorted_codes = times[order], codes[order]
    first = np.searchsorted(sorted_times, starts, side="right")
    risks = {model: np.empty((*shape[1:], shape[0])) for model in given}
    names = range(1, times.size + 1) if row_names is None else row_names
    problems = outcome_problems(times, codes, cause, names)
    for model, risk in given.items():
        if _gather(risk, order, first, risks[model]) or problems:
            problems += risk_problems(model, risk, times, starts, names)
    refuse(problems)
    return Cohort(
        order=order,
        time=sorted_times,
        censored=sorted_codes == 0,
        of_cause=sorted_codes == (cause or 1),
        risks=risks,
        landmarks=starts.copy(),
        horizons=horizons.copy(),
        first=first,
        input_rows=times.size,
    )


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """The values as the one kind of array that the compiled loops take."""
    try:
        return np.require(values, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None


def _design_problems(
    times: Floats, codes: Floats, predictions: object, landmarks: Floats, horizons: Floats
) -> list[str]:
    problems = []
    if times.ndim != 1 or times.shape != codes.shape or not times.size:
        problems.append(
            "time and event must each hold one value per subject, but have shapes "
            f"{times.shape} and {codes.shape}."
        )
    if not isinstance(predictions, Mapping) or not predictions:
        problems.append('predictions must map model names to risks, such as {"mine": risks}.')
    elif len(predictions) > MAX_MODELS:
        problems.append(f"{len(predictions)} models were given; the limit is {MAX_MODELS}.")
    for name, values in [("landmarks", landmarks), ("horizon", horizons)]:
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            problems.append(f"{name} must be one or more finite numbers.")
        elif len(set(values.tolist())) < values.size:
            problems.append(f"{name} repeats a value: {listing(values, 20)}.")
    if (landmarks < 0).any():
        problems.append("landmarks cannot be negative.")
    if (horizons <= 0).any():
        problems.append("horizon must be positive: it is the window's length after the landmark.")
    if (windows := landmarks.size * horizons.size) > MAX_WINDOWS:
        problems.append(f"{windows:,} windows were asked for; the limit is {MAX_WINDOWS:,}.")
    return problems


def _shaped(values: ArrayLike, model: str, shape: tuple[int, int, int]) -> Floats:
    risk = as_numbers(values, f"The risks of '{model}'")
    if risk.shape + (1,) * (3 - risk.ndim) != shape:
        axes = 3 if shape[2] > 1 else 2
        layout = " x ".join(["subjects", "landmarks", "horizons"][:axes])
        raise InputError(
            f"The risks of '{model}' have shape {risk.shape}, but {layout} is {shape[:axes]}."
        )
    return risk.reshape(shape)


def _rows(wrong: Bools, names: RowNames) -> str:
    positions = np.flatnonzero(wrong)
    shown = listing(names[position] for position in positions[:5].tolist())
    more = f" and {positions.size - 5:,} more" if positions.size > 5 else ""
    return f"row{'s' * (positions.size > 1)} {shown}{more}"


def outcome_problems(times: Floats, codes: Floats, cause: int | None, names: RowNames) -> list[str]:
    """What is wrong with the times and event codes."""
    problems = []
    known_code = np.isfinite(codes) & (codes >= 0) & (codes == np.floor(codes))
    for wrong, text in [
        (~np.isfinite(times), "time is missing or infinite"),
        (times < 0, "time is negative"),
        (~known_code, "event is not 0 (censored) or a cause 1, 2, ..."),
    ]:
        if wrong.any():
            problems.append(f"{text} in {_rows(wrong, names)}.")
    if cause is None and (codes[known_code] > 1).any():
        problems.append(
            f"event has the codes {listing(f'{code:g}' for code in np.unique(codes[known_code]))}. "
            "If these are competing risks (0 censored), name the event of interest, as in "
            "cause=1. If this is R's coding (1 censored, 2 event), subtract 1."
        )
    elif cause is not None and (cause < 1 or (cause > 1 and not (codes == cause).any())):
        causes = listing(f"{code:g}" for code in np.unique(codes[codes > 0]))
        problems.append(f"cause={cause} is not one of the causes in event: {causes or 'none'}.")
    return problems


def risk_problems(
    model: str, risk: Floats, times: Floats, landmarks: Floats, names: RowNames
) -> list[str]:
    """What is wrong with one model's risks, subjects x landmarks x horizons."""
    at_risk = (times[:, None] > landmarks)[:, :, None]
    problems = []
    for wrong, text in [
        (at_risk & np.isnan(risk), "is missing for subjects at risk (time > landmark)"),
        (at_risk & ((risk < 0) | (risk > 1)), "is outside 0 to 1 (give risks, not percentages)"),
    ]:
        for k in np.flatnonzero(wrong.any(axis=(0, 2))):
            rows = _rows(np.asarray(wrong[:, k].any(axis=1)), names)
            problems.append(f"{model}@{landmarks[k]:g} {text} in {rows}.")
    return problems


@kernel
def _gather(risk: Floats, order: Ints, first: Ints, out: Floats) -> int:
    """Sort and transpose the risks. Count those of subjects at risk that are no probability."""
    wrong = 0
    for start in range(0, order.size, 128):  # a block of input rows stays in the cache
        for k in range(risk.shape[1]):
            for h in range(risk.shape[2]):
                for i in range(max(start, first[k]), min(start + 128, order.size)):
                    value = risk[order[i], k, h]
                    out[k, h, i] = value
                    wrong += not 0 <= value <= 1
    return wrong
