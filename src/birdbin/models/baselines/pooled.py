"""The methods that use each variant's pooled 2 × 2 table alone. They ignore options and negative controls."""

from collections.abc import Callable
from functools import partial

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.models.baselines.exact import compute_beta_binomial_p_values, compute_fisher_p_values
from birdbin.models.fits import EffectFit
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from birdbin.numerics.two_by_two import estimate_log2_ratio, has_both_alleles
from birdbin.options.effects import EffectTest


def fit_fisher(counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit:
    """Return the tasks of Fisher's exact test."""
    return _build_test(counts, compute_fisher_p_values)


def fit_beta_binomial(counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit:
    """Return the tasks of the exact beta-binomial test."""
    return _build_test(counts, compute_beta_binomial_p_values)


def fit_ratio(counts: ReporterCounts, options: EffectTest, controls: Bools) -> EffectFit:
    """Return the tasks that estimate the log2 odds ratio, without a test."""
    return EffectFit(lambda rows: partial(estimate_log2_ratio, counts.totals[rows]), rows_per_task=500_000)


def adjust_p_values(columns: Columns) -> Floats:
    """Return the Benjamini–Hochberg q-values of the ``p_value`` column."""
    return adjust_benjamini_hochberg(columns["p_value"])


def _build_test(counts: ReporterCounts, compute_p_values: Callable[[Ints], Floats]) -> EffectFit:
    return EffectFit(
        lambda rows: partial(_score_tables, counts.totals[rows], compute_p_values),
        adjust_p_values,
        rows_per_task=50_000,
    )


def _score_tables(tables: Ints, compute_p_values: Callable[[Ints], Floats]) -> Columns:
    p_values = np.where(has_both_alleles(tables), compute_p_values(tables), np.nan)
    return estimate_log2_ratio(tables) | {"p_value": p_values}
