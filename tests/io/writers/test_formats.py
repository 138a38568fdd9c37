import csv
import gzip
import io
import json
import os
import re

import fastexcel
import numpy as np
import openpyxl
import polars as pl
import pytest

from birdbin import InvalidInputError
from birdbin.analyses.registry import ANALYSES
from birdbin.io.passthrough import join_results
from birdbin.io.writers import formats, spreadsheets
from birdbin.results.result import Result

EXPORTS = ANALYSES["effects"].export_formats
NAN = float("nan")
IDS = ["=A1", "007", "1E5", "-", "@x,y", "<b>", "http://a.example", "-3"]
SPDI = ["NC_000001.11:99:G:A", "NC_000001.11:200:TT:", "NC_000002.12:5:A:C"]


def build_result(job, table, tables=None, **summary):
    return Result(
        table, {"job": job, "headline": "=1 call", "seed": 0, "options": {"seed": 0}, **summary}, tables or {}
    )


TEXTS = build_result(
    "effects", pl.DataFrame({"variant": IDS, "=note": IDS, "q_value": [0.25, NAN, None, *[-1e-20] * 5]})
)
EFFECTS = build_result(
    "effects",
    pl.DataFrame(
        {
            "variant": SPDI,
            "status": ["ok", "ok", "no_rna_reads"],
            "log2_effect": [1.0, -1.0, None],
            "log2_low": [0.0, -2.0, None],
            "log2_high": [2.0, 0.0, None],
            "prob_regulatory": [0.9, 0.8, None],
            "p_value": [0.001, 0.0, None],
            "q_value": [0.01, 1.0, None],
        }
    ),
    {
        "replicates": pl.DataFrame(
            {
                "d_ref": [1, 2, 3],
                "d_alt": [1, 1, 2],
                "a_ref": [5, 1, 0],
                "a_alt": [2, 2, 0],
                "b_ref": [10, 30, 0],
                "b_alt": [20, 40, 0],
            }
        )
    },
    samples=[
        {"name": n, "material": m, "reads": reads}
        for n, m, reads in (("d", "DNA", 10), ("a", "RNA", 10), ("b", "RNA", 100))
    ],
)


def write_to_bytes(result, format, table=None):
    exports = ANALYSES[result.summary["job"]].export_formats
    formats.write_result(result, stream := io.BytesIO(), format, table, export_formats=exports)
    return stream.getvalue()


def parse_rows(content, delimiter="\t"):
    return list(csv.reader(io.StringIO(content.decode()), delimiter=delimiter))


def test_pipeline_formats_preserve_text_and_write_nan_as_null():
    expected = TEXTS.table.fill_nan(None)
    assert parse_rows(write_to_bytes(TEXTS, "tsv"))[1:4] == [
        ["=A1", "=A1", "0.25"],
        ["007", "007", ""],
        ["1E5", "1E5", ""],
    ]
    assert gzip.decompress(write_to_bytes(TEXTS, "tsv.gz")) == write_to_bytes(TEXTS, "tsv")
    assert pl.read_parquet(write_to_bytes(TEXTS, "parquet")).equals(expected)
    assert json.loads(write_to_bytes(TEXTS, "json")) == expected.to_dicts()


def test_csv_escapes_only_formulas():
    header, *body = parse_rows(write_to_bytes(TEXTS, "csv"), ",")
    assert header == ["variant", "'=note", "q_value"]
    assert [row[0] for row in body] == ["'=A1", "007", "1E5", "-", "'@x,y", "<b>", "http://a.example", "-3"]
    assert float(body[-1][2]) == -1e-20


def test_a_workbook_holds_text_as_text():
    book = openpyxl.load_workbook(io.BytesIO(write_to_bytes(TEXTS, "xlsx")))
    assert list(book["results"].values) == [tuple(TEXTS.table.columns), *TEXTS.table.fill_nan(None).rows()]
    assert not any(cell.data_type == "f" or cell.hyperlink for sheet in book for row in sheet for cell in row)
    assert ("option: seed", "0") in book["summary"].values


