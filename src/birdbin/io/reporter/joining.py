"""Joining the tables of a reporter assay's several inputs, each of which has some of its samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_count, format_list
from birdbin.io import limits
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.duplicates import find_repeats
from birdbin.io.files.cells import get_text
from birdbin.io.files.opening import wrap_input_errors
from birdbin.io.files.table import LINE
from birdbin.io.inputs import CountInput
from birdbin.io.positions import normalize_chromosome
from birdbin.io.reporter.rows import BARCODE, ID, require_ids
from birdbin.io.sample_sheet import SheetEntry, check_entries_matched, match_entries

_JOIN_KEY, _SUFFIX = "\0join key", "\0later"


@dataclass(frozen=True)
class LoadedInput:
    """One input, with each of its `samples` in its own columns of `rows`."""

    source: CountInput
    schema: ReporterSchema
    rows: pl.DataFrame
    samples: list[SampleColumns]


def label_samples(inputs: Sequence[LoadedInput]) -> list[tuple[int, SampleColumns]]:
    """Return the samples to read, each with the index of its input, as any sample sheet describes them."""
    sheet = inputs[0].source.sample_sheet
    name_counts = Counter(name for part in inputs for name in {sample.name for sample in part.samples})
    labelled: list[tuple[int, SampleColumns]] = []
    matched: list[SheetEntry] = []
    redundant: list[SheetEntry] = []
    for index, part in enumerate(inputs):
        source, table, classify = part.source, part.schema.table, part.schema.materials.classify
        samples = [
            replace(
                s,
                origins=(
                    source.get_origin(
                        table, s.name or (s.columns[0] if len(part.samples) > 1 else source.stem)
                    ),
                ),
                origin_columns=s.columns[:1],
                pool=table.sample_pools.get(s.name),
            )
            for s in part.samples
        ]
        file_names = (source.label, source.stem)
        material_names = file_names if source.is_partial else ()
        if sheet is None:
            for sample in samples:
                if source.is_partial and (name_counts[sample.name] > 1 or not sample.material):
                    name = "_".join(filter(None, [source.stem, sample.name]))
                    material = sample.material or classify(name, *file_names)
                    aliases = (*sample.aliases, sample.name, *file_names)
                    stem = sample.stem and f"{source.stem}_{sample.stem}"
                    sample = replace(sample, name=name, material=material, aliases=aliases, stem=stem)
                labelled.append((index, sample))
            continue
        names = [
            (s.origins[0].name, *s.aliases, *s.columns, *file_names[: 2 * (len(samples) == 1)])
            for s in samples
        ]
        with wrap_input_errors(source.source):
            matches = match_entries(source.entries, names)
        entry_counts = Counter(entries[0] for entries in matches.values())
        redundant += [entry for entries in matches.values() for entry in entries[1:]]
        for sample_index, (entry, *_) in matches.items():
            sample, stated = samples[sample_index], entry.sample
            is_renamed = entry_counts[entry] == 1 and len(samples) == 1 and "*" not in stated.name
            sample = replace(
                sample,
                name=stated.name if is_renamed else sample.origins[0].name,
                material=stated.material or sample.material or classify(stated.name, *material_names),
                condition=stated.condition,
                replicate=stated.replicate,
                individual=stated.individual,
                pool=stated.pool or sample.pool,
                covariates=stated.covariates,
            )
            if not sample.material and not part.schema.materials.has_patterns:
                raise InvalidInputError(
                    f"Row {entry.line} of the sample sheet needs `material` (dna or rna) for {sample.name}."
                )
            matched.append(entry)
            labelled.append((index, sample))
        if omitted := [s.origins[0].name for i, s in enumerate(samples) if i not in matches]:
            table.notes.append(f"Samples that the sample sheet lacks were not used: {format_list(omitted)}.")
    if sheet is None:
        return labelled
    check_entries_matched(
        sheet, matched + redundant, (s.name or p.source.stem for p in inputs for s in p.samples)
    )
    order = sorted(range(len(matched)), key=lambda index: matched[index].line)
    return [labelled[index] for index in order]


def join_inputs(
    inputs: Sequence[LoadedInput], samples: Sequence[tuple[int, SampleColumns]]
) -> tuple[pl.DataFrame, list[SampleColumns]]:
    """Return the outer join of the rows of `inputs`, and `samples` with their columns in it.

    Rows are matched by ID or, if the inputs share none, by position and alleles. An annotation comes from the
    first input that has it.
    """
    if len(inputs) == 1:
        return inputs[0].rows, [sample for _, sample in samples]
    _check_layouts(inputs)
    first_ids = inputs[0].rows[ID].implode()
    by_locus = all(part.schema.locus.has_position for part in inputs) and not all(
        part.schema.identifier and part.rows[ID].is_in(first_ids).any() for part in inputs
    )
    detail_count = min(len(part.schema.detail_keys) for part in inputs)
    frames = []
    for index, part in enumerate(inputs):
        with wrap_input_errors(part.source.source):
            frames.append(_prepare_rows(part, index, inputs[0].schema, by_locus, detail_count))
    rows = frames[0]
    for frame in frames[1:]:
        shared = [name for name in frame.columns if name in rows.columns and name != _JOIN_KEY]
        rows = rows.join(frame, _JOIN_KEY, "full", suffix=_SUFFIX, coalesce=True, maintain_order="left_right")
        limits.CELLS.check(rows.height * rows.width)
        rows = rows.with_columns(pl.coalesce(name, name + _SUFFIX) for name in shared)
        rows = rows.drop(name + _SUFFIX for name in shared)
    if len(rows) == sum(map(len, frames)) and len({sample.name for _, sample in samples}) == len(samples):
        examples = format_list(frame[_JOIN_KEY][0].replace("\0", " ") for frame in frames[:3])
        raise InvalidInputError(
            f"No row is in two of the files, by ID or by position and alleles. They start with: {examples}."
        )
    for part, frame in zip(inputs, frames, strict=True):
        if missing_count := len(rows) - len(frame):
            part.schema.table.notes.append(
                f"It lacks {format_count(missing_count, 'row')} of the other files. They count as missing."
            )
    return rows.drop(_JOIN_KEY), [
        replace(sample, columns=tuple(_get_joined_name(column, index) for column in sample.columns))
        for index, sample in samples
    ]


def _get_joined_name(column: str, input_index: int) -> str:
    return f"\0input {input_index} {column}"


def _check_layouts(inputs: Sequence[LoadedInput]) -> None:
    def get_row_unit(schema: ReporterSchema) -> tuple[bool, ...]:
        return schema.has_allele_columns, bool(schema.barcode), bool(schema.allele)

    first = inputs[0]
    for part in inputs[1:]:
        if get_row_unit(part.schema) != get_row_unit(first.schema):
            raise InvalidInputError(
                f"Files to be joined need one layout, but {first.source.label} is '{first.schema.title}' and "
                f"{part.source.label} is '{part.schema.title}'."
            )


def _prepare_rows(
    part: LoadedInput, index: int, first: ReporterSchema, by_locus: bool, detail_count: int
) -> pl.DataFrame:
    """Return the distinct rows with `_JOIN_KEY`, and with key columns named as those of the `first` input."""
    schema, rows, locus = part.schema, part.rows, part.schema.locus
    if not (schema.identifier or locus.has_position):
        raise schema.table.build_schema_error(
            "To be joined with other files, rows need an ID or a position. Give `variant_column`."
        )
    require_ids(schema, rows)
    details = (
        schema.detail_keys if len(schema.detail_keys) == detail_count else [*filter(None, [schema.allele])]
    )
    details = details if detail_count or schema.allele else []
    parts = [normalize_chromosome(get_text(locus.chromosome)), locus.position] if by_locus else [pl.col(ID)]
    parts += [get_text(name).str.to_uppercase().fill_null("") for name in details]
    parts += [get_text(BARCODE).fill_null("")] if schema.barcode else []
    rows = rows.with_columns(pl.concat_str(parts, separator="\0").fill_null(pl.col(ID)).alias(_JOIN_KEY))
    columns = [column for sample in part.samples for column in sample.columns]
    rows = find_repeats(schema.table, rows, [_JOIN_KEY], columns, [ID, *details]).resolve(
        schema.table, rows, columns
    )
    own_keys = [schema.identifier, schema.barcode, locus.chromosome, *details]
    first_details = first.detail_keys if len(first.detail_keys) == len(details) else []
    first_keys = [first.identifier, first.barcode, first.locus.chromosome, *first_details]
    renamed = {column: _get_joined_name(column, index) for column in columns} | {
        own: name
        for own, name in zip(own_keys, first_keys, strict=False)
        if own and name and name not in rows
    }
    rows = rows.rename(renamed, strict=False)
    return rows.with_columns(pl.exclude(LINE, "^\0.*$").cast(pl.String))
