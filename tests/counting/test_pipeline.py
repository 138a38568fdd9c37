"""`count_alleles` from files to its table, and on into the analyses."""

import gzip
import json
import subprocess
import sys

import polars as pl
import pytest

import birdbin
from birdbin import InvalidInputError
from birdbin.counting import tasks
from birdbin.io.files import vcf as vcf_files
from birdbin.io.reporter.reader import read_reporter
from birdbin.io.sites.reader import read_site_files, read_sites
from birdbin.options.columns import ReporterColumns, SiteColumns
from tests.counting.alignments import (
    GENOME,
    format_snv,
    get_alt,
    make_snv_reads,
    write_alignments,
    write_variants,
)

COUNTS = "ref_count", "alt_count", "other_count"


@pytest.fixture
def bam(tmp_path):
    return write_alignments(tmp_path / "reads.bam", make_snv_reads(100, 3, 2))


@pytest.fixture
def vcf(tmp_path):
    return write_variants(tmp_path / "calls.vcf", "donor", [format_snv(100, "0|1")])


@pytest.fixture(scope="module")
def public(shared):
    return shared / "data" / "alignments"


def test_counts_equal_wasps_and_do_not_depend_on_the_partition(public, monkeypatch):
    monkeypatch.setattr(tasks, "_MAX_TASK_BYTES", 3_100_000)
    result = birdbin.count_alleles(
        sorted(public.glob("*.bam")),
        variants=public / "genotypes.vcf.gz",
        min_mapping_quality=0,
        min_base_quality=0,
    )
    expected = pl.read_csv(public / "expected_counts.tsv.gz", separator="\t").rename({"pos": "position"})
    # One record's ALT is "-", which is no allele in VCF. At two sites, `samtools mpileup` too shows a third
    # base that WASP did not count.
    has_third_base = pl.format("{}:{}", "sample", "position").is_in(["NA18505:37534976", "NA19238:37615360"])
    expected = expected.filter(pl.col("alt") != "-").with_columns(pl.col("other_count") + has_third_base)
    columns = "sample", "position", "ref", "alt", "genotype", *COUNTS
    assert sorted(result.table.select(columns).rows()) == sorted(expected.select(columns).rows())
    assert {finding["level"] for finding in result.summary["findings"]} == {"note"}


def test_swapped_samples_are_named_with_their_individuals(public):
    files = [str(public / f"{name}.bam") for name in ("NA19238", "NA19239")]
    sheet = pl.DataFrame({"sample": ["a", "b"], "file": files, "individual": ["NA19239", "NA19238"]})
    first, second, *_ = birdbin.count_alleles(
        variants=public / "genotypes.vcf.gz", sample_sheet=sheet
    ).summary["findings"]
    assert first["level"] == second["level"] == "problem"
    assert (
        first["text"].startswith("a does not fit the genotypes of NA19239")
        and "It fits NA19238" in first["text"]
    )


def test_a_wrong_individual_is_detected_from_heterozygous_sites_alone(tmp_path):
    positions = range(100, 1000, 30)
    reads = [read for position in positions for read in make_snv_reads(position, 10, 8 * (position < 500))]
    variants = write_variants(
        tmp_path / "v.vcf", "donor", [format_snv(position, "0/1") for position in positions]
    )
    result = birdbin.count_alleles(write_alignments(tmp_path / "x.bam", reads), variants=variants)
    assert "heterozygous sites show one allele" in result.summary["findings"][0]["text"]


def test_files_are_matched_by_read_group_or_name_and_contigs_with_or_without_chr(tmp_path):
    reads = make_snv_reads(100, 3, 2) + make_snv_reads(200, 1, 4, contig=1)
    files = [
        write_alignments(tmp_path / "x.bam", reads, ["d1"]),
        write_alignments(tmp_path / "d10_rep1.bam", reads),
    ]
    records = [
        format_snv(100, "0|1 1|1", "1"),
        format_snv(200, "0|0 1|0", "MT"),
        format_snv(5, "0|1 0|0", "Z"),
    ]
    result = birdbin.count_alleles(files, variants=write_variants(tmp_path / "v.vcf", "d1 d10", records))
    assert result.table.rows() == [
        ("x", "1", 100, None, GENOME[99], get_alt(100), "0|1", 3, 2, 0, "d1"),
        ("d10_rep1", "MT", 200, None, GENOME[199], get_alt(200), "1|0", 1, 4, 0, "d10"),
    ]
    assert any("x: 1 site left out" in finding["text"] for finding in result.summary["findings"])


