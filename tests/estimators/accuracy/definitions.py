"""Every metric from its definition, with case weights in which it can be differentiated.

The landmark is 0. Nothing here is shared with the package.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import root
from scipy.special import expit, logit


def product_limit(time, event, end, case_weight, strata):
    weight = np.zeros(time.size)
    for i in np.flatnonzero((event > 0) | (time > end)):
        same = case_weight * (strata == strata[i])
        survival = 1.0
        for u in np.unique(time[(event == 0) & (time < time[i]) & (time <= end)]):
            censored = same @ ((time == u) & (event == 0))
            survival *= 1 - censored / (censored + same @ (time > u))
        weight[i] = 1 / survival
    return weight


def cox(time, failed, x, case_weight):
    """Efron's fit with one covariate: event times, and each subject's hazard at each."""
    times = np.unique(time[failed])

    def steps(beta):
        risk = case_weight * np.exp(beta * x)
        for u in times:
            tied = failed & (time == u)
            present = (time >= u) - np.arange(tied.sum())[:, None] / tied.sum() * tied
            totals = present @ risk
            yield case_weight[tied].mean(), totals, present @ (risk * x) / totals

    def score(beta):
        return case_weight @ (failed * x) - sum(w * means.sum() for w, _, means in steps(beta))

    beta = root(score, 0.0, tol=1e-13).x[0]
    baseline = [w * (1 / totals).sum() for w, totals, _ in steps(beta)]
    return times, np.outer(np.exp(beta * x), baseline)


def cox_weight_process(time, event, x, case_weight):
    """W(u): the weight after the censorings up to u, frozen at an event, 0 once censored."""
    leaving = time - 1e-3 * (event > 0)
    times, hazard = cox(leaving, event == 0, x, case_weight)

    def weight(u):
        exposed = times <= np.minimum(leaving, u)[:, None]
        return np.exp((hazard * exposed).sum(axis=1)) * ~((event == 0) & (time <= u))

    return weight


def pseudo_outcome(time, event, end, x, z, case_weight):
    weight = cox_weight_process(time, event, x, case_weight)
    hazards = []
    for cause in (1, 2):
        times, hazard = cox(time, (event == cause) & (time <= end), z, case_weight)
        hazards.append(dict(zip(times, hazard.T, strict=True)))
    pseudo, later = weight(end) * (event == 1) * (time <= end), 0.0
    for u in sorted({*hazards[0], *hazards[1]}, reverse=True):
        own = hazards[0].get(u, 0)
        total = own + hazards[1].get(u, 0)
        now = (1 - np.exp(-total)) * own / total + np.exp(-total) * later
        pseudo, later = pseudo + weight(u - 1e-6) * (later - now), now
    return pseudo + later


def logistic(design, outcome, weight, offset=0):
    def score(beta):
        return design.T @ (weight * (outcome - expit(design @ beta + offset)))

    return root(score, np.zeros(design.shape[1]), tol=1e-13).x


def natural_spline(values):
    knots = np.unique(np.quantile(values, [0.05, 0.35, 0.65, 0.95], method="inverted_cdf"))
    spline = CubicSpline(knots, np.eye(knots.size), bc_type="natural")
    inside = np.clip(values, knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (values - inside)[:, None]


def metrics(case, risk, weight, case_weight, pseudo=None):
    share = case_weight / case_weight.sum()
    known = share * weight
    if pseudo is None:
        event_risk, error = known @ case / known.sum(), known @ (case - risk) ** 2
        null = known @ (case - event_risk) ** 2
    else:
        event_risk, error = share @ pseudo, share @ (pseudo * (1 - 2 * risk) + risk**2)
        null = event_risk * (1 - event_risk)
    pairs = np.outer(known * case, known * ~case)
    wins = (risk[:, None] > risk) + 0.5 * (risk[:, None] == risk)
    odds, ones = logit(risk), np.ones((risk.size, 1))
    basis = natural_spline(odds)
    gap = expit(basis @ logistic(basis, case, known)) - risk
    variance = share @ (risk - share @ risk) ** 2
    difference = np.average(risk, weights=known * case) - np.average(risk, weights=known * ~case)
    return {
        "event_risk": event_risk,
        "pe0": null,
        "pe": error,
        "r2": 1 - error / null,
        "auc": (pairs * wins).sum() / pairs.sum(),
        "oe": event_risk / (share @ risk),
        "calibration_intercept": logistic(ones, case, known, odds)[0],
        "calibration_slope": logistic(np.column_stack([ones, odds]), case, known)[1],
        "ici": share @ np.abs(gap),
        "e50": np.sort(np.abs(gap))[int(np.ceil(0.5 * gap.size)) - 1],
        "e90": np.sort(np.abs(gap))[int(np.ceil(0.9 * gap.size)) - 1],
        "pe_weak_calibration": share @ gap**2,
        "pe_weak_discrimination": error - share @ gap**2,
        "r2_variation": variance / null,
        "r2_correlation": difference**2 * null / variance,
        "r2_risk_difference": difference,
        "net_benefit_0.3": known @ ((risk >= 0.3) * (case - ~case * 0.3 / 0.7)),
    }
