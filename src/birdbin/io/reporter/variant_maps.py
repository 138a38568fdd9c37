"""Companion files that state which oligos are the alleles of each variant."""

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_count, format_list
from birdbin.io.detection.allele_labels import find_context_columns
from birdbin.io.detection.companions import detect_variant_map_schema
from birdbin.io.duplicates import find_repeats
from birdbin.io.files.cells import is_missing
from birdbin.io.files.opening import detect_sheet_schema, open_tables, wrap_input_errors
from birdbin.io.files.table import RawTable
from birdbin.io.reporter.alleles import match_alleles
from birdbin.io.reporter.rows import ALT, ELEMENT, ID, REF, STATUS
from birdbin.options.columns import ReporterColumns


def read_variant_map(
    count_table: RawTable, oligos: pl.DataFrame, options: ReporterColumns
) -> tuple[pl.DataFrame, list[list[int]]]:
    """Return the variants of ``options.variant_map``, and the groups of `oligos` that are one allele.

    `REF` and `ALT` index `oligos` followed by those groups.
    """
    with wrap_input_errors(options.variant_map):
        table, columns = detect_sheet_schema(
            open_tables(options.variant_map), None, detect_variant_map_schema
        )
        rows = table.load().with_columns(pl.col(list(columns.values())).cast(pl.String))
        if "ref" in columns:
            variants = _parse_pairs(table, rows, columns)
        else:
            variants = _parse_attributes(table, rows, columns, options.ref_label)
    count_table.companions["variant_map"] = table.sha256
    names = pl.concat([variants[REF], variants[ALT]]).drop_nulls().unique(maintain_order=True)
    links = _link_oligos(count_table, names, oligos)
    if links.is_empty():
        raise InvalidInputError(
            f"None of its oligos is in the variant map {table.name}. "
            f"The counts have {format_list(oligos[ID][:2])}; the map has {format_list(names[:2])}."
        )
    count_table.record_dropped("oligos that are in no variant", len(oligos) - links[ELEMENT].n_unique())
    alleles = links.group_by("allele", maintain_order=True).agg(pl.col(ELEMENT).unique().sort())
    is_group = alleles[ELEMENT].list.len() > 1
    if group_count := int(is_group.sum()):
        count_table.notes.append(f"Several oligos were combined for {format_count(group_count, 'allele')}.")
    indices = (is_group.cum_sum() + len(oligos) - 1).zip_with(is_group, alleles[ELEMENT].list.first())
    variants = variants.with_columns(
        pl.col(REF, ALT).replace_strict(alleles["allele"], indices, default=None)
    )
    return variants, alleles[ELEMENT].filter(is_group).to_list()


def _link_oligos(count_table: RawTable, names: pl.Series, oligos: pl.DataFrame) -> pl.DataFrame:
    """Return each ``allele`` of the map's `names` with each `ELEMENT` of `oligos` that it refers to.

    IGVF lists an allele's oligos as ``a,b``, and MPRAcount names a sequence that several share ``(a;b)``.
    """
    name = pl.col("name")
    counted = oligos.select(ELEMENT, name=ID)
    shared = counted.filter(name.str.contains(r"^\(.*;.*\)$"), ~name.is_in(names.implode()))
    shared = shared.with_columns(name.str.slice(1).str.strip_suffix(")").str.split(";")).explode("name")
    counted = pl.concat([counted, shared])
    is_counted = name.is_in(counted["name"].implode())
    mapped = pl.DataFrame({"allele": names, "name": names})
    parts = pl.when(is_counted).then(pl.concat_list(name)).otherwise(name.str.split(","))
    mapped = mapped.with_columns(parts).explode("name").with_columns(name.str.strip_chars())
    # FASTA names end at a space, so pipelines replace spaces in the counts but not in the map.
    unspaced = name.str.replace_all(r"\s", "_")
    is_respelled = ~is_counted & unspaced.is_in(counted["name"].implode())
    if len(respelled := mapped.filter(is_respelled)):
        count_table.notes.append(
            f"Spaces in the map's oligos, as in '{respelled['name'][0][:60]}', were matched to underscores."
        )
    mapped = mapped.with_columns(pl.when(is_respelled).then(unspaced).otherwise(name))
    return mapped.join(counted, "name", maintain_order="left")


def _parse_pairs(table: RawTable, rows: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
    variant, ref, alt = columns.values()
    table.require(rows, pl.col(variant).is_not_null(), variant, "is not a variant ID")
    table.require(rows, (pl.col(ref) != pl.col(alt)).fill_null(True), alt, "is also the reference oligo")
    rows = rows.with_columns(pl.when(~is_missing(pl.col(name))).then(name) for name in (ref, alt))
    if rows.select(ref, alt).drop_nulls().is_empty():  # MPRAlib writes one oligo in each row.
        oligos = pl.col(ref, alt).drop_nulls().unique(maintain_order=True).str.join(",").replace("", None)
        others = pl.exclude(variant, ref, alt).drop_nulls().first()
        rows = rows.group_by(variant, maintain_order=True).agg(oligos, others)
    status = find_repeats(table, rows, [variant], [ref, alt], max_conflicts=0).status
    return rows.rename({variant: ID, ref: REF, alt: ALT}).with_columns(status.alias(STATUS))


def _parse_attributes(
    table: RawTable, rows: pl.DataFrame, columns: dict[str, str], ref_label: str | None
) -> pl.DataFrame:
    oligo, variant, allele = columns.values()
    keys = [ID, allele, *find_context_columns(rows.columns), ELEMENT]
    table.require(rows, pl.col(oligo).is_not_null(), oligo, "is not an oligo ID")
    identifier = pl.when(is_missing(pl.col(variant))).then(oligo).otherwise(variant)  # A control has no SNP.
    rows = rows.with_columns(identifier.alias(ID), pl.col(oligo).alias(ELEMENT)).drop(oligo, variant)
    return match_alleles(table, rows.unique(keys, keep="first", maintain_order=True), keys, allele, ref_label)
