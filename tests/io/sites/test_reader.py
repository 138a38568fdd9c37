"""Every layout of heterozygous sites, and edge cases of reading."""

import numpy as np
import pytest

from birdbin import InvalidInputError
from birdbin.io import limits
from birdbin.io.sites.regions import read_regions

LAYOUTS = {
    "Plain": "chrom pos ref_count alt_count\n chr1 100 7 3\n chr2 200 4 9",
    "Plain, bare names": "Chr Position Ref Alt\n chr1 100 7 3\n chr2 200 4 9",
    "Plain, with a total": "chr pos altCount totalCount\n chr1 100 3 10\n chr2 2e2 9 13",
    "NPBin": "chr location m xm\n chr1 100 10 3\n chr2 200 13 9",
    "GATK": (
        "contig position variantID refAllele altAllele refCount altCount totalCount\n"
        "chr1 100 . A C 7 3 10\n"
        "chr2 200 . G T 4 9 13"
    ),
    "MIXALIME": (
        "#chrom start end id ref alt ref_counts alt_counts sample_id\n"
        "chr1 99 100 a A C 7 3 1\n"
        "chr2 199 200 b G T 4 9 1"
    ),
    "BaalChIP": (
        "ID CHROM POS REF ALT RAF X.score X.REF.1 X.ALT.1\na chr1 100 A C 0.5 1 7 3\nb chr2 200 G T 0.5 1 4 9"
    ),
    "WASP": b"chr1 100 A C 0|1 7 3 0\nchr2 200 G T 1|0 4 9 1\n",
    "QuASAR": "chr1 99 100 A C rs1 0.4 7 3 0\n chr2 199 200 G T rs2 0.1 4 9 0",
    "VCF": (
        "##fileformat=VCFv4.2\n"
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT 1001\n"
        "chr1 100 . A C . . . GT:AD 0/1:7,3\n"
        "chr2 200 . G T . . . GT:DP:AD 0/1:20:4,9"
    ),
}


def get_reads(table):
    return np.column_stack([table.counts.reads.ref, table.counts.reads.alt]).tolist()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_sites(sites, layout):
    table = sites(LAYOUTS[layout])
    assert table.metadata.layout.startswith(layout.split(",")[0])
    assert get_reads(table) == [[7, 3], [4, 9]]
    assert table.counts.position.tolist() == [100, 200]
    assert table.counts.chromosome.tolist() == [0, 1]
    assert table.chromosomes.to_list() == ["chr1", "chr2"]
    assert (
        table.rows.select("status", "allele").rows()
        == [("ok", "maternal" if layout == "NPBin" else "alt")] * 2
    )
    assert table.counts.position.dtype == np.int64 and not table.counts.position.flags.writeable


