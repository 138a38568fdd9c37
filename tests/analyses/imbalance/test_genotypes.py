from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import birdbin
from birdbin.analyses.imbalance.genotypes import update_genotypes_across_samples
from birdbin.analyses.imbalance.study import build_study
from birdbin.analyses.imbalance.testing import STATUSES, analyse_sample
from birdbin.io.sites.reader import read_sites
from birdbin.options.columns import SiteColumns
from birdbin.options.imbalance import ImbalanceTest
from validation.imbalance_genomes import build_site_counts

SITE_COUNT, TOTAL = 2_000, 40
HOMOZYGOUS, MONOALLELIC = slice(0, 160), slice(160, 200)


@pytest.fixture(scope="module")
def alt():
    """Balanced sites, after homozygous and truly monoallelic ones that look alike."""
    rng = np.random.default_rng(0)
    counts = rng.binomial(TOTAL, rng.beta(60, 60, SITE_COUNT))
    counts[: MONOALLELIC.stop] = 0
    return counts


def analyse_sites(alt, **fields):
    counts = build_site_counts(alt, np.full(SITE_COUNT, TOTAL), **fields)
    return analyse_sample(counts, np.ones(SITE_COUNT, bool), ImbalanceTest()).columns


def draw_other_sample(alt):
    """Another sample of the individual, in which the monoallelic sites are balanced."""
    other = np.random.default_rng(1).binomial(TOTAL, alt / TOTAL)
    other[MONOALLELIC] = TOTAL // 2
    return other


def test_sites_that_lack_an_allele_are_not_called_without_genotype_evidence(alt):
    columns = analyse_sites(alt)
    assert set(columns["status"][: MONOALLELIC.stop]) == {STATUSES.index("likely_homozygous")}
    assert not np.nansum(np.abs(columns["call"]))


@pytest.mark.parametrize("doubtful", [0.5, np.nan])
def test_a_monoallelic_site_with_a_confident_genotype_is_called(alt, doubtful):
    probability = np.full(SITE_COUNT, 0.9999)
    probability[HOMOZYGOUS] = doubtful
    columns = analyse_sites(alt, heterozygous_probability=probability)
    assert set(columns["status"][HOMOZYGOUS]) == {STATUSES.index("likely_homozygous")}
    assert set(columns["call"][MONOALLELIC]) == {-1}


def test_a_probability_rounded_to_1_does_not_confirm_a_few_monoallelic_sites():
    rng = np.random.default_rng(0)
    alt, probability = rng.binomial(TOTAL, 0.5, SITE_COUNT), np.ones(SITE_COUNT)
    alt[:4] = 0
    assert set(analyse_sites(alt, heterozygous_probability=probability)["call"][:4]) == {-1}
    probability[-20:] = np.arange(80, 100) / 100
    assert not np.nansum(np.abs(analyse_sites(alt, heterozygous_probability=probability)["call"]))


def test_genomic_dna_confirms_a_genotype(alt):
    columns = analyse_sites(
        alt, expected=draw_other_sample(alt) / TOTAL, genomic_reads=np.full(SITE_COUNT, 40.0)
    )
    assert not np.nansum(np.abs(columns["call"][HOMOZYGOUS]))
    assert set(columns["call"][MONOALLELIC]) == {-1}


def test_another_replicate_confirms_a_genotype(alt):
    other = draw_other_sample(alt)
    frame = pl.DataFrame(
        {"rep1_ref": TOTAL - alt, "rep1_alt": alt, "rep2_ref": TOTAL - other, "rep2_alt": other}
    )
    table = birdbin.imbalance(frame).tables["replicates"].filter(replicate="rep1")
    assert set(table["status"][HOMOZYGOUS]) == {"likely_homozygous"}
    assert set(table["call"][MONOALLELIC]) == {"down"}


@pytest.mark.parametrize(("individuals", "is_confirmed"), [("aa", True), ("ab", False)])
def test_only_a_sample_of_the_same_individual_confirms_a_genotype(alt, individuals, is_confirmed):
    frames = (
        pl.DataFrame({"pos": np.arange(1, SITE_COUNT + 1), "ref_count": TOTAL - each, "alt_count": each})
        for each in (alt, draw_other_sample(alt))
    )
    study = build_study(
        [read_sites(frame.with_columns(chrom=pl.lit("1")), SiteColumns()) for frame in frames]
    )
    samples = [
        replace(each, sample=replace(each.sample, individual=individual))
        for each, individual in zip(study.samples, individuals, strict=True)
    ]
    first = update_genotypes_across_samples(replace(study, samples=samples)).samples[0]
    calls = analyse_sample(first.counts, first.is_valid, ImbalanceTest()).columns["call"]
    assert np.isnan(calls[HOMOZYGOUS]).all()
    assert (calls[MONOALLELIC] == -1).all() == is_confirmed