def test_a_workbook_keeps_numbers_gaps_and_special_characters():
    texts = ["a & <b>", " x\ty\n", "_x0041_", "bell\a", None]
    table = pl.DataFrame({"text": texts, "p": [1.1e-12, None, -2.5, 1e300, 0.1], "n": [1, 2, None, 4, 2**40]})
    content = write_to_bytes(build_result("roc", table), "xlsx")
    assert fastexcel.read_excel(content).load_sheet("results").to_polars().rows() == table.rows()


def test_table_exceeding_workbook_limits_is_rejected(monkeypatch):
    with pytest.raises(InvalidInputError, match="characters in a cell"):
        write_to_bytes(build_result("roc", pl.DataFrame({"a": ["x" * 40_000]})), "xlsx")
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_ROWS", len(IDS))
    with pytest.raises(InvalidInputError, match="at most 7 rows"):
        write_to_bytes(TEXTS, "xlsx")


@pytest.mark.parametrize("format", formats.list_formats(EXPORTS))
def test_a_path_and_a_stream_get_the_same_bytes(tmp_path, format):
    path = tmp_path / f"calls.{format}"
    formats.write_result(EFFECTS, path, formats.infer_format(path), export_formats=EXPORTS)
    assert path.read_bytes() == write_to_bytes(EFFECTS, format)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "calls.tsv").write_text("old")
    with pytest.raises(OSError, match="disk"), formats.open_output(path) as stream:
        stream.write(b"half")
        raise OSError("the disk is full")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    with pytest.raises(InvalidInputError, match="Cannot write"):
        formats.write_result(EFFECTS, tmp_path / "absent" / "calls.tsv", "tsv")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    formats.write_result(EFFECTS, path, "tsv")
    assert os.read(reader, 10_000) == write_to_bytes(EFFECTS, "tsv") and path.is_fifo()
    os.close(reader)


def test_suffixes_and_tables_that_do_not_exist():
    assert [formats.infer_format(name) for name in ("a.TSV", "a.txt", "a.igvf.tsv.gz")] == [
        "tsv",
        "tsv",
        "igvf.tsv.gz",
    ]
    with pytest.raises(InvalidInputError, match="no known suffix"):
        formats.infer_format("a.docx")
    with pytest.raises(InvalidInputError, match="cannot be written as 'bed'"):
        write_to_bytes(EFFECTS, "bed")
    with pytest.raises(InvalidInputError, match="This result has: replicates"):
        write_to_bytes(EFFECTS, "tsv", "draws")
    assert parse_rows(write_to_bytes(EFFECTS, "tsv", "replicates"))[0][0] == "d_ref"


def test_bird_format_is_on_the_scale_of_theta():
    assert parse_rows(write_to_bytes(EFFECTS, "bird.txt")) == [
        [SPDI[0], "2.0", "1.0", "4.0", "0.9"],
        [SPDI[1], "0.5", "0.25", "1.0", "0.8"],
    ]


def test_igvf_has_the_columns_and_types_of_its_schema(shared):
    with gzip.open(shared / "data" / "formats" / "igvf_reporter_variant.tsv.gz") as file:
        sample = pl.read_csv(file.read(), separator="\t")
    assert pl.read_csv(write_to_bytes(EFFECTS, "igvf.tsv"), separator="\t").schema == sample.schema


def test_igvf_values():
    table = pl.read_csv(write_to_bytes(EFFECTS, "igvf.tsv"), separator="\t")
    assert table.row(0) == pytest.approx((SPDI[0], 1, 1e5, 3e5, 1e5, 2e5, 3, 2, 0.9, 0, 2, -1, "G", "A"))
    assert table.select("minusLog10PValue", "minusLog10QValue", "refAllele", "altAllele").row(
        1
    ) == pytest.approx((300, 0, "TT", "0"))
    assert len(table) == 2 and all(
        re.fullmatch(r"[\w.]+:\d+:[A-Z]*:[A-Z]*", name) for name in table["variant_id"]
    )


