"""The default method for the difference in each variant's effect between two conditions.

A shared DNA library cancels, so that RNA is compared with RNA. Barcode effects do not: they depend on the
cell type, so the difference has its own empirical null.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from birdbin.data.alleles import order_by_content
from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.models.bird.empirical_bayes import assay
from birdbin.models.bird.empirical_bayes.contrasts import Contrast, InteractionContrast
from birdbin.models.bird.empirical_bayes.covariates import Covariates
from birdbin.models.bird.empirical_bayes.effect_likelihood import EffectLikelihood, ResultRow
from birdbin.models.bird.empirical_bayes.estimates import Estimates
from birdbin.models.bird.empirical_bayes.estimation import (
    EffectModel,
    build_likelihood,
    estimate_dispersion,
    fit_contrast,
    fit_effect_model,
)
from birdbin.models.bird.empirical_bayes.hyperparameters import (
    DifferentialHyperparameters,
    SerializedDifferentialHyperparameters,
)
from birdbin.models.bird.empirical_bayes.ranking import compute_q_values
from birdbin.models.bird.empirical_bayes.replicate_groups import AssayGroups
from birdbin.models.bird.empirical_bayes.training_subset import TrainingSubset
from birdbin.models.bird.posterior import compute_posterior_columns
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.numerics.two_by_two import has_both_alleles
from birdbin.options.effects import EffectTest


class _DesignFit(NamedTuple):
    """The estimates that depend on whether the DNA library is shared."""

    subset: TrainingSubset
    control: Contrast
    treated: Contrast
    model: EffectModel  # of the difference
    libraries: assay.LibraryModels
    rna_correlation: float = 0.0


def fit_difference(
    control: ReporterCounts, treated: ReporterCounts, shared_dna: bool, test: EffectTest, controls: Bools
) -> assay.BirdFit:
    """Fit the effect in `treated` minus that in `control`, whose rows must be matched.

    The standard columns describe the difference. Each condition's effect and interval follow them, with the
    suffixes ``_control`` and ``_treated``. `controls` is the mask of the negative controls.
    """
    control_groups, treated_groups = AssayGroups.detect(control), AssayGroups.detect(treated)
    groups = [control_groups.dna, control_groups.rna, treated_groups.rna]
    if shared_dna:
        treated, treated_groups = (
            replace(treated, dna=control.dna),
            replace(treated_groups, dna=control_groups.dna),
        )
    else:
        groups.append(treated_groups.dna)
    control, treated = control_groups.merge(control), treated_groups.merge(treated)
    design = (_fit_shared_dna if shared_dna else _fit_separate_dna)(control, treated, test, controls)
    control_model = assay.fit_assay_effects(control, design.control, design.subset, test)
    treated_model = assay.fit_assay_effects(treated, design.treated, design.subset, test)

    def build_task(rows: slice) -> Callable[[], Columns]:
        models = (model.take(rows) for model in (control_model, treated_model, design.model))
        return partial(_score_difference, test, *models)

    return assay.BirdFit(
        build_task,
        partial(compute_q_values, design.model.hyperparameters.prior),
        hyperparameters=DifferentialHyperparameters(
            shared_dna,
            assay.collect_hyperparameters(design.control, control_model, control_groups),
            assay.collect_hyperparameters(design.treated, treated_model, treated_groups),
            design.rna_correlation,
            design.model.hyperparameters,
        ),
        model=design.model,
        libraries=design.libraries,
        groups=groups,
        test=test,
    )


def restore_difference_posterior(
    stored: SerializedDifferentialHyperparameters,
    control: ReporterCounts,
    treated: ReporterCounts,
    row: ResultRow,
) -> tuple[Floats, Floats]:
    """Return a grid of the difference in log2 θ and one variant's posterior density on it."""
    hyperparameters = DifferentialHyperparameters.deserialize(stored)
    first = assay.build_contrast(hyperparameters.control, control)
    second = assay.build_contrast(hyperparameters.treated, treated)
    contrast = (
        Contrast(first.numerator, second.numerator, hyperparameters.correlation)
        if hyperparameters.shared_dna
        else InteractionContrast(first, second)
    )
    return assay.compute_row_posterior(hyperparameters.effects, contrast, row)