def test_two_columns_are_enough_and_equal_rows_are_not_duplicates(sites):
    table = sites("ref_count alt_count\n 14030 14031\n 0 10\n 0 10\n NA NA")
    assert get_reads(table) == [[14030, 14031], [0, 10], [0, 10], [0, 0]]
    assert table.rows["status"].to_list() == ["ok", "ok", "ok", "missing_counts"]
    assert table.counts.position is None and table.site_keys is None


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("site a b\n s 1 2", {}, "`ref_column` and `alt_column`.*site, a, b"),
        ("site a b\n s 1 2", {"ref_column": "a", "alt_column": "c"}, "names 'c'"),
        ("chr location m xm\n 1 5 10 11", {}, "Line 2, column 'xm': '11' is more than the total"),
        ("chr pos ref_count alt_count\n 1 5 1 1\n 1 five 1 1", {}, "Line 3, column 'pos'"),
        ("ref_count alt_count\n 1 1.5", {}, "Line 2, column 'alt_count'.*whole"),
        ("ref_count alt_count expected_fraction\n 1 1 50", {}, "Line 2, column 'expected_fraction'"),
        ("id ref_count alt_count\n a 1 1\n a 1 2", {}, "Lines 2 and 3 are both 'a'"),
        ("id chr pos ref_count alt_count\n a 1 5 1 1\n a 1 5 1 2", {}, "both 'a 1 5'"),
        ("sample ref_count alt_count\n a 1 1", {"sample": "b"}, "no sample 'b'. Its samples are: a"),
        (LAYOUTS["VCF"].replace("AD", "PL"), {}, "no AD"),
        (LAYOUTS["VCF"].replace("4,9", "4,x"), {}, "Line 4, column 'AD'"),
        (LAYOUTS["VCF"].replace("0/1:7", "0/2:7"), {}, "Line 3.*ALT does not have"),
    ],
)
def test_ambiguous_input_error_names_the_correction(sites, content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        sites(content, **options)


def test_options_name_the_columns(sites):
    table = sites(
        "x a b in\n s 1 2 g", variant_column="x", ref_column="b", alt_column="a", region_column="in"
    )
    assert (get_reads(table), table.site_keys.to_list(), table.regions.to_list()) == ([[2, 1]], ["s"], ["g"])


def test_a_site_is_its_position_and_alleles_in_one_sample(sites):
    table = sites(
        """chrom pos id ref alt sample ref_count alt_count
        chr1 5 . A C x 1 2\n chr1 5 . A G x 1 3\n chr1 5 . A C x 1 2\n 1 5 . A C y 4 5\n chr1 6 . A C x 1 2"""
    )
    assert table.rows["status"].to_list() == ["ok", "ok", "duplicate", "ok", "ok"]
    assert table.site_keys[0] == table.site_keys[3] != table.site_keys[1]


def test_the_expected_fraction_is_the_counted_alleles(sites):
    def read_counts(columns, cells):
        return sites(f"ref_count alt_count {columns}\n 5 5 {cells}").counts

    assert (
        read_counts("RAF", "0.75").expected.tolist()
        == read_counts("expected_fraction", "0.25").expected.tolist()
        == [0.25]
    )
    genomic = read_counts("gDNA_ref gDNA_alt", "30 10")
    assert (genomic.expected.tolist(), genomic.genomic_reads.tolist(), genomic.reads.total.tolist()) == (
        [0.25],
        [40],
        [[10]],
    )
    assert read_counts("BAD", "1.5").dosage.tolist() == [1.5]
    assert np.isnan(read_counts("RAF", "NA").expected).all()


def test_numbered_columns_are_replicates_and_named_ones_are_samples(sites):
    replicates = sites("id ref_1 alt_1 ref_2 alt_2\n a 1 2 3 4")
    assert get_reads(replicates) == [[1, 3, 2, 4]] and replicates.sample_names is None
    samples = sites("id NA12878_ref NA12878_alt NA12891_ref NA12891_alt\n a 1 2 3 4\n b 5 6 7 8")
    assert get_reads(samples) == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert samples.sample_names.to_list() == ["NA12878", "NA12891"] * 2


def test_other_pairs_beside_plain_counts_are_passed_through(sites):
    table = sites(
        "ref_count alt_count ref_forward alt_forward tissue\n 4 6 1 2 liver", sample_column="tissue"
    )
    assert (get_reads(table), table.rows["alt_forward"].to_list(), table.sample_names.to_list()) == (
        [[4, 6]],
        [2],
        ["liver"],
    )


def test_replicates_in_rows(sites):
    table = sites("chr pos replicate ref_count alt_count\n 1 5 a 1 2\n 1 6 a 3 4\n 1 5 b 5 6")
    assert get_reads(table) == [[1, 5, 2, 6], [3, 0, 4, 0]]


def test_parental_columns_count_the_maternal_allele(sites):
    table = sites("id maternal paternal\n a 1 2")
    assert (get_reads(table), table.rows["allele"].to_list()) == ([[2, 1]], ["maternal"])


def test_alleleseq(sites):
    table = sites(
        b"chrm\tsnppos   \tref\tmat_gtyp\tpat_gtyp\tc_gtyp\tphase\tmat_all\tpat_all\tcA\tcC\tcG\tcT\tcnv\n"
        b"1\t10\tA\tA\tG\tR\tPHASED\tA\tG\t1\t2\t3\t4\t1.0\n"
        b"1\t20\tT\tY\tY\tY\tHETERO\tNone\tNone\t1\t2\t3\t4\t1.0\n"
        b"1\t30\tA\tG\tG\tG\tHOMO\tG\tG\t1\t2\t3\t4\t1.0\n"
    )
    assert get_reads(table)[:2] == [[3, 1], [4, 2]]
    assert table.rows["allele"].to_list()[:2] == ["maternal", "alt"]
    assert table.rows["status"].to_list() == ["ok", "ok", "not_heterozygous"]
    assert table.counts.haplotype.tolist() == [1, 0, 0]
    assert table.counts.counts_reference.tolist()[:2] == [True, False]


def test_wasp_and_quasar_include_homozygous_sites(sites):
    wasp = sites(b"chr1 1 A C 0|0 9 1 0\nchr1 2 A C 1|0 0 10 0\nchr1 3 A C NA 5 5 0\nchr1 4 A C 0|1 5 5 0\n")
    assert wasp.rows["status"].to_list() == ["not_heterozygous", "ok", "no_genotype", "ok"]
    assert wasp.counts.haplotype.tolist() == [0, 1, 0, -1]
    quasar = sites("chr1 0 1 A C rs1 0.4 9 0 0\n chr1 1 2 A C rs2 0.4 5 5 0")
    assert quasar.rows["status"].to_list() == ["one_allele_only", "ok"]


VCF = """##fileformat=VCFv4.2
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT one two
1 10 rs1 A C,G 50 PASS DP=9;AF=0.1,0.2 GT:AD:DP:PS 0|2:5,1,7:99:10 1/2:0,3,4:7
1 20 . T G 50 PASS . GT:AD:PS 1|0:2,8:10 0/0:9,0
1 30 . T G 50 PASS . GT:PS:AD 1|0:30:6,6 ./.
1 40 . T G 50 PASS . GT:AD 0/1:. 0/1:1,2,3
"""


def test_vcf_takes_the_alleles_of_each_samples_genotype(sites):
    table = sites(VCF)
    assert table.rows.select("sample", "REF", "ALT").rows()[:2] == [("one", "A", "G"), ("two", "C", "G")]
    assert get_reads(table)[:3] == [[5, 7], [3, 4], [2, 8]]
    assert table.rows["status"].to_list() == [
        "ok",
        "ok",
        "ok",
        "not_heterozygous",
        "ok",
        "no_genotype",
        "missing_counts",
        "missing_counts",
    ]


def test_vcf_phase(sites):
    counts = sites(VCF, sample="one").counts
    assert counts.haplotype.tolist() == [-1, 1, 1, 0]
    assert counts.phase_set[0] == counts.phase_set[1] != counts.phase_set[2]


@pytest.mark.parametrize("layout", ["Plain", "VCF"])
def test_the_limit_on_sites(sites, monkeypatch, layout):
    monkeypatch.setattr(limits, "SITES", limits.Limit(1, "sites"))
    with pytest.raises(InvalidInputError, match="the maximum is 1\\."):
        sites(LAYOUTS[layout])


@pytest.mark.parametrize(
    "preamble",
    [
        b"",
        b'track name=peaks description="My peaks"\n',
        b"browser position chr1:1-9\n",
        b"#chrom\tstart\tend\tname\n",
    ],
)
def test_regions(saved, preamble):
    regions = read_regions(saved(preamble + b"chr1\t0\t10\t007\nchr2\t5\t9\t.\n"))
    assert regions.rows() == [("chr1", 0, 10, "007"), ("chr2", 5, 9, "chr2:5-9")]


def test_regions_that_end_before_they_start_are_rejected(saved):
    with pytest.raises(InvalidInputError, match="Line 2, column 3"):
        read_regions(saved("chr1 0 10\n chr1 9 5"))


@pytest.mark.parametrize(
    "positions",
    ["12,000|1,234,567", "12.000|1.234.567", "12 000|1 234 567", "12'000|1234567.0", "1.2e4|1,234,567.00"],
)
def test_positions_may_have_their_digits_grouped(sites, positions):
    rows = "".join(f"1\t{position}\t5\t6\n" for position in positions.split("|"))
    assert sites(f"chrom\tpos\tref_count\talt_count\n{rows}".encode()).counts.position.tolist() == [
        12_000,
        1_234_567,
    ]


def test_ambiguously_grouped_position_is_rejected(sites):
    with pytest.raises(
        InvalidInputError, match=r"Line 2, column 'pos': '12\.000' is not an unambiguous integer"
    ):
        sites("chrom pos ref_count alt_count\n1 12.000 5 6\n1 13.000 7 8")
