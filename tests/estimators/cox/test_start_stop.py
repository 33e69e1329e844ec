import numpy as np
import pandas as pd
import pytest

from estimators import (
    InputError,
    check_start_stop,
    kaplan_meier,
    mean_event_count,
    start_stop_from_visits,
    start_stop_from_wide,
)


@pytest.fixture
def subjects():
    return pd.DataFrame({"id": ["007", "7"], "time": [5.0, 4.0], "event": [1, 0], "age": [60, 70]})


@pytest.fixture
def visits():
    lines = [
        ("7", 3, 9),
        ("007", 2, np.nan),
        ("007", -1, 1),
        ("007", 5, 8),
        ("7", 1, 6),
        ("007", 3, 2),
    ]
    return pd.DataFrame(lines, columns=["id", "time", "y"])


def test_visits_are_carried_forward_and_never_back(subjects, visits):
    # "7" enters at its first visit, and the visit of "007" on the day of its event is not used.
    assert start_stop_from_visits(subjects, visits).to_numpy().tolist() == [
        ["007", 0, 2, 0, 1, 60],
        ["007", 2, 3, 0, 1, 60],
        ["007", 3, 5, 1, 2, 60],
        ["7", 1, 3, 0, 6, 70],
        ["7", 3, 4, 0, 9, 70],
    ]


def test_later_visits_change_no_earlier_row(subjects, visits):
    before = start_stop_from_visits(subjects, visits)
    after = start_stop_from_visits(subjects, visits.assign(y=visits.y.mask(visits.time > 2, 99)))
    pd.testing.assert_frame_equal(before[before.start <= 2], after[after.start <= 2])


def test_faulty_visits_are_all_named(subjects, visits):
    extra = pd.DataFrame({"id": ["7", "8", "7"], "time": [4.5, 1, 1], "y": 0})
    with pytest.raises(
        InputError, match=r"(?s)no subject: data row 8.*up: data row 7.*visit: data row 9"
    ):
        start_stop_from_visits(subjects, pd.concat([visits, extra]))
    with pytest.raises(InputError, match="Subjects 7 have no value"):
        start_stop_from_visits(subjects, visits[visits.id != "7"])


def test_wide_changes_are_counted_and_their_times_left_out(subjects):
    wide = subjects.assign(entry=[1, 0], a=[0.5, 4], b=[3, np.nan], c=[3, 2])
    built = start_stop_from_wide(wide, {"relapses": ["a", "b"], "drug": "c"}, entry="entry")
    assert list(built) == ["id", "start", "stop", "event", "relapses", "drug", "age"]
    assert built.to_numpy().tolist() == [
        ["007", 1, 3, 0, 1, 0, 60],
        ["007", 3, 5, 1, 2, 1, 60],
        ["7", 0, 2, 0, 0, 0, 70],
        ["7", 2, 4, 0, 0, 1, 70],
    ]
    with pytest.raises(InputError, match="'a' is after the end of follow-up in data row 2"):
        start_stop_from_wide(wide.assign(a=[1, 9]), {"relapse": "a"})
    with pytest.raises(
        InputError, match="'time' is not after the start of follow-up in data row 1"
    ):
        start_stop_from_wide(wide.assign(time=[0, 4]), {})


def test_gaps_pass_the_check_and_overlaps_do_not():
    rows = pd.DataFrame({"id": ["a", "b", "a"], "start": [3, 0, 0], "stop": [5, 4, 2], "event": 0})
    check_start_stop(rows)
    with pytest.raises(InputError, match="rows 1, 3"):
        check_start_stop(rows.assign(stop=[5, 4, 4]))


def test_kaplan_meier_by_pencil_and_at_its_extremes():
    # Sorted: 2, 3, 3+, 5. At risk: 4 at t=2, 3 at t=3, 1 at t=5.
    data = pd.DataFrame({"time": [5, 3, 2, 3], "event": [1, 0, 1, 1]})
    curve = kaplan_meier(data)
    np.testing.assert_allclose(curve.survival, [3 / 4, 1 / 2, 0])
    np.testing.assert_allclose(curve.se, [3 / 4 * np.sqrt(1 / 12), 1 / 4, np.nan])
    assert kaplan_meier(data.assign(event=0)).empty


def test_mean_count_without_censoring_is_the_sample_mean_with_its_se():
    # By time 9 the three subjects have had 2, 0 and 1 events.
    rows = [(1, 0, 2, 1), (1, 2, 5, 1), (1, 5, 9, 0), (2, 0, 9, 0), (3, 0, 5, 1), (3, 5, 9, 0)]
    data = pd.DataFrame(rows, columns=["id", "start", "stop", "event"])
    with pytest.raises(InputError, match="several events"):
        kaplan_meier(data)
    last = mean_event_count(data).iloc[-1]
    np.testing.assert_allclose(last[["mean_count", "se"]], [1, np.std([2, 0, 1]) / np.sqrt(3)])
