import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import spearmanr

import birdbin
from birdbin.analyses.imbalance.options import ImbalanceOptions
from birdbin.analyses.imbalance.pipeline import plan_imbalance
from birdbin.errors import InvalidInputError
from birdbin.execution import track_progress
from validation.imbalance_genomes import Genome
from validation.scenarios import ImbalanceScenario

METHODS = ["npbin", "npbin-published", "binomial", "ebe"]
DESIGN = ImbalanceScenario(1_500, 0.8, 50, 0.3, 40)


def build_frame(ref, alt, **columns):
    return pl.DataFrame({**columns, "ref_count": ref, "alt_count": alt})


@pytest.fixture(scope="module")
def sites():
    counts, _ = Genome(DESIGN, copy_ratios=(1,)).draw(np.random.default_rng(0))
    chromosomes = [f"chr{code + 1}" for code in counts.chromosome]
    return build_frame(counts.reads.ref[:, 0], counts.reads.alt[:, 0], chrom=chromosomes, pos=counts.position)


def resample_replicate(sites, seed):
    """Draw another replicate of the same sites."""
    total = (sites["ref_count"] + sites["alt_count"]).to_numpy()
    alt = np.random.default_rng(seed).binomial(total, sites["alt_count"].to_numpy() / total)
    return sites.with_columns(ref_count=total - alt, alt_count=alt)


def join_replicates(*replicates):
    return (
        replicates[0]
        .select("chrom", "pos")
        .with_columns(
            each[f"{allele}_count"].alias(f"rep{number}_{allele}")
            for number, each in enumerate(replicates, 1)
            for allele in ("ref", "alt")
        )
    )


