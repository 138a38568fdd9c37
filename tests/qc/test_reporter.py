from dataclasses import replace

import numpy as np
import pytest

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.io.reporter.reader import read_reporter
from birdbin.options.columns import ReporterColumns
from birdbin.options.effects import EffectTest
from birdbin.options.sampling import SamplingOptions
from birdbin.qc.correlation import has_opposite_alleles
from birdbin.qc.overdispersion import estimate_inflation_by_depth, estimate_sample_inflation
from birdbin.qc.reporter import (
    check_replicates,
    compute_sample_correlations,
    run_replicate_null_test,
    subsample_variants,
)
from birdbin.qc.sample_faults import check_samples
from birdbin.simulation.reporter import simulate_reporter
from validation.scenarios import ReporterScenario


def simulate_assay(dna=3, rna=4, variants=600, seed=0):
    """Simulate oligos with log-normal abundances, in elements with log-normal activities."""
    rng = np.random.default_rng(seed)
    abundance = rng.lognormal(6, 0.5, (2, variants, 1))
    activity = rng.lognormal(0, 0.6, (variants, 1))

    def simulate_matrix(material, expected, replicates, shape):
        ref, alt = rng.poisson(expected * rng.gamma(shape, 1 / shape, (2, variants, replicates)))
        return AlleleCountMatrix(ref, alt, tuple(f"{material}{n + 1}" for n in range(replicates)))

    return ReporterCounts(
        simulate_matrix("dna", abundance, dna, 500), simulate_matrix("rna", abundance * activity, rna, 60)
    )


def with_sample(counts, material, index, ref, alt):
    matrix = getattr(counts, material)
    ref_counts, alt_counts = matrix.ref.copy(), matrix.alt.copy()
    ref_counts[:, index], alt_counts[:, index] = ref, alt
    return replace(counts, **{material: matrix.with_counts(ref_counts, alt_counts)})


def find_faults(counts):
    names = counts.dna.names + counts.rna.names
    return {name: fault for name, fault in zip(names, check_samples(counts).faults, strict=True) if fault}


def test_variance_inflation_is_estimated_for_each_sample():
    rng = np.random.default_rng(0)
    reads, factors = np.array([500, 2000, 1000, 4000]), np.array([2, 5, 10, 20])
    concentration = (reads - 1) / (factors - 1) - 1
    alt = rng.binomial(reads, rng.beta(0.3 * concentration, 0.7 * concentration, (20_000, 4)))
    inflation = estimate_sample_inflation(
        AlleleCountMatrix(reads - alt, alt, tuple("abcd")), np.ones(4, bool)
    )
    assert inflation == pytest.approx(factors, rel=0.08)


def test_variance_inflation_grows_with_depth_at_a_fixed_concentration():
    rng = np.random.default_rng(0)
    reads = np.tile(np.geomspace(100, 10_000, 5000).astype(int)[:, None], 3)
    alt = rng.binomial(reads, rng.beta(50, 50, reads.shape))
    curve = estimate_inflation_by_depth(AlleleCountMatrix(reads - alt, alt, tuple("abc")))
    assert curve["noise"] == pytest.approx(1 + (np.array(curve["reads"]) - 1) / 101, rel=0.15)


def test_variance_inflation_is_unknown_with_one_replicate():
    checks = check_replicates(simulate_assay(dna=1, rna=1))
    assert np.isnan(checks.samples.inflation).tolist() == [True, True]
    assert checks.samples.faults == [None, None]
    assert checks.inflation_curves == {}