def test_igvf_counts_are_per_million_of_the_whole_library():
    sizes = {sample["name"]: 2 * sample["reads"] for sample in EFFECTS.summary["samples"]}
    result = Result(EFFECTS.table, EFFECTS.summary | {"inputs": [{"library_sizes": sizes}]}, EFFECTS.tables)
    table = pl.read_csv(write_to_bytes(result, "igvf.tsv"), separator="\t")
    assert table["inputCountRef"][0] == pytest.approx(5e4)


def test_unwritable_formats_are_rejected_and_not_listed():
    named = Result(EFFECTS.table.with_columns(variant=pl.lit("rs1")), EFFECTS.summary, EFFECTS.tables)
    with pytest.raises(InvalidInputError, match=r"SPDI.*'rs1'"):
        write_to_bytes(named, "igvf.tsv")
    assert "igvf.tsv" not in formats.list_writable_formats(
        named, EXPORTS
    ) and "bird.txt" in formats.list_writable_formats(named, EXPORTS)
    with_column = Result(named.table.with_columns(SPDI=pl.Series(SPDI)), EFFECTS.summary, EFFECTS.tables)
    assert write_to_bytes(with_column, "igvf.tsv") == write_to_bytes(EFFECTS, "igvf.tsv")
    published = Result(EFFECTS.table.with_columns(q_value=None), EFFECTS.summary, EFFECTS.tables)
    with pytest.raises(InvalidInputError, match="needs q_value"):
        write_to_bytes(published, "igvf.tsv")


@pytest.mark.parametrize(
    "content",
    [
        "chr pos id ref alt ref_count alt_count\n c 100 . AT A 1 1\n c 7 rs2 G C 1 1",
        "chrom start end id ref alt ref_count alt_count\n c 99 101 . AT A 1 1\n c 6 7 rs2 G C 1 1",
    ],
)
def test_bed_coordinates_are_zero_based(sites, content):
    table = join_results(sites(content).rows, {"q_value": np.array([0.25, NAN])})
    assert parse_rows(write_to_bytes(build_result("imbalance", table), "bed")) == [
        ["#chrom", "start", "end", "name", "score", "strand", "status", "allele", "q_value"],
        ["c", "99", "101", "c:100:AT:A", "750", ".", "ok", "alt", "0.25"],
        ["c", "6", "7", "rs2", "0", ".", "ok", "alt", "."],
    ]


def test_passthrough_columns_never_collide_with_results(reporter, sites):
    results = {"status": pl.Series(["no_rna_reads"]), "call": pl.Series(["up"]), "p_value": np.array([NAN])}
    table = reporter("id status call input_call p_value dna_ref dna_alt rna_ref rna_alt\n v a b c d 1 2 3 4")
    assert list(join_results(table.rows, results).row(0, named=True).items()) == [
        ("variant", "v"),
        ("status", "no_rna_reads"),
        ("call", "up"),
        ("p_value", None),
        ("input_status", "a"),
        ("input_input_call", "b"),
        ("input_call", "c"),
        ("input_p_value", "d"),
    ]
    joined = join_results(sites("id allele call ref_count alt_count\n s a b 1 2").rows, results)
    assert joined.columns == ["id", "input_allele", "input_call", "status", "allele", "call", "p_value"]


def test_bird_format_rejects_several_conditions_of_one_variant():
    table = pl.concat(EFFECTS.table.with_columns(condition=pl.lit(name)) for name in "ab")
    with pytest.raises(InvalidInputError, match="no column for the condition"):
        write_to_bytes(build_result("compare", table), "bird.txt")
    annotated = build_result("effects", EFFECTS.table.with_columns(condition=pl.Series([*"abc"])))
    assert write_to_bytes(annotated, "bird.txt") == write_to_bytes(EFFECTS, "bird.txt")
