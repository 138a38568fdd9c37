"""Real counts with a known truth: replicates or barcodes split in two, with effects added by thinning."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.models.calling import has_reads
from validation.report import get_shared_path, read_shared_counts

REGULATORY_FRACTION = 0.1


@dataclass(frozen=True)
class Case:
    """Counts, their true effects, and the mask of the negative controls.

    With a `baseline`, which shares their DNA, the effects are changes from that condition.
    """

    counts: ReporterCounts
    log2_effect: np.ndarray
    controls: np.ndarray | None = None
    baseline: ReporterCounts | None = None


@cache
def load_tewhey_counts():
    """Return the counts of Tewhey et al. (2016)."""
    return read_shared_counts("data/bird/tewhey2016.tsv")


def draw_effects(rng, variant_count, sizes, weights=None):
    """Return log2 effects: 0, or for a random tenth, uniform on the range `sizes` with a random sign.

    `weights` are the relative probabilities of an effect.
    """
    effects = np.zeros(variant_count)
    probabilities = None if weights is None else weights / weights.sum()
    chosen = rng.choice(variant_count, round(REGULATORY_FRACTION * variant_count), False, probabilities)
    effects[chosen] = rng.uniform(*sizes, len(chosen)) * rng.choice([-1, 1], len(chosen))
    return effects


def compute_thinning_fractions(log2_effect):
    """Return the fractions of ref and alt reads to keep to produce `log2_effect`."""
    return 2.0 ** -np.maximum(log2_effect, 0), 2.0 ** np.minimum(log2_effect, 0)


def thin(rng, reads, ref_fraction, alt_fraction):
    """Thin `reads` binomially, with a scalar fraction or one for each variant."""
    ref_fraction, alt_fraction = np.reshape(ref_fraction, (-1, 1)), np.reshape(alt_fraction, (-1, 1))
    return reads.with_counts(rng.binomial(reads.ref, ref_fraction), rng.binomial(reads.alt, alt_fraction))


def split_replicates(material, first=2, second=3, *, kept=(1, 1), sizes=(0.15, 1), seed=0):
    """Yield each choice of `first` of Tewhey's five replicates as DNA, with `second` others as RNA."""
    reads = getattr(load_tewhey_counts(), material)
    for split, chosen in enumerate(combinations(range(5), first)):
        rng = np.random.default_rng([seed, split])
        thinned = thin(rng, reads, *kept)
        others = [index for index in np.roll(range(5), -chosen[0]) if index not in chosen][:second]
        effects = draw_effects(rng, len(reads), sizes)
        rna = thin(rng, thinned.select(others), *compute_thinning_fractions(effects))
        yield Case(ReporterCounts(thinned.select(list(chosen)), rna), effects)


def with_outliers(cases, fraction=0.01, fold=5):
    """Multiply a `fraction` of the RNA counts by `fold`, to imitate PCR jackpots or dropouts."""
    for seed, case in enumerate(cases):
        rng, rna = np.random.default_rng([1, seed]), case.counts.rna
        ref, alt = (
            np.where(rng.random(reads.shape) < fraction, fold * reads, reads) for reads in (rna.ref, rna.alt)
        )
        yield replace(case, counts=replace(case.counts, rna=rna.with_counts(ref, alt)))


def with_shift(cases, fraction):
    """Thin the alt allele in all RNA to `fraction`, to imitate a mapping bias."""
    for seed, case in enumerate(cases):
        rna = thin(np.random.default_rng([3, seed]), case.counts.rna, 1, fraction)
        yield replace(case, counts=replace(case.counts, rna=rna))


def with_lanes(cases, lane_count):
    """Partition the reads of each RNA replicate at random among `lane_count` sequencing lanes."""
    for seed, case in enumerate(cases):
        rna = split_into_lanes(np.random.default_rng([4, seed]), case.counts.rna, lane_count)
        yield replace(case, counts=replace(case.counts, rna=rna))


def with_copies(cases):
    """Give the first RNA replicate twice more."""
    for case in cases:
        rna = case.counts.rna
        yield replace(case, counts=replace(case.counts, rna=rna.select([*range(len(rna.names)), 0, 0])))


def split_into_lanes(rng, reads, lane_count):
    """Return `reads` with `lane_count` equally deep columns for each replicate."""
    ref, alt = (
        rng.multinomial(counts, np.full(lane_count, 1 / lane_count)).reshape(len(reads), -1)
        for counts in (reads.ref, reads.alt)
    )
    names = tuple(f"{name}_lane{lane + 1}" for name in reads.names for lane in range(lane_count))
    return AlleleCountMatrix(ref, alt, names)


def with_shallow_replicate(cases, fraction):
    """Thin the last RNA replicate to `fraction` of its reads."""
    for seed, case in enumerate(cases):
        rng, rna = np.random.default_rng([2, seed]), case.counts.rna
        kept = np.append(np.ones(len(rna.names) - 1), fraction)
        rna = rna.with_counts(rng.binomial(rna.ref, kept), rng.binomial(rna.alt, kept))
        yield replace(case, counts=replace(case.counts, rna=rna))


