"""The division of the sites that show one allele into homozygous and truly monoallelic ones."""

from dataclasses import replace

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.constants import DEFAULTS, Hyperparameters
from birdbin.numerics.arrays import Floats, Ints, sum_rows

_EM_ITERATIONS = 20
_CONFIRMED = 1 - 1e-9  # distinct from a stated 1, which may be rounded
_PERCENTAGES, _MIN_DISTINCT_PERCENTAGES = np.arange(1, 100) / 100, 10


def update_genotypes(
    counts: SiteCounts, alt: Floats | Ints, ref: Floats | Ints, constants: Hyperparameters = DEFAULTS
) -> SiteCounts:
    """Make heterozygosity certain where other reads show the allele that `counts` has less of.

    `alt` and `ref` are each site's reads in other samples of the same individual.
    """
    minor = np.where(sum_rows(counts.reads.alt) < sum_rows(counts.reads.ref), alt, ref)
    required = np.maximum(constants.min_confirming_reads, constants.min_confirming_fraction * (alt + ref))
    given = np.nan if counts.heterozygous_probability is None else counts.heterozygous_probability
    return replace(counts, heterozygous_probability=np.where(minor >= required, _CONFIRMED, given))


def apply_genotype_probabilities(
    probability: Floats, null: Floats, imbalanced: Floats, homozygous: Floats, monoallelic: Floats
) -> tuple[Floats, Floats]:
    """Return the terms `imbalanced` and `homozygous`, updated where `probability` is not NaN.

    The sample's rate of homozygous sites is replaced by each site's own. The monoallelic sites beyond what
    those explain are imbalanced, at a rate that is estimated by EM.

    Parameters
    ----------
    probability
        The prior probability that each site is heterozygous.
    null, imbalanced, homozygous
        Likelihood times prior odds against the null.
    monoallelic
        The likelihood if the site has one allele, either being equally probable.
    """
    known = np.isfinite(probability)
    if not known.any():
        return imbalanced, homozygous
    if np.isin(_PERCENTAGES, probability).sum() >= _MIN_DISTINCT_PERCENTAGES:
        # Imputation reports two decimals, so its 1.00 stands for the interval from 0.995.
        probability = np.where(probability == 1, 0.9975, probability)
    homozygous = np.where(known, (1 - probability) / np.maximum(probability, 1e-9) * monoallelic, homozygous)
    ratio = (monoallelic / (null + imbalanced + homozygous + 1e-300))[known]
    ratio, site_count, odds = np.minimum(ratio[ratio > 1e-3], 1e100), known.sum(), 0.01
    for _ in range(_EM_ITERATIONS):
        monoallelic_count = np.sum(odds * ratio / (1 + odds * ratio))
        odds = monoallelic_count / (site_count - monoallelic_count + 1)
    return imbalanced + known * odds * monoallelic, homozygous
