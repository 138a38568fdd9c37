"""Tests that combine several constructs: haplotype interactions, and one variant's windows."""

import numpy as np
from scipy.special import ndtr, ndtri

from birdbin.models.bird.posterior import Z_95
from birdbin.numerics.arrays import Columns, Floats, Ints


def estimate_interactions(
    group: Ints, is_haplotype: Floats, effect: Floats, se: Floats, ref_fraction: Floats
) -> Columns:
    """Return each haplotype's effect less the sum of its variants' own, where all share a reference oligo.

    With k variants, the interaction is h − Σ aᵢ + (k − 1) r in the oligos' log activities. Each effect's
    variance includes that of r once, so the interaction's is Σ se² + k(k − 3) Var(r).

    Parameters
    ----------
    group
        The haplotype, counted from 0, of each construct. The other arrays have the same shape.
    is_haplotype
        1 for the construct with all variants, and 0 for a single variant.
    effect, se
        The unshrunk log2 effect and its standard error. NaN makes the whole group untested.
    ref_fraction
        The expected fraction of the variance that comes from the reference oligo.
    """
    variant_count = np.bincount(group) - 1
    lowest, highest, limit = (np.full(len(variant_count), start) for start in (np.inf, 0.0, np.inf))
    np.fmin.at(lowest, group, ref_fraction * se**2)
    np.fmax.at(highest, group, ref_fraction * se**2)
    np.fmin.at(limit, group, se**2)
    # Each construct gives an estimate of Var(r). The one that widens the interval most is used.
    ref_variance = np.where(variant_count > 3, np.minimum(highest, limit), np.nan_to_num(lowest, posinf=0))
    error = np.sqrt(np.bincount(group, se**2) + variant_count * (variant_count - 3) * ref_variance)
    observed, additive = (np.bincount(group, effect * mask) for mask in (is_haplotype, 1 - is_haplotype))
    columns = _build_columns(observed - additive, error)
    return columns | {"log2_effect_haplotype": observed, "log2_effect_additive": additive}


def combine_windows(group: Ints, effect: Floats, se: Floats, p_value: Floats) -> Columns:
    """Return one test of each variant from its tested windows, whose `group` is counted from 0.

    The estimate is the inverse-variance mean. The p-value is Simes's, over the windows and their weighted
    Stouffer statistic, so it detects both an effect in one window and a small one in all. ``direction`` is
    that of the smallest of those p-values.
    """
    size, weight = np.bincount(group), np.bincount(group, se**-2)
    z_scores = -ndtri(np.maximum(p_value, 1e-300) / 2) * np.sign(effect)
    stouffer = np.bincount(group, z_scores / se) / np.sqrt(weight)
    several = np.flatnonzero(size > 1)
    members, z_scores = np.append(group, several), np.append(z_scores, stouffer[several])
    order = np.lexsort((-np.abs(z_scores), members))
    members, z_scores, test_count = members[order], z_scores[order], size + (size > 1)
    starts = np.cumsum(test_count) - test_count
    ranks = np.arange(len(members)) - starts[members] + 1
    simes = np.minimum.reduceat(2 * ndtr(-np.abs(z_scores)) * test_count[members] / ranks, starts)
    columns = _build_columns(np.bincount(group, effect / se**2) / weight, weight**-0.5)
    return columns | {"p_value": simes, "direction": np.sign(z_scores[starts])}


def _build_columns(effect: Floats, se: Floats) -> Columns:
    return {
        "log2_effect": effect,
        "log2_low": effect - Z_95 * se,
        "log2_high": effect + Z_95 * se,
        "p_value": 2 * ndtr(-np.abs(effect) / se),
        "direction": np.sign(effect),
    }
