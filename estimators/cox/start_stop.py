"""Building start-stop tables. A row's covariates are always those known at its start."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats, Ints
from estimators.columns import as_numbers, column, group_codes, numeric_column, row_listing
from estimators.cox.follow_up import AUTO, column_names, just_after, read_follow_up
from estimators.errors import InputError, listing, refuse

MAX_ROWS = 100_000_000


def check_start_stop(
    data: pd.DataFrame,
    *,
    start: str = "start",
    stop: str = "stop",
    event: str = "event",
    id: str | None = AUTO,
) -> None:
    """Refuse missing values, unknown event codes, empty intervals and overlaps, naming the rows.

    Gaps between a subject's rows are allowed: they are time off risk.
    """
    read_follow_up(data, column_names(data, start=start, stop=stop, event=event, id=id))


def start_stop_from_wide(
    data: pd.DataFrame,
    changes: Mapping[str, str | Sequence[str]],
    *,
    time: str = "time",
    event: str = "event",
    id: str = "id",
    entry: str | None = None,
    nudge: float = 0.0,
) -> pd.DataFrame:
    """Split each subject's follow-up at the times when its covariates change.

    Parameters
    ----------
    changes
        For each new covariate, the column of the time when it turns from 0 to 1, empty if it never
        does. With several columns it counts the changes so far. These columns tell the future, and
        so are left out of the result.
    entry
        The column of the time when follow-up starts, if that is not 0.
    nudge
        For times recorded in whole units, say 0.5 for days. Follow-up of length 0 is then extended
        by this much, and a change at the very end of follow-up is moved this much earlier.
        Otherwise the first is refused and the second has no effect.
    """
    if not 0 <= nudge < np.inf:
        raise InputError(f"nudge must be 0 or a small positive time, not {nudge}.")
    begin, end = _observation(data, id, entry, time, nudge)
    sources = {new: [old] if isinstance(old, str) else list(old) for new, old in changes.items()}
    moments, problems = {}, []
    for name in dict.fromkeys(name for names in sources.values() for name in names):
        when = as_numbers(column(data, name), name, allow_missing=True)
        if (late := when > just_after(end)).any():
            problems.append(
                f"'{name}' is after the end of follow-up in {row_listing(late)}. "
                "Leave it empty where no change was seen."
            )
        moments[name] = np.where(just_after(when) >= end, end - nudge, when)
    refuse(problems)
    cuts = np.column_stack([begin, *moments.values()])
    cuts = np.sort(np.maximum(cuts, begin[:, None]), axis=1)
    subject, place = np.nonzero((cuts < end[:, None]) & (np.diff(cuts, prepend=-np.inf) > 0))
    start = cuts[subject, place]
    steps = {
        new: sum((moments[name][subject] <= start).astype(int) for name in names)
        for new, names in sources.items()
    }
    used = {id, time, event, entry, *moments, *changes}
    return _assemble(data, subject, start, end, id, event, pd.DataFrame(steps), used)


def start_stop_from_visits(
    subjects: pd.DataFrame,
    visits: pd.DataFrame,
    *,
    time: str = "time",
    event: str = "event",
    id: str = "id",
    visit_time: str = "time",
) -> pd.DataFrame:
    """One row from each visit to the next, holding the last value measured of each marker.

    The markers are the other columns of ``visits``. Nothing is ever carried backwards: a subject
    enters at time 0, or later once every marker has been measured.
    """
    _, end = _observation(subjects, id, None, time, 0.0)
    when, subject = numeric_column(visits, visit_time), _match_ids(subjects, visits, id)
    markers = [name for name in visits.columns if name not in (id, visit_time)]
    order = np.lexsort((when, subject))
    repeated = np.zeros(len(visits), dtype=bool)
    repeated[order[1:]] = (np.diff(subject[order]) == 0) & (np.diff(when[order]) == 0)
    known = subject >= 0
    faults = {
        "belong to no subject": ~known,
        "come after the end of follow-up": known & (when > just_after(end)[subject]),
        "repeat the time of another visit": known & repeated,
    }
    problems = [f"Visits {what}: {row_listing(bad)}." for what, bad in faults.items() if bad.any()]
    if shared := [name for name in markers if name in subjects and name not in (time, event)]:
        problems.append(f"Both tables have the column {listing(shared)}. Keep it in one.")
    refuse(problems)
    subject, start = subject[order], np.maximum(when[order], 0.0)
    values = visits[markers].iloc[order].groupby(subject, sort=False).ffill()
    superseded = np.append((np.diff(subject) == 0) & (np.diff(start) == 0), False)
    usable = (
        values.notna().all(axis=1).to_numpy() & (just_after(start) < end[subject]) & ~superseded
    )
    if (unseen := np.bincount(subject[usable], minlength=len(subjects)) == 0).any():
        raise InputError(
            f"Subjects {listing(column(subjects, id)[unseen])} have no value of some marker before "
            "the end of their follow-up. Give them one, or remove them."
        )
    used = {id, time, event}
    return _assemble(subjects, subject[usable], start[usable], end, id, event, values[usable], used)


def split_follow_up(
    data: pd.DataFrame,
    times: ArrayLike,
    *,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
) -> pd.DataFrame:
    """Cut rows at the given times, and number the intervals between those in ``period``, from 0.

    The result has columns ``start`` and ``stop``. Fitting ``x:C(period)`` to it gives an effect
    that steps over time.
    """
    names = column_names(data, start=start, stop=stop, event=event)
    rows = read_follow_up(data, names)
    if (empty := rows.stop <= rows.entry).any():
        raise InputError(f"Follow-up has length 0 in {row_listing(empty)}. Lengthen it a little.")
    cuts = np.unique(as_numbers(np.ravel(times), "times"))
    kept = data.drop(columns=[name for role, name in names.items() if role != "event"])
    _refuse_taken(kept.columns, ("start", "stop", "period"))
    first = np.searchsorted(cuts, just_after(rows.entry), side="right")
    counts = np.maximum(np.searchsorted(just_after(cuts), rows.stop) - first, 0) + 1
    if counts.sum() > MAX_ROWS:
        raise InputError(f"That would make over {MAX_ROWS:,} rows. Cut at fewer times.")
    row = np.repeat(np.arange(len(rows)), counts)
    period = first[row] + np.arange(row.size) - (np.cumsum(counts) - counts)[row]
    edges, final = np.concatenate([[-np.inf], cuts, [np.inf]]), _is_last(row)
    pieces = {
        "start": np.where(period == first[row], rows.entry[row], edges[period]),
        "stop": np.where(final, rows.stop[row], edges[period + 1]),
        event: (rows.event[row] & final).astype(int),
        "period": period,
    }
    return kept.iloc[row].reset_index(drop=True).assign(**pieces)


def _observation(
    subjects: pd.DataFrame, id: str, entry: str | None, time: str, nudge: float
) -> tuple[Floats, Floats]:
    """When each subject's follow-up begins and ends."""
    if len(subjects) == 0:
        raise InputError("There are no subjects.")
    end = numeric_column(subjects, time)
    begin = np.zeros(end.size) if entry is None else numeric_column(subjects, entry)
    end = np.where(end == begin, end + nudge, end)
    codes, problems = group_codes(column(subjects, id), id)[0], []
    if (repeated := np.bincount(codes)[codes] > 1).any():
        problems.append(f"'{id}' repeats in {row_listing(repeated)}. Give one row per subject.")
    if (empty := end <= begin).any():
        problems.append(
            f"'{time}' is not after the start of follow-up in {row_listing(empty)}. "
            "Lengthen follow-up of length 0 by a fraction of a time unit (nudge=, for wide data)."
        )
    refuse(problems)
    return begin, end


