import numpy as np
import pytest
from scipy.stats import betabinom

from birdbin.options.sampling import SamplingOptions
from birdbin.simulation.designs import AbundanceProfile, Library
from birdbin.simulation.reporter import simulate_conditions, simulate_reporter
from validation.scenarios import ReporterScenario


def test_seed_determines_counts():
    first, repeated, other = (
        simulate_reporter(ReporterScenario(variants=50), seed).counts.rna.alt for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("centring", "shapes"), [("mean", (0.2 * 20, 0.8 * 20)), ("mode", (0.2 * 18 + 1, 0.8 * 18 + 1))]
)
def test_rna_is_beta_binomial_about_the_shifted_frequency(centring, shapes):
    design = ReporterScenario(variants=10_000, regulatory_fraction=1, theta=2.25, maf=0.1, concentration=20)
    counts = simulate_reporter(design, sampling=SamplingOptions(centring=centring)).counts
    assert (counts.rna.alt.mean(), counts.rna.alt.var()) == pytest.approx(
        betabinom.stats(100, *shapes), rel=0.02
    )
    assert (counts.dna.alt.mean(), counts.dna.alt.var()) == pytest.approx((100, 90), rel=0.04)


def test_dna_has_its_own_overdispersion():
    counts = simulate_reporter(ReporterScenario(variants=10_000, dna_concentration=100)).counts
    assert counts.dna.alt.var() == pytest.approx(betabinom.var(1000, 10, 90), rel=0.05)


@pytest.mark.parametrize(
    ("totals", "expected"), [("equal", [33, 34, 33]), ("ramp", [13, 34, 53]), ("pilot", [20, 60, 20])]
)
def test_replicate_totals_sum_to_the_reads(totals, expected):
    library = Library(np.full(1, 0.1), rna=AbundanceProfile(replicate_shares=np.array([1, 3])))
    design = ReporterScenario(variants=2, rna_reads=100, rna_replicates=3, library=library)
    assert (
        simulate_reporter(design, sampling=SamplingOptions(totals=totals)).counts.rna.total.tolist()
        == [expected] * 2
    )


def test_effects_are_log_uniform_in_both_directions():
    design = ReporterScenario(variants=20_000, theta=2, theta_max=8, both_directions=True)
    simulated = simulate_reporter(design)
    effects = np.log2(simulated.theta[simulated.regulatory])
    assert len(effects) == 2000
    assert np.quantile(np.abs(effects), [0, 0.5, 1]) == pytest.approx([1, 2, 3], abs=0.06)
    assert np.mean(effects > 0) == pytest.approx(0.5, abs=0.04)


def test_frequencies_may_be_drawn_about_the_design():
    maf = simulate_reporter(ReporterScenario(maf=0.1), sampling=SamplingOptions(maf_concentration=71)).maf
    assert (maf.mean(), maf.var()) == pytest.approx((0.1, 0.09 / 72), rel=0.06)


def test_barcodes_sum_to_their_alleles():
    counts = simulate_reporter(ReporterScenario(variants=30, maf=1e-4, barcodes=4, barcode_sd=1)).counts
    for reads, by_barcode in ((counts.dna, counts.barcodes.dna), (counts.rna, counts.barcodes.rna)):
        for allele, oligos in (
            (reads.ref, counts.barcodes.ref_oligo),
            (reads.alt, counts.barcodes.alt_oligo),
        ):
            assert np.array_equal(
                [by_barcode[counts.barcodes.oligo == oligo].sum(0) for oligo in oligos], allele
            )


def test_barcode_effects_repeat_in_every_replicate_and_condition():
    design = ReporterScenario(
        variants=3000,
        regulatory_fraction=0,
        maf=0.5,
        rna_reads=1e6,
        concentration=1e6,
        barcodes=10,
        barcode_sd=0.5,
    )
    control, treated = simulate_conditions(design)
    control_ratio, treated_ratio = (
        np.log2(rna.alt.sum(1) / rna.ref.sum(1)) for rna in (control.rna, treated.counts.rna)
    )
    assert control_ratio.std() == pytest.approx(0.5 * np.sqrt(2 / 10), rel=0.07)
    assert (treated_ratio - control_ratio).std() < 0.01


@pytest.mark.parametrize("shared", [True, False])
def test_conditions_have_equal_dna_only_if_shared(shared):
    control, treated = simulate_conditions(ReporterScenario(variants=20), shared_dna=shared)
    assert np.array_equal(control.dna.alt, treated.counts.dna.alt) == shared
