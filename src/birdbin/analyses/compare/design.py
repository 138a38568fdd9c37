"""Applies the options ``design`` and ``contrast`` to the samples of ``compare``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from birdbin.analyses.compare.conditions import (
    Condition,
    has_file_per_condition,
    read_conditions,
    reject_pools,
    select_samples,
)
from birdbin.analyses.compare.options import CompareOptions
from birdbin.analyses.compare.summary import CompareSummary
from birdbin.analyses.design_matrix import SampleDesign, build_design
from birdbin.analyses.design_summary import DesignSummary, needs_regression, summarize_design
from birdbin.analyses.dna_libraries import select_libraries
from birdbin.analyses.effects.steps import VariantSelection, filter_counts
from birdbin.data.datasets import ReporterDataset, Source
from birdbin.data.samples import SampleTable
from birdbin.data.variants import ReporterCounts
from birdbin.errors import FieldError
from birdbin.formatting import format_list
from birdbin.io.reporter.reader import read_reporter
from birdbin.models.adjusted_changes import AdjustedFit, fit_adjusted_change
from birdbin.models.registry import EFFECT_METHODS
from birdbin.qc.correlation import concatenate_samples


@dataclass(frozen=True)
class DesignedComparison:
    """The samples of a design, and the groups by which its result is reported.

    Attributes
    ----------
    dataset
        All samples, which the regression uses.
    conditions
        The reference group, then one group for each of `designs`.
    designs
        The same design matrix with each comparison's contrast.
    """

    dataset: ReporterDataset
    conditions: list[Condition]
    designs: list[SampleDesign]

    @classmethod
    def from_sources(cls, sources: Sequence[Source], options: CompareOptions) -> Self:
        """Read `sources`. Without ``contrast``, each condition is compared with the control, as usual."""
        named: dict[str, ReporterDataset] = {}
        if options.control or options.treated or has_file_per_condition(sources, options):
            conditions = read_conditions(sources, options)
            named, dataset = {item.name: item.dataset for item in conditions}, _join_conditions(conditions)
        else:
            dataset = read_reporter(sources, options, several_conditions=True)
        samples = dataset.samples.rna
        design = build_design(samples, options, next(iter(named), samples.default_control))
        if "pool" not in design.variables:
            reject_pools(dataset.samples)
        designs = (
            design.split_levels() if design.variable == "condition" and not options.contrast else [design]
        )
        groups = {name: rows for item in designs for name, rows in item.group_samples().items()}
        subsets = {name: named.get(name) or select_samples(dataset, rows) for name, rows in groups.items()}
        libraries = [
            select_libraries(dataset.samples, rows, dataset.counts.paired).dna for rows in groups.values()
        ]
        conditions = [
            Condition(name, subset, index > 0 and np.array_equal(dna, libraries[0]))
            for index, ((name, subset), dna) in enumerate(zip(subsets.items(), libraries, strict=True))
        ]
        comparison = cls(dataset, conditions, designs)
        comparison._check_options(options)
        return comparison

    @property
    def is_regression(self) -> bool:
        """Whether the regression is needed. Two groups without a covariate keep the exact likelihood."""
        return needs_regression(self.summarize())

    def fit(self, index: int, selection: VariantSelection, options: CompareOptions) -> AdjustedFit:
        """Fit the contrast of the comparison `index` to the testable rows of `selection`."""
        counts = filter_counts(self.dataset.counts, selection.is_testable)
        subset = select_libraries(self.dataset.samples, range(len(counts.rna.names)), counts.paired)
        counts = replace(counts, dna=counts.dna.select(subset.dna.tolist()))
        design = self.designs[index].model
        return fit_adjusted_change(counts, subset.libraries, design, options, selection.testable_controls)

    def summarize(self) -> DesignSummary:
        """Return the stored form of the design."""
        summary = summarize_design(self.designs[0])
        summary["contrast"] = format_list(design.label for design in self.designs)
        return summary

    def _check_options(self, options: CompareOptions) -> None:
        model = self.designs[0].model
        if not self.is_regression:
            return
        if not EFFECT_METHODS[options.method].is_adaptive:
            raise FieldError(("method", f"{options.method} compares two groups without covariates. Omit it."))
        if not model.residual_df:
            message = (
                f"It has {len(model.matrix)} coefficients for {len(model.matrix)} RNA samples, so nothing "
                "measures its error. Add replicates, or remove a term."
            )
            raise FieldError(("design", message))
        if options.min_effect > 1 and len(model.contrasts) > 1:
            raise FieldError(("min_effect", "It needs a contrast of two levels, or of a numeric covariate."))


def drop_replicate_checks(summary: CompareSummary) -> None:
    """Remove the checks that take a group's RNA samples for replicates, which a covariate makes them not."""
    summary["self_check"] = None
    for sample in summary["samples"]:
        if sample["material"] == "RNA" and sample["fault"] in ("mislabelled", "disagrees"):
            sample["fault"] = None


def _join_conditions(conditions: list[Condition]) -> ReporterDataset:
    """Return the summed counts of `conditions`. The control's DNA, which others may share, has no label."""
    control, samples = conditions[0].dataset, []
    for material in ("DNA", "RNA"):
        for item in conditions:
            label = None if material == "DNA" and item.dataset is control else item.name
            if material in item.unshared_materials:
                samples += [
                    replace(s, condition=label) for s in item.dataset.samples if s.material == material
                ]
    counts = ReporterCounts(
        concatenate_samples(*(item.unshared_counts.dna for item in conditions)),
        concatenate_samples(*(item.dataset.counts.rna for item in conditions)),
        all(item.dataset.counts.paired and not item.shares_dna for item in conditions),
        barcodes_per_allele=control.counts.barcodes_per_allele,
    )
    return replace(control, counts=counts, samples=SampleTable(tuple(samples)))
