"""Files as labs, pipelines and spreadsheets write them."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd

import polars as pl
import pytest
from xlsxwriter import Workbook

from birdbin.errors import InvalidInputError
from birdbin.io.files.parquet_footer import read_uncompressed_size
from birdbin.io.passthrough import infer_passthrough_types
from birdbin.io.writers.xlsx import write_xlsx

HEADER = ["variant", "note", "dna_ref", "dna_alt", "rna_ref", "rna_alt"]
ROWS = [[f"rs{n}", "5 µg – café", 10 + n, 20 + n, 30 + n, 40 + n] for n in range(8)]
EXPECTED = {row[0]: row[2:] for row in ROWS}
OLIGOS = "oligo dna_count_1 rna_count_1 \n r1 1 2 \n r2 10 20 \n a_1 3 4 \n control 50 60"


def format_rows(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def build_workbook(rows, edit=lambda sheet: None):
    stream = io.BytesIO()
    with Workbook(stream) as workbook:
        sheet = workbook.add_worksheet("counts")
        for index, row in enumerate(rows):
            sheet.write_row(index + 1, 2, row)
        edit(sheet)
    return stream.getvalue()


def compress_zip(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("counts.tsv", content)
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_give_the_same_text(reporter, by_variant, encoding):
    dataset = reporter(format_rows([HEADER, *ROWS]).encode(encoding))
    assert by_variant(dataset) == EXPECTED
    assert dataset.rows["note"][0] == ROWS[0][1]


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, compress_zip]
)
def test_compressed_files_are_read_unless_truncated(reporter, by_variant, compress):
    content = compress(format_rows([HEADER, *ROWS]).encode())
    assert by_variant(reporter(content)) == EXPECTED
    with pytest.raises(InvalidInputError, match="corrupt or truncated"):
        reporter(content[:-30])


@pytest.mark.parametrize("content", [gzip.compress(b"BAM\1"), b"CRAM\3\0", b"@HD\tVN:1.6\n"])
def test_alignments_point_to_count_alleles(sites, content):
    with pytest.raises(InvalidInputError, match="birdbin count-alleles"):
        sites(content)


@pytest.mark.parametrize(("label", "index"), [("Total", 0), ("", 8), ("library", 3)])
def test_a_row_of_column_sums_is_left_out(reporter, by_variant, label, index):
    totals = [label, "", *map(sum, zip(*EXPECTED.values(), strict=True))]
    dataset = reporter(format_rows([HEADER, *ROWS[:index], totals, *ROWS[index:]]).encode())
    assert by_variant(dataset) == EXPECTED
    assert f"Line {index + 2} equals the column sums, and was left out." in dataset.metadata.notes


def test_a_quoted_line_break_is_part_of_its_cell(sites):
    dataset = sites(b'chrom,pos,id,ref_count,alt_count\nchr1,5,"rs1\nsecond line",1,2\nchr1,9,rs2,3,4\n')
    assert dataset.rows["id"].to_list() == ["rs1\nsecond line", "rs2"]


@pytest.mark.parametrize(
    ("variant_map", "expected"),
    [
        ("ID | REF | ALT \n v | r1,r2 | a_1", [11, 3, 22, 4]),
        ("ID | REF | ALT \n v | r1 | \n v | r2 | \n v | | a_1", [11, 3, 22, 4]),
        ("ID | REF | ALT \n v | r1 | a 1", [1, 3, 2, 4]),
    ],
)
def test_forms_of_variant_maps(reporter, by_variant, variant_map, expected):
    dataset = reporter(OLIGOS, variant_map=variant_map)
    assert by_variant(dataset) == {"v": expected}
    assert dataset.metadata.library_sizes == {"dna_count_1": 64, "rna_count_1": 86}


def test_a_shared_sequence_counts_for_each_of_its_ids(reporter, by_variant):
    counts = "Barcode Oligo DNA RNA \n AAAA (r1;r2) 1 2 \n CCCC r2 10 20 \n GGGG a1 3 4 \n TTTT a2 5 6"
    dataset = reporter(counts, variant_map="ID SNP allele \n r1 u ref \n a1 u alt \n r2 v ref \n a2 v alt")
    assert by_variant(dataset) == {"u": [1, 3, 2, 4], "v": [11, 5, 22, 6]}
    assert dataset.counts.barcodes_per_allele.tolist() == [[1, 1], [2, 1]]
    assert not dataset.metadata.dropped


def test_an_index_assigns_barcodes(reporter, by_variant):
    counts = "barcode DNA RNA \n AAAA 1 2 \n CCCC 3 4 \n GGGG 5 6 \n TTTT 7 8"
    index = "barcode variant allele \n CCCC v alt \n AAAA v ref \n GGGG v ref \n GGGG v alt"
    dataset = reporter(counts, variant_map=index)
    assert by_variant(dataset) == {"v": [1, 3, 2, 4]}
    assert dataset.metadata.dropped == {
        "barcodes with several assignments": 1,
        "barcodes that the index lacks": 1,
    }


def test_merged_ids_apply_to_each_of_their_rows(reporter, by_variant):
    rows = [["variant", "allele", "DNA", "RNA"], [None, "ref", 1, 2], [None, "alt", 3, 4]]
    content = build_workbook(rows, lambda sheet: sheet.merge_range("C3:C4", "rs1"))
    assert by_variant(reporter(content)) == {"rs1": [1, 3, 2, 4]}


@pytest.mark.parametrize(
    "header",
    [
        [
            [None, "DNA", None, "RNA"],
            [None, "rep 1", None, "rep 1", None, "rep 2"],
            ["variant", *["ref", "alt"] * 3],
        ],
        [["variant", "DNA", None, "RNA 1", None, "RNA 2"], [None, *["ref", "alt"] * 3]],
    ],
)
def test_a_header_of_several_rows_is_joined(reporter, by_variant, header):
    assert by_variant(reporter(build_workbook([*header, ["rs1", 1, 2, 3, 4, 5, 6]]))) == {
        "rs1": [1, 2, 3, 4, 5, 6]
    }


def test_an_exported_workbook_is_read_back(reporter, by_variant):
    write_xlsx({"results": pl.DataFrame(ROWS, HEADER, orient="row")}, stream := io.BytesIO())
    assert by_variant(reporter(stream.getvalue())) == EXPECTED


def test_numbers_of_a_workbook_keep_their_value(reporter):
    values = [1.1e-12, 0.123456789012345, 3, 2.5e-300, -4.25, 1e-9, 0.5, 7]
    rows = [[*row, value] for row, value in zip(ROWS, values, strict=True)]
    assert reporter(build_workbook([[*HEADER, "gwas"], *rows])).rows["gwas"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "-3"], [1, None, -3]),
        (["0.50", "1E-05", "3"], [0.5, 1e-5, 3.0]),
        (["007", "1"], None),
        (["1E5", "1"], None),
        (["1e-400", "0.5"], None),
        (["12345678901234567890", "1"], None),
        (["NA", "NA"], None),
    ],
)
def test_passthrough_text_becomes_numbers_unless_that_changes_it(cells, expected):
    assert infer_passthrough_types(pl.DataFrame({"x": cells}), ())["x"].to_list() == (expected or cells)


def test_a_stray_cell_is_refused_before_it_is_loaded(reporter):
    content = build_workbook(
        [HEADER, *ROWS], lambda sheet: sheet.write("C1048576", "x") or sheet.write("H1", "x")
    )
    with pytest.raises(InvalidInputError, match="reach row 1,048,576 and column 8"):
        reporter(content)


def test_an_empty_cell_with_a_format_is_not_stray(reporter, by_variant):
    content = build_workbook(
        [HEADER, *ROWS], lambda sheet: sheet.write_blank("XFD7000", None, sheet.default_url_format)
    )
    assert by_variant(reporter(content)) == EXPECTED


def test_small_files_that_decode_to_much_text_are_refused(reporter):
    parquet = io.BytesIO()
    pl.select(seq=pl.repeat("A" * 10_000, 20_000)).write_parquet(parquet)
    workbook = build_workbook([["A" * 30_000] * 10] * 400)
    lines = zstd.compress((b"##" + b"A" * 100_000 + b"\n") * 1100)
    for content in (parquet.getvalue(), workbook, lines):
        with pytest.raises(InvalidInputError, match="are decoded; the maximum is 100,000,000"):
            reporter(content)


def test_a_parquet_column_may_be_named_like_a_pattern(sites):
    pl.DataFrame({"^a$": ["x"], "ref_count": [1], "alt_count": [2]}).write_parquet(stream := io.BytesIO())
    assert sites(stream.getvalue()).rows[0, 0] == "x"


def test_the_parquet_footer_gives_the_uncompressed_size():
    frame = pl.DataFrame({"text": [f"{n:01000}" for n in range(1000)], "flag": True})
    frame.write_parquet(stream := io.BytesIO(), row_group_size=50)
    assert len(stream.getvalue()) < 300_000
    assert read_uncompressed_size(stream.getvalue()) == pytest.approx(10**6, rel=0.1)


def test_spellings_of_a_replicate_are_one_replicate(reporter, by_variant):
    dataset = reporter("variant material replicate ref alt \n a DNA 1 1 2 \n a RNA 1 3 4 \n b DNA 1.0 5 6")
    assert by_variant(dataset) == {"a": [1, 2, 3, 4], "b": [5, 6, 0, 0]}


def test_a_semicolon_file_has_decimal_commas(reporter):
    dataset = reporter(b"variant;p;dna_ref;dna_alt;rna_ref;rna_alt\na;0,125;1;2;3;4\n```\n")
    assert dataset.rows["p"].to_list() == [0.125]


def test_a_few_conflicting_repeats_are_not_tested(sites, reporter):
    rows = [[f"rs{n}", n, 7, 9, n + 1] for n in range(200)] + [["rs5", 1, 2, 3, 4]]
    of_sites = sites(format_rows([["id", "ref_count", "alt_count", "x", "y"], *rows]).encode())
    of_variants = reporter(format_rows([["variant", *HEADER[2:]], *rows]).encode())
    for dataset in (of_sites, of_variants):
        assert (dataset.rows["status"] == "conflicting_repeat").arg_true().to_list() == [5, 200]
        assert "Lines 7 and 202 are both 'rs5'" in dataset.metadata.notes[0]


def test_stacked_samples_name_their_column(sites):
    with pytest.raises(InvalidInputError, match=r"column 'bam' tells such rows apart.*`sample_column`"):
        sites("id score bam ref_count alt_count \n a 1 x 1 2 \n b 2 x 3 4 \n a 3 y 5 6 \n b 4 y 7 8")


def test_a_sample_column_that_differs_in_each_row_is_an_annotation(sites):
    rows = [[f"rs{n}", f"s{n}", n, 7] for n in range(60)]
    assert (
        sites(format_rows([["id", "sample", "ref_count", "alt_count"], *rows]).encode()).sample_names is None
    )


def test_a_pasted_replicate_of_sites_is_used_once(sites):
    dataset = sites("id ref_1 alt_1 ref_2 alt_2 \n a 10 20 10 20 \n b 30 40 30 40")
    assert dataset.counts.reads.ref.tolist() == [[10], [30]]
    assert "used once: 2 (of 1)" in dataset.metadata.notes[0]
