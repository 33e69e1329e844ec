"""Check sizes from `plan` on new cohorts, drawn and scored without the planning code.

python -m benchmarks.checks.planned_sizes
"""

import sys
from dataclasses import replace

import numpy as np

from estimators import dynamic_accuracy
from simstudy import load_study, plan

REPLICATES = 2000
TARGETS = [
    {"metric": "r2", "width": 0.25},
    {"metric": "auc", "width": 0.12, "simultaneous": False, "assurance": 0.8},
    {"metric": "r2", "power": 0.8},
    {"metric": "auc", "power": 0.9, "simultaneous": False, "landmarks": [2, 3, 4, 5]},
]


def check(target: dict) -> bool:
    experiment = load_study("r2_curve").experiment
    settings = {"landmarks": experiment.estimands.landmarks, "horizon": 5} | target
    result = plan(experiment.scenario, **settings, progress=False)
    estimands = replace(experiment.estimands, landmarks=tuple(settings["landmarks"]))
    experiment = replace(experiment, n=result.n, estimands=estimands)
    simultaneous = target.get("simultaneous", True)
    seen = []
    for replicate in range(REPLICATES):
        data = experiment.draw(np.random.default_rng([2015, replicate]))
        scores = dynamic_accuracy(
            data.time,
            data.event,
            data.predictions,
            landmarks=data.landmarks,
            horizon=5,
            metrics=[result.metric],
            rng=replicate,
        ).scores
        curve = scores[scores.model == result.model]
        if "power" in target:
            seen.append(curve["curve_p_value" if simultaneous else "p_value"] < 0.05)
        else:
            widths = (
                curve.band_upper - curve.band_lower if simultaneous else curve.upper - curve.lower
            )
            seen.append(widths.max())

    if "power" in target:
        name, value = "power", np.mean(seen, axis=0).min()
        met = value >= target["power"]
    elif "assurance" in target:
        name, value = "share narrow enough", np.mean(np.array(seen) <= target["width"])
        met = value >= target["assurance"]
    else:
        name, value = "mean widest", np.mean(seen)
        met = value <= target["width"]
    print(
        f"{'ok' if met else 'MISS':4} {target}: n = {result.n} (formula {result.formula_n}), "
        f"binding landmark {result.binding_landmark:g}, {name} {value:.3f}",
        flush=True,
    )
    return bool(met)


if __name__ == "__main__":
    sys.exit(sum(not check(target) for target in TARGETS))
