"""The sites to count: each individual's heterozygous calls, or every alt of every record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
import pysam

from birdbin.counting.files import GZIP_SIGNATURE, open_decompressed
from birdbin.errors import InvalidInputError
from birdbin.execution import report_progress
from birdbin.io.files.table import LINE
from birdbin.io.files.vcf import FIXED_COLUMNS, iter_records, open_variant_copy, open_variant_file
from birdbin.io.sites.calls import Calls, join_split_calls

SITE_KEY = ("chromosome", "position", "reference", "ref", "alt")
MAX_INDEL_LENGTH = 50  # Longer variants are structural, by convention.
_MARKER_COUNT = 20_000  # for each individual; at 1% coverage, discordance has a standard error under 0.03


@dataclass(frozen=True)
class Variants:
    """The contents of a VCF. Both frames have `SITE_KEY` and ``sample_index``, the individual's index.

    Their text is categorical, except for IDs.

    Attributes
    ----------
    sites
        The sites to report, with ``id``, ``genotype``, ``phase_set`` and ``probability``.
    markers
        A sample of SNVs that are homozygous for the alt, which identify an individual.
    contig_lengths
        Those that the header states.
    dropped
        Numbers of excluded sites, by reason.
    """

    sites: pl.DataFrame
    markers: pl.DataFrame
    contig_lengths: dict[str, int]
    dropped: Counter[str]


@contextmanager
def open_variants(path: Path) -> Iterator[pysam.VariantFile]:
    """Open a bgzipped VCF or a BCF in place, whatever its size, and any other through a cleaned copy."""
    with path.open("rb") as stream:
        start = stream.read(14)
    if start.startswith(GZIP_SIGNATURE) and start.endswith(b"BC"):  # the extra field of BGZF
        with open_variant_file(str(path)) as variants:
            yield variants
    else:
        with open_variant_copy(partial(open_decompressed, path)) as (variants, _):
            yield variants


def load_variants(variants: pysam.VariantFile, individuals: Sequence[str], *, indels: bool) -> Variants:
    """Read the calls of `individuals`, which are in the VCF's order. Without any, read every alt."""
    lengths = {contig.name: contig.length for contig in variants.header.contigs.values() if contig.length}
    if len(variants.header.samples):
        variants.subset_samples(individuals)
    batches, markers, dropped = [], [], Counter[str]()
    for calls in _iter_calls(variants, len(individuals)):
        sites = _select_heterozygotes(calls) if individuals else calls
        reasons = _list_exclusion_reasons(sites, indels=indels)
        dropped.update(reasons.drop_nulls())
        columns = *SITE_KEY, "sample_index", "id", "genotype", "phase_set", "probability", "record_number"
        batches.append(_encode_text(sites.select(columns).filter(reasons.is_null())))
        markers.append(_encode_text(_select_markers(calls)))
        if len(markers) > 8:
            markers = [_sample_markers(markers, len(individuals))]
        report_progress("Reading variants")
    if not batches:
        raise InvalidInputError("The VCF has no records.")
    return Variants(pl.concat(batches), _sample_markers(markers, len(individuals)), lengths, dropped)


def _encode_text(sites: pl.DataFrame) -> pl.DataFrame:
    """Make repetitive text categorical, which takes a quarter of the memory."""
    return sites.with_columns((pl.selectors.string() - pl.selectors.matches("^id$")).cast(pl.Categorical))


def _select_heterozygotes(calls: pl.DataFrame) -> pl.DataFrame:
    """Return each heterozygous site once. A split call becomes one, which spans the longer REF."""
    sites = calls.filter(pl.col("status").is_null() | pl.col("has_one_alt"))
    if sites.select("position", "sample_index").is_duplicated().any():
        sites = join_split_calls(sites, ["chromosome", "position"])
        sites = sites.sort(pl.col("reference").str.len_bytes(), descending=True, maintain_order=True)
        sites = sites.unique(["chromosome", "position", "ref", "alt", "sample_index"], keep="first")
    return sites.filter(pl.col("status").is_null())


def _iter_whole_positions(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Move the records at each batch's last position to the next, so that split calls stay together."""
    remainder: list[pl.DataFrame] = []
    for batch in batches:
        records = pl.concat([*remainder, batch])
        last_run = records["POS"].rle().struct.field("len")[-1]
        if last_run < len(records):
            yield records[:-last_run]
        remainder = [records[-last_run:]]
    yield from remainder


def _iter_calls(variants: pysam.VariantFile, individual_count: int) -> Iterator[pl.DataFrame]:
    samples = [f"sample {index}" for index in range(individual_count)]
    for records in _iter_whole_positions(iter_records(variants, [*FIXED_COLUMNS, *samples])):
        records = records.with_columns(pl.col("REF", "ALT").str.to_uppercase())
        if not samples:
            records = records.with_columns(pl.col("ALT").str.split(",")).explode("ALT")
        calls = Calls(records, [records[name] for name in samples])
        loci = records.select(
            chromosome="#CHROM",
            position=pl.col("POS").cast(pl.Int64),
            id=pl.when(pl.col("ID") != ".").then("ID"),
            reference="REF",
            record_number=LINE,
        )
        rows = calls.describe().with_columns(
            loci[calls.record_indices], is_marker=calls.genotypes["low"] == 1
        )
        yield rows if samples else rows.with_columns(status=pl.lit(None, pl.String))


def _select_markers(calls: pl.DataFrame) -> pl.DataFrame:
    is_snv = pl.all_horizontal(pl.col("ref", "alt").str.contains("^[ACGT]$"))
    is_homozygous = pl.col("status") == "not_heterozygous"
    return calls.filter("is_marker", is_homozygous, is_snv, ~pl.col("is_filtered")).select(
        *SITE_KEY, "sample_index"
    )


def _sample_markers(markers: list[pl.DataFrame], individual_count: int) -> pl.DataFrame:
    """Keep the same pseudorandom positions for all individuals, so that they share markers."""
    rank = pl.col("position") % 2**31 * 2654435761 % 2**32  # Knuth's multiplicative hash
    return pl.concat(markers).bottom_k(
        _MARKER_COUNT * individual_count, by=[rank, "chromosome", "sample_index"]
    )


def _list_exclusion_reasons(sites: pl.DataFrame, *, indels: bool) -> pl.Series:
    """Return why each of `sites` is not counted, or null."""
    ref_length, alt_length = pl.col("ref").str.len_bytes(), pl.col("alt").str.len_bytes()
    is_short = pl.all_horizontal(pl.col("ref", "alt").str.contains(f"^[ACGT]{{1,{MAX_INDEL_LENGTH + 1}}}$"))
    reason = pl.coalesce(
        pl.when("is_filtered").then(pl.lit("sites that fail FILTER or FT")),
        pl.when(~is_short.fill_null(False)).then(pl.lit("sites with symbolic or long alleles")),
        pl.when((ref_length != alt_length) & (not indels)).then(pl.lit("indels")),
    )
    return sites.select(reason).to_series()
