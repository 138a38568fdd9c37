"""Detection of the schema of a table of sites, from the header and first rows alone."""

import re
from dataclasses import replace

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.allele_columns import (
    ColumnPair,
    find_allele_columns,
    flatten_pairs,
    match_allele_columns,
)
from birdbin.io.detection.column_roles import find_column
from birdbin.io.detection.header import is_default_name
from birdbin.io.detection.sample_groups import group_site_samples
from birdbin.io.detection.sample_names import (
    normalize_name,
    parse_count_name,
    select_raw_counts,
)
from birdbin.io.detection.schemas import (
    AlleleSeqSchema,
    SiteCountSchema,
    SiteKeyColumns,
    SiteSchema,
    VcfSchema,
)
from birdbin.io.files.table import RawTable
from birdbin.io.files.vcf import FIXED_COLUMNS
from birdbin.io.patterns import match_names, select_names
from birdbin.io.positions import LocusColumns
from birdbin.options.columns import SiteColumns

_BABACHI = "MIXALIME or BABACHI"
_SIGNATURE_COLUMNS = {  # the columns that identify each tool's plain table
    "GATK ASEReadCounter or phASER": {"contig", "position", "refcount", "altcount"},
    "birdbin count-alleles": {"sample", "chromosome", "position", "genotype", "refcount", "othercount"},
    _BABACHI: {"chrom", "start", "end", "refcounts", "altcounts"},
    "BaalChIP": {"id", "chrom", "pos", "raf"},
    "Plain ref and alt counts": set(),
}
_NUMBER, _BASES = r"\d[\d.e+]*", "[a-z*,-]+"
_BABACHI_ROW = rf"\S+ {_NUMBER} {_NUMBER} \S+ {_BASES} {_BASES} {_NUMBER} {_NUMBER}"
_BABACHI_HEADER = "chrom start end id ref alt ref_count alt_count"
_HEADERLESS_LAYOUTS = [  # the title, the pattern of a row, and the column names
    (
        "WASP text counts",
        rf"\S+ {_NUMBER} {_BASES} {_BASES} \S+ {_NUMBER} {_NUMBER} {_NUMBER}",
        "chrom pos ref alt genotype ref_count alt_count other_count",
    ),
    (
        "QuASAR",
        rf"\S+ {_NUMBER} {_NUMBER} {_BASES} {_BASES} \S+ \S+ {_NUMBER} {_NUMBER} {_NUMBER}",
        "chrom start end ref alt id frequency ref_count alt_count other_count",
    ),
    *(
        (_BABACHI, _BABACHI_ROW + pattern, _BABACHI_HEADER + names)
        for pattern, names in (
            ("", ""),
            (r" \d+\.\d+", " BAD"),
            (r" \S+", " sample_id"),
            (r" \S+ \d+\.\d+", " sample_id BAD"),
            (rf" {_NUMBER} \S+", " BAD sample_id"),
        )
    ),
]
_TITLES_WITH_HOMOZYGOTES = {"WASP text counts", "QuASAR", "birdbin count-alleles"}
_BASE_COLUMNS = {"ca", "cc", "cg", "ct"}
_ALLELESEQ_SIGNATURES = [{"ref", "cgtyp", "matall", "patall"}, {"refallele", "hap1allele", "hap2allele"}]
# Whole words that name the two strands. Beside a sample's name, plus and minus are more often treatments.
_STRANDS = [
    re.compile(rf"(?i)(?<![a-z])({words})(?![a-z])")
    for words in ("fwd|fw|forward|^f$|^plus$|plus.?strand", "rev|rv|reverse|^r$|^minus$|minus.?strand")
]
_QUALITY_ROLES = dict.fromkeys(("gq", "genotypequality"), "genotype quality") | dict.fromkeys(
    ("hetprob", "hetprobability", "probhet", "heterozygousprobability"), "heterozygous probability"
)
_COMPUTED = "\0total minus the other allele"


