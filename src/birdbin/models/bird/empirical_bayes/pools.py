"""Donor pools: each has its own allele frequency, and all share a variant's effect.

The pools' likelihoods, each profiled over its frequency, are multiplied. Reads are first discounted
for overdispersion, which shows in how the pools' odds ratios differ: by one beta-binomial concentration for
the whole library, and then by each variant's moderated variance.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, xlogy

from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.empirical_bayes.assay import score_model
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood
from birdbin.models.bird.empirical_bayes.estimates import NORMAL_DF, Estimates
from birdbin.models.bird.empirical_bayes.estimation import EffectModel, fit_effect_model
from birdbin.models.bird.empirical_bayes.hyperparameters import AssayHyperparameters
from birdbin.models.bird.empirical_bayes.ranking import compute_q_values
from birdbin.models.bird.empirical_bayes.training_subset import TrainingSubset
from birdbin.models.fits import EffectFit
from birdbin.models.glm.dispersion import VarianceModel
from birdbin.models.glm.least_squares import LeastSquaresFit
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints
from birdbin.options.effects import EffectTest

_PSEUDO_COUNT = 0.25  # of each Mantel-Haenszel sum: half a read of an unseen allele, at equal depths
_MIN_VARIANCE_FOR_RESIDUAL = 1.0  # of a pool's RNA alt count. Below it, residuals are far from normal.
_UNINFORMATIVE_VARIANCE = 100.0
_MIN_DF_FOR_BINOMIAL = 1000  # With these, a test of heterogeneity detects 15% more variance.
_MAX_SQUARED_RESIDUAL = (
    16  # four standard deviations, so that an outlier does not set the library's dispersion
)
_INVERSE_CONCENTRATION_RANGE = (1e-9, 0.5)


def fit_pools(
    counts: ReporterCounts, pools: Sequence[ReporterCounts], test: EffectTest, controls: Bools
) -> EffectFit:
    """Fit the default method to `counts`, whose samples are partitioned into `pools`."""
    tables = np.stack([pool.totals.T for pool in pools], axis=2).astype(float)
    is_informative = _compute_cell_variance(_fit_cells(tables, np.zeros(len(counts)))) > 0
    subset = TrainingSubset.select(counts.order, is_informative.any(axis=1), controls)
    estimates = estimate_common_effects(tables * is_informative, subset.variants)
    model = fit_effect_model(EffectLikelihood(None, estimates), Covariates.from_counts(counts), subset, test)

    def build_task(rows: slice) -> Callable[[], Columns]:
        return partial(_score_rows, model.take(rows), test)

    return EffectFit(
        build_task,
        partial(compute_q_values, model.hyperparameters.prior),
        hyperparameters=AssayHyperparameters.from_pools(model.hyperparameters),
    )


def estimate_common_effects(tables: Floats, training_rows: Ints) -> Estimates:
    """Return each variant's log odds ratio, with a variance at which its z-score is the likelihood ratio's.

    Parameters
    ----------
    tables
        DNA alt, DNA ref, RNA alt and RNA ref reads, with shape ``(4, variant_count, pool_count)``.
    training_rows
        The variants from which the variance model is estimated.
    """
    df = np.full(tables.shape[1], NORMAL_DF)
    if not _is_binomial(tables):
        tables = _discount_reads(tables, _estimate_inverse_concentration(tables[:, training_rows]))
        inflation, df = _estimate_inflation(tables, training_rows)
        tables = tables / inflation
    effect = _estimate_mantel_haenszel(tables)
    null, fitted = _fit_cells(tables, np.zeros_like(effect)), _fit_cells(tables, effect)
    statistic = 2 * (xlogy(tables, fitted) - xlogy(tables, null)).sum((0, 2))
    variance = 1 / np.maximum(_compute_cell_variance(null).sum(1), 1 / _UNINFORMATIVE_VARIANCE)
    np.divide(effect**2, statistic, out=variance, where=statistic > 0.01)  # below it, the ratio is imprecise
    return Estimates(effect, variance, df)


def _score_rows(model: EffectModel, test: EffectTest) -> Columns:
    columns = score_model(model, test)
    del columns["log2_barcode_se"]
    columns["pool_df"] = columns.pop("barcode_df")
    return columns


def _is_binomial(tables: Floats) -> bool:
    """Return whether the pools' heterogeneity passes a 5% test, both in total and in its worst variant."""
    response, variances, _ = _linearize(tables)
    fit = LeastSquaresFit(response, 1 / variances, np.ones((tables.shape[2], 1)))
    squares, df = fit.squared_residuals.sum(1)[fit.residual_df > 0], fit.residual_df[fit.residual_df > 0]
    if df.sum() < _MIN_DF_FOR_BINOMIAL:
        return False
    return bool(min(chdtrc(df.sum(), squares.sum()), len(df) * chdtrc(df, squares).min()) > 0.05)


