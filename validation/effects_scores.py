"""Scoring of a method's calls against a known truth."""

from typing import NamedTuple

import numpy as np

from birdbin.models.calling import call_effects
from birdbin.models.differential import call_changes
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from birdbin.options.effects import EffectTest
from validation import real_null_mpralm

FDR = 0.05


class Scores(NamedTuple):
    """Sensitivity, empirical FDR, and the fraction of null p-values below 0.05."""

    sensitivity: float
    fdr: float
    type_i_error: float

    def __str__(self):
        return f"{self.sensitivity:.2f}, {self.fdr:.2f}"


def run_method(case, method="bird", **options):
    """Return the result columns of `method` for `case`."""
    if method == "mpralm":
        p_values = real_null_mpralm.compute_p_values(case.counts)
        return {"p_value": p_values, "call": adjust_benjamini_hochberg(p_values) <= FDR}
    controls = case.controls if EFFECT_METHODS[method].is_adaptive else None
    test = EffectTest(method=method, fdr=FDR, **options)
    if case.baseline:
        return call_changes(case.baseline, case.counts, True, test, controls)
    return call_effects(case.counts, test, controls)


def score_method(cases, method="bird", **options):
    """Return the `Scores` of `method` over `cases`."""
    return score_results([(case.log2_effect, run_method(case, method, **options)) for case in cases])


def score_results(results):
    """Score pairs of true effects and columns. Call rates are averaged, and p-values are pooled."""
    sensitivities, fdps, null_p_values = [], [], []
    for truth, columns in results:
        called, has_effect = np.abs(columns["call"] * 1.0) == 1, truth != 0
        sensitivities.append((called & has_effect).sum() / max(has_effect.sum(), 1))
        fdps.append((called & ~has_effect).sum() / max(called.sum(), 1))
        null_p_values.extend(columns["p_value"][~has_effect] if "p_value" in columns else [])
    tested = np.array(null_p_values)[~np.isnan(null_p_values)]
    return Scores(
        float(np.mean(sensitivities)),
        float(np.mean(fdps)),
        float(np.sum(tested < 0.05) / max(len(tested), 1)),
    )
