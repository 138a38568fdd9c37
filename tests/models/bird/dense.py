"""A slow reference implementation of the published model: scipy's functions on one uniform grid."""

import numpy as np
from scipy import special, stats

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts

LAMBDA = 1.25
COLUMNS = ("log2_effect", "log2_low", "log2_high", "prob_down", "prob_regulatory")


def compute_dense_posterior(dna_ref, dna_alt, rna_ref, rna_alt, method="bird-published", cells_per_lambda=16):
    step = np.log(LAMBDA) / cells_per_lambda
    radius = round(30 / step)
    x = step * np.arange(-radius, radius + 1)
    y = step * (np.arange(-2 * radius, 2 * radius) + 0.5)
    log_dna = _log_binomial(np.sum(dna_alt) + 1, np.sum(dna_ref) + 1, x)
    if method in ("bird-nr1", "bird-nr2"):
        rna_ref, rna_alt = [np.sum(rna_ref)], [np.sum(rna_alt)]
    if method == "bird-nr1":
        log_rna = _log_binomial(rna_alt[0], rna_ref[0], y)
    else:
        # The likelihood is constant beyond ±26, so each tail is evaluated once.
        unique_y, inverse = np.unique(np.clip(y, -26, 26), return_inverse=True)
        log_rna = _log_beta_binomial(rna_ref, rna_alt, unique_y)[inverse]

    edges = step * np.arange(-radius, radius + 1)
    if method == "bird-no-shrinkage":
        log_rna, prior = log_rna + _log_binomial(1, 1, y), 1
    else:
        s = np.geomspace(1e-8, 40, 300)
        tail = stats.norm.sf(np.abs(edges)[:, None] / s) @ (s * stats.gamma.pdf(s, 1.1, scale=1 / 3))
        prior = np.abs(np.diff(tail))
    mass = prior * np.correlate(np.exp(log_rna - log_rna.max()), np.exp(log_dna - log_dna.max()))
    cdf = np.concatenate([[0], np.cumsum(mass) / mass.sum()])
    quantiles = np.interp([0.5, 0.025, 0.975], cdf, edges) / np.log(2)
    prob_regulatory = max(cdf[radius - cells_per_lambda], 1 - cdf[radius + cells_per_lambda])
    return dict(zip(COLUMNS, [*quantiles, cdf[radius], prob_regulatory], strict=True))


def _log_binomial(alt, ref, logit):
    return alt * special.log_expit(logit) + ref * special.log_expit(-logit)


def _log_beta_binomial(ref, alt, y):
    total = np.full(len(y), -np.inf)
    for offset in np.exp(np.arange(-9, 12.5, 1 / np.sqrt(len(ref) + 4))):
        a, b = special.expit(y) * offset + 1, special.expit(-y) * offset + 1
        terms = sum(special.betaln(k + a, m + b) for k, m in zip(alt, ref, strict=True))
        prior = stats.gamma.logpdf(offset + 2, 1.1, scale=2000) + np.log(offset)
        total = np.logaddexp(total, terms - len(ref) * special.betaln(a, b) + prior)
    return total


def compute_relative_error(actual, expected):
    """Return the largest error as a multiple of its tolerance.

    The tolerance is 0.005 log2 (or 0.5% of the interval) for quantiles, and 0.002 for probabilities.
    """
    quantile_tolerance = np.maximum(
        0.005, 0.005 * (np.asarray(expected["log2_high"]) - np.asarray(expected["log2_low"]))
    )
    errors = [
        np.abs(np.asarray(actual[name]) - np.asarray(expected[name]))
        / (quantile_tolerance if "log2" in name else 0.002)
        for name in COLUMNS
    ]
    return np.max(errors, axis=0)


def build_variant_counts(dna_ref, dna_alt, rna_ref, rna_alt):
    def build_matrix(ref, alt):
        return AlleleCountMatrix(np.array([ref]), np.array([alt]), tuple(map(str, range(len(ref)))))

    return ReporterCounts(build_matrix(dna_ref, dna_alt), build_matrix(rna_ref, rna_alt))
