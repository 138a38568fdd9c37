from dataclasses import replace

import numpy as np
import pytest

from birdbin.models.npbin.adaptive.regions import score_regions
from validation.imbalance_genomes import Genes, build_site_counts
from validation.scenarios import ImbalanceScenario


def score_one_region(alt, spacing=5_000, haplotype=None, phase_set=None, total=100):
    sites = len(alt)
    counts = build_site_counts(np.array(alt), np.full(sites, total), position=1 + spacing * np.arange(sites))
    counts = replace(
        counts, haplotype=haplotype and np.array(haplotype), phase_set=phase_set and np.array(phase_set)
    )
    columns = score_regions(counts, np.zeros(sites, np.int64), np.full(sites, 0.5), shape=200.0)
    return {name: values[0] for name, values in columns.items()}


def test_sites_that_share_reads_count_once():
    alone, stacked, apart = (
        score_one_region([66]),
        score_one_region([66] * 5, spacing=20),
        score_one_region([66] * 5),
    )
    assert (stacked["sites_used"], apart["sites_used"]) == (1, 5)
    assert stacked["lfdr"] == alone["lfdr"] > 0.2
    assert apart["lfdr"] < 0.01


def test_unphased_sites_may_differ_in_direction_and_phased_sites_must_agree():
    counts = [68, 32, 68, 32]
    assert score_one_region(counts)["lfdr"] < 0.01
    assert score_one_region(counts, haplotype=[1, -1, 1, -1])["lfdr"] < 0.01
    assert score_one_region(counts, haplotype=[1, 1, 1, 1])["lfdr"] > 0.5
    assert score_one_region(counts, haplotype=[1, 1, 1, 1], phase_set=[0, 1, 0, 1])["lfdr"] < 0.01


def test_many_unphased_balanced_sites_do_not_add_up_to_imbalance():
    region = score_one_region(np.random.default_rng(0).binomial(20, 0.5, 200), total=20)
    assert region["lfdr"] > 0.9
    assert region["fraction_low"] < 0.5 < region["fraction_high"]


def test_one_genotype_error_does_not_make_a_call():
    assert score_one_region([0, 50, 52, 47])["lfdr"] > 0.9


def test_the_fraction_is_that_of_the_lead_sites_counted_allele():
    region = score_one_region([200, 800, 805], total=1_000)
    assert (region["lead"], region["fraction"]) == (0, pytest.approx(0.2, abs=0.01))
    assert 0.16 < region["fraction_low"] < 0.2 < region["fraction_high"] < 0.24


@pytest.mark.parametrize("phased", [False, True])
def test_simulated_genes_are_detected_with_few_false_calls(phased):
    genes = Genes(ImbalanceScenario(3_000, 0.9, 50, 0.3, 20), phased=phased)
    counts, gene, imbalanced = genes.draw(np.random.default_rng(0))
    called = score_regions(counts, gene, np.full(len(gene), 0.5), shape=100.0)["q_value"] <= 0.05
    assert called[imbalanced].mean() > 0.7
    assert np.mean(~imbalanced[called]) < 0.08
