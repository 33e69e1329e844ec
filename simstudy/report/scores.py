"""The report of a validation: files, page sections and a summary in the terminal."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import pandas as pd

from estimators.accuracy.metrics import Metric
from simstudy.evaluation import Evaluation
from simstudy.report import scores_figures as figures
from simstudy.report.page import Page
from simstudy.report.terminal import print_note, print_table
from simstudy.tables.write import write_csv

_MAIN = ("pe", "r2", "auc")
_CALIBRATION = ("oe", "calibration_intercept", "calibration_slope", "ici")
_READINGS = ("r2", "r2_variation", "r2_correlation", "r2_risk_difference")
_SPLIT = ("pe", "pe_weak_discrimination", "pe_weak_calibration", "ici", "e50", "e90")
_MOST_HORIZONS = 3  # that get figures; the files hold them all
_MOST_LINES = 8


def print_evaluation(evaluation: Evaluation) -> None:
    """Show the main estimates with their intervals, the tests and the cautions."""
    scores, level = evaluation.scores, evaluation.accuracy.options.level
    models = list(evaluation.accuracy.estimates.cohort.risks)
    title = f"Accuracy, with pointwise {100 * level:g}% intervals"
    print_table(_side_by_side(scores, (*_MAIN, "oe"), models, intervals=True), title)
    if "comparisons" in evaluation.tables:
        tests = _curve_tests(evaluation)
        shown = tests[tests["difference"].isin(_shown_pairs(models))]
        print_table(shown, "Differences between models")
    for caution in evaluation.cautions:
        print_note(f"Warning: {caution}")


def write_evaluation(evaluation: Evaluation, page: Page, folder: Path) -> None:
    """Save every table as CSV, and add the validation's sections to a page."""
    for name, table in evaluation.tables.items():
        write_csv(table, folder / f"{name}.csv")
    estimates, options = evaluation.accuracy.estimates, evaluation.accuracy.options
    cohort = estimates.cohort
    page.text(
        f"{cohort.time.size:,} subjects, scored with {estimates.censoring.description}. At each "
        "landmark, those still event-free are followed for the horizon. Shaded areas are "
        f"{100 * options.level:g}% simultaneous bands ({options.interval}): they cover a whole "
        "curve at once. Brackets and vertical bars are pointwise intervals. The models are treated "
        "as fixed, so scores on the data that trained them are optimistic."
    )
    for caution in evaluation.cautions:
        page.warning(caution)
    horizons = sorted(cohort.horizons.tolist())
    for horizon in horizons[-_MOST_HORIZONS:]:
        _Sections(evaluation, page, horizon, several=len(horizons) > 1).write()
    if "integrated" in evaluation.tables:
        page.heading("Integrated Brier score")
        integrated = evaluation.tables["integrated"]
        table = _side_by_side(integrated, ["ibs"], integrated["model"].unique(), intervals=True)
        page.table(table, f"PE averaged over the horizons from 0 to {horizons[-1]:g}.")
    page.heading("Subjects and censoring weights")
    page.table(
        evaluation.tables["windows"], "Large weights mean that a few subjects stand for many."
    )
    page.text(f"All numbers are in {', '.join(f'{name}.csv' for name in evaluation.tables)}.")


