"""Run the joint_recovery study in full: 500 cohorts of 2,746, at the default seed.

    python -m benchmarks.checks.joint_recovery [key=value ...]

At least 99.5% of fits must converge, and every interval must cover within 3.5 Monte Carlo SEs
of 95%. Each key=value, such as scenario.hazard.baseline=piecewise, changes the study.
"""

import math
import sys

from simstudy import load_study, run_study

REPLICATES = 500


def main(overrides: list[str]) -> int:
    study = load_study("joint_recovery", *overrides)
    result = run_study(study.experiment, study.methods, replicates=REPLICATES, n_jobs=1)
    table = result.summary.pivot(index="term", columns="measure", values="value")
    print(table[["truth", "bias", "empirical_se", "model_se", "coverage"]].to_string())

    converged = REPLICATES - len(result.failures)
    gap = (table["coverage"] - 0.95).abs().max() / math.sqrt(0.95 * 0.05 / converged)
    print(f"{converged} of {REPLICATES} fits converged.")
    print(f"Coverage is at most {gap:.1f} Monte Carlo SEs from 95%.")
    return int(converged < 0.995 * REPLICATES or gap > 3.5)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
