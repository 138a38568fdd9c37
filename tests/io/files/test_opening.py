"""Containers and dialects: each gives the same counts, or an error that names the cause."""

import gzip
import hashlib
import io
import itertools
import os
import sys
import zipfile
from types import SimpleNamespace

import openpyxl
import pandas as pd
import polars as pl
import pytest
from openpyxl.chart import BarChart

from birdbin import InvalidInputError
from birdbin.io import limits
from birdbin.io.files import text
from birdbin.io.reporter.reader import read_reporter
from birdbin.options.columns import ReporterColumns

HEADER = ["variant", "dna1_ref", "dna1_alt", "rna1_ref", "rna1_alt", "rna2_ref", "rna2_alt"]
COUNTS = {"v1": [12, 100000, 3, 4, 5, 6], "v2": [7, 8, 9, 10, 11, 0], "v3": [1, 2, 30, 40, 50, 60]}
ROWS = [HEADER, *([name, *counts] for name, counts in COUNTS.items())]
FRAME = pl.DataFrame(ROWS[1:], schema=HEADER, orient="row")


def encode_rows(rows=ROWS, separator="\t", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows).encode()


def build_workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.create_chartsheet("figure").add_chart(BarChart())
    book.save(stream)
    return stream.getvalue()


def build_parquet():
    FRAME.write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def encode_like_r(separator):
    header = [f'"{name}"' for name in HEADER[1:]]
    return encode_rows([header, *([f'"{name}"', *counts] for name, *counts in ROWS[1:])], separator)


ENCODINGS = {
    "tsv": encode_rows(),
    "csv": encode_rows(separator=","),
    "semicolons": encode_rows(separator=";"),
    "spaces": encode_rows(separator=" "),
    "aligned": encode_rows([[f"{cell:>10}" for cell in row] for row in ROWS], " "),
    "space after comma": encode_rows(separator=", "),
    "quoted": encode_rows([[f'"{cell}"' for cell in row] for row in ROWS], ","),
    "gzip": gzip.compress(encode_rows()),
    "bgzip": gzip.compress(encode_rows(ROWS[:2])) + gzip.compress(encode_rows(ROWS[2:])),
    "bom": b"\xef\xbb\xbf" + encode_rows(),
    "crlf": encode_rows(end="\r\n"),
    "cr": encode_rows(end="\r"),
    "no last newline": encode_rows()[:-1],
    "title": b"Table S2. DNA and RNA counts, 3 May 2024\n\n" + encode_rows(),
    "title over spaces": b"Table 2: DNA and RNA counts\n" + encode_rows(separator=" "),
    "padded title": b"Counts,,,,,,\nRun:,7,,,,,\n,,,,,,\n" + encode_rows(separator=","),
    "comments": b"# made by a pipeline\n" + encode_rows(ROWS[:2]) + b"# plate 2\n" + encode_rows(ROWS[2:]),
    "commented header": b"# " + encode_rows(),
    "blank rows": b"\n" + encode_rows(end="\n\n") + b"\t\t\t\n",
    "dashes under the header": encode_rows([HEADER, ["", *"-" * 6], *ROWS[1:]]),
    "trailing separators": encode_rows(separator=",", end=",,\n"),
    "header repeated": encode_rows([*ROWS[:2], HEADER, *ROWS[2:]]),
    "note below": encode_rows() + b"Source: our own data\n",
    "totals below": encode_rows([*ROWS, ["Total", *map(sum, zip(*COUNTS.values(), strict=True))]]),
    "upper case": encode_rows([[name.upper() for name in HEADER], *ROWS[1:]]),
    "shuffled columns": encode_rows([[row[index] for index in (6, 3, 0, 2, 5, 1, 4)] for row in ROWS]),
    "r row names": encode_like_r("\t"),
    "r write.table": encode_like_r(" "),
    "r write.csv": b'"",' + encode_like_r(","),
    "r row numbers": encode_rows([HEADER, *([index, *row] for index, row in enumerate(ROWS[1:], 1))]),
    "floats": encode_rows().replace(b"\t12\t100000", b"\t12.0\t1e+05"),
    "decimal comma": encode_rows(separator=";").replace(b";12;100000", b";12,0;100 000"),
    "thousands": encode_rows(separator=",").replace(b"100000", b'"100,000"'),
    "two header rows": encode_rows(
        [["", "DNA", "", "RNA 1", "", "RNA 2", ""], ["ID", *["ref", "alt"] * 3], *ROWS[1:]]
    ),
    "xlsx": build_workbook(notes=[["About"], ["Counts are raw", 2024]], counts=[["Table S1"], [], *ROWS]),
    "xlsx, indented": build_workbook(counts=[[], *([None, *row] for row in ROWS)]),
    "parquet": build_parquet(),
    "polars": FRAME,
    "polars, lazy": FRAME.lazy(),
    "polars floats": FRAME.cast({"dna1_ref": pl.Float64, "variant": pl.Categorical}),
    "pandas": pd.DataFrame(ROWS[1:], columns=HEADER),
    "pandas, indexed": pd.DataFrame(ROWS[1:], columns=HEADER).convert_dtypes().set_index("variant"),
    "pandas, row names": pd.DataFrame(list(COUNTS.values()), list(COUNTS), HEADER[1:]),
}


