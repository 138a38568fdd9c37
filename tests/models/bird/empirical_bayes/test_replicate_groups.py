from dataclasses import replace

import numpy as np
import pytest

from birdbin.models.bird.empirical_bayes.assay import restore_posterior
from birdbin.models.bird.empirical_bayes.replicate_groups import AssayGroups
from birdbin.models.differential import call_changes
from tests.models.bird.empirical_bayes.libraries import (
    TEST,
    analyse,
    fit_and_serialize,
    scale_counts,
    simulate,
)
from validation.real_null_data import split_into_lanes


def split_rna(counts, lane_count):
    return replace(counts, rna=split_into_lanes(np.random.default_rng(0), counts.rna, lane_count))


@pytest.mark.parametrize("replicates", [1, 2])
def test_lanes_give_the_results_of_their_sums(replicates):
    counts = simulate(variants=300, rna_replicates=replicates).counts
    np.testing.assert_allclose(analyse(split_rna(counts, 3))["p_value"], analyse(counts)["p_value"])


def test_lanes_are_summed_in_each_condition():
    control = simulate(variants=300, rna_replicates=2).counts
    treated = replace(control, rna=simulate(1, variants=300, rna_replicates=2).counts.rna)
    expected, actual = (
        call_changes(*conditions, True, TEST)["p_value"]
        for conditions in ((control, treated), (split_rna(control, 2), split_rna(treated, 3)))
    )
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("material", ["dna", "rna"])
def test_edited_and_rescaled_copies_count_once(material):
    counts = simulate(variants=300).counts
    reads = scale_counts(getattr(counts, material).select([0, 1, 2, 0, 1]), (5, 3), ref=100)
    copied = replace(counts, **{material: scale_counts(reads, np.s_[:, 4], ref=2, alt=2)})
    np.testing.assert_allclose(analyse(copied)["p_value"], analyse(counts)["p_value"])


@pytest.mark.parametrize(
    "design", [{}, {"concentration": np.inf}, {"rna_reads": 60}, {"maf": 0.001, "rna_replicates": 30}]
)
def test_independent_replicates_are_not_merged(design):
    groups = AssayGroups.detect(simulate(**design).counts)
    assert not groups.dna
    assert not groups.rna


def test_posterior_is_restored_from_unmerged_counts():
    counts = simulate(variants=300, rna_replicates=2).counts
    row = {"log2_ratio": 0.0}
    expected, actual = (
        restore_posterior(fit_and_serialize(item), item.take([7]), row)
        for item in (counts, split_rna(counts, 2))
    )
    np.testing.assert_allclose(actual, expected)
