"""Detection of a reporter assay's schema, from the header and first rows alone."""

import re

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.detection.allele_columns import ELEMENTS_HINT, find_allele_columns, match_allele_columns
from birdbin.io.detection.allele_labels import (
    ALLELE_IN_ID,
    BARCODE_IN_ID,
    REF_LABEL,
    find_context_columns,
    is_allele_label,
)
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.header import ROW_NAMES, is_bird_row, is_number
from birdbin.io.detection.locus import find_locus_columns
from birdbin.io.detection.materials import MATERIALS, MATERIALS_HINT, MaterialClassifier
from birdbin.io.detection.sample_names import Allele, normalize_name, parse_count_name, select_raw_counts
from birdbin.io.detection.schemas import ReporterSchema, SampleColumns
from birdbin.io.files.table import RawTable
from birdbin.io.inputs import CountInput
from birdbin.io.patterns import match_names
from birdbin.io.positions import LocusColumns
from birdbin.io.reporter.barcode_index import assign_barcodes, find_unassigned_barcodes
from birdbin.io.sites.vcf import unpivot_vcf
from birdbin.options.columns import ReporterColumns


def detect_reporter_schema(
    table: RawTable, options: ReporterColumns, source: CountInput, *, requires_alleles: bool = True
) -> ReporterSchema:
    """Assign roles to the columns of `table`: by `options`, else by known names, else by their cells.

    With `requires_alleles` false, a table of oligos is valid without allele labels or a variant map.
    """
    table = unpivot_vcf(table)
    if options.variant_map is not None and (unassigned := find_unassigned_barcodes(table)):
        table = assign_barcodes(table, unassigned, options.variant_map)
        options = options.model_copy(update={"variant_map": None})
    materials = MaterialClassifier.from_options(table, options, source)
    if not table.header.columns:
        if _is_bird_format(table):
            return ReporterSchema(table, materials, identifier="column_1", is_bird_format=True)
        if not (materials.is_deferred or (options.dna and options.rna)):
            raise InvalidInputError(
                "Input has no header, and is not in BIRD's format (an ID, the number of DNA replicates, "
                "their ref and alt counts, then the same for RNA). Add a header, such as: "
                "variant dna1_ref dna1_alt rna1_ref rna1_alt."
            )
    identifier = table.resolve_column("variant_column", options.variant_column)
    allele = table.resolve_column("allele_column", options.allele_column)
    barcode = table.resolve_column("barcode_column", options.barcode_column)
    assigned = {identifier, allele, barcode}
    sample_keys = _find_sample_keys(table, materials, assigned)
    assigned |= set(sample_keys.values())
    alleles = {c: label for c, label in find_allele_columns(table, options).items() if c not in assigned}
    if not requires_alleles and len(set(alleles.values())) < 2:
        alleles = {}  # Without alt columns, the WT of `WT_RNA_1` is a condition.
    if {*alleles} & {*materials.sheet_names} and (not requires_alleles or _has_allele_rows(table, options)):
        alleles = {}  # The sheet lists columns such as `WT_1` as samples.
    samples = _find_samples(table, materials, options, alleles, sample_keys, assigned)
    has_allele_columns, has_variant_map = len(samples[0].columns) == 2, options.variant_map is not None
    if has_allele_columns and has_variant_map:
        raise InvalidInputError("Input has ref and alt count columns, so `variant_map` must not be given.")
    assigned |= {column for sample in samples for column in sample.columns}
    remaining = [name for name in table.columns if name not in assigned]
    barcode = barcode or _find_barcode_column(table, remaining, has_allele_columns)
    allele = (
        None if has_allele_columns or has_variant_map else allele or _find_allele_column(table, remaining)
    )
    remaining = [name for name in remaining if name not in (barcode, allele)]
    locus = find_locus_columns(table, remaining, options)
    has_oligo_ids = has_variant_map or not (requires_alleles or has_allele_columns or allele)
    identifier = identifier or _find_identifier(table, remaining, locus, has_oligo_ids)
    if not barcode and identifier and _has_barcode_suffixes(table.examples[identifier]):
        barcode = None if has_allele_columns else identifier
        unit = (
            "has both alleles, so it is a variant" if has_allele_columns else "is a barcode of that element"
        )
        table.notes.append(f"Each ID in '{identifier}' is an element followed by its barcode. A row {unit}.")
    oligo = find_column([name for name in table.columns if "oligo" in name.casefold()], "oligo")
    details = [locus.ref, locus.alt] if has_allele_columns else [allele, locus.alt, oligo]
    details = [] if has_variant_map else [*details, *find_context_columns(table.columns)]
    schema = ReporterSchema(
        table,
        materials,
        samples,
        identifier,
        allele,
        barcode,
        sample_keys,
        [key for key in dict.fromkeys(details) if key and key != identifier],
        locus,
        _find_barcode_count_columns([name for name in remaining if name in table.numeric_columns]),
        has_variant_map=has_variant_map,
        has_oligo_ids=has_oligo_ids,
    )
    _check_identifiable(schema, requires_alleles)
    return schema


