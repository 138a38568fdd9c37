"""The default NPBin: each site is tested against its own background, with a null estimated from all sites."""

import numpy as np
from scipy.special import expit, logit

from birdbin.data.sites import SiteCounts
from birdbin.models.fits import ImbalanceFit
from birdbin.models.npbin.adaptive.constants import DEFAULTS, Hyperparameters
from birdbin.models.npbin.adaptive.densities import NODE_WIDTHS, NODES, compute_group_masses
from birdbin.models.npbin.adaptive.orientation import orient_alleles, restore_orientation
from birdbin.models.npbin.adaptive.scoring import SiteScores, compute_q_values, score_sites
from birdbin.models.npbin.adaptive.technical import compute_site_inflation
from birdbin.models.npbin.hyperparameters import DENSITY_DECIMALS, DENSITY_GRID, AdaptiveEstimate
from birdbin.models.npbin.quadrature import (
    GRID_STEP,
    LOG_ODDS,
    ShiftedCounts,
    compute_posterior_fractions,
    compute_scale,
    to_grid_steps,
)
from birdbin.numerics.arrays import Columns, Floats
from birdbin.options.imbalance import ImbalanceTest


def fit(
    counts: SiteCounts, options: ImbalanceTest, constants: Hyperparameters = DEFAULTS
) -> ImbalanceFit[AdaptiveEstimate]:
    """Estimate the null and the backgrounds, and compute each site's posterior fraction and lfdr.

    A site that is more probably homozygous than not has ``likely_homozygous`` set, and a q-value of 1.
    """
    counts, flipped, mirrored = orient_alleles(counts)
    scores = score_sites(counts, options, constants)
    mixture, center = scores.mixture, scores.mixture.scalars.center
    inflation = mixture.inflation
    if not options.discount_duplicates:  # it is still reported
        discounted = options.model_copy(update={"discount_duplicates": True})
        inflation = score_sites(counts, discounted, constants).mixture.inflation

    densities = compute_group_masses(mixture, center) / NODE_WIDTHS
    columns = restore_orientation(_estimate_fractions(scores, densities.sum(0)), flipped)
    is_homozygous = scores.homozygous_probability > 0.5
    q_value = np.where(is_homozygous, 1, compute_q_values(np.where(is_homozygous, np.nan, scores.lfdr)))
    columns |= {"lfdr": scores.lfdr, "q_value": q_value}
    columns |= {"copy_ratio": scores.copy_ratio, "likely_homozygous": is_homozygous}

    # The estimate is of the alternative allele's fraction, and a mirrored model of the reference allele's.
    direction, concentration = -1 if mirrored else 1, 4 / mixture.null_sd**2
    mean, jacobian = float(expit(direction * center)), DENSITY_GRID * (1 - DENSITY_GRID)
    deviations = direction * logit(DENSITY_GRID) - center
    null, imbalanced = (
        np.interp(deviations, NODES, density / max(density @ NODE_WIDTHS, 1e-300)) / jacobian
        for density in densities
    )
    estimate = AdaptiveEstimate(
        alpha=concentration * mean,
        beta=concentration * (1 - mean),
        pi0=scores.pi0,
        density=(scores.pi0 * null + (1 - scores.pi0) * imbalanced).round(DENSITY_DECIMALS),
        null_density=null.round(DENSITY_DECIMALS),
        intervals=mixture.structure.constants.component_count,
        min_allele_reads=scores.threshold,
        discount=mixture.inflation,
        reference_bias=0.5 - mean,
        background_source=scores.source,
        variance_inflation=inflation,
        is_null_minority=mixture.structure.min_null_sd > 0,
    )
    return ImbalanceFit(columns, hyperparameters=estimate)


def _estimate_fractions(scores: SiteScores, node_density: Floats) -> Columns:
    """Return each site's posterior fraction if it is heterozygous, and its background."""
    rows, mixture = scores.rows, scores.mixture
    weight, bias = 1 / compute_site_inflation(rows.total, mixture.inflation), mixture.scalars.center
    low, high = to_grid_steps(rows.low_skew + bias), to_grid_steps(rows.high_skew + bias)
    sites = ShiftedCounts(
        rows.alt * weight, rows.ref * weight, low, high, compute_scale(to_grid_steps(rows.high_skew))
    )
    density = np.interp(LOG_ODDS, NODES, node_density)
    if standard_error := np.sqrt(mixture.structure.background_variance):
        gaussian = np.exp(-(np.linspace(-5, 5, 2 * int(5 * standard_error / GRID_STEP) + 1) ** 2) / 2)
        density = np.convolve(density, gaussian, mode="same")
    columns = compute_posterior_fractions(sites, density, min(0.4 * mixture.null_sd, 0.1))
    columns["background"] = scores.compute_backgrounds()[0]
    return {name: values[scores.site_rows] for name, values in columns.items()}
