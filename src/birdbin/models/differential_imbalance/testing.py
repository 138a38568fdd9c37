"""The moderated score test of a change in each row's allelic ratio, and its combination over regions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import fdtrc, logit, stdtrit

from birdbin.execution import report_progress
from birdbin.models.differential_imbalance.dispersion import (
    MAX_DF,
    MIN_ROWS,
    VarianceTrend,
    add_excess_variance,
)
from birdbin.models.differential_imbalance.paired_fit import PairedDesign, PairedFit
from birdbin.models.differential_imbalance.prior import compute_lfdr
from birdbin.numerics.arrays import Floats

type DispersionSource = Literal["replicates", "unchanged rows", "assumed"]

# Changes in a tenth of the rows raise the median χ² by up to this factor. Below it, residuals are trusted.
_TOLERATED_EXCESS = 1.28
_CHUNK_CELLS = 500_000
_MAX_TRAINING_CELLS, _MAX_TRAINING_ROWS = 4_000_000, 20_000
# The NPBin paper's widest null, Beta(5, 5), has an overdispersion of 1/11.
_WIDEST_NULL = VarianceTrend.from_constant(1 + 1 / 11, MAX_DF)


@dataclass(frozen=True)
class ChangeEstimates:
    """The test of each row, with NaN where its samples do not determine the contrasts.

    Attributes
    ----------
    effect, margin
        The log odds ratio of the largest contrast, and the half-width of its 95% interval.
    dispersion_source, variance_inflation
        The origin of the variance, and its median ratio to the binomial variance.
    excess_inflation
        The median factor by which the unchanged rows vary more than the residuals predict.
    """

    effect: Floats
    margin: Floats
    p_value: Floats
    lfdr: Floats
    dispersion_source: DispersionSource
    variance_inflation: float
    excess_inflation: float


def estimate_changes(alt: Floats, ref: Floats, design: PairedDesign) -> ChangeEstimates:
    """Test the contrasts of `design` in every row of counts with shape ``(row_count, sample_count)``."""
    binomial = VarianceTrend.from_constant(1, MAX_DF)
    training = slice(None, None, max(-(-alt.size // _MAX_TRAINING_CELLS), len(alt) // _MAX_TRAINING_ROWS, 1))
    depth_trend = _estimate_residual_trend(alt[training], ref[training], design, binomial)
    weight_trend = depth_trend or binomial
    # The first trend sets the samples' weights. The second is the prior on what varies between rows.
    prior = _estimate_residual_trend(alt[training], ref[training], design, weight_trend) or binomial

    fit, depths = _fit_chunks(_fit_scores, alt, ref, design, weight_trend)
    prior_dfs = prior.compute_dfs(depths)
    residual_sums, residual_dfs = (fit.residual_sum, fit.residual_df) if depth_trend else (0, 0)
    dfs = prior_dfs + residual_dfs
    scales = (prior_dfs * prior.compute_scales(depths) + residual_sums) / dfs
    known = weight_trend.compute_scales(depths)
    scales = np.maximum(scales, 1 / known)  # never below the binomial variance
    contrast_count = len(design.model.contrasts)
    statistics = fit.chi_square / contrast_count / scales

    is_tested = np.isfinite(statistics)
    source: DispersionSource = "replicates" if depth_trend else "unchanged rows"
    # Of the change over a numeric covariate's range, so that the prior does not depend on its unit.
    variances = fit.variances.mean(1) * scales * design.contrast_range**2
    if is_tested.sum() >= MIN_ROWS:
        rows = np.flatnonzero(is_tested)[:: max(is_tested.sum() // _MAX_TRAINING_ROWS, 1)]
        excess = VarianceTrend.from_statistics(
            depths[rows], statistics[rows], dfs[rows], variances[rows], contrast_count
        )
        inflation = np.maximum(excess.compute_scales(depths) / (_TOLERATED_EXCESS if depth_trend else 1), 1)
    elif depth_trend:
        excess, inflation = binomial, np.ones(len(alt))
    else:
        excess, source = _WIDEST_NULL, "assumed"
        inflation = excess.compute_scales(depths)
    dfs = 1 / (1 / add_excess_variance(dfs, inflation) + (inflation > 1) / excess.compute_dfs(depths))

    statistics, lfdr = statistics / inflation, np.full(len(alt), np.nan)
    if is_tested.any():
        lfdr[is_tested] = compute_lfdr(
            statistics[is_tested], dfs[is_tested], (variances * inflation)[is_tested], contrast_count
        )

    effects = _fit_chunks(_fit_log_odds, alt, ref, design, weight_trend)[0]
    largest = np.abs(np.nan_to_num(effects.estimates)).argmax(1, keepdims=True)
    effect, variance = (
        np.where(is_tested, np.take_along_axis(values, largest, 1)[:, 0], np.nan)
        for values in (effects.estimates, effects.variances)
    )
    return ChangeEstimates(
        effect=effect,
        margin=stdtrit(dfs, 0.975) * np.sqrt(variance * scales * inflation),
        p_value=fdtrc(contrast_count, dfs, statistics),
        lfdr=lfdr,
        dispersion_source=source,
        variance_inflation=float(np.median((known * scales * inflation)[is_tested]))
        if is_tested.any()
        else 1,
        excess_inflation=float(np.median(inflation[is_tested])) if is_tested.any() else 1,
    )


type _ChunkFitter = Callable[[Floats, Floats, Floats, PairedDesign, VarianceTrend], PairedFit]


def _estimate_residual_trend(
    alt: Floats, ref: Floats, design: PairedDesign, weight_trend: VarianceTrend
) -> VarianceTrend | None:
    """Return None unless the residuals have `MIN_ROWS` degrees of freedom, or every tested row has some."""
    fit, depths = _fit_chunks(_fit_scores, alt, ref, design, weight_trend)
    rows = fit.residual_df > 0
    if not rows.any() or (fit.residual_df.sum() < MIN_ROWS and not rows[np.isfinite(fit.chi_square)].all()):
        return None
    return VarianceTrend.from_residuals(depths[rows], fit.residual_sum[rows], fit.residual_df[rows])


def _fit_chunks(
    fit_chunk: _ChunkFitter, alt: Floats, ref: Floats, design: PairedDesign, weight_trend: VarianceTrend
) -> tuple[PairedFit, Floats]:
    """Return the fit of all rows, and the harmonic mean of each row's reads.

    Unlike Fisher information, depth does not move with a change, so changed rows fill no stratum.
    """
    size, fits, depths = max(_CHUNK_CELLS // design.model.matrix.size, 1), [], []
    for start in range(0, max(len(alt), 1), size):
        report_progress("Testing changes", start / max(len(alt), 1))
        chunk_alt, chunk_ref = alt[start : start + size], ref[start : start + size]
        total = chunk_alt + chunk_ref
        fractions = design.sum_individuals(chunk_alt) / np.maximum(design.sum_individuals(total), 1e-300)
        fits.append(fit_chunk(chunk_alt, total, fractions, design, weight_trend))
        sample_counts = np.count_nonzero(total, axis=1)
        depths.append(sample_counts / np.maximum((1 / np.where(total > 0, total, np.inf)).sum(1), 1e-300))
    return PairedFit(*map(np.concatenate, zip(*fits, strict=True))), np.concatenate(depths)


def _fit_scores(
    alt: Floats, total: Floats, fractions: Floats, design: PairedDesign, trend: VarianceTrend
) -> PairedFit:
    """Linearize at each individual's pooled fraction, as in Cochran's (1954) test."""
    information = total * fractions * (1 - fractions)
    response = (alt - total * fractions) / np.where(information > 0, information, np.inf)
    return design.fit(response, information / trend.compute_scales(total))


def _fit_log_odds(
    alt: Floats, total: Floats, fractions: Floats, design: PairedDesign, trend: VarianceTrend
) -> PairedFit:
    """Fit empirical log odds, since the linearization misjudges the size of a large change."""
    information = total * fractions * (1 - fractions)
    pooled_total = design.sum_individuals(total)
    smoothed = (alt + (fractions * pooled_total + 0.5) / (pooled_total + 1)) / (total + 1)
    weights = np.where(information > 0, total * smoothed * (1 - smoothed), 0)
    return design.fit(logit(smoothed), weights / trend.compute_scales(total))