@cache
def load_barcode_counts(study):
    """Return each barcode's oligo index, DNA counts and RNA counts. A cell type selects Mattioli's data."""
    name, oligo, rna_prefix = {
        "lentimpra": ("lentimpra_barcodes.tsv.gz", pl.col("name"), ""),
        "ulirsch": ("ulirsch2016_barcodes.tsv", pl.concat_str("variant_id", "allele"), ""),
    }.get(study, ("mattioli2019_barcodes.tsv.gz", pl.col("oligo"), f"{study}_"))
    table = pl.read_csv(get_shared_path(f"data/bird/{name}"), separator="\t").with_columns(
        oligo=oligo.rank("dense").cast(int)
    )
    return table["oligo"].to_numpy(), *(
        table.select(f"^(?i).*{library_type}.*$").to_numpy() for library_type in ("dna", f"{rna_prefix}rna")
    )


def partition_barcodes(study, partition_count, *, min_barcodes=2, sizes=(0.3, 1.5), seed=0, activity_power=0):
    """Yield cases in which each oligo is a variant, its barcodes randomly partitioned into two alleles.

    The probability of an effect is proportional to the oligo's rank in activity to the `activity_power`.
    """
    oligo, dna, rna = load_barcode_counts(study)
    for partition in range(partition_count):
        rng = np.random.default_rng([seed, partition])
        rows = np.flatnonzero(np.bincount(oligo)[oligo] >= min_barcodes)
        rows = rows[np.lexsort((rng.random(len(rows)), oligo[rows]))]
        variant = np.unique(oligo[rows], return_inverse=True)[1]
        allele = 2 * variant + np.arange(len(rows)) % 2
        activity = np.bincount(variant, rna[rows].sum(1)) / (np.bincount(variant, dna[rows].sum(1)) + 1)
        weights = (np.argsort(np.argsort(activity)) + 1.0) ** activity_power if activity_power else None
        effects = draw_effects(rng, variant.max() + 1, sizes, weights)
        thinned = rng.binomial(
            rna[rows], np.column_stack(compute_thinning_fractions(effects)).ravel()[allele, None]
        )
        yield Case(build_barcode_counts(allele, dna[rows], thinned), effects)


def partition_conditions(control, treated, partition_count, **options):
    """Yield the cases of the study `treated`, with the same partitions of `control` as their baseline.

    If the two are one study, its first RNA replicates are the baseline, and the others are treated.
    """
    baselines = partition_barcodes(control, partition_count, **options | {"sizes": (0, 0)})
    for baseline, case in zip(
        baselines, partition_barcodes(treated, partition_count, **options), strict=True
    ):
        first, second = baseline.counts, case.counts
        if control == treated:
            indices = list(range(len(first.rna.names)))
            first = replace(first, rna=first.rna.select(indices[: len(indices) // 2]), barcodes=None)
            second = replace(second, rna=second.rna.select(indices[len(indices) // 2 :]), barcodes=None)
        yield replace(case, counts=second, baseline=first)


def build_barcode_counts(allele, dna, rna):
    """Return the counts of barcodes whose `allele` index is twice their variant's, plus 1 for alt."""

    def sum_by_allele(counts, material):
        sums = np.column_stack([np.bincount(allele, column) for column in counts.T]).astype(np.int64)
        return AlleleCountMatrix(
            sums[::2], sums[1::2], tuple(f"{material}{i + 1}" for i in range(counts.shape[1]))
        )

    alleles = np.arange(allele.max() + 1)
    barcodes = BarcodeCounts(allele, dna, rna, alleles[::2], alleles[1::2])
    numbers = np.bincount(allele, dna.any(axis=1)).astype(np.int64).reshape(-1, 2)
    return ReporterCounts(
        sum_by_allele(dna, "dna"), sum_by_allele(rna, "rna"), dna.shape == rna.shape, barcodes, numbers
    )


def sum_barcodes(cases, *, numbers=False, controls=0):
    """Drop the barcode counts, optionally keeping their `numbers` or marking null `controls`."""

    def drop_barcodes(counts):
        return replace(
            counts, barcodes=None, barcodes_per_allele=counts.barcodes_per_allele if numbers else None
        )

    for case in cases:
        nulls = np.flatnonzero(case.log2_effect == 0)
        control_rows = np.random.default_rng(nulls).choice(nulls, controls, replace=False)
        is_control = np.isin(np.arange(len(case.counts)), control_rows)
        baseline = case.baseline and drop_barcodes(case.baseline)
        yield Case(drop_barcodes(case.counts), case.log2_effect, is_control, baseline)


def thin_alt_allele(cases, fraction):
    """Thin both the DNA and the RNA of the alt allele to `fraction`, which adds no effect."""
    for seed, case in enumerate(cases):
        rng, barcodes = np.random.default_rng(seed), case.counts.barcodes
        kept = np.where(barcodes.oligo % 2, fraction, 1)[:, None]
        dna, rna = rng.binomial(barcodes.dna, kept), rng.binomial(barcodes.rna, kept)
        yield Case(build_barcode_counts(barcodes.oligo, dna, rna), case.log2_effect)


def sample_small_libraries(cases, variant_count, library_count):
    """Yield `library_count` random samples of `variant_count` null variants from each case."""
    for seed, case in enumerate(cases):
        rng, nulls = (
            np.random.default_rng(seed),
            np.flatnonzero(has_reads(case.counts) & (case.log2_effect == 0)),
        )
        for _ in range(library_count):
            yield Case(
                case.counts.take(rng.choice(nulls, variant_count, replace=False)), np.zeros(variant_count)
            )
