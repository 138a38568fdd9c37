"""Fully specified experiments: what the simulators draw from, and the power formulas evaluate.

Fields have the meaning of the options of the same name. Those options and the presets declare the default
values; a field has a default here only to switch a feature off.
"""

from dataclasses import dataclass, field
from math import expm1, inf, log

import numpy as np

from birdbin.numerics.arrays import Floats


@dataclass(frozen=True)
class AbundanceProfile:
    """How a DNA or RNA library deviates from a uniform one.

    Attributes
    ----------
    abundance, concentration
        The reads and the concentration relative to the design's, with shape ``(stratum_count,)``.
    replicate_shares
        The relative size of each replicate, repeated cyclically for further replicates.
    """

    abundance: Floats = field(default_factory=lambda: np.ones(1))
    concentration: Floats = field(default_factory=lambda: np.ones(1))
    replicate_shares: Floats = field(default_factory=lambda: np.ones(1))


@dataclass(frozen=True)
class Library:
    """Equally frequent strata of variants, and their alt allele frequencies. A uniform library has one.

    `barcode_variances` is the variance that barcodes added to ln θ in each stratum of a pilot, and
    `barcode_df` is finite if the pilot's counts were summed, which gives that error heavy tails.
    """

    frequencies: Floats
    dna: AbundanceProfile = field(default_factory=AbundanceProfile)
    rna: AbundanceProfile = field(default_factory=AbundanceProfile)
    barcode_variances: Floats | None = None
    barcode_df: float = inf

    @property
    def stratum_count(self) -> int:
        """The number of strata."""
        return len(self.rna.abundance)


@dataclass(frozen=True, kw_only=True)
class ReporterDesign:
    """A reporter assay.

    Reads are per variant, summed over replicates. An infinite concentration means binomial noise. A `maf` of
    None selects the frequencies of `library`. `barcodes` is per allele, and `barcode_sd` is in log2 activity.
    """

    variants: int
    regulatory_fraction: float
    theta: float
    dna_reads: float
    rna_reads: float
    dna_replicates: int
    rna_replicates: int
    concentration: float
    library: Library
    theta_max: float | None = None
    both_directions: bool = False
    maf: float | None = None
    dna_concentration: float = inf
    barcodes: int | None = None
    barcode_sd: float = 0

    @property
    def frequencies(self) -> Floats:
        """The alt allele frequency of each stratum."""
        frequencies = self.library.frequencies if self.maf is None else self.maf
        return np.broadcast_to(frequencies, self.library.stratum_count)

    @property
    def barcode_variances(self) -> Floats:
        """The variance that barcodes add to ln θ in each stratum. Without `barcodes`, it is the pilot's."""
        variances, shape = self.library.barcode_variances, self.library.stratum_count
        if not self.barcodes:
            return np.zeros(shape) if variances is None else variances
        mean = 2 * expm1((self.barcode_sd * log(2)) ** 2) / self.barcodes
        return np.full(shape, mean) if variances is None else mean * variances / variances.mean()

    def compute_log_effects(self, quantiles: Floats) -> Floats:
        """Return `quantiles` of ln θ, uniform from `theta` to `theta_max`, before any change of sign."""
        return log(self.theta) + quantiles * log((self.theta_max or self.theta) / self.theta)


@dataclass(frozen=True, kw_only=True)
class ActivityDesign(ReporterDesign):
    """A library of elements, which `variants` counts with the controls. `control_sd` is in log2 activity."""

    control_count: int
    control_sd: float

    @property
    def included_control_count(self) -> int:
        """`control_count`, limited to half of the inactive elements."""
        return min(self.control_count, int(self.variants * (1 - self.regulatory_fraction)) // 2)


@dataclass(frozen=True, kw_only=True)
class ImbalanceDesign:
    """Heterozygous sites. Each allele's read rate is Gamma distributed, with a smaller shape if unbound.

    Attributes
    ----------
    null_fraction, null_shape, strength
        π₀, α₀ and d of Zhang and Keleş (2018). A balanced site's allele fraction is Beta(α₀, α₀), and
        imbalanced fractions have the means 0.5 ± d.
    depth
        The mean reads of one bound allele, which is half of the option ``depth``.
    misspecified
        Whether each rate is multiplied by a uniform factor, so that the null is not a Beta distribution.
    min_reads
        A site with fewer reads is drawn again.
    relative_depths
        The depth of each of several equally frequent strata, relative to `depth`.
    gained_fraction
        The fraction of sites, at the end, that have two copies of a random allele.
    """

    sites: int
    null_fraction: float
    null_shape: float
    strength: float
    depth: float
    misspecified: bool = False
    min_reads: int = 5
    relative_depths: tuple[float, ...] = (1.0,)
    gained_fraction: float = 0.0
