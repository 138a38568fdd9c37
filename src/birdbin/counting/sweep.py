"""One pass over the reads at sorted sites. It holds the GIL, so each task runs in its own process."""

import multiprocessing
import os
import pickle
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import pysam
from pysam.samtools import view

from birdbin.counting.alleles import ALT, OTHER, REF, Site, classify_sequence, list_blocks

_PAIRED, _MATE_UNMAPPED, _DUPLICATE = 0x1, 0x8, 0x400
_UNUSABLE = 0x4 | 0x100 | 0x200 | 0x800  # unmapped, secondary, failed and supplementary
_PHRED_OFFSET = 33


class ReadFilter(NamedTuple):
    """The options that exclude reads and bases."""

    min_mapping_quality: int
    min_base_quality: int
    keep_duplicates: bool


class SweepTask(NamedTuple):
    """Local files, and the 1-based positions, REF bases and two alleles of the sites of each contig."""

    path: str
    index_path: str
    reference_path: str | None
    read_filter: ReadFilter
    sites: dict[str, list[tuple[int, str, str, str]]]


def run_sweep(task: SweepTask) -> array[int]:
    """Return the ref, alt and other counts of each site of `task`, flattened in the order of its sites."""
    sites = {
        contig: [Site(position - 1, bases, (ref, alt)).trim() for position, bases, ref, alt in rows]
        for contig, rows in task.sites.items()
    }
    counts: dict[str, dict[Site, list[int]]] = {contig: {} for contig in sites}
    with _open_overlapping_reads(task, sites) as alignments:
        for contig_index, reads in groupby(alignments, attrgetter("reference_id")):
            contig = alignments.get_reference_name(contig_index)
            ordered = sorted(set(sites[contig]))
            counts[contig].update(zip(ordered, count_reads(reads, ordered, task.read_filter), strict=True))
    return array(
        "q", (n for name in sites for site in sites[name] for n in counts[name].get(site, (0, 0, 0)))
    )


@contextmanager
def _open_overlapping_reads(task: SweepTask, sites: dict[str, list[Site]]) -> Iterator[pysam.AlignmentFile]:
    """Stream the reads at `sites` from pysam's samtools, so that no other read becomes a Python object."""
    reference = ["--reference", task.reference_path] if task.reference_path else []
    read_end, write_end = os.pipe()
    options = ["--uncompressed", "--no-PG", "--output", f"/dev/fd/{write_end}", *reference]

    def write_reads() -> None:
        os.close(read_end)
        with NamedTemporaryFile("w", suffix=".bed") as bed:
            for contig, contig_sites in sites.items():
                starts = (max(site.position, 0) for site in contig_sites)
                bed.writelines(f"{contig}\t{start}\t{start + 1}\n" for start in starts)
            bed.flush()
            inputs = ["--regions-file", bed.name, "--customized-index", task.path, task.index_path]
            view(*options, *inputs, catch_stdout=False)

    writer = multiprocessing.get_context("fork").Process(target=write_reads, daemon=True)
    writer.start()
    os.close(write_end)
    with pysam.AlignmentFile(f"/dev/fd/{read_end}") as alignments:
        yield alignments
    writer.join()
    if writer.exitcode:
        raise OSError(f"samtools view exited with status {writer.exitcode}")


def count_reads(
    reads: Iterable[pysam.AlignedSegment], sites: Sequence[Site], read_filter: ReadFilter
) -> list[list[int]]:
    """Return the fragments with each allele at each of `sites`. Both `reads` and `sites` are sorted.

    Mates that overlap at a site count once, and as `OTHER` if they disagree.
    """
    min_mapping_quality, min_base_quality, keep_duplicates = read_filter
    excluded_flags = _UNUSABLE if keep_duplicates else _UNUSABLE | _DUPLICATE
    min_quality_character = chr(min_base_quality + _PHRED_OFFSET)
    positions = [*(site.position for site in sites), sys.maxsize]
    is_snv = [site.is_snv for site in sites]
    counts = [[0, 0, 0] for _ in sites]
    first_mates: dict[int, dict[str | None, int]] = {}  # by site index: the allele of each read name
    next_index, next_position = 0, positions[0]
    for read in reads:
        start = read.reference_start
        while next_position < start:
            first_mates.pop(next_index, None)
            next_index += 1
            next_position = positions[next_index]
        flag = read.flag
        if flag & excluded_flags or read.mapping_quality < min_mapping_quality:
            continue
        if read.has_tag("vW") and read.get_tag("vW") != 1:  # It failed WASP's remapping.
            continue
        if not (sequence := read.query_sequence):
            continue
        qualities = read.query_qualities_str
        has_mate = flag & (_PAIRED | _MATE_UNMAPPED) == _PAIRED
        blocks = list_blocks(read.cigartuples or (), start)
        for block_start, block_end, query_start, exon in blocks:
            index = (next_index if block_start == start else bisect_left(positions, block_start)) - 1
            while positions[index := index + 1] < block_end:
                position, reference, (ref, alt) = sites[index]
                offset = query_start + position - block_start
                if qualities and qualities[offset] < min_quality_character:
                    continue
                allele: int | None
                if is_snv[index]:
                    base = reference if sequence[offset] == "=" else sequence[offset]
                    allele = REF if base == ref else ALT if base == alt else OTHER
                else:
                    exon_blocks = [block for block in blocks if block[3] == exon]
                    allele = classify_sequence(sites[index], sequence, offset, exon_blocks)
                if allele is None:
                    continue
                if has_mate and read.next_reference_start <= position:
                    mates, name = first_mates.setdefault(index, {}), read.query_name
                    if (mate_allele := mates.pop(name, None)) is not None:
                        counts[index][mate_allele] -= 1
                        allele = allele if allele == mate_allele else OTHER
                    elif read.next_reference_start >= start:
                        mates[name] = allele
                counts[index][allele] += 1
    return counts


def main() -> None:
    """Run the pickled task on standard input, and write its counts to standard output."""
    sys.stdout.buffer.write(run_sweep(pickle.load(sys.stdin.buffer)))
