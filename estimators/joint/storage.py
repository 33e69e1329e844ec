"""A joint model as JSON. It holds numbers and formulas, and reading it executes nothing."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from estimators.errors import InputError
from estimators.formulas import Design
from estimators.joint.baselines import BASELINES
from estimators.joint.coding import Coding, term_names
from estimators.joint.layout import Layout, Uncertainty
from estimators.joint.parameters import Hazard, Marker
from estimators.joint.time_basis import FormulaBasis, TimeBasis

KIND = "joint"
FORMAT_VERSION = 1

Parts = tuple[Marker, tuple[Hazard, ...], Coding | None, Uncertainty | None]


def describe(
    marker: Marker,
    hazards: tuple[Hazard, ...],
    coding: Coding | None,
    uncertainty: Uncertainty | None,
) -> dict[str, Any]:
    """The parts of a model as plain values."""
    kinds = {kind: name for name, kind in BASELINES.items()}
    stored = {
        "model": KIND,
        "format_version": FORMAT_VERSION,
        "marker": asdict(marker),
        "hazards": [
            asdict(h) | {"baseline": {"kind": kinds[type(h.baseline)], **asdict(h.baseline)}}
            for h in hazards
        ],
    }
    if coding:
        stored["formulas"] = {"marker": coding.marker.to_dict(), "hazard": coding.hazard.to_dict()}
    if uncertainty:
        stored["uncertainty"] = {
            "association": uncertainty.association,
            "covariance": uncertainty.covariance.tolist(),
        }
    return dict(json.loads(json.dumps(stored)))


def restore(stored: Any) -> Parts:
    """The parts that `describe` described, checked."""
    try:
        return _parts(stored)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"The saved model is damaged ({error!r}).") from None


def _parts(stored: dict[str, Any]) -> Parts:
    basis = stored["marker"]["basis"]
    basis = FormulaBasis(**basis) if "names" in basis else TimeBasis(**basis)
    marker = Marker(**{**stored["marker"], "basis": basis})
    hazards = []
    for hazard in stored["hazards"]:
        values = dict(hazard["baseline"])
        hazards.append(Hazard(**{**hazard, "baseline": BASELINES[values.pop("kind")](**values)}))
    if not hazards:
        raise ValueError("it has no hazard")

    coding = uncertainty = None
    if "formulas" in stored:
        coding = Coding(*(Design.from_dict(stored["formulas"][p]) for p in ("marker", "hazard")))
        hazard_terms = {"intercept", *coding.hazard.names}
        if set(marker.coefficients) != set(term_names(coding.marker)) or any(
            {"intercept", *hazard.coefficients} != hazard_terms for hazard in hazards
        ):
            raise ValueError("its coefficients are not those of its formulas")
    if "uncertainty" in stored:
        covariance = np.array(stored["uncertainty"]["covariance"], dtype=float)
        uncertainty = Uncertainty(tuple(stored["uncertainty"]["association"]), covariance)
        size = Layout.of(marker, hazards, uncertainty.association).vector(marker, hazards).size
        usable = covariance.shape == (size, size) and np.isfinite(covariance).all()
        if not (usable and (np.diag(covariance) > 0).all()):
            raise ValueError("its covariance is not that of its parameters")
    return marker, tuple(hazards), coding, uncertainty
