"""How well risks separate cases from controls: the AUC and net benefit."""

import numpy as np

from estimators.accuracy.window import Window
from estimators.arrays import Bools, Floats
from estimators.compiled import kernel
from estimators.inference.estimate import Estimate


def area_under_curve(window: Window, risk: Floats) -> Estimate:
    """The chance that a case has a higher risk than a control, ties counting one half.

    Controls are the survivors past the window and those with a competing event in it.
    """
    window.check_both_outcomes()
    subjects = window.subjects
    known_risk = risk.take(subjects.known)
    order = np.argsort(known_risk)
    ranked = subjects.known.take(order)
    # Gathering first lets the processor overlap the cache misses, which the loop's branches do not.
    by_risk = known_risk.take(order), subjects.case.take(ranked), window.weights.values.take(ranked)
    terms = np.zeros(subjects.size)
    area, terms[ranked] = _placements(*by_risk)
    return Estimate(area, window.weights.differentiate(terms))


def net_benefit(window: Window, risk: Floats, threshold: float) -> Estimate:
    """True positives minus false positives times the threshold's odds, per subject at risk."""
    gain = (window.subjects.case - threshold) / (1 - threshold)
    return window.mean(np.where(risk >= threshold, gain, 0))


@kernel
def _placements(risk: Floats, case: Bools, weight: Floats) -> tuple[float, Floats]:
    """From subjects by increasing risk: the AUC, and its derivative in each one's log weight."""
    terms = np.empty(risk.size)
    cases = controls = pairs = 0.0  # the weight so far, of those with a lower risk
    start = 0
    while start < risk.size:
        stop, tied_cases, tied_controls = start, 0.0, 0.0
        while stop < risk.size and risk[stop] == risk[start]:
            tied_cases += weight[stop] * case[stop]
            tied_controls += weight[stop] * (1 - case[stop])
            stop += 1
        lower_cases, lower_controls = cases + tied_cases / 2, controls + tied_controls / 2
        for i in range(start, stop):
            terms[i] = lower_controls if case[i] else lower_cases
        pairs += tied_cases * lower_controls
        cases += tied_cases
        controls += tied_controls
        start = stop
    area = pairs / (cases * controls)
    for i in range(terms.size):
        won = terms[i] - area * controls if case[i] else (1 - area) * cases - terms[i]
        terms[i] = weight[i] * won / (cases * controls)
    return min(area, 1.0), terms
