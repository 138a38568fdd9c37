"""Each site's null distribution, for analyses that combine samples."""

from dataclasses import dataclass

import numpy as np

from birdbin.data.sites import SiteCounts
from birdbin.models.npbin.adaptive.constants import DEFAULTS
from birdbin.models.npbin.adaptive.mixture import compute_squared_skew
from birdbin.models.npbin.adaptive.orientation import orient_alleles
from birdbin.models.npbin.adaptive.scoring import score_sites
from birdbin.models.npbin.adaptive.technical import compute_site_inflation
from birdbin.numerics.arrays import Floats
from birdbin.options.imbalance import ImbalanceTest


@dataclass(frozen=True)
class SiteNulls:
    """The distribution of `counts.reads.alt` at a balanced site. Every field has shape ``(site_count,)``.

    Attributes
    ----------
    background, mirrored_background
        Two equally probable mean fractions, from reference bias and copy number. They are equal where the
        direction of the skew is known. Elsewhere `background` is on the side of the site's reads.
    technical_inflation
        The variance of the count over the binomial variance, given the true fraction.
    overdispersion
        The intraclass correlation ρ from biology and from the error of the background: true fractions are
        Beta with concentration 1/ρ − 1.
    homozygous_probability
        The posterior probability of a genotype error.
    """

    background: Floats
    mirrored_background: Floats
    technical_inflation: Floats
    overdispersion: Floats
    homozygous_probability: Floats


def estimate_site_nulls(counts: SiteCounts, options: ImbalanceTest) -> SiteNulls:
    """Fit the default model to one sample, each of whose sites has a read. Replicates are pooled."""
    counts, flipped, _ = orient_alleles(counts)
    scores = score_sites(counts, options, DEFAULTS)
    rows, site_rows, mixture = scores.rows, scores.site_rows, scores.mixture
    background, mirrored = (
        np.where(flipped, 1 - each[site_rows], each[site_rows]) for each in scores.compute_backgrounds()
    )
    biological = mixture.compute_null_correlation(compute_squared_skew(rows.high_skew))
    correlation = 1 - (1 - biological) * (1 - rows.background_correlation)
    inflation = compute_site_inflation(rows.total, mixture.inflation)
    return SiteNulls(
        background, mirrored, inflation[site_rows], correlation[site_rows], scores.homozygous_probability
    )
