"""Which allele of a site one aligned read has."""

from collections.abc import Sequence
from typing import NamedTuple, Self

REF, ALT, OTHER = range(3)

# An aligner clips or mismatches a read's end sooner than open a gap, until the matches beyond the gap repay
# its penalty. With BWA-MEM's and Bowtie 2's default scores, five more than the gap's length do.
MIN_FLANK = 5

_MATCH_OPERATIONS, _QUERY_OPERATIONS = {0, 7, 8}, {1, 4}  # M, = and X; I and S
_DELETION, _SKIP = 2, 3

type Block = tuple[int, int, int, int]
"""An ungapped alignment: its reference start and end, its query start, and the index of its exon."""


class Site(NamedTuple):
    """Two `alleles` that replace the `reference` bases from the 0-based `position` on."""

    position: int
    reference: str
    alleles: tuple[str, str]

    def trim(self) -> Self:
        """Return a site of one base, if the alleles are substitutions that differ in no other."""
        first, second = self.alleles
        if 1 < len(self.reference) == len(first) == len(second):
            offsets = [index for index in range(len(first)) if first[index] != second[index]]
            if len(offsets) == 1:
                index = offsets[0]
                return type(self)(self.position + index, self.reference[index], (first[index], second[index]))
        return self

    @property
    def is_snv(self) -> bool:
        """Whether one base shows the allele."""
        return len(self.reference) == len(self.alleles[0]) == len(self.alleles[1]) == 1


def list_blocks(cigar: Sequence[tuple[int, int]], position: int) -> list[Block]:
    """Return the blocks of an alignment that starts at `position`."""
    blocks, query_index, exon = [], 0, 0
    for operation, length in cigar:
        if operation in _MATCH_OPERATIONS:
            blocks.append((position, position + length, query_index, exon))
            position += length
            query_index += length
        elif operation in _QUERY_OPERATIONS:
            query_index += length
        elif operation in (_DELETION, _SKIP):
            position += length
            exon += operation == _SKIP
    return blocks


def classify_sequence(site: Site, sequence: str, start: int, blocks: Sequence[Block]) -> int | None:
    """Return `REF`, `ALT` or `OTHER` for an indel or a longer substitution; None if the read cannot tell.

    A read that ends inside a repeat aligns without a gap whichever allele it has. So it must pass the repeat
    by a flank, measured in read bases so that both alleles have the same number of informative reads.

    Parameters
    ----------
    site
        Left-aligned.
    sequence, start
        The read's bases, and the index of the one that is aligned to ``site.position``.
    blocks
        The blocks of the exon that contains that base.
    """
    first, second = site.alleles
    shorter, longer = sorted(map(len, site.alleles))
    flank, site_end = MIN_FLANK + longer - shorter, site.position + len(site.reference)
    last_start, reference_end, last_query_start, _ = blocks[-1]
    query_end = last_query_start + reference_end - last_start
    if start - blocks[0][2] < flank or site_end >= reference_end or "=" in sequence:
        return None

    def find_query_index(position: int) -> int:
        return next(query + max(position - left, 0) for left, right, query, _ in blocks if position < right)

    def count_shared_bases(suffix_start: int) -> int:
        suffix = sequence[suffix_start:query_end]
        pairs = enumerate(zip(first + suffix, second + suffix, strict=False))
        return next((index for index, (left, right) in pairs if left != right), shorter + len(suffix))

    # The gap may be anywhere in the repeat, so the allele's end is counted back from a base beyond that.
    repeat_length = max(count_shared_bases(find_query_index(site_end)) - shorter, 0)
    distance = min(repeat_length + longer - shorter, reference_end - 1 - site_end)
    end = max(find_query_index(site_end + distance) - distance, start)
    if query_end - start < max(count_shared_bases(end), longer) + flank:
        return None
    bases = sequence[start:end]
    return REF if bases == first else ALT if bases == second else OTHER
