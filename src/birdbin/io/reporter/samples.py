"""Selection of the samples to read, with their conditions and whether DNA and RNA are paired."""

from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from birdbin.data.samples import SampleTable
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io import limits
from birdbin.io.copies import find_copies
from birdbin.io.detection.materials import MATERIALS, MATERIALS_HINT
from birdbin.io.detection.sample_groups import (
    UNNAMED_CONDITION,
    check_nested_replicates,
    infer_conditions,
    is_dna_of_condition,
    is_implicitly_paired,
)
from birdbin.io.detection.sample_names import get_natural_key
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.patterns import select_names
from birdbin.io.sample_sheet import AmbiguousSamplesError, build_sheet_rows
from birdbin.options.columns import ReporterColumns


@dataclass(frozen=True)
class SampleSelection:
    """The samples to read, with the names, conditions and replicate labels that they have in the dataset."""

    dna: list[SampleColumns]
    rna: list[SampleColumns]
    paired: bool

    @property
    def all(self) -> list[SampleColumns]:
        """The DNA samples, then the RNA samples."""
        return self.dna + self.rna

    def to_sample_table(self) -> SampleTable:
        """Return the sample table."""
        return SampleTable(tuple(sample.to_sample() for sample in self.all))


def select_samples(
    schema: ReporterSchema,
    rows: pl.DataFrame,
    samples: list[SampleColumns],
    options: ReporterColumns,
    several_conditions: bool,
) -> SampleSelection:
    """Select among `samples` by `options`, in natural order, and drop duplicated DNA libraries.

    A sample keeps its condition only if `several_conditions` is true and there are several, and a DNA sample
    only if each condition has its own DNA.
    """
    table, materials = schema.table, schema.materials
    materials.check_patterns(
        table, [name for s in samples for name in (s.name, *s.aliases, *s.columns, *s.origin_columns)]
    )
    has_sheet = options.sample_sheet is not None
    if unused := [sample.name for sample in samples if not sample.material]:
        table.notes.append(f"Samples named as neither DNA nor RNA were not used: {format_list(unused)}.")
    samples = [
        replace(
            sample,
            condition=sample.condition
            or materials.get_condition(sample.name, *sample.columns, *sample.origin_columns),
        )
        for sample in (samples if has_sheet else sorted(samples, key=lambda s: get_natural_key(s.name)))
    ]
    dna, rna = _split_by_material(samples)
    if not (dna and rna):
        names = format_list(sample.name for sample in samples)
        raise AmbiguousSamplesError(
            f"Input has no {'RNA' if dna else 'DNA'} sample among {names}. {MATERIALS_HINT}",
            build_sheet_rows(sample.to_sample() for sample in samples),
        )
    limits.REPLICATES.check(max(len(dna), len(rna)))

    can_pool = bool(options.condition or (options.rna and not any(sample.condition for sample in rna)))
    if not (has_sheet or options.condition or options.rna or any(sample.condition for sample in rna)):
        check_nested_replicates([sample.to_sample() for sample in dna + rna])
    samples = _apply_stated_conditions(dna + rna) if has_sheet else infer_conditions(dna + rna)
    dna, rna = _select_conditions(*_split_by_material(samples), options)
    conditions = list(dict.fromkeys(sample.condition for sample in rna))
    if len(conditions) > 1 and not several_conditions:
        if not can_pool:
            raise AmbiguousSamplesError(
                f"The RNA samples are of several conditions: {format_list(conditions)}. "
                "Choose one with the option `condition`, or test their difference with `compare`. "
                "If they are replicates of one, give `condition` as '*'.",
                build_sheet_rows(
                    s.to_sample() for s in _finalize_labels(dna, False) + _finalize_labels(rna, True)
                ),
            )
        table.notes.append(
            f"As the options request, these were pooled as one condition: {format_list(conditions)}."
        )

    if dna_copies := _find_copies(rows, dna):  # One library repeated beside each RNA replicate is one.
        names = format_list(sample.name for sample in dna_copies)
        table.notes.append(f"DNA that duplicates another replicate is one library, used once: {names}.")
        table.record_dropped("copies of a DNA library", len(dna_copies))
        dna = [sample for sample in dna if sample not in dna_copies]
    if copies := _find_copies(rows, rna):
        names = format_list(sample.name for sample in copies)
        table.notes.append(f"RNA with the same counts as an earlier replicate, as if pasted twice: {names}.")
    if has_sheet:
        dna = _order_by_replicate(dna, rna, options.paired)
    if options.paired and len(dna) != len(rna):
        raise InvalidInputError(
            f"`paired` needs as many DNA replicates as RNA; the input has {len(dna)} and {len(rna)}."
        )
    paired = options.paired or (
        len(dna) == len(rna) > 1 and all(map(is_implicitly_paired, dna, rna, strict=True))
    )
    is_split = several_conditions and len(conditions) > 1
    has_dna_per_condition = is_split and {sample.condition for sample in dna} == set(conditions)
    if (
        has_sheet
        and is_split
        and not has_dna_per_condition
        and not dna_copies
        and len({s.condition for s in dna} | {UNNAMED_CONDITION}) > 1
    ):
        raise InvalidInputError(
            "The sample sheet gives DNA to only some conditions. Give each condition its own DNA, or leave "
            "`condition` empty for all DNA samples."
        )
    labelled = _finalize_labels(dna, has_dna_per_condition) + _finalize_labels(rna, is_split)
    return SampleSelection(*_split_by_material(_make_names_unique(labelled)), paired)