@pytest.mark.parametrize(("dna", "rna"), [(1, 2), (2, 2), (3, 4), (1, 10)])
class TestFaults:
    def test_none_in_a_valid_assay(self, dna, rna):
        assert find_faults(simulate_assay(dna, rna)) == {}

    @pytest.mark.parametrize("material", ["dna", "rna"])
    def test_swapped(self, dna, rna, material):
        matrix = getattr(counts := simulate_assay(dna, rna), material)
        swapped = with_sample(counts, material, 0, matrix.alt[:, 0], matrix.ref[:, 0])
        assert find_faults(swapped) == {f"{material}1": "swapped"}

    def test_dna_labelled_rna(self, dna, rna):
        counts = simulate_assay(dna + 1, rna)
        counts = with_sample(counts, "rna", 1, counts.dna.ref[:, -1], counts.dna.alt[:, -1])
        assert find_faults(replace(counts, dna=counts.dna.select(list(range(dna))))) == {
            "rna2": "mislabelled"
        }

    def test_misaligned_rows(self, dna, rna):
        counts = simulate_assay(dna, rna)
        shifted = (np.roll(reads[:, 1], 1) for reads in (counts.rna.ref, counts.rna.alt))
        assert find_faults(with_sample(counts, "rna", 1, *shifted)) == {"rna2": "disagrees"}

    def test_low_depth_is_not_a_fault(self, dna, rna):
        counts, rng = simulate_assay(dna, rna), np.random.default_rng(1)
        thinned = (rng.binomial(reads[:, 1], 0.005) for reads in (counts.rna.ref, counts.rna.alt))
        assert find_faults(with_sample(counts, "rna", 1, *thinned)) == {}

    def test_copy_and_empty(self, dna, rna):
        counts = simulate_assay(dna, rna)
        copied = with_sample(counts, "rna", 1, counts.rna.ref[:, 0], counts.rna.alt[:, 0])
        assert find_faults(copied) == {"rna2": "copy"}
        assert find_faults(with_sample(counts, "rna", 0, 0, 0)) == {"rna1": "no_reads"}


def test_all_of_the_rna_swapped_against_dna():
    counts = simulate_assay(dna=3, rna=3)
    swapped = counts.rna.with_counts(counts.rna.alt, counts.rna.ref)
    assert find_faults(replace(counts, rna=swapped)) == dict.fromkeys(counts.rna.names, "swapped")
    assert has_opposite_alleles(counts.dna, swapped)
    assert not has_opposite_alleles(counts.dna, counts.rna)


@pytest.mark.parametrize(
    "design",
    [
        {"maf": 0.3, "theta": 5, "regulatory_fraction": 1},  # RNA mirrors DNA without any swap
        {"maf": 0.001, "concentration": 10, "rna_reads": 10**6, "variants": 60},  # a few outlier residuals
        {"regulatory_fraction": 0, "rna_replicates": 2, "dna_replicates": 2},
    ],
)
def test_no_false_positive_in_simulations(design):
    for seed in range(5):
        assert (
            find_faults(
                simulate_reporter(ReporterScenario(**design), seed, SamplingOptions(totals="ramp")).counts
            )
            == {}
        )


@pytest.mark.parametrize(
    "name", ["tewhey2016.tsv", "lentimpra_summed.tsv", "ulirsch2016_barcodes.tsv", "example-inputs.txt"]
)
def test_no_false_positive_in_real_files(shared, name):
    assert find_faults(read_reporter(shared / "data/bird" / name, ReporterColumns()).counts) == {}


def test_sample_correlations_match_numpy():
    counts = simulate_assay()
    odds = [np.log((matrix.alt + 0.5) / (matrix.ref + 0.5)) for matrix in (counts.dna, counts.rna)]
    assert compute_sample_correlations(counts)["correlation"] == pytest.approx(
        np.corrcoef(np.hstack(odds).T), abs=1e-4
    )


def test_subsample_is_invariant_to_row_order():
    counts = simulate_assay(variants=12_000)
    shuffled = counts.take(np.random.default_rng(0).permutation(len(counts)))
    assert np.array_equal(subsample_variants(counts).rna.alt, subsample_variants(shuffled).rna.alt)


def test_null_test_detects_a_method_that_ignores_overdispersion():
    fisher, bird = (
        run_replicate_null_test(simulate_assay(), EffectTest(method=method)) for method in ("fisher", "bird")
    )
    assert fisher["groups"] == [["rna1", "rna3"], ["rna2", "rna4"]]
    assert fisher["called"] > 100
    assert bird["called"] <= 2


def test_null_test_requires_two_replicates_of_dna_or_rna():
    assert (
        run_replicate_null_test(simulate_assay(dna=2, rna=1), EffectTest(method="fisher"))["material"]
        == "DNA"
    )
    assert run_replicate_null_test(simulate_assay(dna=1, rna=1), EffectTest(method="fisher")) is None