@pytest.mark.parametrize("form", ENCODINGS)
def test_every_encoding_gives_the_same_counts(reporter, by_variant, form):
    table = reporter(ENCODINGS[form])
    assert list(by_variant(table).items()) == list(COUNTS.items())
    assert set(table.rows["status"]) == {"ok"}


def test_standard_input_and_pipes(by_variant, monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(ENCODINGS["gzip"])))
    table = read_reporter("-", ReporterColumns())
    assert by_variant(table) == COUNTS
    assert table.metadata.sha256 == hashlib.sha256(ENCODINGS["gzip"]).hexdigest()
    read_end, write_end = os.pipe()
    os.write(write_end, encode_rows())
    os.close(write_end)
    assert by_variant(read_reporter(f"/dev/fd/{read_end}", ReporterColumns())) == COUNTS
    os.close(read_end)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("9.37", "not a whole number.*normalised"),
        ("-9", "negative"),
        ("nine", "not a number"),
        ("inf", "limit"),
        ("1e13", "limit"),
        ("9,000", "thousands or a decimal"),
        ("NA", "Write 0"),
        ("", "Write 0"),
    ],
)
def test_invalid_count_error_names_file_line_and_column(reporter, cell, cause):
    content = b"A title\n\n" + encode_rows(end="\r\n\r\n").replace(b"\t9\t", f"\t{cell}\t".encode())
    with pytest.raises(InvalidInputError, match=f"Line 7, column 'rna1_ref'.*{cause}"):
        reporter(content)


def test_workbook_error_names_sheet_and_row(reporter):
    with pytest.raises(InvalidInputError, match=r"Row 7 of sheet 'S1', column 'dna1_alt': '2\.5'"):
        reporter(build_workbook(S1=[[], ["Title"], *ROWS, ["v4", 1, 2.5, 3, 4, 5, 6]]))


@pytest.mark.parametrize("spelling", ["+1200", "01200", " 1200", "1200 ", "1200.0", "1.2e3", "1 200"])
def test_integer_and_text_blocks_parse_counts_identically(reporter, by_variant, monkeypatch, spelling):
    monkeypatch.setattr(text, "BLOCK_SIZE", 50)
    rows = [[f"v{index}", 1200, index, 3, 4, 5, 6, 1200] for index in range(12)]
    expected = {name: counts[:-1] for name, *counts in rows}
    rows[7][1] = rows[7][-1] = spelling
    assert by_variant(reporter(encode_rows([[*HEADER, "dna1_ref"], *rows]))) == expected


def test_lines_are_counted_across_blocks_and_quoted_line_breaks(reporter, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 50)
    rows = [[f"v{index}", index, 2, 3, 4, 5, 6, '"two\nlines, one cell"'] for index in range(20)]
    assert (
        reporter(encode_rows([[*HEADER, "note"], *rows], ",")).rows["note"].to_list()
        == ["two\nlines, one cell"] * 20
    )
    with pytest.raises(InvalidInputError, match="Line 42, column 'dna1_ref'"):
        reporter(encode_rows([[*HEADER, "note"], *rows, ["w", "x", 2, 3, 4, 5, 6, ""]], ","))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (encode_rows(ROWS[:1]), "no rows"),
        (encode_rows()[:-7], "Line 4: the header has 7 cells, and this row 5"),
        (encode_rows([*ROWS, ["v4", 1, 2, 3, 4, 5, 6, 7]]), "Line 5: .*this row 8"),
        (encode_rows([*ROWS, ['"v4', 1, 2, 3, 4, 5, 6]]), "Line 5 has an unmatched quotation mark"),
        (encode_rows([HEADER, *([*row, 7] for row in ROWS[1:])]), "Line 2: .*this row 8"),
        (encode_rows() + b"v4 1 2 3 4 5 6\n", "Line 5: .*this row 1"),
        (
            encode_rows([[*HEADER, "ditto"], *([*row, '"'] for row in ROWS[1:3])]),
            "Line 2 has an unmatched quotation mark",
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text in one encoding"),
        (gzip.compress(encode_rows())[:-12], "corrupt or truncated"),
        (build_parquet()[:-20], "corrupt or truncated"),
        (ENCODINGS["xlsx"][:-200], "corrupt or truncated"),
        (b"\xfd7zXZ\0\0", "corrupt or truncated"),
        (
            encode_rows([[*HEADER, "rna2_ref"], *([*row, 99] for row in ROWS[1:])]),
            "Two columns are named 'rna2_ref'",
        ),
        (encode_rows(separator=";").replace(b"100000", b"100.000"), "thousands or a decimal"),
        ({"ref": [1]}, "got a dict"),
    ],
)
def test_errors_name_the_cause(reporter, content, message):
    with pytest.raises(InvalidInputError, match=message):
        reporter(content)