def _match_ids(subjects: pd.DataFrame, visits: pd.DataFrame, id: str) -> Ints:
    """For each visit, the row of its subject, or -1."""
    if len(visits) == 0:
        raise InputError("There are no visits.")
    known, wanted = pd.Index(column(subjects, id)), pd.Index(column(visits, id))
    if (known.dtype.kind in "iuf") != (wanted.dtype.kind in "iuf"):
        known, wanted = known.astype(str), wanted.astype(str)
    return np.asarray(known.get_indexer(wanted), dtype=np.int64)


def _is_last(subject: Ints) -> Bools:
    return np.append(subject[1:] != subject[:-1], True)


def _refuse_taken(columns: Sequence[str], new: Sequence[str]) -> None:
    if taken := [f"'{name}'" for name in new if name in columns]:
        raise InputError(f"The result needs the column name {listing(taken)}. Rename yours.")


def _assemble(
    subjects: pd.DataFrame,
    subject: Ints,
    start: Floats,
    end: Floats,
    id: str,
    event: str,
    changing: pd.DataFrame,
    used: set[str] | set[str | None],
) -> pd.DataFrame:
    """Rows sorted by subject and start, each running to the next, with the event on the last."""
    fixed = subjects[[name for name in subjects.columns if name not in used]].iloc[subject]
    _refuse_taken([*changing.columns, *fixed.columns], ("id", "start", "stop", "event"))
    codes, final = numeric_column(subjects, event), _is_last(subject)
    if (odd := (codes < 0) | (codes % 1 != 0)).any():
        raise InputError(f"'{event}' is not 0 or a cause's number in {row_listing(odd)}.")
    intervals = {
        "id": column(subjects, id).take(subject),
        "start": start,
        "stop": np.where(final, end[subject], np.roll(start, -1)),
        "event": codes.astype(int)[subject] * final,
    }
    parts = [pd.DataFrame(intervals), changing, fixed]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
