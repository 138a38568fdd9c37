"""Counting in reads, against a plain count of aligned pairs, and the symmetry of indel counts."""

from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdbin.counting.alleles import Site
from birdbin.counting.sweep import ReadFilter, count_reads
from tests.counting.alignments import GENOME, make_read

DEFAULT_FILTER = ReadFilter(10, 10, False)


@st.composite
def draw_fragment(draw, name):
    starts = draw(st.lists(st.integers(0, 25), min_size=1, max_size=2))
    reads = []
    for index, start in enumerate(starts):
        operations = st.tuples(st.integers(1, 6), st.sampled_from("MIDNP=X"))
        clips = st.sampled_from([[], [(2, "S")], [(3, "H")], [(3, "H"), (2, "S")]])
        cigar = [*draw(clips), (4, "M"), *draw(st.lists(operations, max_size=5)), *draw(clips)[::-1]]
        size = sum(length for length, operation in cigar if operation in "MIS=X")
        random = draw(st.randoms(use_true_random=True))
        reads.append(
            make_read(
                start,
                "".join(random.choices("AAACCGN", k=size)),
                "".join(f"{length}{operation}" for length, operation in cigar),
                name=name,
                flag=random.choice([0] * 8 + [0x10, 0x4, 0x100, 0x200, 0x400, 0x800]),
                mapq=random.choice([9, 10, 60, 60]),
                qualities=random.choices([9, 10, 40, 40], k=size),
                mate=starts[1 - index] if len(starts) == 2 else None,
                **random.choice([{}, {}, {"vW": 1}, {"vW": 2}]),
            )
        )
    return reads


def count_aligned_pairs(reads, positions, read_filter):
    observed = defaultdict(set)
    for read in reads:
        if (
            not (read.is_unmapped or read.is_secondary or read.is_supplementary or read.is_qcfail)
            and (read_filter.keep_duplicates or not read.is_duplicate)
            and read.mapping_quality >= read_filter.min_mapping_quality
            and dict(read.get_tags()).get("vW", 1) == 1
        ):
            # pysam's aligned pairs take padding for read bases, which the SAM specification does not.
            copy = make_read(read.reference_start, read.query_sequence)
            copy.cigartuples = [item for item in read.cigartuples if item[0] != 6]
            for index, position in copy.get_aligned_pairs(matches_only=True):
                if read.query_qualities[index] >= read_filter.min_base_quality:
                    observed[position, read.query_name].add(read.query_sequence[index])
    counts = {position: [0, 0, 0] for position in positions}
    for (position, _), bases in observed.items():
        if position in counts:
            counts[position][0 if bases == {"A"} else 1 if bases == {"C"} else 2] += 1
    return list(counts.values())


@settings(max_examples=100)
@given(
    st.tuples(*(draw_fragment(f"fragment{index}") for index in range(6))),
    st.sets(st.integers(0, 45), min_size=8),
    st.sampled_from([DEFAULT_FILTER, ReadFilter(0, 0, True)]),
)
def test_counts_equal_a_plain_count(fragments, positions, read_filter):
    reads = sorted((read for reads in fragments for read in reads), key=lambda read: read.reference_start)
    sites = [Site(position, "A", ("A", "C")) for position in sorted(positions)]
    assert count_reads(reads, sites, read_filter) == count_aligned_pairs(
        reads, sorted(positions), read_filter
    )


def iter_tiled_reads(reference, haplotype, gap_start):
    """Yield every read of 50 bases, aligned with a gap at `gap_start` unless that is near the read's end."""
    inserted, deleted = max(len(haplotype) - len(reference), 0), max(len(reference) - len(haplotype), 0)
    for start in range(len(haplotype) - 50):
        before, after = gap_start - start, start + 50 - gap_start - inserted
        gap = f"{inserted}I" if inserted else f"{deleted}D"
        cigar = f"{before}M{gap}{after}M" if min(before, after) > 3 and haplotype != reference else None
        yield make_read(
            start if before > 3 else start + deleted - inserted, haplotype[start : start + 50], cigar
        )


@pytest.mark.parametrize("is_right_aligned", [False, True])
@pytest.mark.parametrize(
    ("ref", "alt", "repeat"),
    [
        ("G", "GT", ""),
        ("GTAC", "G", ""),
        ("G", "GA", "A" * 9),
        ("GAT", "G", "AT" * 5),
        ("G", "GATAT", "ATATA"),
    ],
)
def test_both_alleles_of_an_indel_have_the_same_number_of_informative_reads(
    ref, alt, repeat, is_right_aligned
):
    reference, alternative = (
        GENOME[:80] + allele + repeat + "CGG" + GENOME[100:180] for allele in (ref, alt)
    )
    gap_start = 81 + len(repeat) * is_right_aligned
    counts = []
    for haplotype in (reference, alternative):
        reads = sorted(
            iter_tiled_reads(reference, haplotype, gap_start), key=lambda read: read.reference_start
        )
        counts += count_reads(reads, [Site(80, ref, (ref, alt))], DEFAULT_FILTER)
    assert counts == [[counts[0][0], 0, 0], [0, counts[0][0], 0]] and counts[0][0] > 15


@pytest.mark.parametrize(
    ("middle", "cigar", "expected"),
    [
        ("GT", "21M1I20M", [1, 0, 0]),
        ("GTT", "21M2I20M", [0, 1, 0]),
        ("G", "41M", [0, 0, 1]),
        ("GC", "21M1I20M", [0, 0, 1]),
        ("GT", "21M1I2M100N18M", [0, 0, 0]),
        ("GT", "21M1I2M18S", [0, 0, 0]),
    ],
)
def test_two_insertions_at_one_site(middle, cigar, expected):
    read = make_read(0, GENOME[:20] + middle + "AC" * 10, cigar)
    assert count_reads([read], [Site(20, "G", ("GT", "GTT"))], DEFAULT_FILTER) == [expected]


def test_an_equals_sign_is_the_reference_base():
    assert count_reads([make_read(0, "====")], [Site(1, "A", ("A", "C"))], DEFAULT_FILTER) == [[1, 0, 0]]