class _Sections:
    """The sections for one horizon."""

    def __init__(
        self, evaluation: Evaluation, page: Page, horizon: float, *, several: bool
    ) -> None:
        self.evaluation, self.page, self.horizon = evaluation, page, horizon
        self.tables = {
            name: table[table["horizon"] == horizon] for name, table in evaluation.tables.items()
        }
        self.scores = self.tables["scores"]
        self.models = list(evaluation.accuracy.estimates.cohort.risks)
        self.drawn = self.models[:_MOST_LINES]
        self.suffix = f"_{horizon:g}" if several else ""

    def write(self) -> None:
        self._accuracy()
        if "comparisons" in self.tables:
            self._differences()
        if len(self.tables["roc_curves"]):
            self._calibration()
            self._decisions()
        if "subgroups" in self.tables:
            self._subgroups()

    def _heading(self, text: str) -> None:
        self.page.heading(f"{text} at horizon {self.horizon:g}")

    def _metrics(self, names: Iterable[str]) -> dict[str, Metric]:
        return {name: self.evaluation.accuracy.estimates.metrics[name] for name in names}

    def _accuracy(self) -> None:
        self._heading("Accuracy")
        self.page.figure(
            figures.score_curves(self.scores, self._metrics(_MAIN), self.drawn),
            f"accuracy{self.suffix}",
            "Prediction error (PE, the Brier score) is better when lower. R² = 1 − PE / PE0 and "
            "AUC are better when higher.",
        )
        self.page.table(_side_by_side(self.scores, _MAIN, self.models, intervals=True))
        means = [f"mean_{name}" for name in _MAIN]
        table = _side_by_side(self.tables["averages"], means, self.models, intervals=True)
        self.page.table(table, "Means over the landmarks.")

    def _differences(self) -> None:
        self._heading("Differences between models")
        pairs = _shown_pairs(self.models)
        chosen = " The last model is drawn against the others; the table has every pair."
        self.page.figure(
            figures.difference_curves(self.scores, self._metrics(_MAIN), pairs),
            f"differences{self.suffix}",
            "Where the band leaves out zero, the models differ, allowing for the many landmarks."
            + (chosen if len(self.models) > 4 else ""),
        )
        self.page.table(
            _curve_tests(self.evaluation, self.horizon),
            "The curve test asks whether two models differ at any landmark. With more than two "
            "models, the family-wise test also allows for comparing every pair.",
        )

    def _calibration(self) -> None:
        self._heading("Calibration")
        groups, curves = self.tables["calibration_groups"], self.tables["calibration_curves"]
        self.page.figure(
            figures.calibration_plot(groups, curves, self.drawn),
            f"calibration{self.suffix}",
            "Points are risk groups, with their observed risk allowing for censoring. Lines are "
            "smooth curves. Above the diagonal, the predicted risks are too low.",
        )
        self.page.figure(
            figures.score_curves(self.scores, self._metrics(_CALIBRATION), self.drawn),
            f"calibration_summaries{self.suffix}",
            "Observed / expected above 1, or an intercept above 0, means risks too low on average. "
            "A slope below 1 means risks too extreme. ICI is the mean distance to the smooth "
            "curve; noise alone keeps it above 0.",
        )
        self.page.table(_side_by_side(self.scores, _CALIBRATION[:3], self.models, intervals=True))
        self.page.table(
            _side_by_side(self.scores, _SPLIT, self.models),
            "PE split into its two parts given the predicted risk, and the mean, median and 90th "
            "percentile of the distance to the smooth curve.",
        )
        self.page.table(
            _side_by_side(self.scores, _READINGS, self.models),
            "R² and its three readings, which all agree for a calibrated model.",
        )

    def _decisions(self) -> None:
        self._heading("ROC and decision curves")
        self.page.figure(
            figures.roc_plot(self.tables["roc_curves"], self.drawn),
            f"roc{self.suffix}",
            "Controls are all who do not have the event of interest in the window.",
        )
        self.page.figure(
            figures.decision_plot(self.tables["decision_curves"], self.drawn),
            f"decision_curves{self.suffix}",
            "A model helps at thresholds where it is above both treat all and treat none.",
        )
        if benefits := [m for m in self.scores["metric"].unique() if m.startswith("net_benefit")]:
            everyone = self.scores["model"].unique()
            self.page.table(_side_by_side(self.scores, benefits, everyone, intervals=True))

    def _subgroups(self) -> None:
        self._heading("Subgroups")
        scores, names = self.tables["subgroups"], ("r2", "auc", "oe")
        if scores["group"].nunique() <= _MOST_LINES:
            self.page.figure(
                figures.subgroup_curves(scores, self._metrics(names), self.drawn),
                f"subgroups{self.suffix}",
                "Each subgroup is scored alone, with its own censoring weights and its own PE0.",
            )
        self.page.table(_side_by_side(scores, names, self.models, intervals=True))


def _shown_pairs(models: list[str]) -> list[str]:
    """Every pair of up to four models; of more, the last one against those just before it."""
    if len(models) > 4:
        return [f"{models[-1]} - {earlier}" for earlier in models[-7:-1]]
    return [f"{later} - {earlier}" for earlier, later in combinations(models, 2)]


def _side_by_side(
    scores: pd.DataFrame, metrics: Iterable[str], models: Iterable[str], *, intervals: bool = False
) -> pd.DataFrame:
    """A row for each model and window, and a column of text for each metric."""
    names = list(metrics)
    rows = scores[scores["metric"].isin(names) & scores["model"].isin(list(models))]
    cells = [
        _cell(*values) if intervals else _cell(values[0])
        for values in rows[["estimate", "lower", "upper"]].itertuples(index=False)
    ]
    keys = ["group", "model", "landmark", "n_at_risk", "n_events"]
    if rows["horizon"].nunique() > 1:
        keys.insert(2, "horizon")
    keys = [key for key in keys if key in rows and rows[key].notna().any()]
    metric = rows["metric"].to_numpy()
    columns = {name: [c for c, m in zip(cells, metric, strict=True) if m == name] for name in names}
    return rows.loc[metric == names[0], keys].assign(**columns)


def _cell(estimate: float, lower: float | None = None, upper: float | None = None) -> str:
    if pd.isna(estimate):
        return ""
    return f"{estimate:.3f}" + ("" if pd.isna(lower) else f" [{lower:.3f}, {upper:.3f}]")


def _curve_tests(evaluation: Evaluation, horizon: float | None = None) -> pd.DataFrame:
    """For each difference: its mean over the landmarks, and the tests of the whole curve."""
    keys = ["metric", "model", "horizon"]
    comparisons, averages = evaluation.tables["comparisons"], evaluation.tables["averages"]
    tests = comparisons.groupby(keys, sort=False)[["curve_p_value", "family_p_value"]].min()
    means = averages.assign(metric=averages["metric"].str.removeprefix("mean_")).set_index(keys)
    limits = means.loc[tests.index, ["estimate", "lower", "upper"]].itertuples(index=False)
    tests.insert(0, "mean over landmarks", [_cell(*values) for values in limits])
    table = tests.reset_index().rename(columns={"model": "difference"})
    if table["difference"].nunique() == 1:
        table = table.drop(columns="family_p_value")
    return table if horizon is None else table[table["horizon"] == horizon].drop(columns="horizon")