def _fit_shared_dna(
    control: ReporterCounts, treated: ReporterCounts, test: EffectTest, controls: Bools
) -> _DesignFit:
    matrices = control.dna, control.rna, treated.rna
    testable = has_both_alleles(ReporterCounts(control.rna, treated.rna).totals)
    subset = TrainingSubset.select(order_by_content(*matrices), testable, controls)
    dna, control_rna, treated_rna = (estimate_dispersion(reads, control.dna, subset) for reads in matrices)
    unknown = not control_rna.dispersion.replicated, not treated_rna.dispersion.replicated
    rna = fit_contrast(Contrast(control_rna, treated_rna), subset, test, unknown=unknown)
    first = assay.fit_dna_contrast(Contrast(dna, rna.denominator), subset, test)
    second = fit_contrast(Contrast(first.denominator, rna.numerator), subset, test, unknown=(False, False))

    likelihood = build_likelihood(rna, _match_rna_barcodes(control, treated), subset)
    model = fit_effect_model(likelihood, Covariates.from_counts(control, treated), subset, test)
    libraries: assay.LibraryModels = {("control", "rna"): rna.denominator, ("treated", "rna"): rna.numerator}
    return _DesignFit(subset, first, second, model, libraries, rna.correlation)


def _fit_separate_dna(
    control: ReporterCounts, treated: ReporterCounts, test: EffectTest, controls: Bools
) -> _DesignFit:
    testable = has_both_alleles(control.totals) & has_both_alleles(treated.totals)
    order = order_by_content(control.dna, control.rna, treated.dna, treated.rna)
    subset = TrainingSubset.select(order, testable, controls)
    first, second = (assay.fit_assay_contrast(counts, subset, test) for counts in (control, treated))

    control_likelihood = build_likelihood(first, control.barcodes, subset)
    treated_likelihood = build_likelihood(second, treated.barcodes, subset)
    if control_likelihood.contrast or treated_likelihood.contrast:
        likelihood = EffectLikelihood(
            InteractionContrast(first, second), Estimates.create_zeros(len(control))
        )
    else:
        barcode_term = treated_likelihood.barcode_term.subtract(control_likelihood.barcode_term)
        likelihood = EffectLikelihood(None, barcode_term)
    model = fit_effect_model(likelihood, Covariates.from_counts(control, treated), subset, test)
    libraries: assay.LibraryModels = {}
    for condition, contrast in (("control", first), ("treated", second)):
        libraries |= {(condition, "dna"): contrast.denominator, (condition, "rna"): contrast.numerator}
    return _DesignFit(subset, first, second, model, libraries)


def _match_rna_barcodes(control: ReporterCounts, treated: ReporterCounts) -> BarcodeCounts | None:
    """Return the treated barcodes with the control RNA as their DNA, or None if the barcodes differ."""
    if control.barcodes is None or treated.barcodes is None:
        return None
    first, second = _sort_barcodes(control.barcodes), _sort_barcodes(treated.barcodes)
    is_same_pool = np.array_equal(first.oligo, second.oligo) and np.array_equal(first.dna, second.dna)
    return replace(second, dna=first.rna) if is_same_pool else None


def _sort_barcodes(barcodes: BarcodeCounts) -> BarcodeCounts:
    """Renumber each oligo by the first allele that uses it, and sort its barcodes by their DNA counts."""
    alleles = np.concatenate([barcodes.ref_oligo, barcodes.alt_oligo])
    used_oligos, first_indices, inverse = np.unique(alleles, return_index=True, return_inverse=True)
    rows = np.flatnonzero(np.isin(barcodes.oligo, used_oligos) & barcodes.dna.any(axis=1))
    oligo = first_indices[np.searchsorted(used_oligos, barcodes.oligo[rows])]
    order = np.lexsort((*barcodes.dna[rows].T, oligo))
    ref_oligo, alt_oligo = np.split(first_indices[inverse], 2)
    return BarcodeCounts(
        oligo[order], barcodes.dna[rows[order]], barcodes.rna[rows[order]], ref_oligo, alt_oligo
    )


def _score_difference(
    test: EffectTest, control: EffectModel, treated: EffectModel, differential: EffectModel
) -> Columns:
    columns = assay.score_model(differential, test)
    for condition, model in (("control", control), ("treated", treated)):
        likelihood = model.likelihood.copy().tabulate_approximation()
        effects = compute_posterior_columns(likelihood, model.tabulate_prior(), test.regulatory_effect)
        columns |= {f"{name}_{condition}": effects[name] for name in ("log2_effect", "log2_low", "log2_high")}
    return differential.mask_untestable(columns)
