"""Follow-up in counting-process form: one row per interval (start, stop], and its checks."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats, Ints
from estimators.columns import (
    Table,
    as_levels,
    as_numbers,
    column,
    crossed_columns,
    group_codes,
    row_count,
    row_listing,
)
from estimators.errors import InputError, listing, refuse

AUTO = "auto"
"""In place of a column's name: use the column with the usual name, if there is one."""

TIE_TOLERANCE = 1e-11
"""Times that agree to this relative precision differ by rounding only, and are the same time."""


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Checked rows. A row is at risk at t when start < t <= stop, and its event is at stop.

    None stands for what was not given: at risk from the outset, weights of 1, one stratum, and
    each row a subject of its own. Strata, clusters and subjects are numbered from 0.
    """

    stop: Floats
    event: Bools
    start: Floats | None = None
    weights: Floats | None = None
    offset: Floats | None = None
    strata: Ints | None = None
    cluster: Ints | None = None
    subject: Ints | None = None
    stratum_labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.stop.size

    @property
    def entry(self) -> Floats:
        """Each row's start, which is 0 for right-censored data."""
        return np.zeros(len(self)) if self.start is None else self.start

    @property
    def row_weights(self) -> Floats:
        """Each row's weight."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return len(self) if self.subject is None else int(self.subject.max()) + 1

    @property
    def independent_units(self) -> Ints:
        """Each row's cluster, or else its subject, or else its own number."""
        groups = self.subject if self.cluster is None else self.cluster
        return np.arange(len(self)) if groups is None else groups

    @property
    def recurrent(self) -> bool:
        """Whether some subject has more than one event."""
        return self.subject is not None and np.bincount(self.subject[self.event]).max(initial=0) > 1

    def without(self, role: Literal["strata", "cluster"]) -> "FollowUp":
        """The same rows, as if this had not been given."""
        if role == "cluster":
            return replace(self, cluster=None)
        return replace(self, strata=None, stratum_labels=())

    def subset(self, keep: Bools) -> "FollowUp":
        """The marked rows, with the numbering of groups unchanged."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: part[keep] for name, part in parts.items() if isinstance(part, np.ndarray)
        }
        return replace(self, **arrays)


def column_names(data: Table, **names: Any) -> dict[str, Any]:
    """The column for each role that has one, with `AUTO` resolved. Strata may have several."""
    row_count(data)  # refuses what is not a table
    usual = {"stop": ("stop", "time")}
    resolved: dict[str, Any] = {}
    for role, name in names.items():
        if role == "strata" and isinstance(name, list | tuple):
            resolved |= {role: [str(item) for item in name]} if name else {}
            continue
        if name is not None and not isinstance(name, str):
            raise InputError(f"{role}= takes the name of one column, not a {type(name).__name__}.")
        if name == AUTO:
            name = next((known for known in usual.get(role, (role,)) if known in data), None)
        if name is not None:
            resolved[role] = name
    for role in ("stop", "event"):
        if role not in resolved:
            raise InputError(f"Name the {role} column with {role}=. Columns: {listing(data, 20)}.")
    return resolved


def read_follow_up(data: Table, columns: dict[str, Any]) -> FollowUp:
    """The checked follow-up of a table, given the result of `column_names`."""
    return check_follow_up(
        {role: crossed_columns(data, name) for role, name in columns.items()}, columns
    )


def check_follow_up(
    arrays: dict[str, ArrayLike | None], names: dict[str, str] | None = None
) -> FollowUp:
    """Check arrays by role (stop, event, start, weights, offset, strata, cluster, id).

    Every problem is listed at once, under the column names in ``names``.
    """
    given = {role: column(arrays, role) for role, values in arrays.items() if values is not None}
    names = {role: role for role in given} | (names or {})
    if any(len(values) != len(given["stop"]) for values in given.values()):
        raise InputError(f"{listing(given, 8)} must each have one value per row.")
    if len(given["stop"]) == 0:
        raise InputError("The data have no rows.")
    parts: dict[str, Any] = {}
    problems = []
    for role, values in given.items():
        try:
            parts |= _read_role(role, values, names[role])
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    rows = FollowUp(**parts)
    refuse(_interval_problems(rows, names))
    return rows


def _read_role(role: str, values: Any, name: str) -> dict[str, Any]:
    if role == "event":
        return {"event": event_indicator(values, name)}
    if role == "strata":
        codes, labels = as_levels(values, name)
        return {"strata": codes, "stratum_labels": tuple(labels)}
    if role in ("cluster", "id"):
        return {"cluster" if role == "cluster" else "subject": _numbered(values, name)}
    numbers = as_numbers(values, name).copy()
    if role == "weights" and (numbers <= 0).any():
        raise InputError(f"The weight '{name}' is not positive in {row_listing(numbers <= 0)}.")
    return {role: numbers}


def _numbered(values: Any, name: str) -> Ints:
    if isinstance(values, np.ndarray) and values.dtype.kind == "i":
        steps = np.diff(values, prepend=values[0])
        if (steps >= 0).all():  # sorted ids need no hash table
            return np.cumsum(steps > 0)
    return group_codes(values, name)[0]


def event_indicator(values: Any, name: str) -> Bools:
    """Codes 0 and 1, or booleans, as booleans."""
    if values.dtype == bool:
        return np.array(values)
    codes = as_numbers(values, name)
    event: Bools = codes == 1
    other = ~event & (codes != 0)
    if other.any():
        raise InputError(
            f"'{name}' must be 0 (censored) or 1 (event), but is {codes[other][0]:g} or the like "
            f"in {row_listing(other)}. For R's 1/2 coding, subtract 1. For competing risks, code "
            "the cause of interest 1 and the other causes 0."
        )
    return event


def _interval_problems(rows: FollowUp, names: dict[str, str]) -> list[str]:
    problems = []
    if rows.start is None:
        if (negative := rows.stop < 0).any():
            problems.append(f"'{names['stop']}' is negative in {row_listing(negative)}.")
    elif (empty := rows.start >= rows.stop).any():
        problems.append(
            f"'{names['start']}' is not before '{names['stop']}' in {row_listing(empty)}. "
            "Each row must cover some time."
        )
    # Without start times, a cluster's rows are parallel units, such as a patient's two eyes.
    parallel = rows.start is None and rows.cluster is not None
    if rows.subject is not None and not parallel and (overlap := _overlapping(rows)).any():
        fix = "Name the start column with start=" if rows.start is None else "Correct their times"
        problems.append(
            f"Rows of one subject ('{names['id']}') overlap in time: {row_listing(overlap)}. "
            f"{fix}, or give id=None (id=null in a command) if the overlap is intended."
        )
    return problems


def _overlapping(rows: FollowUp) -> Bools:
    """Rows that share time with a neighbouring row of their subject and stratum."""
    assert rows.subject is not None
    group, start, stop = rows.subject, rows.entry, rows.stop
    if rows.strata is not None:
        group = group * len(rows.stratum_labels) + rows.strata
    overlap = np.zeros(len(rows), dtype=bool)
    steps = np.diff(group)
    if ((steps > 0) | ((steps == 0) & (start[1:] >= stop[:-1]))).all():
        return overlap
    rank = np.empty(len(rows), dtype=np.int64)
    rank[np.argsort(start)] = np.arange(len(rows))
    order = np.argsort(group * len(rows) + rank)
    before, after = order[:-1], order[1:]
    clash = (group[before] == group[after]) & (just_after(start[after]) < stop[before])
    overlap[before[clash]] = overlap[after[clash]] = True
    return overlap


def just_after(times: Floats) -> Floats:
    """The latest times that still count as these."""
    return times + TIE_TOLERANCE * np.abs(times)


def sum_by_group(values: Floats, groups: Ints) -> Floats:
    """Add up, within groups, the entries of each line of ``values`` (lines by rows)."""
    size = int(groups.max()) + 1
    sums = [np.bincount(groups, line, size) for line in values]
    return np.array(sums, dtype=float).reshape(len(values), size)
