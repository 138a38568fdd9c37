"""Random scenarios of allelic imbalance, and an oracle that knows their densities."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from birdbin.data.sites import SiteCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.numerics.fdr import compute_cumulative_fdr
from birdbin.numerics.unique_rows import find_unique_rows
from validation.imbalance_genomes import add_duplicates, build_site_counts, draw_segments

ALTERNATIVES = ("point", "bump", "uniform", "normal", "allele loss")
NULLS = ("beta", "logit-normal", "logit-uniform")
COPIES = {"geometric": 1.0, "Poisson": 1e3, "long-tailed": 0.5}  # negative binomial shapes of extra copies
MIN_READS, FDR = 5, 0.05
_ORACLE_SITES = 200_000


class Draw(NamedTuple):
    """The sites that would be tested, whether each is imbalanced, and its true copy ratio."""

    counts: SiteCounts
    imbalanced: Bools
    copy_ratio: Floats


@dataclass(frozen=True)
class Scenario:
    """The distribution of one sample."""

    sites: int = 5_000
    pi0: float = 0.9
    null: str = "beta"
    null_shape: float = 60
    center: float = 0.5
    alternative: str = "bump"
    minor_fraction: float = 0.15  # the typical one of an imbalanced site
    down_fraction: float = 0.5  # of the imbalanced sites, those with fewer reads of the counted allele
    molecules: float = 40  # the median of a site
    log_depth_sd: float = 0.6
    duplicates: float = 0.0  # the proportion of reads
    copies: str = "geometric"
    homozygous: float = 0.0
    homozygous_ref_fraction: float = 0.75
    error_rate: float = 0.003
    copy_ratios: tuple[float, ...] = ()
    segments: int = 40
    background: str = "positions"  # or "phase", "dosage" or "genomic counts"
    min_allele_reads: int = 0

    @classmethod
    def draw_random(cls, rng: np.random.Generator) -> Self:
        """Draw every property independently."""

        def draw_log_uniform(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        ratios = (1, 1, *rng.choice([1, 1.5, 2, 2, 3, 4], 3)) if rng.random() < 0.25 else ()
        return cls(
            sites=round(draw_log_uniform(300, 30_000)),
            pi0=rng.uniform(0.7, 0.98),
            null=str(rng.choice(NULLS, p=[0.5, 0.35, 0.15])),
            null_shape=draw_log_uniform(8, 500),
            center=rng.uniform(0.44, 0.52),
            alternative=str(rng.choice(ALTERNATIVES)),
            minor_fraction=rng.uniform(0.05, 0.3),
            down_fraction=rng.choice([0.5, 0.5, 0.8, 1]),
            molecules=draw_log_uniform(12, 250),
            log_depth_sd=rng.uniform(0.1, 1.1),
            duplicates=rng.uniform(0.1, 0.6) * (rng.random() < 0.4),
            copies=str(rng.choice(list(COPIES), p=[0.6, 0.2, 0.2])),
            homozygous=rng.uniform(0.01, 0.12) * (rng.random() < 0.3),
            homozygous_ref_fraction=rng.uniform(0.5, 1),
            error_rate=draw_log_uniform(0.001, 0.01),
            copy_ratios=ratios,
            segments=int(rng.integers(10, 80)),
            background=str(rng.choice(["positions", "positions", "phase", "dosage", "genomic counts"])),
            min_allele_reads=int(rng.choice([1, 2, 3, 5])) * (rng.random() < 0.15),
        )

    def list_families(self) -> list[str]:
        """Return the names of the overlapping families to which the scenario belongs."""
        conditions = {
            "All": True,
            f"Alternative: {self.alternative}": True,
            "Imbalance mostly to one side": self.down_fraction > 0.5,
            "Null not a Beta": self.null != "beta",
            "π₀ under 0.8": self.pi0 < 0.8,
            "π₀ over 0.93": self.pi0 > 0.93,
            "Under 1,000 sites": self.sites < 1_000,
            "Under 25 molecules a site": self.molecules < 25,
            "Duplicates": self.duplicates > 0,
            "Homozygous sites": self.homozygous > 0,
            "Copy number": bool(self.copy_ratios),
            "Truncation": self.min_allele_reads > 0,
        }
        return [name for name, holds in conditions.items() if holds]

    def draw(self, rng: np.random.Generator) -> Draw:
        """Draw one sample."""
        size = self.sites
        imbalanced, homozygous = rng.random(size) > self.pi0, rng.random(size) < self.homozygous
        imbalanced &= ~homozygous
        deviation, depth = self._draw_null(rng), self.molecules * rng.lognormal(0, self.log_depth_sd, size)
        minor = self._draw_minor_fractions(int(imbalanced.sum()), rng)
        deviation[imbalanced] = logit(minor) * np.where(rng.random(len(minor)) < self.down_fraction, 1, -1)
        if self.alternative == "allele loss":
            depth[imbalanced] /= 2 * np.maximum(1 - minor, 0.5)

        haplotype, ratio, fields = rng.choice([-1, 1], size), np.ones(size), {}
        if self.copy_ratios:
            ratio, fields = draw_segments(size, self.copy_ratios, self.segments, rng)
        skew = haplotype * np.log(ratio)
        is_ref = rng.random(size) < self.homozygous_ref_fraction
        errors = np.where(is_ref, self.error_rate, 1 - self.error_rate)
        fraction = np.where(homozygous, errors, expit(deviation + skew + logit(self.center)))
        if self.copy_ratios:
            genomic = rng.binomial(40, np.where(homozygous, errors, expit(skew))) / 40
            fields |= {
                "positions": {},
                "phase": {"haplotype": haplotype, "phase_set": fields["chromosome"]},
                "dosage": {"dosage": ratio},
                "genomic counts": {"expected": genomic, "genomic_reads": np.full(size, 40.0)},
            }[self.background]

        alt, ref = add_duplicates(
            rng.poisson(depth * np.stack([fraction, 1 - fraction])), self.duplicates, COPIES[self.copies], rng
        )
        kept = (alt + ref >= MIN_READS) & (np.minimum(alt, ref) >= self.min_allele_reads)
        return Draw(build_site_counts(alt, alt + ref, **fields).take(kept), imbalanced[kept], ratio[kept])

    def count_oracle_calls(self, sample: Draw, rng: np.random.Generator) -> int:
        """Count the true calls at the lfdr of each site's counts and true copy ratio in a large sample."""
        population = replace(self, sites=_ORACLE_SITES).draw(rng)
        keys = np.hstack([self._bin_sites(population), self._bin_sites(sample)])
        _, cells, _ = find_unique_rows(*keys)
        known, observed = np.split(cells, [len(population.imbalanced)])
        nulls, totals = (
            np.bincount(known, weights, cells.max() + 1) for weights in (~population.imbalanced, None)
        )
        # A cell that the population hardly reaches is in a tail, and nearly always imbalanced.
        lfdr = ((nulls + 0.01) / (totals + 0.1))[observed]
        return int(sample.imbalanced[compute_cumulative_fdr(lfdr) <= FDR].sum())

    def _bin_sites(self, sample: Draw) -> Ints:
        counts = sample.counts
        alt, total = counts.reads.alt[:, 0], counts.reads.total[:, 0]
        depth = np.rint(3 * np.log(total))
        bins = 4 * np.exp(np.minimum(depth, 18) / 6)
        direction = np.zeros(len(alt)) if counts.haplotype is None else counts.haplotype
        background = sample.copy_ratio * 2 * np.where(sample.copy_ratio > 1, direction + 0.5, 0.5) * 2
        if counts.expected is not None:
            background = counts.expected * 10
        return np.rint([depth, np.arcsin(np.sqrt(alt / total)) * bins, background]).astype(np.int64)

    def _draw_null(self, rng: np.random.Generator) -> Floats:
        sd = np.sqrt(2 / self.null_shape)
        if self.null == "beta":
            return logit(rng.beta(self.null_shape, self.null_shape, self.sites))
        if self.null == "logit-normal":
            return rng.normal(0, sd, self.sites)
        return rng.normal(0, 0.6 * sd, self.sites) + rng.uniform(-1.4 * sd, 1.4 * sd, self.sites)

    def _draw_minor_fractions(self, size: int, rng: np.random.Generator) -> Floats:
        mean, bound = self.minor_fraction, min(self.null_shape, 50)
        fractions = {
            "point": np.full(size, mean),
            "bump": rng.beta(30 * mean, 30 * (1 - mean), size),
            "uniform": rng.uniform(0, 0.5, size),
            "normal": expit(-np.abs(rng.normal(0, -logit(mean), size))),
            "allele loss": rng.beta(bound * mean / (1 - mean), bound, size),
        }[self.alternative]
        return np.clip(fractions, 1e-9, 1 - 1e-9)
