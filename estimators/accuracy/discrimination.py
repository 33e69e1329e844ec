"""How well risks separate cases from controls: the AUC and net benefit."""

import numpy as np

from estimators.accuracy.window import Window
from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel
from estimators.inference.estimate import Estimate


def area_under_curve(window: Window, risk: Floats) -> Estimate:
    """The chance that a case has a higher risk than a control, ties counting one half.

    Controls are the survivors past the window and those with a competing event in it.
    """
    window.check_both_outcomes()
    subjects = window.subjects
    ranked = subjects.known.take(np.argsort(risk.take(subjects.known)))
    terms = np.zeros(subjects.size)
    area = _fill_placements(ranked, risk, subjects.case, window.weights.values, terms)
    return Estimate(area, window.weights.differentiate(terms))


def net_benefit(window: Window, risk: Floats, threshold: float) -> Estimate:
    """True positives minus false positives times the threshold's odds, per subject at risk."""
    gain = (window.subjects.case - threshold) / (1 - threshold)
    return window.mean(np.where(risk >= threshold, gain, 0))


@kernel
def _fill_placements(
    ranked: Ints, risk: Floats, case: Bools, weight: Floats, terms: Floats
) -> float:
    """Return the AUC, and fill in its derivative in the log of each subject's weight."""
    cases = controls = pairs = 0.0  # the weight so far, of those with a lower risk
    start = 0
    while start < ranked.size:
        stop, tied_cases, tied_controls = start, 0.0, 0.0
        while stop < ranked.size and risk[ranked[stop]] == risk[ranked[start]]:
            i = ranked[stop]
            tied_cases += weight[i] * case[i]
            tied_controls += weight[i] * (1 - case[i])
            stop += 1
        lower_cases, lower_controls = cases + tied_cases / 2, controls + tied_controls / 2
        for position in range(start, stop):
            i = ranked[position]
            terms[i] = lower_controls if case[i] else lower_cases
        pairs += tied_cases * lower_controls
        cases += tied_cases
        controls += tied_controls
        start = stop
    area = pairs / (cases * controls)
    for i in range(terms.size):
        won = terms[i] - area * controls if case[i] else (1 - area) * cases - terms[i]
        terms[i] = weight[i] * won / (cases * controls)
    return min(area, 1.0)
