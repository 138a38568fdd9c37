from pathlib import Path

import numpy as np
import polars as pl
import pytest

import birdbin
from birdbin.errors import InvalidInputError

CASES = Path(__file__).parent / "cases"
RNA = pl.col("^rna.*$")


def read_case(name):
    return pl.read_csv(CASES / f"{name}.tsv", separator="\t")


def get_called_rows(result):
    return set(np.flatnonzero(result.table["verdict"] == "effect"))


@pytest.fixture(scope="module")
def expected_calls():
    return get_called_rows(birdbin.effects(CASES / "rna_block_aligned.tsv"))


@pytest.mark.parametrize(
    ("name", "barcodes", "phrase"),
    [
        ("ref_bias", {}, "a shift of -0.42"),
        # These two leave one RNA replicate of 400 variants, too few to exclude outlier barcodes.
        ("lanes_as_replicates", {"barcodes": "none"}, "rna1, rna2, rna3 differ only by sampling"),
        ("copies_one_cell_edited", {"barcodes": "none"}, "rna2, rna3 are a copy of rna1"),
    ],
)
def test_artefact_is_reported_and_not_called(expected_calls, name, barcodes, phrase):
    result = birdbin.effects(CASES / f"{name}.tsv")
    declared_calls = get_called_rows(birdbin.effects(CASES / f"{name}.tsv", **barcodes))
    assert len(declared_calls) >= 10
    for calls in (get_called_rows(result), declared_calls):
        assert len(calls - expected_calls) <= 0.15 * len(calls)
    assert any(phrase in finding["text"] for finding in result.summary["findings"])
    assert "problem" not in result.summary["headline"]


def test_allele_without_reads_is_rejected():
    with pytest.raises(InvalidInputError, match="every count of dna1_alt, dna2_alt is 0"):
        birdbin.effects(CASES / "dna_alt_all_zero.tsv")
    with pytest.raises(InvalidInputError, match="every count of rna3_ref is 0"):
        birdbin.effects(read_case("rna_block_aligned").with_columns(rna3_ref=0))


def test_shifted_rna_rows_are_rejected():
    with pytest.raises(InvalidInputError, match=r"\(rna1, rna2, rna3, rna4\) do not match .* 1 row below"):
        birdbin.effects(CASES / "rna_block_slipped.tsv")
    with pytest.raises(InvalidInputError, match="1 row below"):
        birdbin.compare(CASES / "rna_block_aligned.tsv", CASES / "rna_block_slipped.tsv")


def test_shift_of_the_later_rows_is_located():
    aligned = read_case("rna_block_aligned")
    table = pl.concat([aligned, aligned, aligned.with_columns(RNA.shift(-2, fill_value=100))])
    with pytest.raises(InvalidInputError, match=r"variants 801 to 1,200.* 2 rows above"):
        birdbin.effects(table.with_columns(variant=pl.format("v{}", pl.int_range(pl.len()))))


def test_separately_sorted_rna_rows_are_rejected():
    with pytest.raises(InvalidInputError, match="uncorrelated"):
        birdbin.effects(read_case("rna_block_aligned").with_columns(RNA.shuffle(seed=0)))


def test_independent_depths_with_matching_ratios_are_accepted():
    factors = pl.Series(np.random.default_rng(0).integers(1, 100, 400))
    table = read_case("rna_block_aligned").with_columns(
        RNA * factors * 50 // (pl.col("rna1_ref") + pl.col("rna1_alt"))
    )
    assert birdbin.effects(table, method="ratio").summary["counts"]["tested"] == 400
