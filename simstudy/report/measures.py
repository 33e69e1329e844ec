"""How each performance measure is named and shown."""

from simstudy.report.cells import with_error

LABELS = {
    "truth": "Truth",
    "mean": "Mean",
    "bias": "Bias",
    "relative_bias": "Relative bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "relative_error": "Error of model SE",
    "mse": "MSE",
    "rmse": "RMSE",
    "coverage": "Coverage",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "width": "Width",
    "rejection_rate": "Rejection rate",
    "band_coverage": "Band coverage",
    "band_width": "Band width",
    "band_incomplete": "Incomplete bands",
    "curve_rejection_rate": "Curve rejection rate",
    "failure_rate": "Failed",
    "bias_difference": "Bias difference",
    "mse_difference": "MSE difference",
    "coverage_difference": "Coverage difference",
    "width_difference": "Width difference",
    "rejection_rate_difference": "Rejection difference",
    "relative_precision": "Gain in precision",
}
COVERAGES = ("coverage", "bias_eliminated_coverage", "band_coverage")
REJECTIONS = ("rejection_rate", "curve_rejection_rate")
OF_CURVES = ("band_coverage", "band_width", "band_incomplete", "curve_rejection_rate")
_FRACTIONS = (
    *COVERAGES,
    *REJECTIONS,
    *("band_incomplete", "failure_rate", "relative_bias"),
    *("coverage_difference", "rejection_rate_difference"),
)
_PERCENTAGES = (*_FRACTIONS, "relative_error", "relative_precision")


def scale(measure: str) -> float:
    """The factor from the stored value to the shown one."""
    return 100.0 if measure in _FRACTIONS else 1.0


def label(measure: str) -> str:
    """A measure's name, with its unit."""
    return LABELS.get(measure, measure) + (", %" if measure in _PERCENTAGES else "")


def shown(measure: str, value: float, mcse: float) -> str:
    """A value with its Monte Carlo SE, in the unit of its `label`."""
    return with_error(value * scale(measure), mcse * scale(measure))
