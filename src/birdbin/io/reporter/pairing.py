"""Pairing elements into variants."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.elements import ElementBarcodeCounts, ElementCounts
from birdbin.data.samples import SampleTable
from birdbin.data.variants import BarcodeCounts, ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.io.detection.schemas import ReporterSchema
from birdbin.io.files.table import RawTable
from birdbin.io.reporter.alleles import match_alleles
from birdbin.io.reporter.elements import ElementRows
from birdbin.io.reporter.rows import ALT, ID, KEY, REF, STATUS
from birdbin.io.reporter.variant_maps import read_variant_map
from birdbin.numerics.arrays import Bools, Ints
from birdbin.options.columns import ReporterColumns

_NO_ELEMENT = -1


def match_elements(
    schema: ReporterSchema, rows: ElementRows, options: ReporterColumns
) -> tuple[pl.DataFrame, Ints, list[list[int]]]:
    """Return the variants, their (ref, alt) indices with shape ``(2, variant_count)``, and element groups.

    The indices count the elements of `rows`, then the groups, each of which is one allele.
    """
    groups: list[list[int]] = []
    if schema.has_variant_map:
        variants, groups = read_variant_map(schema.table, rows.elements, options)
    else:
        variants = match_alleles(schema.table, rows.elements, rows.keys, schema.allele, options.ref_label)
    if variants.select(REF, ALT).drop_nulls().is_empty():
        raise InvalidInputError(
            "No variant has rows of both a ref and an alt allele. The two must share an ID."
        )
    allele_count = pl.sum_horizontal(pl.col(REF, ALT).is_not_null())
    status = allele_count.replace_strict({0: "no_dna_reads", 1: "one_allele_only", 2: "ok"})
    status = pl.coalesce(STATUS, status) if STATUS in variants.columns else status
    indices = variants.select(pl.col(REF, ALT).cast(pl.Int64).fill_null(_NO_ELEMENT)).to_numpy().T
    return variants.with_columns(status.alias(STATUS), pl.col(ID).alias(KEY)), indices, groups


def mask_paired_elements(element_count: int, allele_indices: Ints) -> Bools:
    """Return whether each element is an allele of some variant."""
    return np.isin(np.arange(element_count), allele_indices)


def append_combined_elements(elements: ElementCounts, groups: list[list[int]]) -> ElementCounts:
    """Return `elements`, followed by one for each of `groups` with the reads and barcodes of its members."""
    if not groups:
        return elements
    members, sizes = np.concatenate(groups), [len(group) for group in groups]
    if (barcodes := elements.barcodes) is not None:
        links = pl.DataFrame({"element": members, "group": np.repeat(np.arange(len(groups)), sizes)})
        copies = (
            pl.DataFrame({"element": barcodes.element})
            .with_row_index()
            .join(links, "element", maintain_order="left_right")
        )
        rows = np.concatenate([np.arange(len(barcodes.element)), copies["index"]])
        element = np.concatenate([barcodes.element, copies["group"] + len(elements)])
        combined = ElementBarcodeCounts(element, barcodes.dna[rows], barcodes.rna[rows])
        return ElementCounts.from_barcodes(combined, len(elements) + len(groups), elements.paired)

    def append(values: NDArray[Any], operation: np.ufunc) -> NDArray[Any]:
        return np.concatenate([values, operation.reduceat(values[members], np.cumsum([0, *sizes[:-1]]))])

    per_element = elements.barcodes_per_element
    return ElementCounts(
        append(elements.dna, np.add),
        append(elements.rna, np.add),
        append(elements.is_dna_missing, np.logical_and),
        append(elements.is_rna_missing, np.logical_and),
        elements.paired,
        barcodes_per_element=None if per_element is None else append(per_element, np.add),
    )


def build_variant_counts(
    table: RawTable, elements: ElementCounts, allele_indices: Ints, samples: SampleTable
) -> ReporterCounts:
    """Return the counts of the variants whose alleles are the `elements` at `allele_indices`."""
    ref, alt = allele_indices

    def build_matrix(counts: Ints, is_missing: Bools, names: tuple[str, ...]) -> AlleleCountMatrix:
        """Zero both alleles where one is missing, since one zero would look like an effect."""
        ref_counts, alt_counts = _gather(counts, ref), _gather(counts, alt)
        is_incomplete = _gather(is_missing, ref) | _gather(is_missing, alt)
        dropped_count = ((ref_counts + alt_counts)[is_incomplete] > 0).sum()
        table.record_dropped("counts whose other allele is missing from that replicate", dropped_count)
        ref_counts[is_incomplete] = alt_counts[is_incomplete] = 0
        matrix = AlleleCountMatrix(ref_counts, alt_counts, names)
        return matrix if elements.barcodes else matrix.compact()

    per_allele = barcodes = None
    if (per_element := elements.barcodes_per_element) is not None:
        per_allele = np.column_stack([_gather(per_element, ref), _gather(per_element, alt)])
        if (source := elements.barcodes) is not None:
            is_paired = mask_paired_elements(len(elements), allele_indices)[source.element]
            arrays = source.element, source.dna, source.rna
            oligo, dna, rna = (
                arrays if is_paired.all() else (array.compress(is_paired, 0) for array in arrays)
            )
            ref_oligo, alt_oligo = np.where(per_allele.T > 0, allele_indices, _NO_ELEMENT)
            barcodes = BarcodeCounts(oligo, dna, rna, ref_oligo.copy(), alt_oligo.copy())
    return ReporterCounts(
        build_matrix(elements.dna, elements.is_dna_missing, samples.dna.names),
        build_matrix(elements.rna, elements.is_rna_missing, samples.rna.names),
        elements.paired,
        barcodes,
        per_allele,
    )


def _gather(values: NDArray[Any], element_indices: Ints) -> NDArray[Any]:
    """Return a C-contiguous copy of the rows `element_indices` of `values`, with 0 for an absent element."""
    gathered = np.ascontiguousarray(values[element_indices])
    gathered[element_indices == _NO_ELEMENT] = 0
    return gathered
