"""Reduction of a pilot's counts and dispersion estimates to a few equally frequent strata."""

from collections.abc import Sequence
from math import log

import numpy as np
from scipy.special import expit

from birdbin.data.sites import SiteCounts
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.numerics.arrays import Floats, Ints
from birdbin.options.pilots import PilotMaterial, ReporterPilot, SitePilot
from birdbin.simulation.imbalance import fit_design
lazy from birdbin.models.bird.empirical_bayes.assay import restore_contrast
lazy from birdbin.models.bird.empirical_bayes.contrasts import Contrast
lazy from birdbin.models.bird.empirical_bayes.dispersion import CountModel
lazy from birdbin.models.bird.empirical_bayes.hyperparameters import SerializedHyperparameters

_SPLIT_DEPTH = 6  # gives 64 strata of variants
_ERROR_WEIGHT = 2
_SITE_STRATUM_COUNT = 16
_MIN_VARIANTS = 20
_MIN_OVERDISPERSION = 0.01  # relative to the binomial variance; a pilot cannot resolve less


def fit_reporter_pilot(
    counts: ReporterCounts,
    hyperparameters: SerializedHyperparameters,
    log2_errors: Floats,
    barcodes: int | None,
    barcode_df: float | None,
) -> ReporterPilot:
    """Reduce a reporter assay to a pilot.

    Parameters
    ----------
    counts
        The tested variants.
    hyperparameters, log2_errors
        The default method's estimates from `counts`, and its expected standard error of each log2 effect.
    barcodes
        The median number per allele, if the assay has any.
    barcode_df
        The median degrees of freedom of the error from barcodes, if there is one.
    """
    if len(counts) < _MIN_VARIANTS:
        raise InvalidInputError(
            f"A pilot needs {_MIN_VARIANTS} or more variants with reads; this has {len(counts)}."
        )
    contrast = restore_contrast(hyperparameters, counts)
    log_odds = np.log((counts.dna.alt.sum(1) + 0.5) / (counts.dna.ref.sum(1) + 0.5))
    models = contrast.denominator, contrast.numerator
    log_reads = [np.log(model.reads.total.sum(1)) for model in models]
    log_heterozygosity = np.log(expit(log_odds) * expit(-log_odds))
    variance = (log2_errors * log(2)) ** 2
    # The standard error decides power, so it is split first, as the feature with the largest spread.
    features = np.column_stack([*log_reads, log_heterozygosity, _ERROR_WEIGHT * np.log(variance)])
    strata = _partition_rows(features, np.arange(len(counts)))
    dna_model, rna_model = (CountModel(model.reads, model.dna) for model in models)
    binomial = Contrast(dna_model, rna_model).expected_variance
    total, replicate, unpaired, binomial = (
        _compute_geometric_means(values, strata)
        for values in (variance, contrast.expected_variance, contrast.variances.sum(0), binomial)
    )
    # Paired replicates, and estimates that discount outlier barcodes, cancel part of the overdispersion.
    remaining = (np.minimum(total, replicate) - binomial) / np.maximum(unpaired - binomial, 1e-12)
    dna, rna = (
        _summarize_material(model, strata, remaining.clip(_MIN_OVERDISPERSION, 1)) for model in models
    )
    is_summed, residual = hyperparameters["source"] == "replicates", np.maximum(total - replicate, 0)
    has_barcode_error = not is_summed or bool(hyperparameters["barcode_variance"])
    return ReporterPilot(
        dna=dna,
        rna=rna,
        frequencies=_round_values([_summarize_frequency(log_odds[rows]) for rows in strata], 0.999999),
        barcodes=barcodes,
        barcode_sd=_compute_barcode_sd(float(residual.mean()), barcodes) if barcodes else None,
        barcode_variances=_round_values(residual, 1e6) if has_barcode_error else None,
        barcode_df=barcode_df if has_barcode_error and is_summed else None,
    )


def fit_site_pilot(counts: SiteCounts, min_reads: int) -> SitePilot:
    """Reduce the sites of `counts` that have at least `min_reads` reads to a pilot."""
    design = fit_design(counts, min_reads)
    reads = counts.reads.total.sum(1)
    reads = reads[reads >= min_reads]
    balanced_depth = reads.mean() * 2 * design.depth / np.median(reads)
    quantiles = (np.arange(_SITE_STRATUM_COUNT) + 0.5) / _SITE_STRATUM_COUNT
    depth, null_fraction, null_shape, strength = _round_values(
        [balanced_depth, design.null_fraction, design.null_shape, design.strength]
    )
    return SitePilot(
        depth=depth,
        abundance=_round_values(np.quantile(reads, quantiles) / reads.mean()),
        null_fraction=null_fraction,
        null_shape=null_shape,
        strength=strength,
    )


def _partition_rows(features: Floats, rows: Ints, depth: int = 0) -> list[Ints]:
    """Split `rows` recursively at the median of the feature with the largest variance, as a k-d tree does."""
    if depth == _SPLIT_DEPTH or len(features) < 2 ** (depth + 1):
        return [rows]
    ordered = rows[np.argsort(features[rows, features[rows].std(axis=0).argmax()], kind="stable")]
    return [
        leaf for half in np.array_split(ordered, 2) for leaf in _partition_rows(features, half, depth + 1)
    ]


def _summarize_material(model: CountModel, strata: list[Ints], remaining: Floats) -> PilotMaterial:
    """Summarize `model`, with each stratum's overdispersion multiplied by the fraction `remaining`."""
    library_sizes = model.reads.total.sum(0)
    library_sizes = library_sizes[library_sizes > 0]
    reads = model.reads.total.sum(1)
    variance_inflation = reads / np.add(*model.effective_counts)
    # The concentration at which replicates of equal size would have the same effective reads.
    concentration = model.depth / np.maximum(variance_inflation - 1, _MIN_OVERDISPERSION)

    return PilotMaterial(
        reads=_round_values([reads.mean()])[0],
        replicate_shares=_round_values(library_sizes / library_sizes.mean()),
        abundance=_round_values(_compute_geometric_means(reads / reads.mean(), strata)),
        concentration=_round_values(_compute_geometric_means(concentration, strata) / remaining),
    )


def _compute_geometric_means(values: Floats, strata: list[Ints]) -> Floats:
    return np.exp([np.log(values[rows]).mean() for rows in strata])


def _compute_barcode_sd(residual_variance: float, barcodes: int) -> float:
    """Return the log2 SD between barcodes that explains the variance which replicates do not."""
    log_sd = float(np.sqrt(np.log1p(residual_variance * barcodes / 2)))
    return round(min(log_sd / log(2), 5), 3)


def _summarize_frequency(log_odds: Floats) -> float:
    """Return the frequency at the root mean square of `log_odds`, with the sign of their median."""
    return float(expit(np.copysign(np.sqrt(np.mean(log_odds**2)), np.median(log_odds))))


def _round_values(values: Sequence[float] | Floats, maximum: float = 1e9) -> list[float]:
    """Round to three significant digits, which keeps URLs short, and clip to the bounds of a pilot."""
    return [min(max(float(f"{value:.3g}"), 1e-6), maximum) for value in values]
