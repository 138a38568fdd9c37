"""Detection of outlier counts, such as PCR jackpots and rare dropouts.

Under one dispersion prior for all variants, outliers would give every variant heavy tails and cost most of
the power. An outlier also disperses its variant's replicate totals, on which the model conditions. The
totals can therefore select a separate prior for the affected variants, and no count is discarded.

A single replicate has no others to disagree with. There a jackpot is an allele whose activity exceeds the
range of the library's elements, while the other allele's is ordinary.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, xlogy

from birdbin.models.bird.empirical_bayes.contrasts import Contrast
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.numerics.arrays import Bools, Floats, Ints


def flag_outlier_variants(model: CountModel) -> CountModel:
    """Set the outlier parameters, if variants with dispersed totals have discordant replicates more often."""
    # Very large counts can inflate the trend until no variant is informative, hence the relative cutoff.
    minor_count = model.expected_minor_count
    informative = model.take(model.is_informative | (minor_count > np.median(minor_count) / 2))
    if len(informative.reads) < 2:
        return model
    relative_depths = informative.reads.total / informative.depth[:, None]
    size_factors = [float(np.median(depth[depth > 0])) if depth.any() else 1.0 for depth in relative_depths.T]
    total_dispersion = informative.compute_total_dispersion(size_factors)
    discordant = _is_discordant(informative)
    threshold = _find_threshold(total_dispersion, discordant)
    is_flagged = total_dispersion > threshold
    if not is_flagged.any():
        return model
    excess_count = discordant[is_flagged].sum() - is_flagged.sum() * discordant[~is_flagged].mean()
    dispersion = replace(
        model.dispersion,
        outlier_rate=float(excess_count / (2 * (informative.df + 1).sum())),
        size_factors=size_factors,
        outlier_threshold=threshold,
    )
    return replace(model, dispersion=dispersion)


def flag_jackpots(contrast: Contrast, training_rows: Ints) -> Contrast:
    """Set `Contrast.is_jackpot`, if an unreplicated library of `contrast` has jackpots on both alleles.

    True effects differ in two ways: they leave many elements with both alleles highly active, and they change
    the alt allele only.
    """
    first, second, masks = contrast.denominator, contrast.numerator, []
    for oriented in (Contrast(first, second), Contrast(second, first)):
        if oriented.numerator.dispersion.replicated:
            continue
        training = oriented.take(training_rows)
        activities = _compute_allele_activities(training)
        baseline = float(np.median(activities))
        is_candidate = _is_one_allele_raised(training, baseline)
        threshold = _find_threshold(activities.max(0), is_candidate)
        is_high = activities.max(0) > threshold
        if _has_jackpot_majority(activities[:, is_high], is_candidate[is_high]):
            rows = np.flatnonzero(_compute_allele_activities(oriented).max(0) > threshold)
            masks.append(np.zeros(len(first.reads), bool))
            masks[-1][rows] = _is_one_allele_raised(oriented.take(rows), baseline)
    return replace(contrast, is_jackpot=np.logical_or.reduce(masks)) if masks else contrast


def _has_jackpot_majority(activities: Floats, is_candidate: Bools) -> bool:
    """Return whether, above some activity, most variants are candidates and both alleles are represented.

    Ordinary elements outnumber the jackpots at the lower `activities`, so every cutoff is tested.
    """
    order = np.argsort(-activities.max(0))
    counts = np.cumsum((activities.argmax(0)[order] == [[0], [1]]) & is_candidate[order], axis=1)
    candidate_counts = counts.sum(0)
    is_common = candidate_counts > Tuning.MIN_JACKPOT_FRACTION * np.arange(1, len(order) + 1)
    is_balanced = counts.min(0) >= Tuning.MIN_JACKPOT_BALANCE * candidate_counts
    # A cutoff must include enough of the candidates that a few extreme variants cannot decide.
    is_representative = candidate_counts >= Tuning.MIN_JACKPOT_COVERAGE * is_candidate.sum()
    return bool((is_common & is_balanced & is_representative).any())


def _compute_allele_activities(contrast: Contrast) -> Floats:
    """Return the log of the numerator's reads over the denominator's, with axes (allele, variant)."""
    numerator, denominator = (model.reads.pool() for model in (contrast.numerator, contrast.denominator))
    ratios = (np.stack([numerator.ref, numerator.alt]) + 1) / (
        np.stack([denominator.ref, denominator.alt]) + 1
    )
    return np.log(ratios[..., 0])


def _is_one_allele_raised(contrast: Contrast, baseline: float) -> Bools:
    """Return the mask of the large, significant effects whose lower allele is not far below `baseline`."""
    effect, variance, _ = contrast.estimates
    is_large = (np.abs(effect) > Tuning.MIN_JACKPOT_SIZE) & (
        effect**2 > chdtri(1, Tuning.DISCORDANCE_ALPHA) * variance
    )
    mask: Bools = is_large & (_compute_allele_activities(contrast).min(0) > baseline - np.abs(effect) / 3)
    return mask


def _find_threshold(scores: Floats, discordant: Bools) -> float:
    """Return the score above which variants are `discordant` significantly more often, or infinity."""
    order = np.argsort(-scores)
    ranked = scores[order]
    gains = _compute_split_gains(discordant[order]) * (np.diff(ranked) < -1e-9)
    if not len(gains) or gains.max() < Tuning.MIN_OUTLIER_GAIN:
        return np.inf
    return float(ranked[gains.argmax() :][:2].mean())


def _is_discordant(model: CountModel) -> Bools:
    critical_values = chdtri(np.arange(model.reads.ref.shape[1]), Tuning.DISCORDANCE_ALPHA)
    discordant: Bools = model.chi_square > critical_values[model.df.astype(int)]
    return discordant


def _compute_split_gains(discordant: Bools) -> Floats:
    """Return the log-likelihood gain of a split after each variant, or 0 if the head has the lower rate."""
    head_count, head_size = np.cumsum(discordant.astype(np.int64))[:-1], np.arange(1, len(discordant))
    tail_count, tail_size = discordant.sum() - head_count, len(discordant) - head_size
    gains = _fit_bernoulli(head_count, head_size) + _fit_bernoulli(tail_count, tail_size)
    gains -= _fit_bernoulli(head_count + tail_count, head_size + tail_size)
    return np.where(head_count / head_size > tail_count / tail_size, gains, 0)


def _fit_bernoulli(successes: Ints, trials: Ints) -> Floats:
    """Return the maximized log-likelihood."""
    rate = successes / trials
    return np.asarray(xlogy(successes, rate) + xlogy(trials - successes, 1 - rate), float)
