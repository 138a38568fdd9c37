"""VCF and BCF: the fields of each caller, genotypes of any ploidy and phase, and invalid records."""

import gzip

import numpy as np
import pysam
import pytest

from birdbin import InvalidInputError

HEADER = """##fileformat=VCFv4.5
##contig=<ID=1>
##FILTER=<ID=LowQual,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="">
"""


def build_vcf(*records, samples="S"):
    """Return a VCF of `records`, each as ``POS REF ALT FILTER INFO FORMAT CALL...``."""
    lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO" + (f" FORMAT {samples}" if samples else "")]
    for record in records:
        position, ref, alt, *rest = record.split()
        lines.append(" ".join(["1", position, ".", ref, alt, ".", *rest]))
    return (HEADER + "".join(line.replace(" ", "\t") + "\n" for line in lines)).encode()


def get_reads(dataset):
    return np.column_stack([dataset.counts.reads.ref, dataset.counts.reads.alt]).tolist()


@pytest.mark.parametrize(
    ("record", "note"),
    [
        ("A G . . GT:AD:AS 0/1:15,11:9,30", "from AS, not from AD"),
        ("A G . . GT:AD:AS 0/1:9,30:60", None),
        ("A G . . GT:AD:DP 0/1:30:39", "AD (alt) and DP (total)"),
        ("A G . . GT:RD:AD:DP 0/1:9:30:45", "RD and AD"),
        ("A G,T . . GT:RO:AO 0/2:9:1,30", "RO and AO"),
        ("A G . . GT:NR:NV 0/1:39:30", "NV (alt) and NR"),
        ("A G,T,C . . GT:LAA:LAD 0/3:3:9,30", "LAD"),
        ("A G,T,C . . GT:LAA:LAD 2/3:3,2:0,30,9", "LAD"),
        ("A G . AD=9,30 GT 0/1", "INFO AD"),
        ("A G . DP=50;DP4=4,5,10,20 GT 0/1", "INFO DP4"),
    ],
)
def test_depth_fields(sites, record, note):
    dataset = sites(build_vcf(f"5 {record}"))
    assert (get_reads(dataset), dataset.rows["status"].to_list()) == ([[9, 30]], ["ok"])
    assert note in dataset.metadata.notes[0] if note else not dataset.metadata.notes


def test_info_depths_are_read_without_samples_but_not_shared_by_several(sites):
    assert get_reads(sites(build_vcf("5 A G . RO=9;AO=30", samples=""))) == [[9, 30]]
    with pytest.raises(InvalidInputError, match=r"no AD.*count-alleles"):
        sites(build_vcf("5 A G . AD=9,30 GT 0/1 0/1", samples="a b"))


def test_failed_filters_have_a_status(sites):
    dataset = sites(
        build_vcf(
            "5 A G LowQual . GT:AD 0/1:5,5 0/0:9,0",
            "6 A G PASS . GT:AD:FT 0/1:5,5:PASS 0/1:5,5:LowDP",
            samples="a b",
        )
    )
    assert dataset.rows["status"].to_list() == ["filtered", "not_heterozygous", "ok", "filtered"]


@pytest.mark.parametrize(
    ("whole", "halves"),
    [
        ("A G,T . . GT:AD 1/2:1,20,9", ["A G . . GT:AD 1/0:1,20", "A T . . GT:AD 0/1:1,9"]),
        ("A G,T . . GT:AD 2|1:0,20,9", ["A G . . GT:AD .|1:0,20", "A T . . GT:AD 1|.:0,9"]),
        ("AT A,GT . . GT:AD 1|2:0,20,9", ["AT A . . GT:AD 1|0:0,20", "A G . . GT:AD 0|1:0,9"]),
    ],
)
def test_split_records_are_joined(sites, whole, halves):
    expected, split = sites(build_vcf(f"5 {whole}")), sites(build_vcf(*(f"5 {half}" for half in halves)))
    assert get_reads(split)[0] == get_reads(expected)[0] == [20, 9]
    assert split.rows["status"].to_list() == ["ok", "duplicate"]
    columns = "REF", "ALT", "genotype"
    assert split.rows.select(columns).row(0) == expected.rows.select(columns).row(0)


