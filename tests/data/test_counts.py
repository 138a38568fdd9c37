import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from birdbin.data.alleles import AlleleCountMatrix, order_by_content
from birdbin.data.samples import Sample, SampleTable
from birdbin.data.sites import SiteCounts
from birdbin.data.variants import ReporterCounts
from birdbin.models.calling import call_effects
from birdbin.models.registry import EFFECT_METHODS
from birdbin.options.effects import EffectTest

NAMES = ("a", "b", "c")
COUNTS_NEAR_DTYPE_LIMITS = st.sampled_from([127, 128, 32_767, 32_768, 2**31 - 1]).flatmap(
    lambda limit: arrays(np.int64, (2, 6, 3), elements=st.sampled_from([0, 1, limit - 1, limit]))
)


@given(COUNTS_NEAR_DTYPE_LIMITS)
def test_compact_counts_never_overflow(reads):
    ref, alt = reads
    compact = AlleleCountMatrix(ref, alt, NAMES).compact()
    assert compact.compact_ref_counts.itemsize < 8
    assert_array_equal(compact.total, ref + alt)
    assert_array_equal(compact.take(slice(2, 4)).select([1]).ref ** 2, ref[2:4, [1]] ** 2)
    assert compact.library_sizes == (ref + alt).sum(0).tolist()
    assert_array_equal(ReporterCounts(compact, compact).totals.T, [alt.sum(1), ref.sum(1)] * 2)
    assert_array_equal(order_by_content(compact), order_by_content(AlleleCountMatrix(ref, alt, NAMES)))


@pytest.mark.parametrize("method", [name for name in EFFECT_METHODS if name != "bird-mcmc"])
def test_every_method_gives_the_same_result_from_compact_counts(method):
    dna, rna = np.random.default_rng(0).integers(70, 128, (2, 2, 150, 3))
    wide = ReporterCounts(AlleleCountMatrix(*dna, NAMES), AlleleCountMatrix(*rna, NAMES))
    compact = wide.compact()
    assert compact.rna.compact_alt_counts.dtype == np.int8
    expected, actual = (call_effects(counts, EffectTest(method=method)) for counts in (wide, compact))
    for name, values in expected.items():
        assert_array_equal(actual[name], values)


def test_count_arrays_are_read_only_and_leave_the_callers_array_writable():
    reads = np.ones((4, 3), np.int8)
    matrix = AlleleCountMatrix(reads, reads, NAMES)
    variants = ReporterCounts(matrix, matrix, barcodes_per_allele=np.ones((4, 2), np.int64)).take(
        np.arange(2)
    )
    sites = SiteCounts(matrix, position=np.arange(4)).take(np.arange(2))
    for array in (
        *(variants.dna.compact_ref_counts, variants.dna.ref, variants.dna.depth, variants.totals),
        *(variants.barcodes_per_allele, sites.position),
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    assert reads.flags.writeable


def test_sample_table_splits_by_material_and_lists_conditions_in_order():
    samples = SampleTable((Sample("pool", "DNA"), Sample("b1", "RNA", "b"), Sample("a1", "RNA", "a")))
    assert (samples.dna.names, samples.rna.names) == (("pool",), ("b1", "a1"))
    assert (samples.dna.conditions, samples.conditions) == ((), ("b", "a"))
    assert (samples.take([2]) + samples.dna).names == ("a1", "pool")
