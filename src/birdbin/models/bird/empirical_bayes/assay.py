"""The default method for one assay: estimate dispersion, build the likelihoods, and fit the effect prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird import posterior
from birdbin.models.bird.empirical_bayes.contrasts import Contrast, InteractionContrast
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.dispersion import CountModel
from birdbin.models.bird.empirical_bayes.dropouts import mask_dropouts
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood, ResultRow, score_variants
from birdbin.models.bird.empirical_bayes.estimation import (
    EffectModel,
    build_likelihood,
    estimate_dispersion,
    fit_contrast,
    fit_effect_model,
)
from birdbin.models.bird.empirical_bayes.hyperparameters import (
    AssayHyperparameters,
    EffectHyperparameters,
    LibraryType,
    SerializedHyperparameters,
)
from birdbin.models.bird.empirical_bayes.ranking import compute_q_values
from birdbin.models.bird.empirical_bayes.replicate_groups import AssayGroups, ReplicateGroups
from birdbin.models.bird.empirical_bayes.training_subset import TrainingSubset
from birdbin.models.bird.empirical_bayes.unreplicated_dispersion import is_dna_dispersion_identified
from birdbin.models.fits import EffectFit
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.numerics.two_by_two import has_both_alleles
from birdbin.options.effects import EffectTest

type LibraryModels = dict[tuple[str | None, LibraryType], CountModel]
"""Count models by condition ("control", "treated", or None for a single assay) and library type."""


@dataclass(frozen=True, kw_only=True)
class BirdFit(EffectFit):
    """A fit with the component models that diagnostics inspect.

    Attributes
    ----------
    model
        The model of the tested effect.
    libraries
        The count models that enter the test.
    groups
        The copies and lanes among the replicates.
    test
        The options of the fit.
    """

    model: EffectModel
    libraries: LibraryModels
    groups: list[ReplicateGroups]
    test: EffectTest
    rows_per_task: int = 2_000

    @property
    def jackpot_count(self) -> int:
        """The number of variants that are not tested because of an outlier in a single replicate."""
        contrast = self.model.likelihood.contrast
        parts = (
            (contrast.control, contrast.treated) if isinstance(contrast, InteractionContrast) else (contrast,)
        )
        masks = [
            part.is_jackpot for part in parts if isinstance(part, Contrast) and part.is_jackpot is not None
        ]
        return int(np.count_nonzero(np.logical_or.reduce(masks)))


def fit(counts: ReporterCounts, test: EffectTest, controls: Bools) -> BirdFit:
    """Fit BIRD with empirical Bayes priors. `controls` is the mask of the negative controls."""
    groups = AssayGroups.detect(counts)
    counts = groups.merge(counts)
    subset = TrainingSubset.select(counts.order, has_both_alleles(counts.totals), controls)
    contrast = fit_assay_contrast(counts, subset, test)
    model = fit_assay_effects(counts, contrast, subset, test)

    def build_task(rows: slice) -> Callable[[], Columns]:
        return partial(score_model, model.take(rows), test)

    return BirdFit(
        build_task,
        partial(compute_q_values, model.hyperparameters.prior),
        hyperparameters=collect_hyperparameters(contrast, model, groups),
        groups=[groups.dna, groups.rna],
        test=test,
        model=model,
        libraries={(None, "dna"): contrast.denominator, (None, "rna"): contrast.numerator},
    )


def score_model(model: EffectModel, test: EffectTest) -> Columns:
    """Return the result columns of the variants of `model`."""
    columns = score_variants(model.likelihood.copy(), model.tabulate_prior(), test)
    if model.strata is not None:
        columns["activity_stratum"] = model.strata
    return model.mask_untestable(columns)


def fit_assay_contrast(counts: ReporterCounts, subset: TrainingSubset, test: EffectTest) -> Contrast:
    """Estimate the dispersion of the DNA and the RNA.

    With one replicate of each, only the sum is identifiable. It defaults to the RNA, which usually dominates.
    """
    dna, rna = (estimate_dispersion(reads, counts.dna, subset) for reads in (counts.dna, counts.rna))
    if rna.dispersion.replicated:
        return fit_dna_contrast(Contrast(dna, rna), subset, test)
    return fit_contrast(Contrast(dna, rna), subset, test, unknown=(False, True))


def fit_dna_contrast(contrast: Contrast, subset: TrainingSubset, test: EffectTest) -> Contrast:
    """Complete a `contrast` whose RNA dispersion is known.

    Excess scatter against a single DNA replicate is attributed to that replicate only if it is identified.
    Otherwise it is left to the empirical null, whose heavier tails cover barcode effects too.
    """
    is_unknown = not contrast.denominator.dispersion.replicated and (
        test.barcodes == "none" or is_dna_dispersion_identified(contrast.take(subset.variants))
    )
    return fit_contrast(contrast, subset, test, unknown=(is_unknown, False))


def fit_assay_effects(
    counts: ReporterCounts, contrast: Contrast, subset: TrainingSubset, test: EffectTest
) -> EffectModel:
    """Fit the effect model, given the `contrast` that `fit_assay_contrast` returned."""
    likelihood = build_likelihood(contrast, counts.barcodes, subset)
    return fit_effect_model(likelihood, Covariates.from_counts(counts), subset, test)


def collect_hyperparameters(
    contrast: Contrast, model: EffectModel, groups: AssayGroups
) -> AssayHyperparameters:
    """Return the hyperparameters of an RNA versus DNA `contrast` and its effect `model`."""
    dna, rna = contrast.denominator, contrast.numerator
    return AssayHyperparameters(
        {"dna": dna.dispersion, "rna": rna.dispersion},
        {"dna": dna.dropouts, "rna": rna.dropouts},
        contrast.correlation,
        model.hyperparameters,
        groups,
    )


def build_contrast(hyperparameters: AssayHyperparameters, counts: ReporterCounts) -> Contrast:
    """Return the RNA versus DNA contrast of `counts` under fitted `hyperparameters`."""
    counts = hyperparameters.groups.merge(counts)

    def build_model(library_type: LibraryType, reads: AlleleCountMatrix) -> CountModel:
        model = CountModel(reads, counts.dna, hyperparameters.dispersion[library_type])
        return mask_dropouts(model, hyperparameters.dropouts[library_type])

    return Contrast(
        build_model("dna", counts.dna), build_model("rna", counts.rna), hyperparameters.correlation
    )


def restore_contrast(stored: SerializedHyperparameters, counts: ReporterCounts) -> Contrast:
    """Return the RNA versus DNA contrast of `counts` under a summary's `stored` hyperparameters."""
    return build_contrast(AssayHyperparameters.deserialize(stored), counts)


def restore_posterior(
    stored: SerializedHyperparameters, counts: ReporterCounts, row: ResultRow
) -> tuple[Floats, Floats]:
    """Return a grid of log2 θ and the posterior density, from one variant's `counts` and result `row`."""
    hyperparameters = AssayHyperparameters.deserialize(stored)
    contrast = None if hyperparameters.effects.source == "pools" else build_contrast(hyperparameters, counts)
    return compute_row_posterior(hyperparameters.effects, contrast, row)


def compute_row_posterior(
    effects: EffectHyperparameters, contrast: Contrast | InteractionContrast | None, row: ResultRow
) -> tuple[Floats, Floats]:
    """Return a log2 grid and the posterior density on it, for the `contrast` of one variant."""
    replicate_term = contrast if effects.source == "replicates" else None
    likelihood = EffectLikelihood.from_row(replicate_term, effects.null.centre, row)
    prior = effects.prior.priors[int(row.get("activity_stratum") or 0)]
    return posterior.bin_posterior_density(likelihood.tabulate(), prior.tabulate())
