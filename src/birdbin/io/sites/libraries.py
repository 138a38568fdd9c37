"""Applying a sample sheet to sites: libraries become samples, replicates, lanes or genomic DNA."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.datasets import SiteDataset
from birdbin.data.metadata import InputMetadata
from birdbin.data.samples import Sample, SampleTable
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.files.opening import wrap_input_errors
from birdbin.io.inputs import CountInput
from birdbin.io.patterns import select_names
from birdbin.io.sample_sheet import (
    SampleSheet,
    SheetEntry,
    check_entries_matched,
    get_group_key,
    match_entries,
)
from birdbin.io.sites.merging import merge_replicates, take_sites


@dataclass(frozen=True)
class _Library:
    entries: list[SheetEntry]
    sample: Sample
    dataset: SiteDataset


def apply_sample_sheet(
    sheet: SampleSheet, inputs: Sequence[CountInput], datasets: Sequence[SiteDataset], patterns: Sequence[str]
) -> list[SiteDataset]:
    """Return one dataset for each sample of `sheet` that `patterns` selects, from the `datasets` of `inputs`.

    Libraries with a ``replicate`` that agree in all else are one sample. Beside other libraries, those whose
    material is DNA are genomic DNA, and give the expected fraction of their individual's sites.
    """
    libraries = [
        library for pair in zip(inputs, datasets, strict=True) for library in _split_libraries(*pair)
    ]
    available = (name for dataset in datasets for name in dataset.samples.names)
    check_entries_matched(sheet, (entry for library in libraries for entry in library.entries), available)
    libraries.sort(key=lambda library: library.entries[0].line)
    assayed = [library for library in libraries if library.sample.material != "DNA"] or libraries
    genomic = [
        library for library in libraries if library.sample.material == "DNA" != assayed[0].sample.material
    ]
    groups: dict[Sample | int, list[_Library]] = {}
    for index, library in enumerate(assayed):
        groups.setdefault(get_group_key(library.sample) if library.sample.replicate else index, []).append(
            library
        )
    samples = _name_samples(list(groups.values()))
    names = [*(sample.name for sample in samples), *(library.sample.name for library in assayed)]
    selected = set(select_names(dict.fromkeys(names), patterns, "sample"))
    metadata = tuple(dataset.metadata for dataset in datasets)
    results = []
    for sample, group in zip(samples, groups.values(), strict=True):
        if members := group if sample.name in selected else [m for m in group if m.sample.name in selected]:
            dna = [library for library in genomic if library.sample.individual in (None, sample.individual)]
            results.append(_build_sample(sample, members, dna, metadata))
    return results


def _split_libraries(source: CountInput, dataset: SiteDataset) -> list[_Library]:
    samples, row_count = dataset.samples, len(dataset.rows)
    file_names = (source.label, source.stem) if len(samples) == 1 else ()
    with wrap_input_errors(source.source):
        matches = match_entries(source.entries, [(s.origins[0].name, s.name, *file_names) for s in samples])
    entry_counts = Counter(entries[0] for entries in matches.values())
    if omitted := [sample.name for index, sample in enumerate(samples) if index not in matches]:
        dataset.metadata.notes.append(
            f"Samples that the sample sheet lacks were not used: {format_list(omitted)}."
        )
    rows_by_name = {samples[0].name: np.arange(row_count)}
    if dataset.sample_names is not None:
        groups = dataset.sample_names.to_frame("sample").with_row_index().group_by("sample")
        rows_by_name = {str(name): rows["index"].to_numpy().astype(np.int64) for (name,), rows in groups}
    libraries = []
    for index, entries in matches.items():
        entry = entries[0]
        origin = replace(samples[index].origins[0], replicate=entry.sample.replicate)
        is_renamed = len(samples) == 1 and entry_counts[entry] == 1 and "*" not in entry.sample.name
        # Without the table's own labels, a sheet of replicate numbers would sum different individuals.
        sample = replace(
            entry.sample,
            name=entry.sample.name if is_renamed else origin.name,
            individual=entry.sample.individual or samples[index].individual,
            condition=entry.sample.condition or samples[index].condition,
            origins=(origin,),
        )
        libraries.append(_Library(entries, sample, take_sites(dataset, rows_by_name[samples[index].name])))
    return libraries


def _name_samples(groups: list[list[_Library]]) -> list[Sample]:
    """Name a sample of several libraries by what they share. Names that repeat get a number."""
    samples, counts = [], Counter[str]()
    for group in groups:
        sample = group[0].sample
        if len(group) > 1:
            shared = "_".join(filter(None, [sample.individual, sample.condition, sample.pool]))
            name = sample.name if len({library.sample.name for library in group}) == 1 else shared
            origins = tuple(origin for library in group for origin in library.sample.origins)
            replicate = sample.replicate if len({origin.replicate for origin in origins}) == 1 else None
            sample = replace(sample, name=name or "combined", replicate=replicate, origins=origins)
        counts[sample.name] += 1
        count = counts[sample.name]
        samples.append(sample if count == 1 else replace(sample, name=f"{sample.name} ({count})"))
    return samples


def _build_sample(
    sample: Sample, members: list[_Library], genomic: list[_Library], metadata: tuple[InputMetadata, ...]
) -> SiteDataset:
    dataset = members[0].dataset
    if len(members) > 1:
        dataset = merge_replicates([m.dataset for m in members], [str(m.sample.replicate) for m in members])
        names = format_list(
            f"{member.sample.name} (replicate {member.sample.replicate})" for member in members
        )
        dataset.metadata.notes.append(f"The sample {sample.name} combines {names}.")
    if genomic:
        dataset = _add_expected_fractions(dataset, [library.dataset for library in genomic])
    rows = dataset.rows
    return replace(
        dataset,
        rows=rows.with_columns(sample=pl.lit(sample.name)) if "sample" in rows.columns else rows,
        metadata=replace(metadata[0], joined=metadata[1:]),
        samples=SampleTable((sample,)),
        sample_names=pl.repeat(sample.name, len(rows), eager=True),
    )


def _add_expected_fractions(dataset: SiteDataset, genomic: list[SiteDataset]) -> SiteDataset:
    dna = merge_replicates(genomic, ["genomic"] * len(genomic))
    if dataset.site_keys is None or dna.site_keys is None:
        raise InvalidInputError("To match genomic DNA to a sample, every site needs a position or an ID.")
    indices = dataset.site_keys.replace_strict(
        dna.site_keys, pl.int_range(len(dna.rows), eager=True), default=-1
    )
    reads: AlleleCountMatrix = dna.counts.reads.pool()
    alt, total = (np.append(counts[:, 0], 0)[indices.fill_null(-1)] for counts in (reads.alt, reads.total))
    expected = np.divide(alt, total, out=np.full(len(total), np.nan), where=total > 0)
    return replace(
        dataset, counts=replace(dataset.counts, expected=expected, genomic_reads=total.astype(float))
    )
