"""Differential allelic effects between two conditions, by any reporter method."""

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.models.bird.empirical_bayes.conditions import fit_difference
from birdbin.models.calling import call_fitted, fit_effect_method, has_reads
from birdbin.models.fits import EffectFit
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Bools, Columns
from birdbin.options.effects import EffectTest


def fit_change(
    control: ReporterCounts, treated: ReporterCounts, shared_dna: bool, test: EffectTest, controls: Bools
) -> EffectFit:
    """Fit the method that `test` names to the effect in `treated` minus that in `control`.

    The rows must be matched, and have DNA and RNA reads in both conditions. `controls` is the mask of the
    negative controls. Unless the conditions have `shared_dna`, the method must be adaptive.
    """
    if EFFECT_METHODS[test.method].is_adaptive:
        return fit_difference(control, treated, shared_dna, test, controls)
    if not shared_dna:
        supported = " or ".join(name for name, method in EFFECT_METHODS.items() if method.is_adaptive)
        raise InvalidInputError(
            f"The conditions have different DNA counts, and {test.method} can compare only conditions that "
            f"share one DNA library. Use the method {supported}, which also accepts separate libraries."
        )
    # The shared DNA cancels, so the control RNA becomes the denominator.
    return fit_effect_method(ReporterCounts(control.rna, treated.rna), test, controls)


def call_changes(
    control: ReporterCounts,
    treated: ReporterCounts,
    shared_dna: bool,
    test: EffectTest,
    controls: Bools | None = None,
) -> Columns:
    """Fit, score and call differential effects on one thread, for simulations."""
    rows = has_reads(control) & has_reads(treated)
    controls = np.zeros(len(rows), bool) if controls is None else controls
    fit = fit_change(control.take(rows), treated.take(rows), shared_dna, test, controls[rows])
    return call_fitted(fit, rows, test)
