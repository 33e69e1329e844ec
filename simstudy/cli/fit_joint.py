"""``simstudy fit model=joint``: coefficients, a saved model and a report."""

from pathlib import Path

from estimators.errors import InputError
from estimators.formulas import formula_variables
from estimators.joint.coding import split_marker
from estimators.joint.fit import fit_joint_model, right_side
from simstudy.report.terminal import print_table
from simstudy.tables.cohort import read_cohort
from simstudy.tables.write import write_csv


def fit_joint(
    *,
    subjects: str,
    visits: str,
    marker: str,
    hazard: str,
    association: str | list[str],
    baseline: str,
    knots: list[float] | None,
    random: str,
    competing: bool,
    level: float,
    columns: dict[str, str] | None,
    visit_columns: dict[str, str] | None,
    out: Path,
) -> None:
    response, terms = split_marker(marker)
    used = formula_variables(terms) + formula_variables(right_side(hazard, "hazard"))
    tables = read_cohort(
        subjects,
        visits,
        covariates=[name for name in dict.fromkeys(used) if name != "time"],
        marker=response,
        columns=columns,
        visit_columns=visit_columns,
    )
    fit = fit_joint_model(
        *tables,
        marker,
        hazard,
        association=association,
        baseline=baseline,
        knots=knots,
        random=random,
        competing=competing,
        level=level,
    )
    if not fit.can_predict:
        raise InputError(f"The fit failed ({fit.status}). {fit.message}")
    write_csv(fit.coefficients.reset_index(), out / "coefficients.csv")
    fit.model.save(out / "model.json")
    print_table(fit.coefficients.reset_index(), f"Joint model: {marker}")
    print("\n".join(fit.headline()))

    # Plotting libraries load slowly, and bad input should not wait for them.
    from simstudy.report.joint import add_joint_fit
    from simstudy.report.page import Page

    page = Page(f"Joint model: {marker}", out)
    add_joint_fit(page, fit, *tables, level=level)
    page.write()