def test_two_variants_on_one_haplotype_are_not_joined(sites):
    dataset = sites(build_vcf("5 A G . . GT:AD 0|1:8,9", "5 A AT . . GT:AD 0|1:8,7"))
    assert get_reads(dataset) == [[8, 9], [8, 7]]


def test_polyploid_dosage_is_the_expected_fraction(sites):
    genotypes = "0/0/0/1", "0/1/1", "0/1"
    vcf = sites(build_vcf(*(f"{i} A G . . GT:AD {text}:5,5" for i, text in enumerate(genotypes, 1))))
    table = sites("genotype ref_count alt_count\n" + "\n".join(f"{text} 5 5" for text in genotypes))
    for dataset in (vcf, table):
        np.testing.assert_allclose(dataset.counts.expected, [1 / 4, 2 / 3, np.nan])


def test_leading_phase_marks_and_phase_set_lists(sites):
    calls = "|0|1:5,5:a,a", "1|0:5,5:b,b", "/0/1:5,5:.", "0|1:5,5:a,a"
    counts = sites(build_vcf(*(f"{i} A G . . GT:AD:PSL {call}" for i, call in enumerate(calls, 1)))).counts
    assert counts.haplotype.tolist() == [-1, 1, 0, -1]
    assert counts.phase_set[0] == counts.phase_set[3] != counts.phase_set[1]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("G . . GT:AD:GQ 0/1:5,5:20", 0.99),
        ("G . . GT:AD:PL 0/1:5,5:10,0,20", 1 / 1.11),
        ("G,T . . GT:AD:PL 1/2:0,5,5:90,90,10,90,0,90", 1 / 1.1),
        ("G . . GT:AD:GQ:GP 0/1:5,5:99:0.2,0.7,0.1", 0.7),
        ("G . . GT:AD:GP 0/1:5,5:10,0,20", 1 / 1.11),
    ],
)
def test_heterozygous_probability(sites, call, expected):
    probabilities = sites(build_vcf(f"5 A {call}", "6 A G . . GT:AD 0/1:5,5")).counts.heterozygous_probability
    np.testing.assert_allclose(probabilities, [expected, np.nan], rtol=1e-6)


@pytest.mark.parametrize(("column", "cell"), [("het_prob", 0.9), ("GQ", 10)])
def test_heterozygous_probability_column(sites, column, cell):
    counts = sites(f"ref_count alt_count {column}\n 5 5 {cell}\n 5 5 NA").counts
    np.testing.assert_allclose(counts.heterozygous_probability, [0.9, np.nan])


def test_samples_may_be_named_like_columns(sites):
    content = build_vcf("5 A G . . GT:AD 0/1:1,2 0/1:3,4 0/1:5,6 0/1:7,8", samples="1 sample genotype POS")
    assert sites(content).sample_names.to_list() == ["1", "sample", "genotype", "POS"]
    assert get_reads(sites(content, sample="POS")) == [[7, 8]]


def test_bcf_and_edited_text_give_the_same_sites(sites, saved, tmp_path):
    content = build_vcf("5 A G,T . . GT:AD 1|2:0,1,2", "6 A G LowQual . GT:AD 0/1:3,4")
    path = tmp_path / "calls.bcf"
    with pysam.VariantFile(saved(content)) as vcf, pysam.VariantFile(path, "wb", header=vcf.header) as bcf:
        for record in vcf:
            bcf.write(record)
    expected = sites(content)
    edited = content.replace(b"\n", b"\r\n\r\n"), content[len(HEADER) :], gzip.compress(content.strip())
    for dataset in map(sites, (path, *edited)):
        assert dataset.rows.equals(expected.rows) and get_reads(dataset) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("records", "samples", "message"),
    [
        (["5 A G . . GT:AD 0/1:1,2 0/1:1,2", "6 A G . . GT:AD 0/1:1,2"], "a b", "Line 9 is not a valid"),
        (["5 A G . . GT:AD 0/1:1,x"], "a", "Line 8 is not a valid"),
        (["5 A G . . GT:AD 0/1:1,-2"], "a", "Line 8, column 'AD'"),
        (["5 A G . . GT:AD 0/1:1,2 0/1:1,2"], "a a", "unique sample names"),
        ([], "a", "no rows"),
    ],
)
def test_invalid_input_is_located(sites, records, samples, message):
    with pytest.raises(InvalidInputError, match=message):
        sites(build_vcf(*records, samples=samples))
