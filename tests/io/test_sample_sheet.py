"""Sample sheets, and jobs with several count files."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

import birdbin
from birdbin.data.metadata import summarize_inputs
from birdbin.data.samples import Sample
from birdbin.errors import InvalidInputError
from birdbin.io.reporter.reader import read_elements, read_reporter
from birdbin.io.sites.reader import read_site_files
from birdbin.io.writers.sample_sheet import write_sheet_rows
from birdbin.options.columns import ReporterColumns, SiteColumns

OPAQUE = """
    variant P_ref P_alt X_ref X_alt Y_ref Y_alt Z_ref Z_alt
    rs1     10    11    1     2     3     4     5     6
    rs2     20    21    7     8     NA    NA    9     12
"""
DNA = "variant dna1_ref dna1_alt \n rs1 10 11 \n rs2 20 21"


@pytest.fixture
def write(tmp_path, saved):
    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return saved(text).rename(tmp_path / name)

    return write_file


def read_variants(*sources, several_conditions=False, **options):
    return read_reporter(list(sources), ReporterColumns(**options), several_conditions)


def read_samples(*sources, **options):
    datasets = read_site_files(sources, SiteColumns(**options))
    return {d.samples[0].name: (d.counts.reads.ref.tolist(), d.counts.reads.alt.tolist()) for d in datasets}


def test_a_sheet_fills_the_sample_table(saved):
    sheet = saved("""
        sample | material | condition | replicate | individual | pool | dose
        P      | DNA      |           | 1         |            | a    |
        Z      | rna      | none      | 1         | 007        | a    | 0
        X      | rna      | drug      | 1         | 007        | a    | 2.5
    """)
    dataset = read_variants(saved(OPAQUE), sample_sheet=sheet, several_conditions=True)
    assert list(dataset.samples) == [
        Sample("P", "DNA", None, "1", None, "a"),
        Sample("Z", "RNA", "none", "1", "007", "a", {"dose": "0"}),
        Sample("X", "RNA", "drug", "1", "007", "a", {"dose": "2.5"}),
    ]
    assert dataset.counts.rna.ref.tolist() == [[5, 1], [9, 7]]
    assert "sample sheet lacks were not used: Y" in " ".join(dataset.metadata.notes)
    assert "sample_sheet" in dataset.metadata.companions


def test_lanes_are_summed(saved, by_variant):
    sheet = pl.DataFrame({"sample": [*"PXYZ"], "material": ["dna", *["rna"] * 3], "replicate": [1, 1, 1, 2]})
    dataset = read_variants(saved(OPAQUE), sample_sheet=sheet)
    assert by_variant(dataset) == {"rs1": [10, 11, 4, 6, 5, 6], "rs2": [20, 21, 7, 8, 9, 12]}


def test_illumina_lanes_are_summed_without_a_sheet(reporter, by_variant):
    dataset = reporter("""
        variant allele DNA RNA1_S2_L001 RNA1_S2_L002 RNA2_S3_L001
        rs1     ref    10  1            2            3
        rs1     alt    11  4            5            6
    """)
    assert by_variant(dataset) == {"rs1": [10, 11, 3, 9, 3, 6]}


def test_paired_libraries_are_matched_by_replicate(saved):
    sheet = saved("sample material replicate \n P dna b \n X dna a \n Y rna a \n Z rna b")
    dataset = read_variants(saved(OPAQUE), sample_sheet=sheet, paired=True)
    assert dataset.samples.names == ("X", "P", "Y", "Z")


def test_a_sheet_names_the_values_of_a_sample_column(saved, by_variant):
    counts = saved("variant run ref_count alt_count \n rs1 SRR1 10 11 \n rs1 SRR2 1 2")
    dataset = read_variants(counts, sample_sheet=saved("sample material \n SRR1 dna \n SRR2 rna"))
    assert by_variant(dataset) == {"rs1": [10, 11, 1, 2]}


def test_a_sheet_names_columns_of_elements(saved):
    counts = saved("oligo GC lib WT_1 MUT_1 \n e1 0.4 10 1 2 \n e2 0.6 20 3 4")
    sheet = saved("sample material condition \n lib dna plasmid \n WT_1 rna wt \n MUT_1 rna mut")
    dataset = read_elements(counts, ReporterColumns(sample_sheet=sheet), several_conditions=True)
    assert dataset.counts.rna.tolist() == [[1, 2], [3, 4]]
    assert [sample.condition for sample in dataset.samples] == [None, "wt", "mut"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("name material \n P dna", "needs a column `sample`"),
        ("sample material \n P dna \n X rna \n W rna", "Row 4 of the sample sheet names 'W'"),
        ("sample material \n P dna \n X protein", "'protein' is neither dna nor rna"),
        ("sample material \n P dna \n X NA", "Row 3 of the sample sheet needs `material`"),
        ("sample material \n P dna \n X rna \n X dna", "Rows 3 and 4 of the sample sheet both name"),
        ("sample material file \n P dna other.tsv", "'other.tsv', which is not one of the count files"),
    ],
)
def test_an_invalid_sheet_names_its_row(saved, sheet, message):
    with pytest.raises(InvalidInputError, match=message):
        read_variants(saved(OPAQUE), sample_sheet=saved(sheet))


def test_dna_and_rna_files_are_joined_by_id(saved, by_variant):
    rna = saved("SNP rna1_ref rna1_alt gene \n rs2 3 4 B \n rs3 5 6 C \n rs1 1 2 A")
    dataset = read_variants(saved(DNA), rna)
    assert by_variant(dataset) == {"rs1": [10, 11, 1, 2], "rs2": [20, 21, 3, 4], "rs3": [0, 0, 5, 6]}
    assert dataset.rows["gene"].to_list() == [*"ABC"]
    first, second = summarize_inputs([dataset.metadata])
    assert "lacks 1 row" in first["notes"][0]
    assert second["roles"]["rna1_alt"] == "RNA alt counts"


def test_files_of_one_sample_are_joined_by_position_and_alleles(write, by_variant):
    dna = write(
        "plasmid.tsv", "chrom pos ref alt ref_count alt_count \n chr1 5 A G 10 11 \n chr1 5 A T 12 13"
    )
    rna = write(
        "rna_1.tsv", "contig position refAllele altAllele refCount altCount \n 1 5 a t 3 4 \n 1 5 a g 1 2"
    )
    assert by_variant(read_variants(dna, rna)) == {"chr1:5:A:G": [10, 11, 1, 2], "chr1:5:A:T": [12, 13, 3, 4]}


def test_files_of_barcodes_are_joined(write, by_variant):
    dna = write("dna.tsv", "barcode oligo count \n AAAA rs1_ref 5 \n CCCC rs1_ref 6 \n GGGG rs1_alt 7")
    rna = write("rna.tsv", "barcode oligo count \n GGGG rs1_alt 2 \n AAAA rs1_ref 1")
    assert by_variant(read_variants(dna, rna)) == {"rs1": [11, 7, 1, 2]}


def test_files_without_a_shared_row_are_refused(saved):
    with pytest.raises(InvalidInputError, match="No row is in two of the files"):
        read_variants(saved(DNA), saved("variant rna1_ref rna1_alt \n v1 1 2"))


def test_whole_files_of_different_conditions_are_not_pooled(write):
    text = "variant dna1_ref dna1_alt rna1_ref rna1_alt \n rs1 10 11 1 2"
    with pytest.raises(InvalidInputError, match="several conditions: ctrl, drug"):
        read_variants(write("ctrl.tsv", text), write("drug.tsv", text))
    assert len(read_variants(write("rep1.tsv", text), write("rep2.tsv", text)).samples.rna) == 2


def test_sheets_of_a_workbook_are_conditions(tmp_path, saved):
    with Workbook(tmp_path / "book.xlsx") as workbook:
        for name, count in (("mock", 1), ("drug", 5)):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["variant", "dna_ref", "dna_alt", "rna_ref", "rna_alt"])
            sheet.write_row(1, 0, ["rs1", 10, 11, count, 2])
    sheet = saved("sample sheet condition \n * mock control \n * drug treated")
    dataset = read_variants(tmp_path / "book.xlsx", sample_sheet=sheet, several_conditions=True)
    assert dataset.samples.rna.conditions == ("control", "treated")
    assert dataset.counts.rna.ref.tolist() == [[1, 5]]


def test_files_are_relative_to_the_sheet(write):
    write("a/counts.tsv", "variant ref_count alt_count \n rs1 10 11")
    write("b/counts.tsv", "variant ref_count alt_count \n rs1 1 2")
    sheet = write("sheet.tsv", "sample file material \n out b/counts.tsv rna \n lib a/counts.tsv dna")
    replicates = birdbin.inspect(sample_sheet=sheet)["replicates"]
    assert [(replicate["name"], replicate["reads"]) for replicate in replicates] == [("lib", 21), ("out", 3)]


def test_the_sheet_of_alignments_describes_their_counts(saved):
    counts = saved("sample chrom pos ref_count alt_count \n s1 1 5 1 2 \n s2 1 5 3 4")
    sheet = saved("sample file \n s2 bams/s2.bam")
    assert read_samples(counts, sample_sheet=sheet) == {"s2": ([[3]], [[4]])}


def test_site_files_become_lanes_replicates_and_samples(write):
    header = "chrom pos ref_count alt_count \n"
    files = [
        write("a.tsv", header + "chr1 5 1 2 \n chr2 9 3 4"),
        write("b.tsv", header + "2 9 10 20"),
        write("c.tsv", header + "chr1 5 5 6"),
        write("d.tsv", header + "chr1 5 7 8"),
    ]
    sheet = write(
        "sheet.tsv",
        "sample file individual replicate \n a a.tsv X 1 \n b b.tsv X 1 \n c c.tsv X 2 \n d d.tsv Y 1",
    )
    expected = {"X": ([[1, 5], [13, 0]], [[2, 6], [24, 0]]), "d": ([[7]], [[8]])}
    assert read_samples(*files, sample_sheet=sheet) == expected
    assert read_samples(*files, sample_sheet=sheet, sample="X") == {"X": expected["X"]}
    datasets = read_site_files(files, SiteColumns(sample_sheet=sheet))
    assert [summary["name"] for summary in summarize_inputs(d.metadata for d in datasets)] == [
        f.name for f in files
    ]


def test_a_dna_library_gives_the_expected_fraction_of_sites(saved):
    counts = saved("id W_ref W_alt T_ref T_alt \n rs1 30 10 1 2 \n rs2 0 0 3 4")
    sheet = saved("sample material \n W dna \n T rna")
    (dataset,) = read_site_files([counts], SiteColumns(sample_sheet=sheet))
    assert dataset.counts.expected.tolist() == pytest.approx([0.25, float("nan")], nan_ok=True)
    assert dataset.counts.reads.alt.tolist() == [[2], [4]]


def test_a_long_table_states_individuals_and_conditions(sites):
    dataset = sites("id donor condition ref_count alt_count \n rs1 A mock 1 2 \n rs1 A drug 3 4")
    assert list(dataset.samples) == [
        Sample("A_mock", condition="mock", individual="A"),
        Sample("A_drug", condition="drug", individual="A"),
    ]


def test_ambiguous_names_are_refused_with_a_sheet_that_reads_them(saved):
    names = [f"rep{n}_{allele}" for n in ("1.1", "1.2", "2.1", "2.2") for allele in ("ref", "alt")]
    counts = saved(f"ID {' '.join(names)} \n g1 1 2 3 4 5 6 7 8")
    inspection = birdbin.inspect(counts)
    assert "allow two groupings" in inspection["problem"]
    samples = read_samples(counts, sample_sheet=pl.DataFrame(inspection["sample_sheet"]))
    assert samples == {"rep1": ([[1, 3]], [[2, 4]]), "rep2": ([[5, 7]], [[6, 8]])}


@pytest.mark.parametrize(
    "names", ["U_ref U_alt T_ref T_alt", "t_ref t_alt n_ref n_alt", "ref.x alt.x ref.y alt.y"]
)
def test_letters_name_samples(sites, names):
    assert len(sites(f"id {names} \n rs1 1 2 3 4").samples) == 2


@pytest.mark.parametrize(
    "counts",
    [
        "variant allele DNA ctrl_RNA1_L001 ctrl_RNA1_L002 drug_RNA1 \n rs1 ref 1 2 3 4 \n rs1 alt 5 6 7 8",
        "variant material replicate ref alt \n rs1 DNA 1 1 2 \n rs1 RNA 1 3 4 \n rs1 RNA 2 5 6",
        "id allele dna_count_1 rna_count_1 dna_count_2 rna_count_2 \n rs1 ref 1 2 3 4 \n rs1 alt 5 6 7 8",
        "rs1 1 10 11 2 1 2 3 4",
        "id ref_1 alt_1 ref_2 alt_2 \n rs1 1 2 3 4",
        "id liver1_ref liver1_alt lung_ref lung_alt \n rs1 1 2 3 4",
        "id ref_count alt_count \n rs1 1 2",
    ],
)
def test_the_inferred_sheet_reads_the_same_counts(saved, counts):
    path = saved(counts)
    inferred = birdbin.inspect(path)
    stated = birdbin.inspect(path, sample_sheet=pl.DataFrame(inferred["sample_sheet"]))
    assert stated["problem"] is None
    for key in ("job", "rows", "paired", "conditions"):
        assert stated[key] == inferred[key]
    if inferred["job"] != "imbalance" or len(inferred["samples"]) < 2:
        assert [r["reads"] for r in stated["replicates"]] == [r["reads"] for r in inferred["replicates"]]


def test_column_options_apply_to_the_files_that_have_them(saved):
    files = [saved("id ref_count alt_count \n rs1 1 2"), saved("id x y \n rs1 3 4")]
    assert list(read_samples(*files, ref_column="x", alt_column="y").values()) == [
        ([[1]], [[2]]),
        ([[3]], [[4]]),
    ]
    with pytest.raises(InvalidInputError, match="`region_column` names 'peak', which is not a column"):
        read_samples(*files, ref_column="x", alt_column="y", region_column="peak")


def test_rows_may_name_both_columns_of_a_pair(saved, by_variant):
    sheet = saved("sample material \n p dna \n q dna \n r rna \n s rna")
    counts = saved("thing p q r s \n variant1 1 2 3 4")
    dataset = read_variants(
        counts, sample_sheet=sheet, ref_column="p,r", alt_column="q,s", variant_column="thing"
    )
    assert (dataset.samples.names, by_variant(dataset)) == (("p", "r"), {"variant1": [1, 2, 3, 4]})


def test_a_sheet_selects_and_groups_the_samples_of_a_vcf(saved):
    vcf = saved("""
        ##fileformat=VCFv4.2
        #CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
        1 5 . A G . . . GT:AD 0/1:1,2 0/1:3,4 0/1:5,6
    """)
    sheet = saved("sample individual replicate \n c X 1 \n a X 2")
    assert read_samples(vcf, sample_sheet=sheet) == {"X": ([[5, 1]], [[6, 2]])}


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.permutations(range(4)), st.permutations(range(6)))
def test_splitting_a_table_into_files_and_lanes_keeps_its_counts(seed, file_order, row_order):
    lanes = np.random.default_rng(seed).integers(0, 1000, (4, 2, 6))  # file, allele, row
    frames = [
        pl.DataFrame({"id": [*"abcdef"], f"L{i}_ref": lanes[i, 0], f"L{i}_alt": lanes[i, 1]})
        for i in file_order
    ]
    frames[1:] = [frame[row_order] for frame in frames[1:]]
    sheet = pl.DataFrame({"sample": ["L0", "L1", "L2", "L3"], "replicate": [1, 1, 2, 2]})
    expected = lanes.reshape(2, 2, 2, 6).sum(axis=1)  # replicate, allele, row
    counts = read_variants(
        *frames, sample_sheet=sheet.with_columns(material=pl.Series(["dna"] * 2 + ["rna"] * 2))
    ).counts
    actual = [[matrix.ref[:, 0], matrix.alt[:, 0]] for matrix in (counts.dna, counts.rna)]
    np.testing.assert_array_equal(actual, expected)
    (sites,) = read_site_files(frames, SiteColumns(sample_sheet=sheet))
    reads = sites.counts.reads.take(sites.rows["id"].arg_sort().to_numpy())
    np.testing.assert_array_equal(np.stack([reads.ref.T, reads.alt.T], axis=1), expected)


def test_options_name_the_locus_columns(sites):
    dataset = sites(
        "scaffold offset ref_count alt_count \n s7 12 1 2",
        chromosome_column="scaffold",
        position_column="offset",
    )
    assert (dataset.chromosomes.to_list(), dataset.counts.position.tolist()) == (["s7"], [12])


def test_inspect_writes_a_sheet_that_finds_its_files(write, tmp_path):
    files = [write("a/counts.tsv", DNA), write("b/counts.tsv", DNA.replace("dna", "rna").replace("10", "5"))]
    path = tmp_path / "a" / "sheet.csv"
    write_sheet_rows(birdbin.inspect(files)["sample_sheet"], path, files)
    assert pl.read_csv(path)["file"].to_list() == ["counts.tsv", "../b/counts.tsv"]
    assert [replicate["reads"] for replicate in birdbin.inspect(sample_sheet=path)["replicates"]] == [62, 57]


def test_elements_are_inspected_without_alleles(saved):
    inspection = birdbin.inspect(saved("oligo DNA RNA \n e1 1 2 \n e2 3 4"), job="estimate-activity")
    assert inspection["read_as"] == {
        "columns": ["element", "DNA", "RNA"],
        "rows": [["e1", 1, 2], ["e2", 3, 4]],
    }
