"""Detection of pairs of ref and alt count columns, for reporter assays and sites."""

from collections.abc import Iterable
from dataclasses import dataclass

from birdbin.formatting import format_list
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.sample_names import COUNT_QUANTITIES, Allele, get_natural_key, parse_count_name
from birdbin.io.files.table import RawTable
from birdbin.io.patterns import match_names
from birdbin.options.columns import TableColumns

ELEMENTS_HINT = "For elements without alleles, use the job `estimate-activity`."


@dataclass(frozen=True)
class ColumnPair:
    """The columns of one sample's ref and alt counts."""

    sample: str
    ref: str
    alt: str


def flatten_pairs(pairs: Iterable[ColumnPair]) -> list[str]:
    """Return the ref and the alt column of each of `pairs`."""
    return [column for pair in pairs for column in (pair.ref, pair.alt)]


def find_allele_columns(table: RawTable, options: TableColumns) -> dict[str, Allele]:
    """Return the allele of each allele-specific count column, from `options` or else from its name."""
    explicit: dict[Allele, list[str]] = {
        "ref": table.resolve_columns("ref_column", options.ref_column),
        "alt": table.resolve_columns("alt_column", options.alt_column),
    }
    if both := set(explicit["ref"]) & set(explicit["alt"]):
        raise table.build_schema_error(
            f"`ref_column` and `alt_column` both match {format_list(sorted(both))}."
        )
    base_columns = [find_column(table.columns, role) for role in ("ref allele", "alt allele")]
    inferred = {
        column: allele
        for column in table.numeric_columns
        if parse_count_name(column).quantity in COUNT_QUANTITIES
        if (allele := parse_count_name(column).allele) and not explicit[allele]
        if table.examples[column] or column not in base_columns
    }
    return inferred | {column: allele for allele, columns in explicit.items() for column in columns}


def match_allele_columns(
    table: RawTable, alleles: dict[str, Allele], options: TableColumns
) -> list[ColumnPair]:
    """Pair the columns of `alleles` by sample name or, failing that and if `options` names them, in order."""
    refs, alts = (
        sorted((column for column in alleles if alleles[column] == allele), key=get_natural_key)
        for allele in ("ref", "alt")
    )
    keys = {column: tuple(get_natural_key(parse_count_name(column).sample)) for column in alleles}
    alt_by_key = {keys[alt]: alt for alt in alts}
    if len(refs) == len(alts) == len(alt_by_key) and {keys[ref] for ref in refs} == set(alt_by_key):
        names = _name_samples(refs)
        return [ColumnPair(names[ref], ref, alt_by_key[keys[ref]]) for ref in refs]
    if len(refs) == len(alts) and match_names(alleles, options.ref_column + options.alt_column):
        return [ColumnPair(_get_common_name(ref, alt), ref, alt) for ref, alt in zip(refs, alts, strict=True)]
    present = {(keys[column], allele) for column, allele in alleles.items()}
    unpaired = [c for c in alleles if not {(keys[c], "ref"), (keys[c], "alt")} <= present] or list(alleles)
    has_material = all(parse_count_name(column).material for column in alleles)
    hint = (
        f" {ELEMENTS_HINT}" if has_material and not alts else ""
    )  # The WT of `WT_RNA_1` may be a condition.
    raise table.build_schema_error(
        f"Each ref column needs an alt column, and there is no match for {format_list(unpaired)}. "
        "Name the columns with the options `ref_column` and `alt_column`." + hint
    )


def _name_samples(columns: list[str]) -> dict[str, str]:
    """Return the sample of each column. Beside ``t_ref``, the ``n`` of ``n_ref`` is a name, not "number"."""
    names = {column: parse_count_name(column).sample for column in columns}
    if any(len(name) == 1 and name.isalpha() for name in names.values()):
        return {c: name or ("n" if "n" in get_natural_key(c) else "") for c, name in names.items()}
    return names


def _get_common_name(ref: str, alt: str) -> str:
    common = "".join(left for left, right in zip(ref, alt, strict=False) if left == right)
    return common.strip("_.-: ") if len(ref) == len(alt) else ref