def _discount_reads(tables: Floats, inverse_concentration: float) -> Floats:
    """Return the binomial counts that are as informative as beta-binomial `tables`."""
    totals = np.repeat(tables[::2] + tables[1::2], 2, axis=0)
    discounted: Floats = tables / (1 + totals * inverse_concentration)
    return discounted


def _estimate_inverse_concentration(tables: Floats) -> float:
    """Return the 1/c at which the pools' squared Pearson residuals sum to their degrees of freedom."""
    is_used = np.isfinite(_linearize(tables)[1])
    df = np.maximum(is_used.sum(1) - 1, 0)
    tables, df = (tables * is_used)[:, df > 0], df[df > 0]

    def compute_excess(log_value: float) -> float:
        discounted = _discount_reads(tables, np.exp(log_value))
        fitted = _fit_cells(discounted, _estimate_mantel_haenszel(discounted, pseudo_count=1e-6))
        squares = (discounted[2] - fitted[2]) ** 2 / np.maximum(_compute_cell_variance(fitted), 1e-9)
        return float(np.minimum(squares * (fitted[2] > 0), _MAX_SQUARED_RESIDUAL).sum() - df.sum())

    low, high = np.log(_INVERSE_CONCENTRATION_RANGE)
    if compute_excess(low) <= 0:
        return 0.0
    return float(np.exp(high if compute_excess(high) > 0 else brentq(compute_excess, low, high, xtol=0.01)))


def _linearize(tables: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each pool's log odds ratio about the common one, its variance, and its Fisher information.

    The first is the working response of logistic regression. Its variance is infinite if reads are few.
    """
    fitted = _fit_cells(tables, _estimate_mantel_haenszel(tables))
    information = _compute_cell_variance(fitted)
    has_residual = information >= _MIN_VARIANCE_FOR_RESIDUAL
    variances = np.divide(1, information, out=np.full_like(information, np.inf), where=has_residual)
    return (tables[2] - fitted[2]) * np.where(has_residual, variances, 0), variances, information


def _estimate_inflation(tables: Floats, training_rows: Ints) -> tuple[Floats, Floats]:
    """Return each pool's variance relative to the binomial, and the degrees of freedom of each variant's."""
    response, variances, information = _linearize(tables)
    intercept = np.ones((tables.shape[2], 1))
    model = VarianceModel.from_residuals(response[training_rows], variances[training_rows], intercept)
    scale, df = model.moderate(
        LeastSquaresFit(response, model.compute_weights(variances), intercept), variances
    )
    all_variances = 1 / np.maximum(information, 1 / _UNINFORMATIVE_VARIANCE)
    weights = model.compute_weights(np.where(information > 0, all_variances, np.inf))
    inflation = np.divide(
        scale[:, None], weights * all_variances, out=np.ones_like(weights), where=weights > 0
    )
    return np.maximum(inflation, 1), df


def _estimate_mantel_haenszel(tables: Floats, pseudo_count: float = _PSEUDO_COUNT) -> Floats:
    dna_alt, dna_ref, rna_alt, rna_ref = tables
    totals = np.maximum(tables.sum(0), 1e-9)
    sums = [(product / totals).sum(1) + pseudo_count for product in (rna_alt * dna_ref, rna_ref * dna_alt)]
    effect: Floats = np.log(sums[0] / sums[1])
    return effect


def _fit_cells(tables: Floats, effect: Floats) -> Floats:
    """Return the tables with the margins of `tables` and the log odds ratio `effect` (Cornfield 1956)."""
    total, rna, alt, odds = (
        tables.sum(0),
        tables[2] + tables[3],
        tables[0] + tables[2],
        np.exp(effect)[:, None],
    )
    linear = total + (odds - 1) * (rna + alt)
    root = np.sqrt(np.maximum(linear**2 + 4 * (1 - odds) * odds * rna * alt, 0))
    rna_alt = 2 * odds * rna * alt / np.maximum(linear + root, 1e-300)
    cells = np.stack([alt - rna_alt, total - rna - alt + rna_alt, rna_alt, rna - rna_alt])
    has_margins = (np.minimum(rna, alt) > 0) & (np.maximum(rna, alt) < total)
    return np.where(has_margins, np.maximum(cells, 1e-300), 0)


def _compute_cell_variance(cells: Floats) -> Floats:
    """Return the variance of any cell of each table given its margins, or 0 if a margin is empty."""
    with np.errstate(divide="ignore"):
        variance: Floats = 1 / (1 / cells).sum(0)
    return variance
