"""Times the Brier score and AUC of scikit-survival or SurvivalEVAL at every landmark.

    python score.py PACKAGE input.csv horizon

The input is as for score.R. Neither package gives standard errors or bands. Prints the median
seconds; imports and reading the file are not timed.
"""

import statistics
import sys
import time

import pandas as pd


def scikit_survival(follow_up, event, risk, horizon):
    from sksurv.metrics import brier_score, cumulative_dynamic_auc
    from sksurv.util import Surv

    # It needs a positive censoring survival at every event, even after the horizon.
    outcomes = Surv.from_arrays(event & (follow_up <= horizon), follow_up)
    brier_score(outcomes, outcomes, 1 - risk, horizon)
    cumulative_dynamic_auc(outcomes, outcomes, risk, horizon)


def survival_eval(follow_up, event, risk, horizon):
    from SurvivalEVAL import SingleTimeEvaluator

    evaluator = SingleTimeEvaluator(1 - risk, follow_up, event, horizon, follow_up, event)
    evaluator.brier_score()
    evaluator.auc("IPCW")


def main(package, file, horizon):
    score = {"scikit-survival": scikit_survival, "SurvivalEVAL": survival_eval}[package]
    table = pd.read_csv(file)
    jobs = []
    for column in table.filter(like="@"):
        landmark = float(column.rpartition("@")[2])
        rows = table[table["time"] > landmark]
        outcomes = rows["time"].to_numpy() - landmark, rows["event"].to_numpy() == 1
        jobs.append((*outcomes, rows[column].to_numpy(), float(horizon)))
    score(*jobs[0])
    seconds = []
    while len(seconds) < 9 and sum(seconds) < 3:
        start = time.perf_counter()
        for job in jobs:
            score(*job)
        seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds))


main(*sys.argv[1:])