def test_genotype_fields_reach_the_site_reader(tmp_path, bam):
    ref, alt = GENOME[99], get_alt(100)
    other = min(set("ACGT") - {ref, alt})
    records = [
        f"chr1 100 . {ref} {other} . . . GT:PS:GQ 1|0:7:20",
        f"chr1 100 . {ref} {alt} . . . GT:PS:GQ 0|1:7:20",
        "chr1 200 . A G . LowQual . GT 0/1",
        "chr1 300 . A <DEL> . . . GT 0/1",
        "chr1 400 . A AT . . . GT 0/1",
    ]
    result = birdbin.count_alleles(
        bam, variants=write_variants(tmp_path / "v.vcf", "donor", records), indels=False
    )
    assert result.table.select("ref", "alt", "genotype", *COUNTS).rows() == [(other, alt, "1|2", 0, 2, 3)]
    assert list(result.summary["inputs"][0]["dropped"].values()) == [1, 1, 1]
    counts = read_sites(result.table, SiteColumns()).counts
    assert (counts.haplotype.tolist(), counts.heterozygous_probability.tolist()) == ([-1], [0.99])


def test_one_sample_sheet_serves_counting_and_a_reporter_assay(tmp_path):
    for name, alt_count in (("a", 2), ("b", 6)):
        write_alignments(
            tmp_path / f"{name}.bam", make_snv_reads(100, 3, alt_count) + make_snv_reads(200, 4, 1)
        )
    sheet = tmp_path / "samples.csv"
    sheet.write_text("sample,file,material\nfirst,a.bam,dna\nsecond,b.bam,rna\n")
    variants = write_variants(tmp_path / "v.vcf", "", map(format_snv, (100, 200, 300)))
    table = birdbin.count_alleles(variants=variants, sample_sheet=sheet, min_reads=1).table
    counts = read_reporter(table, ReporterColumns(sample_sheet=sheet)).counts
    assert (counts.dna.alt.tolist(), counts.rna.alt.tolist()) == ([[2], [1]], [[6], [1]])


def test_cram_needs_its_reference(tmp_path, vcf):
    fasta, partial, altered = (tmp_path / f"{name}.fa" for name in ("genome", "partial", "altered"))
    fasta.write_text(f">chr1\n{GENOME}\n>chrM\n{GENOME}\n")
    partial.write_text(f">chrM\n{GENOME}\n")
    altered.write_text(f">chr1\n{GENOME[::-1]}\n>chrM\n{GENOME}\n")
    cram = write_alignments(tmp_path / "reads.cram", make_snv_reads(100, 3, 2), reference=fasta)
    assert birdbin.count_alleles(cram, variants=vcf, reference=fasta).table.select(COUNTS).rows() == [
        (3, 2, 0)
    ]
    for reference, message in (
        (None, "needs `reference`"),
        (partial, "missing.*chr1"),
        (altered, "does not match"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            birdbin.count_alleles(cram, variants=vcf, reference=reference)
    cram.write_bytes(cram.read_bytes()[:-38])
    with pytest.raises(InvalidInputError, match="truncated"):
        birdbin.count_alleles(cram, variants=vcf, reference=fasta)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda bam: bam.with_suffix(".bam.bai").unlink(), "reads.bam: It has no index.*samtools index"),
        (lambda bam: bam.write_bytes(bam.read_bytes()[:-40]), "reads.bam: .*truncated"),
        (lambda bam: bam.write_bytes((data := bam.read_bytes())[:-60] + bytes(32) + data[-28:]), "corrupt"),
        (lambda bam: bam.write_text("@HD\tVN:1.6\n"), "not a BAM or CRAM"),
        (lambda bam: bam.unlink(), "no such local file"),
        (lambda bam: write_alignments(bam, [], ["a", "b"]), "several samples: a, b"),
    ],
)
def test_unusable_alignments(bam, vcf, damage, message):
    damage(bam)
    with pytest.raises(InvalidInputError, match=message):
        birdbin.count_alleles(bam, variants=vcf)


