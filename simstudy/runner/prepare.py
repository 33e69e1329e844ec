"""Run an experiment's preparation, or take it from the run's folder."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from estimators.errors import InputError
from simstudy.config.build import describe_error
from simstudy.runner.estimands import Estimands
from simstudy.runner.experiment import Prepared
from simstudy.runner.fingerprint import fingerprint
from simstudy.runner.replicate import Job, seeded
from simstudy.runner.study import Study
from simstudy.storage.runs import read_prepared, write_prepared


def prepare_job(study: Study, folder: Path | None) -> Job:
    """The job that workers run. A preparation stored in ``folder`` is not computed again.

    The exception is one that keeps its results in the experiment's attributes: objects are never
    stored, so it runs again, from the same random stream.
    """
    experiment = deepcopy(study.experiment)
    stored = None if folder is None else read_prepared(folder)
    if stored is None or stored[2]:
        before = fingerprint(experiment)[0].settings
        try:
            with threadpool_limits(1):
                result = experiment.prepare(seeded(study.seed, 0, "prepare"))
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"The experiment's prepare failed. {describe_error(error)}") from error
        prepared = _checked(result, study)
        if stored is None and folder is not None:
            repeat = fingerprint(experiment)[0].settings != before
            write_prepared(folder, prepared.truth, prepared.state, prepared.tables, repeat)
    if stored is not None:
        tables, state, _ = stored
        prepared = Prepared(tables.pop("truth", None), state, tables)
    return Job(experiment, dict(study.methods), prepared, study.seed, study.time_limit)


def _checked(result: Any, study: Study) -> Prepared:
    prepared = result if isinstance(result, Prepared) else Prepared(result)
    truth: Any = prepared.truth
    if isinstance(truth, dict):
        truth = pd.DataFrame(truth) if any(map(np.ndim, truth.values())) else pd.DataFrame([truth])
    if not isinstance(truth, pd.DataFrame | None):
        raise InputError(
            f"The experiment's prepare returned a {type(truth).__name__}. Return a DataFrame with "
            f"{', '.join([*study.keys, 'truth'])}, or None if methods give their own truth."
        )
    Estimands(study.keys, truth)
    # Through JSON even now, so that a resumed run sees exactly what the first one saw.
    return Prepared(truth, json.loads(json.dumps(prepared.state, default=_plain)), prepared.tables)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(
        f"The prepared state holds a {type(value).__name__}. It is stored as JSON: "
        "use numbers, text, lists, arrays and dicts."
    )
