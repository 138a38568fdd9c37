import json

import polars as pl
import pytest

import birdbin

STRONG = {"variants": 300, "theta": 3, "maf": 0.5}


def test_seed_determines_table():
    first, repeated, other = (birdbin.simulate(variants=20, seed=seed) for seed in (1, 1, 2))
    assert first.table.equals(repeated.table)
    assert not first.table.equals(other.table)
    assert json.loads(json.dumps(first.summary, allow_nan=False))["seed"] == 1


@pytest.mark.parametrize(
    ("options", "analysis"),
    [
        ({}, "effects"),
        ({"dna_replicates": 2, "barcodes": 8, "barcode_sd": 0.2}, "effects"),
        ({"study": "compare"}, "compare"),
        ({"study": "compare", "shared_dna": False}, "compare"),
        ({"study": "compare", "barcodes": 8}, "compare"),
    ],
    ids=str,
)
def test_the_analyses_read_a_saved_simulation_and_recover_its_truth(options, analysis, tmp_path):
    birdbin.simulate(**STRONG, **options).table.write_csv(path := tmp_path / "counts.tsv", separator="\t")
    table = getattr(birdbin, analysis)(path).table
    assert len(table) == 300
    assert table.filter(pl.col("true_theta").cast(float) > 1)["call"].to_list() == ["up"] * 30


def test_imbalance_reads_simulated_sites():
    table = birdbin.imbalance(
        birdbin.simulate(study="imbalance", variants=2000, depth=200, strength=0.4).table
    ).table
    assert (table.filter(true_state=1)["call"] == "up").mean() > 0.9
    assert table.filter(true_state=0)["total_reads"].mean() == pytest.approx(200, rel=0.03)


def test_a_table_over_the_size_limit_is_rejected_before_simulation():
    with pytest.raises(birdbin.InvalidInputError, match="at most 50,000,000 counts"):
        birdbin.simulate(variants=10**7)
    with pytest.raises(birdbin.InvalidInputError, match="at most 50,000,000 counts"):
        birdbin.simulate(variants=10**6, preset="lentimpra")
