"""Read counts of two alleles in several replicates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from birdbin.data.immutable import ImmutableArrays, make_read_only
from birdbin.numerics.arrays import Floats, Ints, Rows, sum_rows, to_smallest_dtype


@dataclass(frozen=True)
class AlleleCountMatrix(ImmutableArrays):
    """Read counts of two alleles, each with shape ``(row_count, replicate_count)``.

    Attributes
    ----------
    compact_ref_counts, compact_alt_counts
        The counts, possibly in a small integer type that keeps a large library in little memory. Arithmetic
        could overflow in that type, so use `ref` and `alt` for it. A replicate that a row lacks has 0 reads.
    names
        The name of each replicate.
    """

    compact_ref_counts: NDArray[Any]
    compact_alt_counts: NDArray[Any]
    names: tuple[str, ...]

    @cached_property
    def ref(self) -> Ints:
        """Reference allele counts, C-contiguous and 64-bit."""
        return _to_wide_dtype(self.compact_ref_counts)

    @cached_property
    def alt(self) -> Ints:
        """Alternative allele counts, C-contiguous and 64-bit."""
        return _to_wide_dtype(self.compact_alt_counts)

    @property
    def total(self) -> Ints:
        """Counts of both alleles together."""
        return self.ref + self.alt

    @cached_property
    def depth(self) -> Floats:
        """Each row's mean reads over the replicates that have any, and at least 1."""
        total = self.total
        depth: Floats = np.maximum(sum_rows(total), 1) / np.maximum(np.count_nonzero(total, axis=1), 1)
        return make_read_only(depth)

    @property
    def library_sizes(self) -> list[int]:
        """Total reads of each replicate."""
        return list((sum_rows(self.compact_ref_counts.T) + sum_rows(self.compact_alt_counts.T)).tolist())

    def __len__(self) -> int:
        return len(self.compact_ref_counts)

    def with_counts(self, ref: NDArray[Any], alt: NDArray[Any]) -> Self:
        """Return the same replicates with the counts `ref` and `alt`."""
        return type(self)(ref, alt, self.names)

    def compact(self) -> Self:
        """Return the counts in the smallest integer type that holds them."""
        return self.with_counts(*map(to_smallest_dtype, (self.compact_ref_counts, self.compact_alt_counts)))

    def take(self, rows: Rows) -> Self:
        """Return the counts of `rows`."""
        return self.with_counts(self.compact_ref_counts[rows], self.compact_alt_counts[rows])

    def select(self, replicates: list[int]) -> Self:
        """Return the counts of the replicates with these indices."""
        names = tuple(self.names[index] for index in replicates)
        return type(self)(
            self.compact_ref_counts[:, replicates], self.compact_alt_counts[:, replicates], names
        )

    def pool(self) -> Self:
        """Return the sum over replicates as one replicate."""
        ref, alt = sum_rows(self.compact_ref_counts), sum_rows(self.compact_alt_counts)
        return type(self)(ref[:, None], alt[:, None], ("pooled",))


def order_by_content(*matrices: AlleleCountMatrix) -> Ints:
    """Return a permutation of the rows by a hash of their counts.

    A subsample taken from it depends on neither the order of the rows nor which allele is the reference.
    """
    hashes = np.zeros((2, len(matrices[0])), np.uint64)
    generator = np.random.PCG64(0)
    for matrix in matrices:
        keys = generator.random_raw((2, len(matrix.names)))
        for counts, factors in ((matrix.compact_ref_counts, keys), (matrix.compact_alt_counts, keys[::-1])):
            hashes += np.einsum("kj,ij->ki", factors, counts, dtype=np.uint64, casting="unsafe")
    forward, backward = hashes
    # A row and its allele-swapped twin hash alike. The one in the majority orientation sorts second.
    is_majority = max(forward < backward, forward > backward, key=np.count_nonzero)
    return np.argsort(np.minimum(forward, backward) << np.uint64(1) | is_majority)


def _to_wide_dtype(counts: NDArray[Any]) -> Ints:
    return make_read_only(counts.astype(np.promote_types(counts.dtype, np.int64), "C", copy=False))
