import numpy as np
import pytest

import birdbin

TRUTH = {
    "preset": "tewhey2016",
    "variants": 2000,
    "concentration": 400,
    "dna_replicates": 3,
    "rna_replicates": 4,
}


@pytest.fixture(scope="module")
def shallow_pilot():
    return birdbin.simulate(**TRUTH, dna_reads=2000, rna_reads=2000).table


def test_a_shallow_pilot_predicts_a_deep_experiment(shallow_pilot):
    deep = {"theta": 1.3, "dna_reads": 50_000, "rna_reads": 50_000}
    answer = birdbin.power(pilot=shallow_pilot, **deep)
    assert answer.concentration == pytest.approx(400, rel=0.15)
    assert (answer.dna_replicates, answer.rna_replicates, answer.maf) == (3, 4, None)
    assert answer.power == pytest.approx(birdbin.power(**TRUTH, **deep).power, abs=0.05)


def test_a_pilot_too_shallow_to_show_overdispersion_is_noted(shallow_pilot):
    shallower_pilot = birdbin.simulate(**TRUTH | {"variants": 500}, rna_reads=100).table
    noted = [
        any("too shallow" in note for note in birdbin.power(pilot=pilot, rna_reads=1e5).notes)
        for pilot in (shallower_pilot, shallow_pilot)
    ]
    assert noted == [True, False]


def test_a_file_its_result_and_its_fit_give_the_same_answer(shallow_pilot, tmp_path):
    shallow_pilot.write_csv(path := tmp_path / "pilot.csv")
    answer = birdbin.power(pilot=path)
    assert birdbin.power(pilot=birdbin.effects(path)) == answer
    assert birdbin.power(pilot_fit=(text := answer.pilot_fit.model_dump_json())) == answer
    assert len(text) < 2500


def test_a_simulation_matches_depth_distribution_of_its_pilot(shallow_pilot):
    def compute_log_depths(table):
        return np.log(table.select("^rna.*$").to_numpy().sum(1) + 1)

    real, simulated = (
        compute_log_depths(shallow_pilot),
        compute_log_depths(birdbin.simulate(pilot=shallow_pilot, variants=2000).table),
    )
    assert (simulated.mean(), simulated.std()) == pytest.approx((real.mean(), real.std()), abs=0.08)


def test_a_pilot_with_barcodes_recovers_barcode_sd():
    pilot = birdbin.simulate(
        variants=400,
        maf=0.5,
        rna_reads=20_000,
        dna_reads=20_000,
        concentration=5000,
        rna_replicates=3,
        dna_replicates=3,
        barcodes=12,
        barcode_sd=0.4,
    )
    answer = birdbin.power(pilot=pilot.table)
    assert (answer.barcodes, answer.barcode_sd) == (12, pytest.approx(0.4, rel=0.15))


def test_a_pilot_of_sites_recovers_design_parameters():
    truth = {"study": "imbalance", "null_shape": 40, "null_fraction": 0.85, "strength": 0.35, "depth": 80}
    answer = birdbin.power(study="imbalance", pilot=birdbin.simulate(**truth).table)
    for name in truth.keys() - {"study"}:
        assert getattr(answer, name) == pytest.approx(truth[name], rel=0.15)
    assert answer.power == pytest.approx(birdbin.power(**truth).power, abs=0.05)


def test_columns_of_a_pilot_can_be_named(shallow_pilot):
    renamed = shallow_pilot.rename(lambda name: name.replace("dna", "before").replace("rna", "after"))
    assert (
        birdbin.power(pilot=renamed, dna="before*", rna="after*").power
        == birdbin.power(pilot=shallow_pilot).power
    )


def test_invalid_pilots_are_rejected(shallow_pilot):
    with pytest.raises(birdbin.InvalidInputError, match="20 or more variants"):
        birdbin.power(pilot=shallow_pilot.head(5))
    with pytest.raises(birdbin.InvalidInputError, match="default method"):
        birdbin.power(pilot=birdbin.effects(shallow_pilot.head(50), method="fisher"))
    with pytest.raises(birdbin.InvalidInputError, match="a pilot or a preset"):
        birdbin.power(pilot=shallow_pilot, preset="lentimpra")


@pytest.mark.parametrize(
    ("preset", "counts", "variant_map"),
    [
        ("tewhey2016", "tewhey2016.tsv", None),
        ("lentimpra", "lentimpra_barcodes.tsv.gz", "lentimpra_variant_map.tsv"),
    ],
)
def test_presets_match_pilots_fitted_to_their_studies(shared, preset, counts, variant_map):
    data_directory = shared / "data" / "bird"
    pilot = birdbin.power(
        pilot=data_directory / counts, variant_map=variant_map and data_directory / variant_map
    ).pilot_fit
    for theta in (1.15, 1.3, 1.6):
        assert birdbin.power(preset=preset, theta=theta).power == pytest.approx(
            birdbin.power(pilot_fit=pilot, theta=theta).power, abs=0.06
        )
