"""The figure and page of a planned sample size."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from simstudy.planning.result import Plan
from simstudy.planning.targets import MARGIN
from simstudy.report.page import Page
from simstudy.report.style import GREY, PALETTE, panels, shared_legend, theme


def plan_figure(plan: Plan) -> Figure:
    """What each size achieves, and what each landmark needs."""
    figure, (by_size, by_landmark) = panels(2, width=4.2, height=3.2)
    tried = [plan.n, plan.formula_n, *plan.rounds["n"]]
    sizes = np.linspace(0.4 * min(tried), 1.8 * max(tried), 60)
    table = plan.landmarks
    with theme():
        expected = plan.target.expected(plan.theory, sizes)
        by_size.plot(sizes, expected, color=PALETTE[0], label="Large-sample formula")
        if len(rounds := plan.rounds):
            by_size.errorbar(
                rounds["n"],
                rounds["achieved"],
                MARGIN * rounds["mcse"],
                fmt="s",
                markersize=4,
                color=PALETTE[1],
                label="Simulated, ± 2 Monte Carlo SEs",
            )
        by_size.axhline(plan.target.value, color=GREY, linestyle=":", label="Target")
        by_size.axvline(plan.n, color=PALETTE[2], linestyle="--", label=f"Planned n = {plan.n:,}")
        by_size.set(xlabel="Subjects", ylabel=plan.target.measure.capitalize())

        by_landmark.plot(table["landmark"], table["n_needed"], "o-", color=PALETTE[0])
        by_landmark.axhline(plan.n, color=PALETTE[2], linestyle="--")
        by_landmark.set(xlabel="Landmark", ylabel="Subjects this landmark needs")
        by_landmark.set_ylim(0, 1.1 * min(max(table["n_needed"].max(), plan.n), 10 * plan.n))
        for axis in (by_size.xaxis, by_landmark.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    shared_legend(figure)
    return figure


def write_plan_page(plan: Plan, folder: Path) -> None:
    page = Page("Sample size of a validation study", folder)
    for sentence in plan.sentences:
        page.text(sentence)
    caption = f"{plan.metric} of {plan.model}, at horizon {plan.horizon:g}."
    page.figure(plan_figure(plan), "plan", caption)
    page.table(plan.landmarks, "Each landmark at the planned size. Counts are expected values.")
    if len(plan.rounds):
        page.table(
            plan.rounds,
            "The sizes that were simulated. A size meets the target when it clears it by two "
            "Monte Carlo SEs, and at most 1% of cohorts lack a result at some landmark.",
        )
    page.text("The size holds for this scenario. Plan again under the others that are plausible.")
    page.write()
