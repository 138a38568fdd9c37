"""Deduplication of count rows. Equal counts have equal likelihoods, which are then computed once."""

from typing import NamedTuple

import numpy as np

from birdbin.numerics.arrays import Ints


class CountPairs(NamedTuple):
    """The unique (alt, total) pairs of a set of sites, in an order independent of the order of the sites.

    Attributes
    ----------
    alt, total, site_counts
        Each pair's read counts and its number of sites, with shape ``(pair_count,)``.
    pair_index
        The index of each site's pair, with shape ``(site_count,)``.
    """

    alt: Ints
    total: Ints
    site_counts: Ints
    pair_index: Ints


def find_unique_pairs(alt: Ints, total: Ints) -> CountPairs:
    """Pool the replicates of counts with shape ``(site_count, replicate_count)``, and deduplicate them."""
    alt, total = alt.sum(1), total.sum(1)
    representatives, pair_index, site_counts = find_unique_rows(total, alt)
    return CountPairs(alt[representatives], total[representatives], site_counts, pair_index)


def find_unique_rows(*columns: Ints) -> tuple[Ints, Ints, Ints]:
    """Deduplicate the rows of `columns`, each with shape ``(row_count,)``.

    Returns
    -------
    representatives
        The index of one occurrence of each unique row, in lexicographic order of the rows.
    inverse
        Each row's index in `representatives`.
    multiplicities
        The number of occurrences of each unique row.
    """
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        column = column - column.min(initial=0)
        radix = int(column.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * radix >= 2**63:  # replace values by ranks to avoid overflow
            key, column = (np.unique(values, return_inverse=True)[1] for values in (key, column))
            radix = int(column.max()) + 1
        key = key * radix + column
    inverse, multiplicities = _rank_keys(key)
    representatives = np.empty(len(multiplicities), np.int64)
    representatives[inverse] = np.arange(len(inverse))
    return representatives, inverse, multiplicities


def _rank_keys(key: Ints) -> tuple[Ints, Ints]:
    """Return the dense rank of each non-negative `key`, and the number of keys with each rank."""
    index_bits = len(key).bit_length()
    if int(key.max(initial=0)).bit_length() + index_bits > 63:
        return np.unique(key, return_inverse=True, return_counts=True)[1:]
    # Sorting keys with their index in the low bits is several times faster than argsort.
    packed = key << index_bits | np.arange(len(key))
    packed.sort()
    multiplicities = np.diff(np.flatnonzero(np.diff(packed >> index_bits, prepend=-1, append=-1)))
    ranks = np.empty(len(key), np.int64)
    ranks[packed & (1 << index_bits) - 1] = np.repeat(np.arange(len(multiplicities)), multiplicities)
    return ranks, multiplicities
