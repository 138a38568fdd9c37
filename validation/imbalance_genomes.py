"""Simulators of what the paper's lacks: mapping bias, copy number, truncation and shared reads."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.sites import SiteCounts
from birdbin.numerics.arrays import Bools, Floats, Ints
from birdbin.simulation.imbalance import simulate_sites
from validation.scenarios import ImbalanceScenario

CHROMOSOMES, CHROMOSOME_LENGTH = 10, 150_000_000


@dataclass(frozen=True)
class Genome:
    """The sites of `design`, with mapping bias, copy-number segments, truncation and duplicate reads."""

    design: ImbalanceScenario
    centre: float = 0.5  # the null's mean fraction, which reference bias shifts
    one_sided: bool = False  # all imbalance favours the counted allele
    copy_ratios: tuple[float, ...] = ()  # cycled over the segments; if any, sites have positions
    segments: int = 40
    phased: bool = False
    background: str = ""  # in the input: "dosage", or the "fraction" or "counts" of genomic DNA
    genomic_depth: int = 40
    min_allele_reads: int = 0  # sites with fewer reads of either allele are removed
    even_depth: bool = False  # depth is independent of imbalance
    duplicates: float = 0.0  # the proportion of reads that are duplicates
    copies_shape: float = 1.0  # of the negative binomial number of duplicates: 1 is geometric, ∞ is Poisson

    def draw(self, rng: np.random.Generator) -> tuple[SiteCounts, Bools]:
        """Return the counts, and the mask of the imbalanced sites."""
        simulated, truth = simulate_sites(self.design, rng)
        sites, total = len(simulated), simulated.reads.total[:, 0]
        total = rng.permutation(total) if self.even_depth else total
        deviation = logit(np.clip(truth.fraction, 1e-9, 1 - 1e-9))
        if self.one_sided:
            deviation = np.where(truth.state < 0, -deviation, deviation)

        haplotype, ratio, fields = rng.choice([-1, 1], sites), np.ones(sites), {}
        if self.copy_ratios:
            ratio, fields = draw_segments(sites, self.copy_ratios, self.segments, rng)
        skew = haplotype * np.log(ratio)
        depth = np.full(sites, float(self.genomic_depth))
        fields |= {
            "": {},
            "dosage": {"dosage": ratio},
            "fraction": {"expected": expit(skew)},
            "counts": {
                "expected": rng.binomial(self.genomic_depth, expit(skew)) / depth,
                "genomic_reads": depth,
            },
        }[self.background]
        if self.phased:
            fields |= {"haplotype": haplotype, "phase_set": fields["chromosome"]}

        alt = rng.binomial(total, expit(deviation + skew + logit(self.centre)))
        if self.duplicates:
            alt, ref = add_duplicates(np.stack([alt, total - alt]), self.duplicates, self.copies_shape, rng)
            total = alt + ref
        kept = np.minimum(alt, total - alt) >= self.min_allele_reads
        return build_site_counts(alt, total, **fields).take(kept), truth.imbalanced[kept]


@dataclass(frozen=True)
class Genes:
    """A gene has one to four clusters of one to four sites, which share most of their reads."""

    design: ImbalanceScenario  # its sites are the genes
    phased: bool = False
    independent_clusters: bool = False  # each cluster of a balanced gene has its own draw from the null

    def draw(self, rng: np.random.Generator) -> tuple[SiteCounts, Ints, Bools]:
        """Return the counts, each site's gene, and the mask of the imbalanced genes."""
        _, truth = simulate_sites(self.design, rng)
        gene = np.repeat(np.arange(self.design.sites), rng.integers(1, 5, self.design.sites))
        fraction = truth.fraction[gene]
        if self.independent_clusters:
            null = rng.beta(self.design.null_shape, self.design.null_shape, len(gene))
            fraction = np.where(truth.imbalanced[gene], fraction, null)
        reads = 5 + rng.poisson(rng.gamma(3, 2 * self.design.depth / 3, len(gene)))
        first = rng.binomial(reads, fraction)

        cluster = np.repeat(np.arange(len(gene)), rng.integers(1, 5, len(gene)))
        observed = rng.binomial(np.stack([first, reads - first])[:, cluster], 0.9)
        haplotype = rng.choice([-1, 1], len(cluster))
        position = gene[cluster] * 300_000 + cluster % 4 * 5_000 + np.arange(len(cluster)) % 4 * 30 + 1
        counts = build_site_counts(
            np.where(haplotype > 0, observed[0], observed[1]), observed.sum(0), position=position
        )
        counts = replace(counts, chromosome=0 * position, haplotype=haplotype if self.phased else None)
        return counts, gene[cluster], truth.imbalanced


def build_site_counts(alt: Ints, total: Ints, **fields: np.ndarray) -> SiteCounts:
    """Return the counts of one replicate, with the annotations `fields`."""
    return SiteCounts(AlleleCountMatrix((total - alt)[:, None], alt[:, None], ("reads",)), **fields)


def draw_segments(
    sites: int, ratios: tuple[float, ...], segments: int, rng: np.random.Generator
) -> tuple[Floats, dict[str, np.ndarray]]:
    """Return each site's copy ratio, cycling `ratios` over `segments`, and its chromosome and position."""
    coordinate = np.sort(rng.integers(CHROMOSOMES * CHROMOSOME_LENGTH, size=sites))
    breaks = np.sort(rng.integers(CHROMOSOMES * CHROMOSOME_LENGTH, size=segments - 1))
    fields = {"chromosome": coordinate // CHROMOSOME_LENGTH, "position": coordinate % CHROMOSOME_LENGTH + 1}
    return np.resize(ratios, segments)[np.searchsorted(breaks, coordinate)].astype(np.float64), fields


def add_duplicates(molecules: Ints, rate: float, shape: float, rng: np.random.Generator) -> Ints:
    """Add negative binomial copies of `shape` to each molecule, so that `rate` of the reads are copies."""
    if not rate:
        return molecules
    return molecules + rng.poisson(rng.gamma(molecules * shape, rate / (1 - rate) / shape))
