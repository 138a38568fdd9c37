"""Dropouts: replicates with no reads of an allele that is abundant in the variant's other samples.

Such a zero carries no information about allele frequency, so where a library has many they are masked as
missing replicates. Modelled as overdispersion, they would hide every effect except the complete loss of an
allele.
"""

from dataclasses import replace

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.models.bird.empirical_bayes.dispersion import CountModel, DispersionParameters, DropoutParameters
from birdbin.models.bird.empirical_bayes.replicated_dispersion import with_fitted_trend
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Bools, Floats
from birdbin.numerics.beta_binomial import log_beta_ratio


def estimate_dropouts(model: CountModel) -> DropoutParameters:
    """Estimate the dropout rate from the counts that the other replicates predict to be nonzero."""
    zeros = _find_zeros(model.reads)
    # Even a binomial count needs this mean to inform the rate, so most libraries are spared the trend below.
    expected = _compute_frequencies(model.reads) * model.reads.total
    candidate_count = np.count_nonzero(zeros & (expected > -np.log(Tuning.MAX_ZERO_PROBABILITY) / 2))
    deep_count = np.count_nonzero(expected >= Tuning.MIN_DROPOUT_READS)
    if candidate_count < max(Tuning.MIN_DROPOUT_COUNT, Tuning.MIN_DROPOUT_RATE * deep_count / 2):
        return DropoutParameters()
    without_zeros = replace(model, reads=_mask_replicates(model.reads, zeros[0] | zeros[1]))
    trend = with_fitted_trend(without_zeros).dispersion.trend
    informative = (
        _compute_zero_probabilities(model, trend, Tuning.OVERDISPERSION_MARGIN) < Tuning.MAX_ZERO_PROBABILITY
    )
    dropout_count, informative_count = np.count_nonzero(zeros & informative), np.count_nonzero(informative)
    if dropout_count < max(Tuning.MIN_DROPOUT_COUNT, Tuning.MIN_DROPOUT_RATE * informative_count):
        return DropoutParameters()
    return DropoutParameters(float(dropout_count / informative_count), trend)


def estimate_unreplicated_dropouts(model: CountModel, other: CountModel) -> tuple[DropoutParameters, Bools]:
    """Estimate the dropout rate of a single replicate from the frequencies in the `other` library.

    True effects and overdispersion give counts near zero at least as often as zeros, so only the excess of
    zeros counts. Also returns the mask of the variants with a dropout.
    A replicated `model` keeps its parameters.
    """
    if len(model.reads.names) > 1:
        return model.dropouts, np.zeros(len(model.reads), bool)
    frequency = _compute_frequencies(other.reads)
    depth = np.minimum(model.reads.total, other.reads.pool().total)
    # Minus the log of the binomial probability of a zero, which for a rare allele is its expected reads.
    surprisal = -depth * np.log1p(-np.minimum(frequency, 1 - 1 / (other.reads.pool().total + 2)))
    counts, zeros = np.stack([model.reads.ref, model.reads.alt]), _find_zeros(model.reads)
    for min_surprisal in Tuning.DROPOUT_SURPRISALS:
        informative = (frequency >= Tuning.MIN_DROPOUT_FREQUENCY) & (surprisal >= min_surprisal)
        has_dropout = np.logical_or(*(zeros & informative)[..., 0])
        low_count = np.count_nonzero(informative & (counts > 0) & (counts <= Tuning.MAX_NEAR_ZERO_COUNT))
        # Twice the standard deviation of the difference of two Poisson counts with mean `low_count`
        if (excess := has_dropout.sum() - low_count) >= Tuning.MIN_DROPOUT_COUNT + np.sqrt(8 * low_count):
            return DropoutParameters(float(excess / informative.sum())), has_dropout
    return DropoutParameters(), np.zeros(len(model.reads), bool)


def mask_dropouts(model: CountModel, dropouts: DropoutParameters) -> CountModel:
    """Empty the replicates whose zero is more probably a dropout. Each variant keeps at least its deepest."""
    if not dropouts.rate or len(model.reads.names) == 1:
        return replace(model, dropouts=dropouts)
    total = model.reads.total
    improbable = _compute_zero_probabilities(model, dropouts.trend) < dropouts.rate
    mask = np.logical_or(*(_find_zeros(model.reads) & improbable))
    emptied = np.flatnonzero((mask | (total == 0)).all(1))
    mask[emptied, total[emptied].argmax(1)] = False
    return replace(model, reads=_mask_replicates(model.reads, mask), dropouts=dropouts)


def _find_zeros(reads: AlleleCountMatrix) -> Bools:
    """Return the zero counts of nonempty replicates, with axes (allele, variant, replicate)."""
    zeros: Bools = (np.stack([reads.ref, reads.alt]) == 0) & (reads.total > 0)
    return zeros


def _mask_replicates(reads: AlleleCountMatrix, mask: Bools) -> AlleleCountMatrix:
    return reads.with_counts(reads.compact_ref_counts * ~mask, reads.compact_alt_counts * ~mask)


def _compute_zero_probabilities(model: CountModel, trend: list[float], margin: float = 1.0) -> Floats:
    """Return the beta-binomial probability of a zero count, at `margin` times the overdispersion `trend`.

    The frequency is capped at the DNA's, since an allele that is rare there is transcribed in bursts.
    """
    frequency = np.minimum(_compute_frequencies(model.reads), _compute_frequencies(model.dna))
    frequency = frequency.clip(1e-12, 1 - 1e-12)
    overdispersion = margin * replace(model, dispersion=DispersionParameters(trend)).overdispersion
    concentration = (model.depth / overdispersion)[:, None]
    alpha, beta = concentration * frequency, concentration * (1 - frequency)
    return np.exp(log_beta_ratio(0, model.reads.total, alpha, beta))


def _compute_frequencies(reads: AlleleCountMatrix) -> Floats:
    pooled = reads.pool()
    return np.stack([pooled.ref, pooled.alt]) / np.maximum(pooled.total, 1)