def detect_site_schema(table: RawTable, options: SiteColumns) -> SiteSchema:
    """Detect the layout of `table`. Most layouts are plain tables with one tool's column names."""
    if not table.header.columns and (schema := _detect_headerless_schema(table)):
        return _add_annotations(schema)
    columns = {normalize_name(name): name for name in table.columns}
    if not (options.ref_column or options.alt_column):
        if vcf_schema := detect_vcf_schema(table, options.sample):
            return vcf_schema
        if any(_BASE_COLUMNS | signature <= set(columns) for signature in _ALLELESEQ_SIGNATURES):
            return AlleleSeqSchema(table, columns)
        if {"m", "xm"} <= set(columns):
            samples = {"": [ColumnPair("", _COMPUTED, columns["xm"])]}
            return _add_annotations(
                SiteCountSchema(table, "NPBin's own", samples, (), columns["m"], "maternal")
            )
        if {"acount", "bcount"} <= set(columns) and not find_allele_columns(table, options):
            samples = {"": [ColumnPair("", columns["bcount"], columns["acount"])]}
            return _add_annotations(
                SiteCountSchema(table, "phASER haplotypes", samples, counted_allele="haplotype_a")
            )
    title = next(title for title, signature in _SIGNATURE_COLUMNS.items() if signature <= set(columns))
    return _add_annotations(_detect_count_schema(table, title, options))


def detect_vcf_schema(table: RawTable, patterns: list[str]) -> VcfSchema | None:
    """Return the schema if `table` has the columns of a VCF, with the samples that match `patterns`."""
    columns = table.head.columns
    fixed, samples = columns[: len(FIXED_COLUMNS)], columns[len(FIXED_COLUMNS) :]
    expected = FIXED_COLUMNS[: max(len(fixed), 8)]  # Without samples, there is no FORMAT.
    if [*map(normalize_name, fixed)] != [*map(normalize_name, expected)]:
        return None
    by_name: dict[str, str] = {}
    samples = [column for column in samples if table.examples[column] or not is_default_name(column)]
    for column in samples:
        name = table.header.duplicates.get(column, column)
        if by_name.setdefault(name, column) != column:
            raise InvalidInputError(f"The VCF has two samples named '{name}'.")
    selected = [by_name[name] for name in select_names(by_name, patterns, "sample")]
    return VcfSchema(table, selected, [column for column in samples if column not in selected])


def detect_key_columns(table: RawTable, passthrough: list[str], options: SiteColumns) -> SiteKeyColumns:
    """Find the key columns among `passthrough`, which includes those that reshaping added to `table`."""

    def find_key(role: str, pattern: str | None) -> str | None:
        explicit = table.resolve_column(f"{role}_column", pattern)
        if explicit and explicit not in passthrough:
            raise InvalidInputError(
                f"The option `{role}_column` names '{explicit}', which holds counts or nothing."
            )
        return explicit or find_column(passthrough, role)

    return SiteKeyColumns(
        LocusColumns.from_names(passthrough),
        find_key("variant", options.variant_column),
        find_key("region", options.region_column),
        find_key("sample", options.sample_column),
        find_key("replicate", None),
    )


def _detect_headerless_schema(table: RawTable) -> SiteCountSchema | None:
    first_rows = [" ".join(filter(None, row)) for row in table.head.head(5).rows()]
    for title, pattern, header in _HEADERLESS_LAYOUTS:
        names = header.split()
        if table.head.width >= len(names) and any(
            re.fullmatch(pattern, row, re.IGNORECASE) for row in first_rows
        ):
            samples = {"": [ColumnPair("", "ref_count", "alt_count")]}
            return SiteCountSchema(table.with_header(names), title, samples)
    return None


