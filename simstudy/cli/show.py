"""A study's results in the terminal."""

from simstudy.experiments.training.summary import ranking
from simstudy.report.overview import cautions, overview
from simstudy.report.terminal import print_note, print_table
from simstudy.results import StudyResult, SweepResult


def show_result(result: StudyResult | SweepResult) -> None:
    """Print the main measures, and then whatever went wrong."""
    factors = result.factors if isinstance(result, SweepResult) else []
    print_table(*overview(result.summary, result.keys, result.axis, factors))
    if (ranked := ranking(result.summary, factors)) is not None:
        print_table(ranked, "True accuracy of the predictors, averaged over the landmarks")
    for line in cautions(result.failures, result.warnings):
        print_note(line)
    if isinstance(result, SweepResult):
        for cell in result.cells:
            if cell.error:
                print_note(f"The cell {cell.name} failed: {cell.error}")
