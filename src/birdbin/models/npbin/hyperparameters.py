"""The hyperparameters that the imbalance methods estimate for one sample."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from birdbin.numerics.arrays import Floats

type BackgroundSource = Literal["genomic", "dosage", "learned", "even"]

DENSITY_GRID = (np.arange(400) + 0.5) / 400
"""The allele fractions at which densities are reported."""

DENSITY_DECIMALS = 5

MIN_SITES = 100
"""The number of sites that is needed to estimate a null."""


@dataclass(frozen=True)
class BetaNull:
    """The true allele fractions of a proportion `pi0` of the sites are Beta(`alpha`, `beta`)."""

    alpha: float
    beta: float
    pi0: float


@dataclass(frozen=True)
class DensityEstimate(BetaNull):
    """The two-groups model g = π₀g₀ + (1 − π₀)g₁ of the true allele fractions.

    Attributes
    ----------
    density, null_density
        g and g₀ on `DENSITY_GRID`, rounded to `DENSITY_DECIMALS`.
    intervals
        The number of spline intervals, or of components of the alternative.
    min_allele_reads
        The filter on the minor allele's count on which the fit is conditioned, or 0.
    discount
        The technical variance inflation for which the fit allows.
    """

    density: Floats
    null_density: Floats
    intervals: int
    _: KW_ONLY
    min_allele_reads: int = 0
    discount: float = 1.0


@dataclass(frozen=True)
class SplineEstimate(DensityEstimate):
    """A spline density with one null for all sites, and the `log_likelihood` of the counts under it."""

    log_likelihood: float


@dataclass(frozen=True)
class AdaptiveEstimate(DensityEstimate):
    """Densities that are shifted to each site's background.

    Attributes
    ----------
    reference_bias
        The null's mean reference allele fraction, minus 0.5.
    background_source
        The origin of the backgrounds: genomic DNA, a dosage, the copy-number HMM (``learned``), or none.
    variance_inflation
        The variance of the counts relative to the binomial variance.
    is_null_minority
        Whether a significantly better fit had π₀ below 0.5, and was rejected.
    """

    reference_bias: float
    background_source: BackgroundSource
    variance_inflation: float
    is_null_minority: bool
