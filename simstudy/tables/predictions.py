"""Read predictions, wide or long, with the outcomes beside them or in a file of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from estimators.accuracy.cohort import MAX_MODELS, MAX_WINDOWS, outcome_problems, risk_problems
from estimators.arrays import Floats
from estimators.errors import InputError, listing, refuse, suggestion
from simstudy.tables.delimited import folded
from simstudy.tables.read import convert, open_renamed
from simstudy.tables.risk_columns import PATTERN, RiskColumn, parse_names, prediction_column
from simstudy.tables.sheet import Sheet, Source

__all__ = ["Predictions", "prediction_column", "read_predictions"]

_LONG_KEYS = ("model", "landmark", "horizon")
_MAX_CELLS = 500_000_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """The arguments of `dynamic_accuracy`, as read from files.

    Attributes
    ----------
    subjects
        A row per subject, indexed by its row in the file: ``time``, ``event`` and the rest.
    risks
        For each model, subjects x landmarks x horizons.
    row_names
        What messages call each subject's row.
    """

    subjects: pd.DataFrame
    risks: dict[str, Floats]
    landmarks: list[float]
    horizons: list[float]
    row_names: "FileRows"


@dataclass(frozen=True, eq=False)
class FileRows:
    """``12 (id 007)`` for the subject at a position, worked out only when a message needs it."""

    subjects: pd.DataFrame

    def __getitem__(self, position: int) -> str:
        row = self.subjects.index[position]
        return (
            f"{row} (id {self.subjects['id'].iloc[position]})"
            if "id" in self.subjects
            else str(row)
        )


def read_predictions(
    data: Source,
    *,
    horizon: float | Sequence[float],
    outcomes: Source | None = None,
    cause: int | None = None,
    models: Sequence[str] | None = None,
    landmarks: Sequence[float] | None = None,
    covariates: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    outcome_columns: Mapping[str, str] | None = None,
    pattern: str = PATTERN,
) -> Predictions:
    """Read and check predictions, naming all their problems at once.

    Parameters
    ----------
    data
        Wide: ``id, time, event`` and columns named by `pattern`. Long: ``id, time, event, model,
        landmark, risk``, and ``horizon`` if there are several.
    outcomes
        A table of ``id, time, event`` and covariates, which `data` then need not hold.
    models, landmarks
        Those to keep, in order. The default is all.
    covariates
        Further columns that will be needed. One that is given at each landmark is not a model.
    columns, outcome_columns
        From the names above to those in each file. The second defaults to the first.
    """
    rename = dict(columns or {})
    sheet = open_renamed(data, ["id", "time", "event", *_LONG_KEYS, "risk"], rename)
    named = parse_names(sheet.names, pattern)
    long = not any(key.model not in covariates for key in named.values()) and all(
        sheet.find(name) or name in rename for name in ("landmark", "risk")
    )
    has_id = long or outcomes is not None or bool(sheet.find("id")) or "id" in rename
    own = [name for name in ("time", "event") if outcomes is None or sheet.find(name)]
    long_keys = [name for name in _LONG_KEYS if long and (sheet.find(name) or name in rename)]
    table, problems = convert(
        sheet,
        labels=["id"] * has_id + [name for name in long_keys if name == "model"],
        events=[name for name in own if name == "event"],
        numbers=[name for name in [*own, *long_keys] if name not in ("event", "model")]
        + ["risk"] * long
        + list(named),
        required=_present(sheet, covariates),
    )
    if long:
        refuse(problems)
        table, named = _widen(sheet.title, table, _present(sheet, covariates) + own, named)
    problems += _repeated_ids(sheet.title, table)
    if outcomes is not None:
        rename = rename if outcome_columns is None else dict(outcome_columns)
        table = _join(_read_outcomes(outcomes, rename, covariates, problems), table, sheet.title)
    if not named and pattern == PATTERN:
        named = _renamed_on_export(table)

    horizons = [float(t) for t in np.atleast_1d(horizon)]
    if not horizons:
        raise InputError("horizon is empty. Give the length of the window, as in horizon=5.")
    table, offered = _set_covariates_aside(table, named, covariates, several=len(horizons) > 1)
    risks, starts = _arrange(sheet, table, offered, models, landmarks, horizons)
    names, time = FileRows(table[["id"] * has_id]), table["time"].to_numpy()
    problems += outcome_problems(time, table["event"].to_numpy(), cause, names)
    for model, risk in risks.items():
        problems += risk_problems(model, risk, time, np.array(starts), names)
    refuse(problems)
    return Predictions(table.drop(columns=list(offered)), risks, starts, horizons, names)


def _present(sheet: Sheet, names: Sequence[str]) -> list[str]:
    return [name for name in names if sheet.find(name)]


def _repeated_ids(title: str, table: pd.DataFrame) -> list[str]:
    if "id" not in table or table["id"].is_unique:
        return []
    ids = table.loc[table["id"].duplicated(keep=False), "id"]
    return [
        f"{title}: 'id' repeats ({listing(ids.unique())}) in rows {listing(ids.index, 10)}. "
        "A subject has one row, unless the table has the columns landmark and risk."
    ]


def _read_outcomes(
    source: Source, rename: Mapping[str, str], covariates: Sequence[str], problems: list[str]
) -> pd.DataFrame:
    """Joining needs sound ids, so the problems of both files so far are raised here."""
    sheet = open_renamed(source, ["id", "time", "event"], rename)
    table, more = convert(
        sheet,
        labels=["id"],
        numbers=["time"],
        events=["event"],
        required=_present(sheet, covariates),
    )
    refuse(problems + more + _repeated_ids(sheet.title, table))
    return table


def _join(outcomes: pd.DataFrame, predictions: pd.DataFrame, title: str) -> pd.DataFrame:
    rows = pd.Index(outcomes["id"]).get_indexer(predictions["id"])
    if (rows < 0).any():
        raise InputError(
            f"{title} has ids that the outcomes lack: {listing(predictions['id'][rows < 0])}. "
            "Ids are text, so 007 is not 7."
        )
    for name in {"time", "event"} & set(predictions):
        differs = ~np.isclose(outcomes[name].iloc[rows], predictions[name], equal_nan=True)
        if differs.any():
            ids = listing(predictions["id"][differs])
            raise InputError(f"{title} and the outcomes differ in '{name}' for id {ids}.")
    further = predictions.drop(columns=[name for name in predictions if name in outcomes])
    return outcomes.join(further.set_axis(outcomes.index[rows]))


def _widen(
    title: str, table: pd.DataFrame, carried: list[str], named: dict[str, RiskColumn]
) -> tuple[pd.DataFrame, dict[str, RiskColumn]]:
    """A long table as a wide one. Its numeric covariates are given at each landmark."""
    keys = [name for name in _LONG_KEYS if name in table]
    subject = pd.factorize(table["id"])[0]
    firsts = np.unique(subject, return_index=True)[1]
    changes = {name: _differs(table[name], firsts[subject]) for name in carried}
    varying = {name: table.index[rows] for name, rows in changes.items() if rows.any()}
    refuse([f"{title}: {problem}." for problem in _long_problems(table, keys, varying)])

    if "model" not in table:
        table, keys = table.assign(model="risk"), ["model", *keys]
    groups = table.groupby(keys, sort=False).indices
    if len(groups) > MAX_MODELS * MAX_WINDOWS or len(groups) * firsts.size > _MAX_CELLS:
        raise InputError(
            f"{title} has {len(groups):,} combinations of {', '.join(keys)}, which is too many. "
            "All subjects need predictions at the same landmarks."
        )
    wide: dict[str, Floats] = {}
    by_landmark = [
        name
        for name in carried
        if name not in ("time", "event") and pd.api.types.is_numeric_dtype(table[name])
    ]
    named = dict(named)
    for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
        meaning = RiskColumn(*key)
        for source in ["risk", *by_landmark]:
            target = meaning if source == "risk" else meaning._replace(model=source)
            name = prediction_column(*target)
            named[name] = target
            column = wide.setdefault(name, np.full(firsts.size, np.nan))
            column[subject[rows]] = table[source].to_numpy()[rows]
    subjects = table.iloc[firsts].drop(columns=[*keys, "risk", *varying])
    return subjects.join(pd.DataFrame(wide, index=subjects.index)), named


def _long_problems(table: pd.DataFrame, keys: list[str], varying: dict[str, pd.Index]) -> list[str]:
    unnamed = table[keys].isna().any(axis=1)
    repeated = table.duplicated(["id", *keys], keep=False)
    findings = {
        "the landmark or horizon is missing": table.index[unnamed],
        f"the same id, {', '.join(keys)} repeats": table.index[repeated],
    }
    for name, rows in varying.items():
        if name in ("time", "event") or not pd.api.types.is_numeric_dtype(table[name]):
            findings[f"'{name}' differs from the subject's first row"] = rows
    return [f"{text} in rows {listing(rows, 6)}" for text, rows in findings.items() if len(rows)]


def _differs(column: pd.Series, first_rows: np.ndarray) -> np.ndarray:
    codes = pd.factorize(column)[0]
    return np.asarray(codes != codes[first_rows])


def _renamed_on_export(table: pd.DataFrame) -> dict[str, RiskColumn]:
    """Risks whose @ became _ or . on the way through Stata, SAS or R's read.csv.

    A name proves little, so each model must also have all the landmarks, and be empty exactly
    where time <= landmark.
    """
    named = parse_names(list(table), "{model}_{landmark}") | parse_names(
        list(table), "{model}.{landmark}"
    )
    fitting = {
        name: key
        for name, key in named.items()
        if pd.api.types.is_float_dtype(table[name])
        and table[name].isna().equals(table["time"] <= key.landmark)
    }
    landmarks = {key.landmark for key in fitting.values()}
    offered = set(fitting.values())
    return {
        name: key
        for name, key in fitting.items()
        if all(key._replace(landmark=landmark) in offered for landmark in landmarks)
        and table[name].isna().any() | (len(landmarks) > 1)
    }


def _set_covariates_aside(
    table: pd.DataFrame, named: dict[str, RiskColumn], covariates: Sequence[str], *, several: bool
) -> tuple[pd.DataFrame, dict[str, RiskColumn]]:
    """Give markers their standard names, and return the columns that are left as models."""
    spelling = {folded(name): name for name in covariates}
    markers = {}
    for name, key in named.items():
        if marker := spelling.get(folded(key.model)):
            markers[name] = prediction_column(
                marker, key.landmark, key.horizon if several else None
            )
    table = table.rename(columns=markers)
    offered = {name: key for name, key in named.items() if name not in markers}
    return table.loc[:, ~table.columns.duplicated()], offered


def _arrange(
    sheet: Sheet,
    table: pd.DataFrame,
    offered: dict[str, RiskColumn],
    models: Sequence[str] | None,
    landmarks: Sequence[float] | None,
    horizons: list[float],
) -> tuple[dict[str, Floats], list[float]]:
    """Each model's risks as an array, and the landmarks."""
    if not offered:
        raise InputError(
            f"{sheet.title} holds no predictions. Name their columns model@landmark, as in a@2.5, "
            'or describe their names, as in "pattern=risk_{model}_{landmark}", or give the columns '
            f"model, landmark and risk. It has {listing(sheet.names, 12)}."
        )
    column_of: dict[RiskColumn, str] = {}
    problems = []
    for name, key in offered.items():
        if key.horizon is None and len(horizons) > 1:
            raise InputError(
                f"'{name}' does not say which of the horizons it is for. Name the columns like "
                f"{prediction_column(key.model, key.landmark, horizons[0])}, or add that column."
            )
        window = key if key.horizon is not None else key._replace(horizon=horizons[0])
        if (other := column_of.setdefault(window, name)) != name:
            problems.append(f"'{other}' and '{name}' are the same model and landmark. Keep one.")
    known = {folded(key.model): key.model for key in column_of}
    problems += [
        f"There is no model '{model}'. {suggestion(model, known.values())}"
        for model in models or ()
        if folded(model) not in known
    ]
    refuse(problems)
    chosen = [known[folded(m)] for m in models] if models else [key.model for key in column_of]
    chosen = list(dict.fromkeys(chosen))
    starts = list(landmarks or sorted({key.landmark for key in column_of if key.model in chosen}))
    wanted = {m: [RiskColumn(m, s, t) for s in starts for t in horizons] for m in chosen}
    if absent := [key for keys in wanted.values() for key in keys if key not in column_of]:
        with_horizon = any(key.horizon is not None for key in offered.values())
        names = [prediction_column(m, s, t if with_horizon else None) for m, s, t in absent]
        raise InputError(
            f"{sheet.title} has no predictions {listing(names)}. Every model needs every landmark "
            "and horizon: choose among them with models=, landmarks= and horizon=."
        )
    shape = (len(table), len(starts), len(horizons))
    return {
        model: np.column_stack([table[column_of[key]] for key in keys]).reshape(shape)
        for model, keys in wanted.items()
    }, starts
