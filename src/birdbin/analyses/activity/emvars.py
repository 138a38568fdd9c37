"""The activity of each variant's alleles, for the columns ``active`` and ``emvar`` of ``effects``."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from birdbin.analyses.activity.controls import select_controls
from birdbin.analyses.activity.diagnostics import describe_null
from birdbin.analyses.activity.pipeline import fit_condition
from birdbin.analyses.activity.summary import summarize_null
from birdbin.data.datasets import ReporterDataset
from birdbin.data.elements import ElementCounts, ElementDataset
from birdbin.numerics.arrays import Columns, Floats, Ints
from birdbin.results.diagnostics import Diagnostic


@dataclass(frozen=True)
class AlleleActivity:
    """The log2 activity and q-value of each variant's more significant allele; NaN if neither is measured."""

    log2_activities: Floats
    q_values: Floats
    diagnostics: list[Diagnostic]

    @classmethod
    def from_dataset(cls, dataset: ReporterDataset, negative_controls: list[str]) -> Self:
        """Test every element as ``estimate-activity`` does, including those that are in no variant."""
        elements, indices = dataset.elements, dataset.allele_elements
        if elements is None or indices is None:
            elements, indices = _split_alleles(dataset)
        controls = select_controls(elements.rows, negative_controls)
        fit = fit_condition(elements, controls.is_control, None).fit
        activities, p_values, q_values = (
            np.append(fit.columns[name], np.nan)[indices] for name in ("log2_effect", "p_value", "q_value")
        )
        order = np.lexsort((p_values, q_values), axis=0)[:1]  # NaN sorts last
        activities, q_values = (np.take_along_axis(values, order, 0)[0] for values in (activities, q_values))
        null = describe_null(summarize_null(fit, controls.is_control))
        return cls(
            activities, q_values, [*controls.diagnostics, {**null, "text": f"Activity: {null['text']}"}]
        )

    def build_columns(self, fdr: float, columns: Columns) -> dict[str, pl.Series]:
        """Return the result columns, given the method's `columns`. What is not known is null."""
        q_values = pl.Series(self.q_values, nan_to_null=True)
        calls = pl.Series(columns.get("call", np.full(len(q_values), np.nan)), nan_to_null=True)
        return {
            "active": q_values <= fdr,
            "emvar": (q_values <= fdr) & (calls != 0),
            "log2_activity": pl.Series(self.log2_activities, nan_to_null=True),
            "activity_q_value": q_values,
        }


def describe_emvars(table: pl.DataFrame) -> str:
    """Return a sentence, with a leading space, that counts the emVars of an ``effects`` result."""
    active_count, emvar_count = table.select(pl.col("active", "emvar").sum()).row(0)
    return f" Active variants: {active_count:,}, of which emVars: {emvar_count:,}."


def _split_alleles(dataset: ReporterDataset) -> tuple[ElementDataset, Ints]:
    """Return each allele of a table of variants as an element: all refs, then all alts."""
    matrices, is_excluded = (
        (dataset.counts.dna, dataset.counts.rna),
        (dataset.rows["status"] != "ok").to_numpy(),
    )
    dna, rna = (np.vstack([matrix.ref, matrix.alt]) for matrix in matrices)
    # Such a table has no reads of either allele where a replicate is missing.
    is_dna_missing, is_rna_missing = (
        np.tile((m.total == 0) | is_excluded[:, None], (2, 1)) for m in matrices
    )
    rows = pl.concat(
        dataset.rows.select(pl.exclude("status", "element"), element=pl.col("variant") + f":{allele}")
        for allele in ("ref", "alt")
    )
    counts = ElementCounts(dna, rna, is_dna_missing, is_rna_missing, dataset.counts.paired)
    return ElementDataset(rows, counts, dataset.metadata, dataset.samples), np.arange(len(rows)).reshape(
        2, -1
    )
