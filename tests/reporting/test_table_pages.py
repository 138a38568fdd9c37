import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdbin.errors import InvalidInputError
from birdbin.reporting.columns import format_cell, select_display_columns
from birdbin.reporting.table_pages import RowQuery, select_page
from birdbin.results.columns import Column

TABLE = pl.DataFrame(
    {
        "variant": ["rs1", "RS.2", "rs3", "rs4"],
        "status": ["ok", "ok", "no_dna_reads", "ok"],
        "call": ["none", "up", None, "down"],
        "p_value": [0.5, 1e-9, None, 0.001],
        "prob_up": [0.5, 1.0, None, 0.0],
        "gene": ["A", "B", "Café", None],
    }
)


def list_variants(**query):
    return select_page(TABLE, RowQuery(**query), {}).rows["variant"].to_list()


def test_default_order_is_by_significance_with_nulls_last():
    assert list_variants() == ["RS.2", "rs4", "rs1", "rs3"]
    assert list_variants(sort="p_value", descending=True) == ["rs1", "rs4", "RS.2", "rs3"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"show": "called"}, ["RS.2", "rs4"]),
        ({"show": "none"}, ["rs1"]),
        ({"show": "untested"}, ["rs3"]),
        ({"search": " rs. "}, ["RS.2"]),
        ({"search": "CAFÉ"}, ["rs3"]),
        ({"search": "(", "show": "up"}, []),
    ],
)
def test_filters_and_search(query, expected):
    assert list_variants(**query) == expected


@given(st.lists(st.sampled_from([None, 0.0, 1.0, 2.0]), min_size=1, max_size=30), st.booleans())
def test_pages_hold_each_row_once_in_a_stable_order(values, descending):
    table = pl.DataFrame({"x": pl.Series(values, dtype=pl.Float64)})
    queries = (
        RowQuery(sort="x", descending=descending, offset=offset, limit=4)
        for offset in range(0, len(values), 4)
    )
    row_indices = [row for query in queries for row in select_page(table, query, {}).row_indices]
    sign = -1 if descending else 1
    assert row_indices == sorted(
        range(len(values)), key=lambda row: (values[row] is None, sign * (values[row] or 0))
    )


def test_a_deep_page_continues_the_same_order():
    table = pl.DataFrame({"x": [row % 3 for row in range(12_000)]})
    before, after = (
        select_page(table, RowQuery(sort="x", offset=offset), {}).row_indices for offset in (9_980, 9_990)
    )
    assert before[10:] == after[:10]


@pytest.mark.parametrize("name", ["index", "^.*$", "*", "key"])
def test_passthrough_column_may_have_any_name(name):
    page = select_page(
        pl.DataFrame({"variant": ["a", "b"], name: ["z", "y"]}), RowQuery(sort=name, search="y"), {}
    )
    assert list(page.format_rows(page.list_headers({}))) == [(1, ("b", "y"))]


SITES = pl.DataFrame(
    {
        "chromosome": ["chrM", "chr10", "chr2", "chrX", "chr1_random", "chr2", "chr1", None],
        "position": [5, 1500, 1_200_000, 7, 1, 900, 1500, 3],
        "score": ["10", "9", "NA", "1e-3", "-2.50", None, "100", "007"],
    }
)


def list_row_indices(table, roles=frozendict(), **query):
    return select_page(table, RowQuery(**query), roles).row_indices


def test_chromosomes_sort_in_genome_order_and_then_by_position():
    assert list_row_indices(SITES, sort="chromosome") == [6, 5, 2, 1, 3, 0, 4, 7]
    assert list_row_indices(SITES, sort="chromosome", descending=True) == [4, 0, 3, 1, 2, 5, 6, 7]
    renamed = SITES.rename({"chromosome": "contig", "position": "bp"})
    roles = {"contig": "chromosome", "bp": "position"}
    assert list_row_indices(renamed, roles, sort="contig") == [6, 5, 2, 1, 3, 0, 4, 7]
    assert list_row_indices(renamed, roles, search="2:900") == [5]


def test_numbers_stored_as_text_sort_by_value():
    assert list_row_indices(SITES, sort="score") == [4, 3, 7, 1, 0, 6, 2, 5]


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("chr1:1500", [6]),
        ("1 1,500", [6]),
        ("1500", [1, 6]),
        ("CHR2:900-1,200,000", [2, 5]),
        ("chr2:901..1199999", []),
        ("chr2:1.3Mb - 1 Mb", [2]),
        ("chr1", [6]),
        ("X:1-1k", [3]),
        ("random", [4]),
    ],
)
def test_search_by_position_or_range(search, expected):
    assert list_row_indices(SITES, search=search) == expected


def test_search_finds_overlapping_regions():
    regions = pl.DataFrame({"chromosome": "1", "start": [1, 100, 300], "end": [99, 299, 400]})
    assert list_row_indices(regions, search="chr1:150-300") == [1, 2]


@given(st.text("chr1 ,.:-kMb²", max_size=12))
def test_any_search_gives_a_page(search):
    assert set(list_row_indices(SITES, search=search)) <= set(range(len(SITES)))


def test_columns_are_explained_by_the_analysis_or_as_input():
    table = pl.DataFrame({"p_value": [0.1], "input_p_value": [0.2], "source": ["a"], "q_value": [0.1]})
    page = select_page(table, RowQuery(), {"p_value": "carried", "source": "carried"})
    headers = {header.name: header for header in page.list_headers({"q_value": Column("Q", "Mine.")})}
    assert headers["p_value"].heading == "p-value"
    assert headers["input_p_value"].description == headers["source"].description == "From your input."
    assert headers["q_value"][1:3] == ("Q", "Mine.")


def test_unknown_sort_column_is_rejected():
    with pytest.raises(InvalidInputError, match="no column 'nope'"):
        list_variants(sort="nope")


def test_uninformative_columns_are_hidden():
    assert select_display_columns(TABLE, {}) == ["variant", "status", "call", "p_value", "gene"]
    assert "status" not in select_display_columns(TABLE.head(2), {})
    sites = pl.DataFrame({"contig": "1", "id": "rs1", "call": "up", "chromosome": "1"})
    assert select_display_columns(sites, {"contig": "chromosome", "id": "variant"}) == [
        "id",
        "chromosome",
        "call",
    ]


def test_cell_formats():
    values = [None, 12345, -0.25, 1.234e-7, 0.0, True, "007"]
    assert list(map(format_cell, values)) == ["", "12,345", "−0.250", "1.2e−7", "0.000", "yes", "007"]
