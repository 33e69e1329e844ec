"""``simstudy fit model=cox``: a Cox model with its diagnostics."""

from pathlib import Path
from typing import Literal

from estimators.cox.risk_sets import Ties
from simstudy.cox_analysis import TimeVarying, analyse_cox


def fit(
    *,
    data: str,
    formula: str,
    start: str | None,
    stop: str,
    event: str,
    id: str | None,
    ties: Ties,
    strata: str | list[str] | None,
    cluster: str | None,
    weights: str | None,
    offset: str | None,
    select: Literal["aic", "bic"] | None,
    time_varying: TimeVarying,
    level: float,
    out: Path,
) -> None:
    analysis = analyse_cox(
        formula,
        data,
        ties=ties,
        select=select,
        time_varying=time_varying,
        level=level,
        start=start,
        stop=stop,
        event=event,
        id=id,
        strata=strata,
        cluster=cluster,
        weights=weights,
        offset=offset,
    )
    analysis.save(out)
    from simstudy.report.cox import print_analysis, write_report  # seaborn is slow to import

    print_analysis(analysis)
    write_report(analysis, out)