def test_missing_file_raises_invalid_input(tmp_path):
    with pytest.raises(InvalidInputError, match=r"absent\.tsv: No such file"):
        read_reporter(tmp_path / "absent.tsv", ReporterColumns())


def test_several_sheets_of_counts_need_the_option(reporter):
    content = build_workbook(K562=ROWS, HepG2=ROWS[:3])
    with pytest.raises(InvalidInputError, match=r"K562, HepG2.*`sheet`"):
        reporter(content)
    assert len(reporter(content, sheet="hepg2").rows) == 2
    with pytest.raises(InvalidInputError, match="no sheet 'HeLa'"):
        reporter(content, sheet="HeLa")


@pytest.mark.parametrize(
    ("limit", "maximum", "content"),
    [
        ("BYTES", 1000, gzip.compress(encode_rows([*ROWS, *[ROWS[1]] * 1000]))),
        ("ROWS", 2, encode_rows()),
        ("COLUMNS", 6, encode_rows()),
        ("REPLICATES", 1, encode_rows()),
        ("CELLS", 10, encode_rows()),
        ("LINE_LENGTH", 20, encode_rows()),
        ("WORKBOOK_BYTES", 10_000, ENCODINGS["xlsx"]),
        ("WORKBOOK_CELLS", 20, ENCODINGS["xlsx"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_limit_is_enforced(reporter, monkeypatch, limit, maximum, content):
    unit = getattr(limits, limit).unit
    monkeypatch.setattr(limits, limit, limits.Limit(maximum, unit))
    with pytest.raises(InvalidInputError, match=f"{unit}; the maximum is {maximum:,}"):
        reporter(content)


def test_zip_archive_of_several_files_is_rejected(reporter):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("counts.tsv", encode_rows())
        archive.writestr("other.tsv", encode_rows())
    with pytest.raises(InvalidInputError, match="holds 2 files"):
        reporter(stream.getvalue())


@pytest.mark.parametrize("separator", ["\t", ","])
def test_ids_are_kept_as_typed(reporter, separator):
    identifiers = ["x^2", "1E5", "007", "NA", "=A1", "<b>", "#1", "nan", "a b", "5'UTR", "β", "Total"]
    rows = [[name, 1, 2, 3, 4, 5, 6, name] for name in identifiers]
    table = reporter(encode_rows([[*HEADER, "label"], *rows], separator))
    assert table.rows["variant"].to_list() == table.rows["label"].to_list() == identifiers


def test_passthrough_columns_are_cast_only_losslessly(reporter):
    extra = [
        ["pos", "maf", "code", "status"],
        [5, 0.25, "007", "old"],
        [6, 0.5, "8", "new"],
        [7, "", "9", ""],
    ]
    rows = reporter(
        encode_rows([[*row, *extra_cells] for row, extra_cells in zip(ROWS, extra, strict=True)])
    ).rows
    assert rows.row(0, named=True) == {
        "variant": "v1",
        "status": "ok",
        "pos": 5,
        "maf": 0.25,
        "code": "007",
        "input_status": "old",
    }


def test_blocks_keep_their_order_and_the_first_error_is_raised(reporter, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 20)
    rows = [[f"v{index}", index, 2, 3, 4, 5, 6] for index in range(40)]
    assert reporter(encode_rows([HEADER, *rows])).rows["variant"].to_list() == [row[0] for row in rows]
    rows[10][1], rows[13][1] = "first", "second"
    with pytest.raises(InvalidInputError, match="'first'"):
        reporter(encode_rows([HEADER, *rows]))


def test_only_a_few_blocks_are_prefetched(monkeypatch):
    line_numbers = itertools.count(1)
    monkeypatch.setattr(text, "_iter_blocks", lambda *_: ((b"a,1\n", number) for number in line_numbers))
    assert len(list(itertools.islice(text._iter_batches(None, 1, ",", None, ()), 2))) == 2
    assert next(line_numbers) == 3 + text.PREFETCH_BLOCK_COUNT
