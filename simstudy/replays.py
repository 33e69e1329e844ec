"""Have one replicate again: its data, and what each method makes of them."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import yaml
from threadpoolctl import threadpool_limits

from estimators.errors import InputError, listing, suggestion
from simstudy.config.build import locate
from simstudy.config.study import build_study
from simstudy.runner.estimands import Rows
from simstudy.runner.fingerprint import is_users
from simstudy.runner.prepare import prepare_job
from simstudy.runner.replicate import Job
from simstudy.runner.resume import changes, data_changes, identify
from simstudy.runner.study import Study
from simstudy.storage.columns import in_order
from simstudy.storage.folder import CONFIG
from simstudy.storage.runs import RunRecord, open_blocks, read_record

_NEVER_OWN = ("__main__", "simstudy", "estimators")
_SHIPPED = ("simstudy.scenarios.", "simstudy.experiments.")


@dataclass(frozen=True, eq=False)
class Replay:
    """One replicate: ``data`` as the methods received them."""

    replicate: int
    data: Any
    job: Job

    def run(self, method: str) -> pd.DataFrame:
        """A method's rows, as stored. It runs in this process, so errors reach the debugger."""
        if method not in self.job.methods:
            raise InputError(
                f"There is no method '{method}'. {suggestion(method, self.job.methods)}"
            )
        rows = Rows(method, self.job.estimands)
        with threadpool_limits(1):
            rows.add(self.replicate, self.job.apply(method, self.replicate, deepcopy(self.data)))
        table = rows.table().to_pandas().assign(method=method)
        return table.reindex(columns=in_order(table.columns, self.job.estimands.keys))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The data as named tables: those of their ``tables()`` method, or else their parts."""
        return dict(_tables(self.data, "data"))


def replay(
    source: Study | str | Path, replicate: int, *, study: Study | None = None, trust: bool = False
) -> Replay:
    """Draw one replicate again, from a `Study` or from the folder of a run.

    A folder's study is rebuilt from its ``config.yaml``, which may name shipped parts and files
    in the working directory; other installed code needs ``trust``. For a run made from Python,
    pass its ``study``.
    """
    if replicate < 1:
        raise InputError("Replicates count from 1.")
    if isinstance(source, Study):
        return _draw(source, None, replicate)
    folder = Path(source)
    stored = read_record(folder)
    study = study or _stored_study(folder, trust)
    now = identify(study).record
    again = _draw(study, folder, replicate)
    # After an upgrade or an edit the data may well be the same: stored results can vouch for them.
    if (differences := data_changes(stored, now)) and not _reproduces(again, folder, stored):
        raise InputError(f"The stored data cannot be drawn again: {listing(differences)}.")
    for method in stored.methods.keys() & now.methods.keys():
        if differences := changes(stored.methods[method], now.methods[method]):
            warnings.warn(f"Method '{method}' differs: {listing(differences)}.", stacklevel=2)
    return again


def _draw(study: Study, folder: Path | None, replicate: int) -> Replay:
    job = prepare_job(study, folder)
    with threadpool_limits(1):
        return Replay(replicate, job.draw(replicate), job)


def _reproduces(again: Replay, folder: Path, record: RunRecord) -> bool:
    """Whether the methods that have stored results for this replicate give them again."""
    chunks = open_blocks(folder, record, again.replicate).chunks()
    rows = [chunk.filter(pc.equal(chunk["replicate"], again.replicate)) for chunk in chunks]
    if not rows or not len(rows[-1]):
        return False
    for method, stored in rows[-1].to_pandas().groupby("method"):
        now = (
            again.run(method)
            .select_dtypes("number")
            .reindex(columns=stored.select_dtypes("number").columns)
        )
        if now.shape[0] != len(stored) or not np.allclose(now, stored[now.columns], 1e-10, 0, True):
            return False
    return True


def _stored_study(folder: Path, trust: bool) -> Study:
    try:
        config = yaml.safe_load((folder / CONFIG).read_text(encoding="utf-8"))
        from_python = "_target_" not in config["experiment"]
    except (yaml.YAMLError, TypeError, KeyError) as error:
        raise InputError(f"{folder / CONFIG} is damaged: it names no experiment.") from error
    if from_python:
        raise InputError(f"{folder} was run from Python: use replay(folder, n, study=...).")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return build_study(config, find=locate if trust else partial(_locate_safely, folder))


def _locate_safely(folder: Path, target: str) -> Any:
    """A stored configuration is data from anywhere, and must not get to call just anything."""
    top = target.replace(":", ".").partition(".")[0]
    here, run = Path.cwd().resolve(), folder.resolve()
    spec = find_spec(top) if top.isidentifier() and top not in _NEVER_OWN else None
    places = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations
    beside = (here / f"{top}.py", here / top, here / top / "__init__.py")
    # Files that came with the run, inside its folder, are not the user's own.
    own = bool(places) and all(Path(place).resolve() in beside for place in places or ())
    own = own and not here.is_relative_to(run) and not run.is_relative_to(here / top)
    if own or target.startswith((*_SHIPPED, "estimators.")):
        found = locate(target)
        module = str(getattr(found, "__module__", "builtins"))
        is_model = module.startswith("estimators.") and isinstance(found, type)
        if is_model or module.startswith(_SHIPPED) or (own and is_users(module)):
            return found
    raise InputError(
        f"The run names {target}, which is neither shipped nor in the working directory. "
        "Go to the folder with that file or, if you trust the run's author, add trust=true."
    )


def _tables(data: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Any data as tables: equally long vectors share one, and other parts get their own."""
    if isinstance(data, pd.DataFrame):
        yield name, data
    elif isinstance(data, np.ndarray | pd.Series):
        array = np.atleast_1d(data)
        table = pd.DataFrame(array.reshape(len(array), -1) if array.size else None)
        yield name, table.set_axis(["value"], axis=1) if array.ndim == 1 and array.size else table
    elif callable(getattr(data, "tables", None)):
        yield from data.tables().items()
    else:
        groups: dict[tuple[int, ...], dict[str, Any]] = {}
        for key, part in _parts(data).items():
            if np.isscalar(part) or (isinstance(part, np.ndarray | pd.Series) and part.ndim <= 1):
                groups.setdefault(np.shape(part), {})[key] = np.atleast_1d(part)
            elif part is not None and not callable(part):
                yield from _tables(part, key if name == "data" else f"{name}_{key}")
        for number, shape in enumerate(sorted(groups, reverse=True)):
            yield f"{name}_{number + 1}" if number else name, pd.DataFrame(groups[shape])


def _parts(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return {str(key): value for key, value in data.items()}
    if hasattr(data, "_asdict"):
        return dict(data._asdict())
    if isinstance(data, list | tuple):
        if all(map(np.isscalar, data)):
            return {"value": np.array(data)}
        return {f"part_{number}": value for number, value in enumerate(data, 1)}
    if is_dataclass(data):
        return {field.name: getattr(data, field.name) for field in fields(data)}
    if np.isscalar(data):
        return {"value": data}
    return {k: v for k, v in getattr(data, "__dict__", {}).items() if not k.startswith("_")}
