import inspect

import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_limits

import birdbin


@pytest.fixture(scope="module")
def counts():
    return birdbin.simulate(variants=2500, rna_replicates=3).table


def test_path_polars_frame_and_pandas_frame_give_equal_tables(counts, tmp_path):
    import pandas as pd

    counts = counts.head(80).select("variant", "^[dr]na.*$")
    counts.write_csv(tmp_path / "counts.csv")
    expected = birdbin.effects(counts).table
    for source in (
        tmp_path / "counts.csv",
        str(tmp_path / "counts.csv"),
        pd.DataFrame(counts.to_dict(as_series=False)),
    ):
        assert_frame_equal(birdbin.effects(source).table, expected, check_exact=True)


@pytest.mark.parametrize("method", ["bird", "bird-published"])
def test_result_is_independent_of_thread_count(counts, method, monkeypatch):
    tables = []
    for thread_count in ("1", "3"):
        monkeypatch.setenv("BIRDBIN_THREADS", thread_count)
        tables.append(birdbin.effects(counts, method=method).table)
    assert_frame_equal(*tables, check_exact=True)


def test_compare_takes_its_tables_by_position_or_by_name(counts):
    control, treated = counts.head(60), birdbin.simulate(variants=60, rna_replicates=3, seed=1).table
    assert_frame_equal(
        birdbin.compare(control=control, treated=treated).table, birdbin.compare(control, treated).table
    )


def test_unknown_option_raises_with_its_name(counts):
    with pytest.raises(birdbin.InvalidInputError, match="fdrr"):
        birdbin.effects(counts, fdrr=0.1)


def test_help_shows_the_options():
    assert inspect.signature(birdbin.effects).parameters["fdr"].default == 0.05
    assert "min_reads" in birdbin.imbalance.__doc__


def test_result_is_independent_of_blas_threads():
    sites, tables = birdbin.simulate(study="imbalance", variants=1000).table, []
    for threads in (1, 2):
        with threadpool_limits(threads):
            tables.append(birdbin.imbalance(sites).table)
    assert_frame_equal(*tables, check_exact=True)
