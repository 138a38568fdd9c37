"""The steps that ``effects`` and ``compare`` share: select variants, score them in tasks, and call them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Self

import numpy as np
import polars as pl

from birdbin.analyses.effects.fit_diagnostics import build_fit_diagnostics
from birdbin.analyses.effects.follow_up import read_minor_allele_frequencies, run_follow_up_tests
from birdbin.analyses.effects.options import ReporterOptions
from birdbin.analyses.effects.summary import (
    CallSummary,
    compute_median_effect,
    count_calls,
    summarize_controls,
)
from birdbin.analyses.effects.table import TableColumns, build_draws_table, build_result_table
from birdbin.data.datasets import ReporterDataset
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.execution import Task
from birdbin.formatting import format_list
from birdbin.io.patterns import match_names
from birdbin.models.bird.mcmc.sampler import flag_poorly_mixed
from birdbin.models.calling import build_scoring_tasks, call_significant_variants, has_reads
from birdbin.models.fits import EffectFit
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.options.effects import EffectTest
from birdbin.qc.consistency import check_consistency
from birdbin.qc.reporter import QualityReport, compute_p_value_histogram
from birdbin.results.diagnostics import Diagnostic


@dataclass(frozen=True)
class VariantSelection:
    """The role of each row of a dataset. Every array has shape ``(variant_count,)``.

    Attributes
    ----------
    is_testable
        The rows that the method receives.
    is_control
        The negative controls.
    frequencies
        Population minor allele frequencies, if the options name a column.
    """

    is_testable: Bools
    is_control: Bools
    frequencies: Floats | None

    @classmethod
    def from_dataset(cls, dataset: ReporterDataset, options: ReporterOptions) -> Self:
        """Apply the options ``controls`` and ``frequency_column`` to `dataset`."""
        is_control = _match_controls(dataset.rows["variant"], options.controls)
        frequencies = read_minor_allele_frequencies(dataset.rows, options.frequency_column)
        return cls(find_testable_rows(dataset), is_control, frequencies)

    @property
    def testable_controls(self) -> Bools:
        """`is_control` for the testable rows."""
        return self.is_control[self.is_testable]


@dataclass(frozen=True)
class ScoredRows:
    """The output of a scoring task: result `columns` for consecutive testable rows of one caller."""

    caller_index: int
    columns: Columns


@dataclass(frozen=True)
class VariantCalls:
    """The result table, summary and additional tables of one assay or one comparison."""

    table: pl.DataFrame
    summary: CallSummary
    tables: dict[str, pl.DataFrame]


type TaskOutput = QualityReport | ScoredRows


@dataclass(frozen=True)
class VariantCaller:
    """What is kept of a dataset and its fit while the tasks run, to turn their scores into calls.

    Attributes
    ----------
    dataset
        In its compact form.
    build_extra_columns
        Returns the analysis's own columns of the result table, from the method's.
    """

    dataset: ReporterDataset
    selection: VariantSelection
    compute_q_values: Callable[[Columns], Floats] | None
    hyperparameters: Mapping[str, object]
    diagnostics: list[Diagnostic]
    build_extra_columns: Callable[[Columns], TableColumns] | None = None

    @classmethod
    def from_fit(cls, fit: EffectFit, dataset: ReporterDataset, selection: VariantSelection) -> Self:
        """Keep the parts of `fit` that hold no counts."""
        hyperparameters, diagnostics = fit.serialize_hyperparameters(), build_fit_diagnostics(fit)
        return cls(dataset, selection, fit.compute_q_values, hyperparameters, diagnostics)

    def call_variants(self, scores: Iterable[Columns], options: ReporterOptions) -> VariantCalls:
        """Correct `scores` for multiple testing, call the variants, and run the follow-up tests."""
        columns = call_significant_variants(
            scores, self.selection.is_testable, self.compute_q_values, options
        )
        extra_columns = self.build_extra_columns(columns) if self.build_extra_columns else {}
        table = build_result_table(self.dataset, columns, options, extra_columns)
        is_sampled = EFFECT_METHODS[options.method].requires_stan
        summary = CallSummary(
            counts=count_calls(table),
            median_effect=compute_median_effect(table),
            p_values=compute_p_value_histogram(columns, options),
            controls=summarize_controls(table, self.selection.is_control),
            unmixed_chains=int(flag_poorly_mixed(columns, options.draws).sum()) if is_sampled else None,
            follow_up=run_follow_up_tests(table, self.selection.frequencies),
            learned=self.hyperparameters,
        )
        tables = (
            {"draws": build_draws_table(table["variant"], columns["draws"])} if options.keep_draws else {}
        )
        return VariantCalls(table, summary, tables)


def find_testable_rows(dataset: ReporterDataset) -> Bools:
    """Return the mask of valid rows with DNA and RNA reads. Raise `InvalidInputError` if there is none."""
    is_testable: Bools = (dataset.rows["status"] == "ok").to_numpy() & has_reads(dataset.counts)
    if not is_testable.any():
        raise InvalidInputError(
            f"No variant of {dataset.metadata.name} has reads of both alleles in its DNA and RNA; at least "
            "one is required. `birdbin inspect` shows which columns were read as counts."
        )
    return is_testable


def check_dataset(dataset: ReporterDataset, counts: ReporterCounts, test: EffectTest) -> None:
    """Raise `InvalidInputError` if `counts`, the testable rows of `dataset`, cannot be analysed by `test`."""
    if test.barcodes == "none" and counts.barcodes_per_allele is not None:
        raise InvalidInputError(
            f"barcodes is none, but {dataset.metadata.name} has barcodes or their numbers. Omit the option."
        )
    check_consistency(counts, dataset.metadata.name)


def filter_counts(counts: ReporterCounts, mask: Bools) -> ReporterCounts:
    """Return the rows of `counts` in `mask`, without a copy if that is all of them."""
    return counts if mask.all() else counts.take(mask)


def build_caller_tasks(fit: EffectFit, variant_count: int, caller_index: int = 0) -> list[Task]:
    """Return the tasks that score the `variant_count` rows of `fit`. Each returns `ScoredRows`."""
    return [partial(_score_rows, caller_index, task) for task in build_scoring_tasks(fit, variant_count)]


def collect_outputs(
    outputs: Iterable[TaskOutput], callers: Sequence[VariantCaller], options: ReporterOptions
) -> tuple[QualityReport, list[VariantCalls]]:
    """Return the quality report among `outputs`, and the calls of each of `callers`.

    Each caller's scores are consecutive, and are consumed as a stream so that they are never in memory twice.
    """
    reports: list[QualityReport] = []

    def iterate_scores() -> Iterable[ScoredRows]:
        for output in outputs:
            if isinstance(output, QualityReport):
                reports.append(output)
            else:
                yield output

    calls = [
        callers[index].call_variants((scored.columns for scored in group), options)
        for index, group in groupby(iterate_scores(), lambda scored: scored.caller_index)
    ]
    (report,) = reports
    return report, calls


def _score_rows(caller_index: int, task: Callable[[], Columns]) -> ScoredRows:
    return ScoredRows(caller_index, task())


def _match_controls(variants: pl.Series, patterns: Sequence[str]) -> Bools:
    if not patterns:
        return np.zeros(len(variants), bool)
    names = match_names(variants.drop_nulls().to_list(), patterns)
    if not names:
        raise InvalidInputError(
            f"controls: no variant's ID matches {format_list(patterns, 5)}. "
            f"The first IDs are {format_list(variants.head(3))}, and * matches any text."
        )
    is_control: Bools = variants.is_in(names).fill_null(False).to_numpy(writable=True)
    return is_control
