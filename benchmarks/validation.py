"""The rival predictors beside R's survival and nlme; `validate`; and fitted scenarios."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, command_time, median_time, run_r
from estimators import Joint, Training, predict_at_risk
from estimators.prediction.catalogue import LEARNERS
from simstudy import (
    fitted_scenario,
    load_study,
    run_study,
    simulate_cohort,
    validate,
    write_validation,
)

SIZES = (4_119, 100_000)
MARKER, HAZARD = "log_creatinine ~ age + sex + time + time:age", "age + cv"
WINDOWS = {"landmarks": [k / 2 for k in range(11)], "horizon": 5}
LISTED = ",".join(map(str, WINDOWS["landmarks"]))


def train_and_predict(learner, subjects, visits):
    """What peers/landmark.R does: train on two ids in three, and predict for the third."""
    trains, seen = subjects["id"] % 3 != 0, visits["id"] % 3 != 0
    training = Training(subjects[trains], visits[seen], marker=MARKER, hazard=HAZARD, **WINDOWS)
    return learner.fit(training).predict_risk(subjects[~trains], visits[~seen], **WINDOWS)


def at_size(n: int, folder: Path) -> Iterator[Row]:
    cohort = simulate_cohort(load_study().experiment.scenario, n, 1)
    subjects, visits, size = cohort.subjects_table(), cohort.visits_table(), f"n = {n:,}"
    files = folder / "subjects.csv", folder / "visits.csv"
    subjects.to_csv(files[0], index=False)
    visits.to_csv(files[1], index=False)

    in_r = run_r("landmark.R", *files, MARKER, HAZARD, LISTED, WINDOWS["horizon"]) or {}
    for name, learner in LEARNERS.items():
        job = f"`{type(learner).__name__}`: train, and predict at 11 landmarks"
        seconds = median_time(partial(train_and_predict, learner, subjects, visits))
        if isinstance(learner, Joint):
            yield Row(job, size, seconds)
        else:
            peer = "R lme and coxph" if name == "two_stage" else "R coxph"
            yield Row(job, size, seconds, peer, in_r.get(name), target=2)

    job = partial(validate, subjects, visits, marker=MARKER, hazard=HAZARD, **WINDOWS)
    yield Row("`validate`", size, median_time(job), note="5 predictors, every score and view")
    validation = job()
    job = partial(write_validation, validation, folder / "report")
    yield Row("`write_validation`", size, median_time(job, most=1))
    job = partial(predict_at_risk, validation.fits["last_value"], subjects, visits, **WINDOWS)
    yield Row("`predict_at_risk`", size, median_time(job), note="last value, 11 landmarks")
    job = partial(fitted_scenario, validation.fits["joint"].fit.model, subjects, visits)
    yield Row("`fitted_scenario`", size, median_time(job))
    yield Row("`FittedScenario.side_by_side`", size, median_time(job().side_by_side))
    arguments = [f"subjects={files[0]}", f"visits={files[1]}", f"marker={MARKER}"]
    arguments += [f"hazard={HAZARD}", f"landmarks=[{LISTED}]", f"horizon={WINDOWS['horizon']}"]
    yield Row("`simstudy validate`", size, command_time("validate", *arguments))


def rows() -> Iterator[Row]:
    for n in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from at_size(n, Path(folder))
    for name, *overrides in [("divat_application",), ("joint_vs_landmark", "setting=correct")]:
        study = load_study(name, *overrides)
        job = partial(run_study, study, replicates=20, n_jobs=1, progress=False, report=False)
        note = "with the fits and their true values"
        yield Row(f"A replicate of `{name}`", "n = 4,119", median_time(job, most=1) / 20, note=note)
