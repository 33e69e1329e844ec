"""Which trained predictor is best, in each setting of a study."""

import pandas as pd
from matplotlib.figure import Figure

from simstudy.experiments.training.summary import ROOT_ERROR, ranking, true_curves
from simstudy.report.style import colours, markers, panels, shared_legend, theme
from simstudy.report.view import View

CAPTION = (
    "The true accuracy of the fitted predictors, averaged over the replicates. The distance is the "
    "root mean squared difference from the true risk given the same visits; lower is better. The "
    "table averages each curve over the landmarks."
)
MOST_COLUMNS = 6
_LABELS = {
    "pe": "True PE",
    "r2": "True R²",
    "auc": "True AUC",
    ROOT_ERROR: "Distance from true risk",
}


def true_performance(view: View) -> tuple[Figure, pd.DataFrame] | None:
    """A row of panels per measure and a column per setting, with a line for each predictor."""
    rows = true_curves(view.summary)
    if rows is None:
        return None
    settings = list(dict.fromkeys([*view.factors, *["horizon"] * (rows["horizon"].nunique() > 1)]))
    rows = rows.assign(cell=view.names(rows, settings))
    cells, metrics = rows["cell"].unique()[:MOST_COLUMNS], rows["metric"].unique()
    columns = len(cells) if len(cells) > 1 else len(metrics)
    figure, axes = panels(len(metrics) * len(cells), columns=columns, width=2.8, height=2.5)
    colour, marker = colours(rows["model"]), markers(rows["model"])
    with theme():
        for place, panel in enumerate(axes):
            row, column = divmod(place, len(cells))
            if column:
                panel.sharey(axes[place - column])
            shown = rows[(rows["metric"] == metrics[row]) & (rows["cell"] == cells[column])]
            for model, curve in shown.sort_values("landmark", kind="stable").groupby(
                "model", sort=False
            ):
                x, y = curve["landmark"], curve["value"]
                panel.plot(x, y, color=colour[model], marker=marker[model], ms=4, lw=1, label=model)
            panel.set(xlabel="Landmark", ylabel=_LABELS[metrics[row]])
            panel.set_title("" if row else cells[column])
    shared_legend(figure)
    return figure, ranking(view.summary, view.factors)