def _split_by_material(samples: list[SampleColumns]) -> tuple[list[SampleColumns], list[SampleColumns]]:
    dna, rna = ([sample for sample in samples if sample.material == material] for material in MATERIALS)
    return dna, rna


def _select_conditions(
    dna: list[SampleColumns], rna: list[SampleColumns], options: ReporterColumns
) -> tuple[list[SampleColumns], list[SampleColumns]]:
    """Return the RNA of the selected conditions, and only their DNA if conditions have their own."""
    selected = select_names(dict.fromkeys(str(s.condition) for s in rna), options.condition, "condition")
    shared = [sample for sample in dna if sample.condition == UNNAMED_CONDITION]
    specific = [s for s in dna if s not in shared and any(is_dna_of_condition(s, name) for name in selected)]
    if options.sample_sheet is not None:
        specific = [sample for sample in specific if sample.condition in selected]
    if specific and (options.condition or (options.rna and not options.dna)):
        dna = [sample for sample in dna if sample in specific or sample in shared]
    return dna, [sample for sample in rna if sample.condition in selected]


def _finalize_labels(samples: list[SampleColumns], keep_conditions: bool) -> list[SampleColumns]:
    """Clear conditions unless `keep_conditions`, and replicate labels that repeat within a condition."""
    samples = samples if keep_conditions else [replace(sample, condition=None) for sample in samples]
    keys = [replace(sample.to_sample(), name="") for sample in samples]
    key_counts = Counter(keys)
    return [
        s if key_counts[k] == 1 else replace(s, replicate=None) for s, k in zip(samples, keys, strict=True)
    ]


def _make_names_unique(samples: list[SampleColumns]) -> list[SampleColumns]:
    """If any name repeats, prefix all with their material, then number those that still repeat."""
    if len({sample.name for sample in samples}) == len(samples):
        return samples
    renamed: dict[str, SampleColumns] = {}
    for sample in samples:
        name = prefixed = f"{str(sample.material).lower()}_{sample.name}"
        number = 1
        while name in renamed:
            name = f"{prefixed.rstrip('_')}_{(number := number + 1)}"
        renamed[name] = replace(sample, name=name)
    return list(renamed.values())


def _find_copies(rows: pl.DataFrame, samples: list[SampleColumns]) -> list[SampleColumns]:
    return [samples[index] for index in find_copies(rows, [sample.columns for sample in samples])]


def _order_by_replicate(
    dna: list[SampleColumns], rna: list[SampleColumns], is_required: bool
) -> list[SampleColumns]:
    """Return `dna` in the order of the `rna` with the same replicate, condition and pool, if each has one."""

    def get_key(sample: SampleColumns) -> tuple[str | None, ...]:
        return sample.replicate, sample.condition if has_conditions else None, sample.pool

    has_conditions = {sample.condition for sample in dna} == {sample.condition for sample in rna}
    by_key = {get_key(sample): sample for sample in dna}
    if len(by_key) == len(dna) == len(rna) and set(by_key) == set(map(get_key, rna)):
        return [by_key[get_key(sample)] for sample in rna]
    if is_required and len(dna) == len(rna) and any(sample.replicate for sample in dna + rna):
        raise InvalidInputError(
            "`paired` needs, for each RNA sample of the sample sheet, one DNA sample with the same "
            "`replicate` and `condition`."
        )
    return dna


def _apply_stated_conditions(samples: list[SampleColumns]) -> list[SampleColumns]:
    """Keep a sample sheet's conditions. DNA whose condition no RNA has, such as ``plasmid``, is shared."""
    conditions = {sample.condition for sample in samples if sample.material == "RNA"} - {None}
    return [s if s.condition in conditions else replace(s, condition=UNNAMED_CONDITION) for s in samples]
