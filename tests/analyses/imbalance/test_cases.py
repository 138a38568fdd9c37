"""Small inputs on which calls at heterozygous sites are easily wrong, from the file to the result."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import birdbin

CALLED = pl.col("call") != "none"


@pytest.fixture
def cases(shared):
    return shared / "cases"


def test_one_sided_imbalance_holds_the_fdr(cases):
    calls = birdbin.imbalance(cases / "one_sided.tsv").table.filter(CALLED)
    assert (calls["truth"] == "imbalanced").sum() >= 290
    assert (calls["truth"] == "balanced").mean() <= 0.055


def test_mostly_homozygous_sites_get_a_status_and_no_call(cases):
    table = birdbin.imbalance(cases / "mostly_homozygous.tsv").table
    assert set(table.select("truth", "status", "call").rows()) == {
        ("homozygous", "likely_homozygous", None),
        ("balanced", "ok", "none"),
    }


def test_a_pasted_replicate_is_used_once_and_named(cases):
    source = pl.read_csv(cases / "sites_replicate_pasted.csv")
    result = birdbin.imbalance(cases / "sites_replicate_pasted.csv")
    assert result.table["allele_reads"].equals(source["alt_1"])
    assert any("used once" in diagnostic["text"] for diagnostic in result.summary["findings"])


def test_an_imbalanced_domain_is_called_only_in_a_diploid_genome(cases):
    estimated = birdbin.imbalance(cases / "haplotype_domain.tsv")
    start, end, sites = estimated.tables["skewed_regions"].select("start", "end", "sites").row()
    assert (sites, estimated.summary["counts"]["called"]) == (80, 0)

    diploid = birdbin.imbalance(cases / "haplotype_domain.tsv", copy_number="diploid")
    in_domain = diploid.table.filter(CALLED)["position"].is_between(start, end)
    assert in_domain.sum() >= 68  # each site is tested alone, on about 40 reads
    assert in_domain.mean() >= 0.93
    assert diploid.tables["skewed_regions"].is_empty()


def test_filtered_records_are_not_tested(cases):
    counts = birdbin.imbalance(cases / "filtered.vcf").summary["counts"]
    assert (counts["statuses"], counts["called"]) == ({"filtered": 40, "ok": 2_000}, 0)


def test_splitting_multiallelic_records_changes_no_result(cases):
    joined, split = (
        birdbin.imbalance(cases / name).table.filter(status="ok").select("position", "call", "q_value")
        for name in ("multi.vcf", "multi_split.vcf")
    )
    assert len(joined) == 2_040
    assert_frame_equal(joined, split, abs_tol=1e-3)


def test_a_tetraploid_dosage_is_the_background(cases):
    table = birdbin.imbalance(cases / "tetraploid.vcf").table
    assert set(table["call"]) == {"none"}
    assert set((4 * table["background"]).round()) == {1, 2, 3}