def _is_bird_format(table: RawTable) -> bool:
    """Accept a file of only malformed rows too, if each states one DNA replicate."""
    rows = [[cell or "" for cell in row] for row in table.head.rows()]
    return any(map(is_bird_row, rows)) or all(row[1:2] == ["1"] for row in rows)


def _find_sample_keys(
    table: RawTable, materials: MaterialClassifier, assigned: set[str | None]
) -> dict[str, str]:
    """Find a long table's sample columns. The material's is known by all its cells, or its name and some."""
    assigned = {*assigned, find_column(table.columns, "variant")}
    remaining = [name for name in table.columns if name not in assigned]
    classified = {
        name: [materials.classify(cell) for cell in set(table.examples[name])]
        for name in remaining
        if name not in table.numeric_columns and len(set(table.examples[name])) < 50
    }
    material = find_column([name for name in classified if any(classified[name])], "material")
    material = material or next((name for name in classified if all(classified[name])), None)
    roles = {find_column(remaining, role): role for role in ("condition", "replicate")}
    listed = (name for name in classified if {*table.examples[name]} & {*materials.sheet_names})
    roles |= {material: "material"} | {find_column(remaining, "sample") or next(listed, None): "sample"}
    return {role: column for column, role in roles.items() if column}


def _find_samples(
    table: RawTable,
    materials: MaterialClassifier,
    options: ReporterColumns,
    alleles: dict[str, Allele],
    sample_keys: dict[str, str],
    assigned: set[str | None],
) -> list[SampleColumns]:
    """Find the count columns: allele pairs by material, else single ones, else those of a long table."""
    candidates = [
        column
        for column in table.columns
        if column not in assigned
        and (column in table.numeric_columns or materials.get_explicit_material(column))
    ]
    if materials.is_deferred:
        return _find_unclassified_samples(table, materials, options, alleles, candidates)
    paired = {material: materials.select_columns(material, list(alleles)) for material in MATERIALS}
    if all(paired.values()):
        if unknown := [column for column in alleles if not materials.classify(column)]:
            table.notes.append(
                f"Columns named as neither DNA nor RNA were not counted: {format_list(unknown)}."
            )
        return [
            SampleColumns(pair.sample, material, (pair.ref, pair.alt))
            for material, columns in paired.items()
            for pair in match_allele_columns(table, {column: alleles[column] for column in columns}, options)
        ]
    single = {material: materials.select_columns(material, candidates) for material in MATERIALS}
    if all(single.values()):
        return [SampleColumns(c, material, (c,)) for material in MATERIALS for c in single[material]]
    names = table.examples[sample_keys["sample"]] if "sample" in sample_keys else []
    if "material" in sample_keys or any(materials.is_explicit or materials.classify(name) for name in names):
        if alleles:
            pairs = match_allele_columns(table, alleles, options)
            return [SampleColumns(pair.sample, None, (pair.ref, pair.alt)) for pair in pairs]
        if count_column := find_column(candidates, "count"):
            return [SampleColumns("", None, (count_column,))]
    if not table.numeric_columns and find_column(table.columns, "variant"):
        raise table.build_schema_error(
            "Input has no counts. If it maps oligos to variants, give it as `variant_map`."
        )
    missing = " or ".join(material for material in MATERIALS if not single[material])
    raise table.build_schema_error(f"No column was recognised as {missing} counts. {MATERIALS_HINT}")


def _has_allele_rows(table: RawTable, options: ReporterColumns) -> bool:
    if options.ref_column or options.alt_column:
        return False
    is_stated = bool(options.allele_column) or options.variant_map is not None
    return is_stated or any(_has_allele_labels(table, name) for name in table.columns)


