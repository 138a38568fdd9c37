"""The estimation steps. Each fits hyperparameters to a training subset, and applies them to all variants."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import BarcodeCounts
from birdbin.models.bird.empirical_bayes.barcode_tails import add_barcode_tails
from birdbin.models.bird.empirical_bayes.barcodes import (
    estimate_barcode_effects,
    estimate_shared_variance,
    has_enough_barcodes,
)
from birdbin.models.bird.empirical_bayes.centring import estimate_library_shift
from birdbin.models.bird.empirical_bayes.contrasts import Contrast, estimate_residual_correlation
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.dropouts import (
    estimate_dropouts,
    estimate_unreplicated_dropouts,
    mask_dropouts,
)
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood
from birdbin.models.bird.empirical_bayes.empirical_null import add_empirical_null
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.hyperparameters import EffectHyperparameters, EffectSource
from birdbin.models.bird.empirical_bayes.outliers import flag_jackpots
from birdbin.models.bird.empirical_bayes.prior import estimate_prior
from birdbin.models.bird.empirical_bayes.replicated_dispersion import estimate_replicated_dispersion
from birdbin.models.bird.empirical_bayes.training_subset import (
    TrainingSubset,
)
from birdbin.models.bird.empirical_bayes.tuning import Tuning
from birdbin.models.bird.empirical_bayes.unreplicated_dispersion import estimate_unreplicated_dispersion
from birdbin.models.bird.log_density_grid import LogDensityGrid
from birdbin.numerics.arrays import Bools, Columns, Floats, Ints, Rows
from birdbin.options.effects import EffectTest


@dataclass(frozen=True)
class EffectModel:
    """Every variant's likelihood, the hyperparameters of the effects, and the mask of testable variants.

    `strata` holds each variant's stratum of activity, or is None if all variants share one prior.
    """

    likelihood: EffectLikelihood
    hyperparameters: EffectHyperparameters
    testable: Bools
    strata: Ints | None

    def take(self, rows: Rows) -> Self:
        """Return the model of the variants `rows`."""
        strata = None if self.strata is None else self.strata[rows]
        return type(self)(self.likelihood.take(rows), self.hyperparameters, self.testable[rows], strata)

    def tabulate_prior(self) -> LogDensityGrid:
        """Tabulate each variant's prior, or the one that they share."""
        return self.hyperparameters.prior.tabulate(self.strata)

    def mask_untestable(self, columns: Columns) -> Columns:
        """Return `columns` with NaN for the variants that are not testable."""
        return {name: np.where(self.testable, values, np.nan) for name, values in columns.items()}


def estimate_dispersion(
    reads: AlleleCountMatrix, dna: AlleleCountMatrix, subset: TrainingSubset
) -> CountModel:
    """Estimate the dropout rate and the dispersion of `reads` from its replicates, if it has any."""
    model = CountModel(reads, dna)
    model = mask_dropouts(model, estimate_dropouts(model.take(subset.variants)))
    return replace(model, dispersion=estimate_replicated_dispersion(model.take(subset.variants)))


def fit_contrast(
    contrast: Contrast, subset: TrainingSubset, test: EffectTest, *, unknown: tuple[bool, bool]
) -> Contrast:
    """Estimate the hyperparameters that need both libraries of `contrast`.

    These are the dropout rates of single replicates, and the dispersion of the denominator and of the
    numerator where `unknown` is true. If both dispersions are known, the residual correlation is estimated.
    """
    training = contrast.take(subset.variants)
    first_dropouts, first_mask = estimate_unreplicated_dropouts(training.denominator, training.numerator)
    second_dropouts, second_mask = estimate_unreplicated_dropouts(training.numerator, training.denominator)
    first = replace(contrast.denominator, dropouts=first_dropouts)
    second = replace(contrast.numerator, dropouts=second_dropouts)
    if not (has_dropout := first_mask | second_mask).all():
        training = training.take(~has_dropout)
    if not any(unknown):
        return Contrast(
            first, second, estimate_residual_correlation(training.denominator, training.numerator)
        )
    control_effects = Contrast(first, second).take(subset.controls).estimates.effect
    training, centre = _fit_about_null(training, unknown, control_effects, test)
    if unknown[1] and test.barcodes != "none":
        training = add_barcode_tails(training, centre)
    first = replace(first, dispersion=training.denominator.dispersion)
    second = replace(second, dispersion=training.numerator.dispersion)
    return flag_jackpots(Contrast(first, second), subset.variants)


def _fit_about_null(
    training: Contrast, unknown: tuple[bool, bool], control_effects: Floats, test: EffectTest
) -> tuple[Contrast, float]:
    """Return the fit of the `unknown` dispersions and the null's centre: the controls, a shift, or 0."""
    if test.center == "auto":
        if len(control_effects):
            centre = float(np.median(control_effects))
            return estimate_unreplicated_dispersion(training, *unknown, centre), centre
        # A shift can be tested only given the dispersion, so the median is tried as one.
        low, median, high = np.quantile(training.estimates.effect, [0.16, 0.5, 0.84])
        if Tuning.MIN_SHIFT_Z * (high - low) / 2 < abs(median) <= Tuning.MAX_SHIFT:
            shifted = estimate_unreplicated_dispersion(training, *unknown, float(median))
            if estimate_library_shift(shifted.estimates):
                return shifted, float(median)
    return estimate_unreplicated_dispersion(training, *unknown, 0.0), 0.0


def build_likelihood(
    contrast: Contrast, barcodes: BarcodeCounts | None, subset: TrainingSubset
) -> EffectLikelihood:
    """Build the likelihood from `barcodes` if oligos have enough of them, and otherwise from `contrast`."""
    variant_count = len(contrast.denominator.reads)
    if barcodes is None or not has_enough_barcodes(barcodes):
        return EffectLikelihood(contrast, Estimates.create_zeros(variant_count))
    shared_variance = estimate_shared_variance(barcodes, contrast, subset.variants)
    shared_error = Estimates.from_effects(np.zeros(variant_count), shared_variance)
    return EffectLikelihood(None, estimate_barcode_effects(barcodes).add(shared_error))


def fit_effect_model(
    likelihood: EffectLikelihood, covariates: Covariates, subset: TrainingSubset, test: EffectTest
) -> EffectModel:
    """Add the empirical null to `likelihood`, and fit the prior."""
    likelihood, null = add_empirical_null(likelihood, covariates, subset, test)
    # An outlier barcode raises both the activity and the apparent effect of a sum, which would favour it.
    log_activity = None if null.barcode_variance else covariates.take(subset.variants).log_activity
    prior = estimate_prior(likelihood.take(subset.variants).estimates, log_activity)
    strata = np.searchsorted(prior.edges, covariates.log_activity) if prior.edges else None
    source: EffectSource = "replicates" if likelihood.contrast else "barcodes"
    return EffectModel(likelihood, EffectHyperparameters(source, null, prior), subset.testable, strata)