def test_gzip_without_blocks_and_blank_lines_are_accepted(bam, vcf):
    vcf.write_bytes(gzip.compress(vcf.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"))
    assert birdbin.count_alleles(bam, variants=vcf).table.select(COUNTS).rows() == [(3, 2, 0)]


def test_urls_are_not_opened(bam, vcf):
    for alignments, variants in ((bam.as_uri(), vcf), (bam, vcf.as_uri())):
        with pytest.raises(InvalidInputError, match="URLs and pipes are not read"):
            birdbin.count_alleles(alignments, variants=variants)


@pytest.mark.parametrize(
    ("samples", "record", "meta", "message"),
    [
        ("a b", format_snv(100, "0/1 0/1"), "", "'reads' is not named as one.*a, b.*`individual`"),
        ("a", format_snv(100, "0/1", "NC_000001.11"), "", "none of the VCF's contigs"),
        ("a", format_snv(100, "0/1"), "##contig=<ID=chr1,length=999>", "different assemblies"),
        ("a", format_snv(100, "1/1"), "", "`all_variants`"),
    ],
)
def test_variants_that_do_not_match(tmp_path, bam, samples, record, meta, message):
    with pytest.raises(InvalidInputError, match=message):
        birdbin.count_alleles(bam, variants=write_variants(tmp_path / "v.vcf", samples, [record], meta))


def test_command(tmp_path, bam):
    variants = write_variants(tmp_path / "v.vcf", "a b", [format_snv(100, "0/0 1/1")])
    arguments = [
        "count-alleles",
        bam,
        "--variants",
        variants,
        "--all-variants",
        "--summary",
        tmp_path / "s.json",
    ]
    process = subprocess.run([sys.executable, "-m", "birdbin", *arguments], capture_output=True, text=True)
    assert process.stdout.splitlines()[1].endswith("\t3\t2\t0"), process.stderr
    assert json.loads((tmp_path / "s.json").read_text())["samples"][0]["reads"] == 5


def test_a_split_call_is_joined_across_batches(tmp_path, bam, monkeypatch):
    monkeypatch.setattr(vcf_files, "_BATCH_CELL_COUNT", 20)  # two records
    records = [format_snv(50, "0/1"), "chr1 100 . C A . . . GT 1/0", "chr1 100 . C G . . . GT 0/1"]
    table = birdbin.count_alleles(bam, variants=write_variants(tmp_path / "v.vcf", "donor", records)).table
    assert table.select("position", "genotype").rows() == [(50, "0/1"), (100, "1/2")]


@pytest.fixture
def two_donors(tmp_path):
    """Write ``0.bam`` to ``3.bam``, two for each donor, and return the VCF."""
    for index, donor in enumerate(["d1", "d1", "d2", "d2"]):
        write_alignments(tmp_path / f"{index}.bam", make_snv_reads(100, 3, index + 1), [donor])
    return write_variants(tmp_path / "v.vcf", "d1 d2", [format_snv(100, "0|1 1|0")])


def test_the_matched_individual_reaches_the_site_reader(tmp_path, two_donors):
    table = birdbin.count_alleles(sorted(tmp_path.glob("*.bam")), variants=two_donors).table
    individuals = [sample.individual for sample in read_sites(table, SiteColumns()).samples]
    assert individuals == ["d1", "d1", "d2", "d2"]


@pytest.mark.parametrize("names", ["abcd", "aabb"])
def test_replicates_of_different_individuals_are_not_summed(tmp_path, two_donors, names):
    sheet = tmp_path / "samples.csv"
    rows = (f"{name},{index}.bam,{index % 2 + 1}\n" for index, name in enumerate(names))
    sheet.write_text("sample,file,replicate\n" + "".join(rows))
    table = birdbin.count_alleles(variants=two_donors, sample_sheet=sheet).table
    datasets = read_site_files([table], SiteColumns(sample_sheet=sheet))
    assert {d.samples[0].name: d.counts.reads.alt.tolist() for d in datasets} == {
        "d1": [[1, 2]],
        "d2": [[3, 4]],
    }


def test_dna_and_rna_may_share_a_sample_name_and_lanes_are_summed(tmp_path, two_donors):
    sheet = tmp_path / "samples.csv"
    sheet.write_text("sample,file,material,individual\nx,0.bam,dna,d1\nx,1.bam,rna,d1\nx,2.bam,rna,d1\n")
    table = birdbin.count_alleles(variants=two_donors, sample_sheet=sheet).table
    assert table["sample"].to_list() == ["x_DNA", "x_RNA"]
    counts = read_reporter(table, ReporterColumns(sample_sheet=sheet)).counts
    assert (counts.dna.alt.tolist(), counts.rna.alt.tolist()) == ([[1]], [[5]])


def test_a_sheet_of_alignments_without_counts_points_to_count_alleles():
    with pytest.raises(InvalidInputError, match=r"names alignments: a\.bam.*count-alleles"):
        birdbin.imbalance(sample_sheet=pl.DataFrame({"sample": ["a"], "file": ["a.bam"]}))