def _find_unclassified_samples(
    table: RawTable,
    materials: MaterialClassifier,
    options: ReporterColumns,
    alleles: dict[str, Allele],
    candidates: list[str],
) -> list[SampleColumns]:
    """Find the count columns of one file among several, or those that a sample sheet may describe."""
    listed = [name for name in match_names(candidates, materials.sheet_names) if name not in alleles]
    explicit = match_names(alleles, options.ref_column + options.alt_column)
    raw = {column: alleles[column] for column in [*select_raw_counts(list(alleles)), *explicit]}
    if len(set(raw.values())) == 2:
        pairs = match_allele_columns(table, raw, options)
        return [  # An only pair without a name takes that of its file or its rows.
            SampleColumns(
                p.sample or (p.ref if len(pairs) > 1 else ""), materials.classify(p.ref), (p.ref, p.alt)
            )
            for p in pairs
        ]
    classified = [c for material in MATERIALS for c in materials.select_columns(material, candidates)]
    if columns := listed or classified:
        return [SampleColumns(column, materials.classify(column), (column,)) for column in columns]
    locus = find_locus_columns(table, table.columns, options)
    others = [name for name in candidates if name not in (*locus.roles, locus.end) and table.examples[name]]
    if column := find_column(candidates, "count") or (others[0] if len(others) == 1 else None):
        return [SampleColumns("", None, (column,))]
    if materials.sheet_names:
        names = format_list(materials.sheet_names)
        raise table.build_schema_error(f"No column of counts is a sample of the sample sheet ({names}).")
    raise table.build_schema_error(f"No column was recognised as counts. {MATERIALS_HINT}")


def _find_barcode_column(table: RawTable, remaining: list[str], has_allele_columns: bool) -> str | None:
    column = find_column(remaining, "barcode")
    could_be_count = has_allele_columns or normalize_name(column or "") == "barcodes"
    return None if column in table.numeric_columns and could_be_count else column


def _find_allele_column(table: RawTable, remaining: list[str]) -> str | None:
    """Prefer a column of allele labels, since one named ``allele`` may hold bases beside it."""
    named = find_column(remaining, "allele")
    contexts = find_context_columns(remaining) if named else []
    labelled = [name for name in remaining if _has_allele_labels(table, name) and name not in contexts]
    return find_column(labelled, "allele") or (labelled[0] if len(labelled) == 1 else named)


def _has_allele_labels(table: RawTable, column: str) -> bool:
    """Require a ref label in an ID column, since IDs such as ``variant1`` match the alt labels."""
    cells = set(table.examples[column])
    is_id_column = find_column([column], "variant") and not any(
        re.match(REF_LABEL, normalize_name(c)) for c in cells
    )
    return bool(cells) and not is_id_column and all(map(is_allele_label, cells))


def _find_identifier(
    table: RawTable, remaining: list[str], locus: LocusColumns, has_oligo_ids: bool
) -> str | None:
    preferred, fallback = ("oligo", "variant") if has_oligo_ids else ("variant", "oligo")
    if known := find_column(remaining, preferred) or find_column(remaining, fallback):
        return known
    if locus.has_position and not has_oligo_ids:
        return None
    text_columns = [
        c for c in remaining if not all(map(is_number, table.examples[c])) and c not in locus.roles
    ]
    guess = text_columns[0] if len(text_columns) == 1 or text_columns[:1] == table.columns[:1] else None
    if guess := guess or (ROW_NAMES if table.examples.get(ROW_NAMES) else None):
        table.notes.append(
            f"The column '{guess}' was used as the ID. The option `variant_column` overrides this."
        )
    return guess


def _has_barcode_suffixes(identifiers: list[str]) -> bool:
    return len(identifiers) > 1 and all(re.search(BARCODE_IN_ID, name) for name in identifiers)


def _check_identifiable(schema: ReporterSchema, requires_alleles: bool) -> None:
    """Require IDs wherever rows must be combined and, with `requires_alleles`, a way to tell ref from alt."""
    table = schema.table
    if requires_alleles and schema.has_allele_columns and not (schema.barcode or schema.sample_keys):
        return
    if not (schema.identifier or schema.locus.has_position):
        raise table.build_schema_error(
            "No column was recognised as the ID. Name it with the option `variant_column`."
        )
    cells = table.examples[schema.identifier] if schema.identifier else []
    has_alleles_in_ids = 2 * sum(bool(re.search(ALLELE_IN_ID, cell)) for cell in cells) > len(cells)
    if not (schema.has_allele_columns or schema.allele or schema.has_oligo_ids or has_alleles_in_ids):
        raise table.build_schema_error(
            "No column identifies counts as ref or alt. If rows are oligos, this file needs its "
            "companion as `variant_map`: a table of ID, REF and ALT (MPRAsnakeflow, IGVF), or the attributes "
            "file (MPRAcount). Otherwise use the option `allele_column`, or `ref_column` and `alt_column`. "
            + ELEMENTS_HINT
        )


def _find_barcode_count_columns(columns: list[str]) -> list[list[str]]:
    alleles = {
        column: name.allele
        for column in columns
        if (name := parse_count_name(column)).quantity == "barcodes"
        or find_column([column], "barcode number")
    }
    shared = [column for column in alleles if not alleles[column]]
    return [
        [column for column in alleles if alleles[column] == allele] or shared for allele in ("ref", "alt")
    ]