def _detect_count_schema(table: RawTable, title: str, options: SiteColumns) -> SiteCountSchema:
    alleles = find_allele_columns(table, options)
    raw = {*select_raw_counts(list(alleles)), *match_names(alleles, options.ref_column + options.alt_column)}
    alleles = {column: allele for column, allele in alleles.items() if column in raw}
    explicit_total = table.resolve_column("total_column", options.total_column)
    alleles = {column: allele for column, allele in alleles.items() if column != explicit_total}
    total = explicit_total or find_column([c for c in table.numeric_columns if c not in alleles], "total")
    if len(alleles) == 1 and total:
        ((column, allele),) = alleles.items()
        pair = ColumnPair("", column, _COMPUTED) if allele == "ref" else ColumnPair("", _COMPUTED, column)
        return SiteCountSchema(table, title, {"": [pair]}, total=total)
    if explicit_total:
        raise table.build_schema_error(
            f"`total_column` needs the counts of one allele in one column, and {len(alleles)} were found. "
            "Name it with `ref_column` or `alt_column`."
        )
    if len(set(alleles.values())) < 2:
        raise table.build_schema_error(
            "No columns were recognised as ref and alt counts. "
            "Name them with the options `ref_column` and `alt_column`."
        )
    pairs, strands = _merge_strands(match_allele_columns(table, alleles, options))
    if strands:
        table.notes.append("The reads of the forward and reverse strands were summed.")
    assayed = [pair for pair in pairs if parse_count_name(pair.sample).material != "DNA"] or pairs
    samples = group_site_samples(assayed)
    limits.REPLICATES.check(max(map(len, samples.values())))
    if any(not pair.sample for pair in assayed):  # Beside a plain `ref_count`, `ref_forward` is not a sample.
        samples = {"": samples[""]}
    genomic = [pair for pair in pairs if pair not in assayed]
    schema = SiteCountSchema(table, title, samples, genomic)
    used = flatten_pairs(schema.pairs)
    return replace(schema, strands={name: columns for name, columns in strands.items() if name in used})


def _merge_strands(pairs: list[ColumnPair]) -> tuple[list[ColumnPair], dict[str, list[str]]]:
    """Replace the forward and reverse `pairs` of a sample with their sum, unless it has a pair for that.

    Returns the pairs, and the two columns that each new one sums.
    """
    forward, reverse = (
        {strand.sub("", pair.sample).strip("_.- "): pair for pair in pairs if strand.search(pair.sample)}
        for strand in _STRANDS
    )
    strands: dict[str, list[str]] = {}
    names = {pair.sample for pair in pairs}
    for sample, first in forward.items():
        if (second := reverse.get(sample)) and second != first:
            merged = ColumnPair(sample, f"\0{first.ref}", f"\0{first.alt}")
            if sample in names:
                pairs = [pair for pair in pairs if pair not in (first, second)]
            else:
                pairs = [merged if pair == first else pair for pair in pairs if pair != second]
                strands |= {merged.ref: [first.ref, second.ref], merged.alt: [first.alt, second.alt]}
    return pairs, strands


def _add_annotations(schema: SiteCountSchema) -> SiteCountSchema:
    """Return `schema` with its annotation columns, and with the counted allele that its columns name."""
    table, count_roles = schema.table, schema.count_roles
    remaining = [name for name in table.columns if name not in count_roles]
    annotations = {
        role: column
        for role in ("expected ref fraction", "expected alt fraction", "dosage")
        if (column := find_column(remaining, role)) and column in table.numeric_columns
    }
    for column in remaining:
        if (role := _QUALITY_ROLES.get(normalize_name(column))) and column in table.numeric_columns:
            annotations.setdefault(role, column)
    if genotype := find_column(remaining, "genotype"):
        annotations["genotype"] = genotype
    if phase_set := find_column(remaining, "phase set"):
        annotations["phase set"] = phase_set
    is_parental = any(parse_count_name(column).is_parental for column in flatten_pairs(schema.pairs[:1]))
    allele = "maternal" if is_parental else schema.counted_allele
    return replace(
        schema,
        annotations=annotations,
        counted_allele=allele,
        includes_homozygotes=schema.title in _TITLES_WITH_HOMOZYGOTES,
    )
