"""Changes of allelic effect under a design, by regression of the RNA's log odds on the DNA's.

The regression replaces the two-group likelihood. The empirical null, the prior and the q-values are those of
the default method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.models.bird.empirical_bayes import assay
from birdbin.models.bird.empirical_bayes.contrasts import RegressionContrast
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.estimation import EffectModel, fit_effect_model
from birdbin.models.bird.empirical_bayes.ranking import compute_q_values
from birdbin.models.bird.empirical_bayes.training_subset import TrainingSubset
from birdbin.models.fits import EffectFit
from birdbin.models.glm.design import Design
from birdbin.models.glm.families import BinomialObservations
from birdbin.models.glm.libraries import DnaLibraries, add_variances
from birdbin.models.glm.regression import ContrastEstimates, Regression
from birdbin.numerics.arrays import Bools, Columns, Floats, sum_rows
from birdbin.numerics.fdr import adjust_benjamini_hochberg
from birdbin.options.effects import EffectTest

_MIN_STATISTIC = 0.01  # below it, the ratio of an estimate to its root is rounding error


@dataclass(frozen=True, kw_only=True)
class AdjustedFit(EffectFit):
    """A fit with the `model` of its first contrast, which diagnostics inspect."""

    model: EffectModel
    test: EffectTest
    rows_per_task: int = 5_000


def fit_adjusted_change(
    counts: ReporterCounts, libraries: DnaLibraries, design: Design, test: EffectTest, controls: Bools
) -> AdjustedFit:
    """Fit the contrasts of `design`, whose samples are the RNA of `counts`.

    Several contrasts get one F test, and the estimates of each variant's strongest.
    """
    result = _fit_design(counts, libraries, design, np.zeros(len(design.contrasts)))
    testable = ~np.isnan(result.p_values) & counts.rna.ref.any(axis=1) & counts.rna.alt.any(axis=1)
    if not testable.any():
        raise InvalidInputError("No variant has reads in enough samples to estimate the contrast.")
    subset, covariates = (
        TrainingSubset.select(counts.order, testable, controls),
        Covariates.from_counts(counts),
    )
    models = [
        fit_effect_model(
            EffectLikelihood(contrast, Estimates.create_zeros(len(counts))), covariates, subset, test
        )
        for contrast in _split_contrasts(result)
    ]
    if len(models) == 1:
        return AdjustedFit(
            lambda rows: partial(assay.score_model, models[0].take(rows), test),
            partial(compute_q_values, models[0].hyperparameters.prior),
            hyperparameters=models[0].hyperparameters,
            model=models[0],
            test=test,
        )
    centers = np.array([model.hyperparameters.null.centre for model in models])
    errors = np.column_stack([model.likelihood.barcode_term.variance for model in models])
    joint = add_variances(
        _fit_design(counts, libraries, design, centers) if centers.any() else result, errors
    )
    p_values = np.where(testable, joint.p_values, np.nan)

    def build_task(rows: slice) -> Callable[[], Columns]:
        return partial(_score_strongest, [model.take(rows) for model in models], p_values[rows], test)

    return AdjustedFit(
        build_task, _adjust_p_values, hyperparameters=models[0].hyperparameters, model=models[0], test=test
    )


def _fit_design(
    counts: ReporterCounts, libraries: DnaLibraries, design: Design, centers: Floats
) -> ContrastEstimates:
    """Return the contrasts of the RNA's log odds over its library's, less their `centers`."""
    dna, rna = counts.dna, counts.rna
    dna_alt, dna_ref = (libraries.pool(reads.astype(float)) for reads in (dna.alt, dna.ref))
    # Half a read, shared as all the DNA's reads are, so that a shallow library is not drawn to one half.
    fractions = ((sum_rows(dna.alt) + 0.5) / (sum_rows(dna.total) + 1))[:, None]
    offsets = np.log((dna_alt + fractions) / (dna_ref + 1 - fractions))
    offsets += design.matrix @ np.linalg.pinv(design.contrasts) @ centers
    has_dna = dna_alt + dna_ref > 0
    observations = BinomialObservations.from_counts(
        rna.alt * has_dna, rna.ref * has_dna, design.matrix.shape[1], offsets
    )
    regression = Regression.from_observations(observations.take(counts.order), design)
    result, loadings = regression.estimate_contrasts(observations), libraries.compute_loadings(design)
    if not loadings.any():
        return result
    variances = libraries.estimate_variances(
        BinomialObservations.from_counts(dna.alt, dna.ref, loadings.shape[1])
    )
    if len(libraries.of_dna) == loadings.shape[1]:  # Unreplicated DNA is taken to be as noisy as the RNA.
        variances = np.column_stack(
            [regression.variance_model.predict_variances(column) for column in variances.T]
        )
    return add_variances(result, variances @ loadings.T**2)


def _split_contrasts(result: ContrastEstimates) -> list[RegressionContrast]:
    """Return each contrast. An untested row gets an uninformative one, which is later masked."""
    estimates, variances = np.nan_to_num(result.estimates), np.nan_to_num(result.standard_errors**2, nan=1)
    if estimates.shape[1] == 1:  # The likelihood ratio is more accurate than Wald's statistic at low counts.
        statistics = np.maximum(np.nan_to_num(result.statistics), _MIN_STATISTIC)[:, None]
        matched = np.where(statistics > _MIN_STATISTIC, estimates**2 / statistics, variances)
    else:
        matched = variances
    return [
        RegressionContrast(Estimates(effect, variance, result.dfs), expected)
        for effect, variance, expected in zip(estimates.T, matched.T, variances.T, strict=True)
    ]


def _score_strongest(models: list[EffectModel], p_values: Floats, test: EffectTest) -> Columns:
    scores = [assay.score_model(model, test) for model in models]
    indices = np.argmin([score["p_value"] for score in scores], axis=0), np.arange(len(p_values))
    names = [name for name in scores[0] if all(name in score for score in scores)]
    return {name: np.array([score[name] for score in scores])[indices] for name in names} | {
        "p_value": p_values
    }


def _adjust_p_values(columns: Columns) -> Floats:
    return adjust_benjamini_hochberg(columns["p_value"])