def get_messages(result, topic):
    return " ".join(
        diagnostic["text"] for diagnostic in result.summary["findings"] if diagnostic["topic"] == topic
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_row_is_returned_in_order_with_a_status(sites, method):
    source = pl.concat([build_frame([1, 0], [2, 0], chrom=["chr1"] * 2, pos=[1, 2]), sites, sites.head(1)])
    result = birdbin.imbalance(source, method=method)
    table = result.table
    assert table["position"].equals(source["pos"])
    assert table["status"].to_list() == ["too_few_reads"] * 2 + ["ok"] * len(sites) + ["duplicate"]
    assert (
        table.filter(pl.col("status") != "ok").select("call", "fraction", "q_value").null_count().row(0)
        == (3,) * 3
    )
    assert table["lfdr" if method == "binomial" else "p_value"].is_null().all()

    called = table.filter(pl.col("q_value") <= 0.05)
    assert (called["call"] == "up").equals(
        called["allele_reads"] / called["total_reads"] > called["background"]
    )
    assert len(called) == result.summary["counts"]["called"] > 50
    assert result.summary["headline"].startswith(f"{len(called)} of 1,500 tested sites")


def test_the_summary_describes_the_fit(sites):
    sample = birdbin.imbalance(sites).summary["samples"][0]
    assert sample["pi0"] == pytest.approx(0.8, abs=0.05)
    assert sum(sample["histogram"]["observed"]) == 1_500 == round(sum(sample["histogram"]["fitted"]), -1)
    assert sum(sample["histogram"]["null"]) == pytest.approx(1_500 * sample["pi0"], abs=2)
    assert sample["misfit"] < 0.06


def test_poor_fit_is_reported():
    result = birdbin.imbalance(build_frame([50] * 500, [50] * 500))
    assert "calls are unreliable" in get_messages(result, "poor fit")


def test_tasks_are_picklable_and_report_their_stages(sites):
    stages = []
    with track_progress(lambda stage, fraction: stages.append(stage)):
        plan = pickle.loads(pickle.dumps(plan_imbalance([sites], ImbalanceOptions())))
        result = plan.finish([pickle.loads(pickle.dumps(task())) for task in plan.tasks])
    assert_frame_equal(result.table, birdbin.imbalance(sites).table)
    assert {"Reading", "Estimating the null", "Estimating the background", "Testing sites"} <= set(stages)


def test_shuffled_rows_give_the_same_result():
    counts, _ = Genome(replace(DESIGN, sites=3_000), copy_ratios=(1, 2), segments=6).draw(
        np.random.default_rng(0)
    )
    source = build_frame(
        counts.reads.ref[:, 0], counts.reads.alt[:, 0], chrom=counts.chromosome + 1, pos=counts.position
    )
    source = source.with_columns(gene=pl.format("g{}_{}", "chrom", pl.col("pos") // 10**6))
    first, second = (
        birdbin.imbalance(source),
        birdbin.imbalance(source.sample(fraction=1, shuffle=True, seed=1)),
    )
    assert_frame_equal(first.table, second.table, check_row_order=False)
    assert first.summary["samples"] == second.summary["samples"]
    for name in ("skewed_regions", "regions"):
        assert len(first.tables[name]) > 0
        assert_frame_equal(
            first.tables[name].drop("chromosome"),
            second.tables[name].drop("chromosome"),
            check_row_order=False,
        )


def test_a_skewed_chromosome_is_reported_and_not_called(sites):
    rng = np.random.default_rng(0)
    alt = rng.binomial(80, rng.choice([0.25, 0.75], 200))
    skewed = build_frame(80 - alt, alt, chrom=["chrX"] * 200, pos=np.arange(1, 201) * 500_000)
    result = birdbin.imbalance(pl.concat([sites, skewed]))
    assert result.tables["skewed_regions"].row(-1) == ("chrX", 500_000, 10**8, 200, 3, 0.75, "learned")
    assert result.summary["skewed_regions"]["sites"] < 215
    assert set(result.table.filter(chromosome="chrX")["call"]) == {"none"}
    assert "chrX" in get_messages(result, "skewed regions")


def test_0_of_10_reads_is_tested_by_the_same_rule_and_flagged(sites):
    extra = build_frame(
        [10, 0, 9, 5], [0, 10, 1, 0], chrom=["chrZ"] * 4, pos=[1, 10**6, 2 * 10**6, 3 * 10**6]
    )
    result = birdbin.imbalance(pl.concat([extra, sites]))
    assert result.table["status"].head(4).to_list() == ["ok"] * 4
    assert result.table["possible_genotype_error"].head(4).to_list() == [True, True, False, False]
    assert "possible_genotype_error" in get_messages(result, "genotypes")


@pytest.mark.parametrize("method", METHODS)
def test_a_sample_that_lacks_one_allele_everywhere_is_named_and_the_rest_is_analysed(sites, method):
    broken = sites.with_columns(sample=pl.lit("broken"), alt_count=pl.lit(0, pl.Int64))
    result = birdbin.imbalance(pl.concat([broken, sites.with_columns(sample=pl.lit("fine"))]), method=method)
    assert "Every site of broken lacks one allele" in get_messages(result, "one allele")
    assert result.table.filter(sample="broken")["call"].is_null().all()
    assert result.table.filter(sample="fine")["q_value"].equals(
        birdbin.imbalance(sites, method=method).table["q_value"]
    )
    assert "lacks one allele" in birdbin.imbalance(broken, method=method).summary["headline"]


def test_14030_reads_against_14031_are_balanced():
    source = build_frame([14_030], [14_031])
    assert birdbin.imbalance(source, method="binomial").table.select("p_value", "q_value").row(0) == (1, 1)
    row = birdbin.imbalance(source).table.row(0, named=True)
    assert (row["call"], row["fraction"]) == ("none", pytest.approx(0.5, abs=1e-4))
    assert 0.99 < row["lfdr"] <= 1


READ_COUNTS = st.one_of(st.integers(0, 12), st.sampled_from([100, 10**4, 10**9]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=30)
@given(
    st.lists(st.tuples(READ_COUNTS, READ_COUNTS), min_size=1, max_size=6),
    st.sampled_from([1, 40]),
    st.sampled_from(METHODS),
)
def test_any_counts_give_valid_estimates(pairs, repeats, method):
    ref, alt = np.array(pairs * repeats).T
    source = build_frame(
        ref,
        alt,
        chrom=["1"] * len(ref),
        pos=np.arange(1, len(ref) + 1) * 10**5,
        gene=np.arange(len(ref)) // 2,
    )
    result = birdbin.imbalance(source, method=method, min_reads=1)
    json.dumps(result.summary, allow_nan=False)
    for table in (result.table, result.tables["regions"]):
        values = (
            table.filter(status="ok")
            .select("fraction_low", "fraction_high", "fraction", "background", "q_value")
            .to_numpy()
        )
        assert np.all((values >= 0) & (values <= 1))
        assert np.all(values[:, 0] <= values[:, 1])


class TestReplicatesAndSamples:
    def test_replicates_are_pooled_and_also_tested_alone(self, sites):
        other = resample_replicate(sites, 1)
        result = birdbin.imbalance(join_replicates(sites, other))
        assert result.table["allele_reads"].equals(sites["alt_count"] + other["alt_count"])
        first, second = result.tables["replicates"].partition_by("replicate")
        alone = birdbin.imbalance(other).table["q_value"].to_numpy()
        assert second["q_value"].to_numpy() == pytest.approx(alone, abs=5e-3)  # `first` confirms genotypes

        signed = [
            (1 - each["q_value"].log())
            * (each["allele_reads"] / each["total_reads"] - each["background"]).sign()
            for each in (first, second)
        ]
        assert result.summary["consistency"][0]["rank_correlation"] == pytest.approx(
            spearmanr(*signed)[0], abs=1e-3
        )

    def test_combining_files_is_the_same_as_replicate_columns(self, sites):
        other = resample_replicate(sites, 1)
        combined = birdbin.imbalance([sites, other.reverse()], combine=True)
        assert_frame_equal(combined.table, birdbin.imbalance(join_replicates(sites, other)).table)

    def test_a_combined_site_needs_only_one_file(self, sites):
        table = birdbin.imbalance([sites.head(1_000), sites.tail(1_000)], combine=True).table
        assert table["position"].equals(sites["pos"])
        assert (table["allele_reads"] / sites["alt_count"]).gather([0, 700, 1_400]).to_list() == [1, 2, 1]

    def test_sites_without_names_or_positions_cannot_be_combined(self, sites):
        with pytest.raises(InvalidInputError, match="position or an ID"):
            birdbin.imbalance([sites.drop("chrom", "pos")] * 2, combine=True)

    def test_interleaved_samples_each_get_their_own_null(self, sites):
        biased = sites.with_columns(sample=pl.lit("b"), ref_count=pl.col("ref_count") * 3 // 2)
        source = pl.concat([sites.with_columns(sample=pl.lit("a")), biased]).sort("chrom", "pos", "sample")
        result = birdbin.imbalance(source)
        assert result.table["sample"].equals(source["sample"])
        assert result.table["allele_reads"].equals(source["alt_count"])
        assert [sample["reference_bias"] for sample in result.summary["samples"]] == pytest.approx(
            [0, 0.1], abs=0.01
        )
        assert result.summary["consistency"][0]["rank_correlation"] > 0.95

    def test_files_with_different_columns_and_one_name_get_distinct_sample_names(self, sites):
        table = birdbin.imbalance([sites, sites.select("ref_count", "alt_count", note=pl.lit("x"))]).table
        assert table["sample"].n_unique() == 2
        assert table["note"].null_count() == table["position"].null_count() == 1_500

    def test_a_swapped_replicate_and_an_empty_one_are_named(self, sites):
        swapped = resample_replicate(sites, 2).rename({"ref_count": "alt_count", "alt_count": "ref_count"})
        result = birdbin.imbalance(
            join_replicates(
                sites, swapped, resample_replicate(sites, 1), sites.with_columns(ref_count=0, alt_count=0)
            )
        )
        assert "swapped in rep2," in get_messages(result, "swapped alleles")
        assert "rep4 has no reads" in get_messages(result, "replicates")

    def test_diagnostic_shared_by_many_samples_is_reported_once(self, sites):
        result = birdbin.imbalance(sites.head(50).with_columns(sample=pl.format("s{}", pl.int_range(50) % 5)))
        assert get_messages(result, "too few sites").count("too few sites") == 1
        assert "Likewise for s1, s2, s3, s4" in get_messages(result, "too few sites")


class TestRegions:
    SITES = build_frame(
        [98, 2, 97, 50, 1], [2, 98, 3, 50, 1], chrom=["chr1"] * 5, pos=[100, 5_000, 9_000, 20_000, 30_000]
    )

    def run_with_bed(self, tmp_path, bed, sites=SITES):
        (tmp_path / "regions.bed").write_text(bed.replace(" ", "\t"))
        # A region with two imbalanced sites and a balanced one is near 5%.
        return birdbin.imbalance(sites, regions=tmp_path / "regions.bed", fdr=0.1)

    def test_bed_intervals_are_half_open_may_overlap_and_join_by_name(self, tmp_path):
        bed = "1 99 5000 a\n1 8000 9000 a\n1 100 20000 b\n1 19999 20000 c\n1 29000 31000 d\n2 0 99999 e\n"
        table = self.run_with_bed(tmp_path, bed).tables["regions"]
        assert table.select("region", "start", "end", "sites", "status", "call").rows() == [
            ("a", 100, 9_000, 3, "ok", "down"),
            ("b", 101, 20_000, 3, "ok", "up"),
            ("c", 20_000, 20_000, 1, "ok", "none"),
            ("d", 29_001, 31_000, 1, "no_tested_sites", None),
            ("e", 1, 99_999, 0, "no_sites", None),
        ]

    def test_regions_without_sites_are_a_problem(self, tmp_path):
        assert "same chromosome names" in get_messages(
            self.run_with_bed(tmp_path, "NC_1 0 99999 a\n"), "empty regions"
        )

    def test_a_bed_file_needs_positions(self, tmp_path):
        with pytest.raises(InvalidInputError, match="chromosomes and positions"):
            self.run_with_bed(tmp_path, "1 0 10 a\n", self.SITES.drop("chrom", "pos"))

    def test_a_region_column_without_positions_uses_one_site_and_reports_it(self):
        result = birdbin.imbalance(
            self.SITES.drop("chrom", "pos").with_columns(gene=pl.Series(["a", "a", "a", "b", None]))
        )
        assert result.tables["regions"].select("region", "sites", "sites_used").rows() == [
            ("a", 3, 1),
            ("b", 1, 1),
        ]
        assert "deepest site" in get_messages(result, "regions")
