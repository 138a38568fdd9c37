import numpy as np
import polars as pl
import pytest
from scipy import stats

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.calling import call_effects
from birdbin.options.effects import EffectTest


def call_tables(method, *tables):
    a, b, k, m = np.array(tables).T[:, :, None]
    counts = ReporterCounts(AlleleCountMatrix(b, a, ("dna",)), AlleleCountMatrix(m, k, ("rna",)))
    return call_effects(counts, EffectTest(method=method))


def test_ratio_is_the_odds_ratio_and_makes_no_calls():
    columns = call_tables("ratio", (10, 40, 30, 30), (0, 40, 30, 30))
    assert columns["log2_ratio"] == pytest.approx([2, np.log2(81)])
    assert "call" not in columns


@pytest.mark.parametrize("method", ["fisher", "beta-binomial", "quasar"])
def test_calls_have_the_direction_of_the_effect(method):
    nulls = [(500, 500, 500 + shift, 500 - shift) for shift in range(-20, 20)]
    columns = call_tables(method, (500, 500, 800, 200), (500, 500, 200, 800), *nulls * 5)
    assert columns["call"].tolist() == [1, -1] + [0] * 200
    assert columns["q_value"] == pytest.approx(stats.false_discovery_control(columns["p_value"]))


@pytest.mark.parametrize("method", ["fisher", "beta-binomial", "quasar", "ratio"])
def test_a_variant_with_one_allele_is_not_tested(method):
    columns = call_tables(method, (0, 500, 0, 500), (500, 0, 500, 0))
    assert all(np.isnan(values).all() for values in columns.values())


def test_quasar_matches_the_authors_code(shared):
    wide = pl.read_csv(shared / "data/bird/tewhey2016.tsv", separator="\t")
    cells = [
        pl.sum_horizontal(f"^{material}._{allele}$").alias(material + allele)
        for material in ("dna", "rna")
        for allele in ("alt", "ref")
    ]
    columns = call_tables("quasar", *wide.select(cells).rows())
    actual = pl.DataFrame({"variant": wide["variant"], **columns}).drop_nans()
    expected = pl.read_csv(shared / "reference/quasar_tewhey2016.tsv", separator="\t")

    assert actual["variant"].to_list() == expected["variant"].to_list()
    assert (actual["p_value"] - expected["p_value"]).abs().max() < 0.001
    assert (actual["log2_ratio_se"] * np.log(2) / expected["se"]).median() == pytest.approx(1, abs=0.001)
    assert (actual["call"] != 0).sum() == 43
