"""Detection of the columns of companion files: variant maps and region files."""

from collections.abc import Iterable

from birdbin.io.detection.column_roles import find_column
from birdbin.io.files.table import RawTable

_PAIR_ROLES = {"variant": "variant", "ref": "ref oligo", "alt": "alt oligo"}


def detect_variant_map_schema(table: RawTable) -> tuple[RawTable, dict[str, str]]:
    """Return `table` and its variant, ref and alt (IGVF) or oligo, variant and allele (MPRAcount)."""
    oligo = find_column(table.columns, "oligo")
    variant = find_column([name for name in table.columns if name != oligo], "variant")
    if oligo and variant and (allele := find_column(table.columns, "allele")):
        return table, {"oligo": oligo, "variant": variant, "allele": allele}
    columns = {
        key: column for key, role in _PAIR_ROLES.items() if (column := find_column(table.columns, role))
    }
    if len(columns) < len(_PAIR_ROLES):
        raise table.build_schema_error(
            "A variant map needs the columns ID, REF and ALT, or ID, SNP and allele."
        )
    return table, columns


def _find_interval_columns(names: Iterable[str]) -> list[str]:
    names = list(names)
    return [column for role in ("chromosome", "start", "end") if (column := find_column(names, role))]


def detect_region_schema(table: RawTable) -> tuple[RawTable, list[str], str | None]:
    """Return `table`, its chromosome, start and end columns, and any column of region names."""
    if not table.header.columns:  # BED has none, so only a row of known names is a header.
        is_header = (len(_find_interval_columns(filter(None, row))) == 3 for row in table.head.rows())
        index = next((index for index, matches in enumerate(is_header) if matches), None)
        table = table if index is None else table.with_header_row(index)
    if len(interval := _find_interval_columns(table.columns)) == 3:
        return table, interval, find_column(table.columns, "region") or find_column(table.columns, "variant")
    if len(table.columns) < 3 or not table.head[table.columns[1]].str.contains(r"^\d").any():
        raise table.build_schema_error(
            "`regions` must be a BED file: chromosome, start, end and an optional name."
        )
    return table, table.columns[:3], next(iter(table.columns[3:]), None)
