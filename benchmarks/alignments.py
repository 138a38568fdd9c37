"""Allele counting beside ``bcftools mpileup``, on simulated paired reads."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pysam

from benchmarks.inputs import Workspace
from benchmarks.timing import format_duration, format_with_target, measure_command
from validation.report import print_table

READ_COUNT, READ_LENGTH, DEPTH = 10_000_000, 100, 30
SITE_SPACING = 1000  # about the heterozygosity of a human genome
_CONTIG_READ_COUNT = 500_000
_BASES = np.frombuffer(b"ACGT", np.uint8)


def run_alignments(workspace: Workspace) -> None:
    """Time count-alleles on ten million reads, beside bcftools mpileup if that is installed."""
    read_count = max(round(READ_COUNT * workspace.scale), 1000)
    bam, vcf, fasta = write_alignments(workspace.directory, read_count)
    output = workspace.directory / "counts.tsv"
    own = measure_command(
        sys.executable, "-m", "birdbin", "count-alleles", bam, "--variants", vcf, "-o", output
    )
    rows, peer = [], None
    if shutil.which("bcftools"):
        peer = measure_command("bcftools", "mpileup", "-a", "AD", "-Ou", "-f", fasta, "-T", vcf, bam)
        rows.append(["`bcftools mpileup`", format_duration(peer.seconds), "", f"{peer.gigabytes:.2g} GB"])
    times = format_with_target(own.seconds, peer.seconds if peer else None)
    rows.append(["`birdbin count-alleles`", *times, f"{own.gigabytes:.2g} GB"])
    print_table(
        f"Counting {read_count:,} paired reads", ["Program", "Time", "Target", "Largest process"], rows
    )


def write_alignments(directory: Path, read_count: int) -> tuple[Path, Path, Path]:
    """Write an indexed BAM file of about `read_count` reads, its heterozygous sites, and its reference."""
    bam, vcf, fasta = (directory / f"simulated.{suffix}" for suffix in ("bam", "vcf", "fa"))
    pair_count = min(read_count, _CONTIG_READ_COUNT) // 2
    length = 2 * pair_count * READ_LENGTH // DEPTH + 1000
    contigs = [f"chr{number + 1}" for number in range(max(read_count // _CONTIG_READ_COUNT, 1))]
    random = np.random.default_rng(0)
    genome = random.integers(0, 4, length, np.uint8)
    positions = np.sort(random.choice(length, length // SITE_SPACING, replace=False))
    haplotypes = np.stack([genome, genome])
    haplotypes[1, positions] = (genome[positions] + 1) % 4
    sequence, alternative = (_BASES[haplotype].tobytes().decode() for haplotype in haplotypes)

    fasta.write_text("".join(f">{contig}\n{sequence}\n" for contig in contigs))
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
    lines += [f"##contig=<ID={contig},length={length}>" for contig in contigs]
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsimulated")
    records = [f"{i + 1}\t.\t{sequence[i]}\t{alternative[i]}\t.\tPASS\t.\tGT\t0|1" for i in positions]
    vcf.write_text(
        "\n".join([*lines, *(f"{contig}\t{record}" for contig in contigs for record in records), ""])
    )

    # Every contig has the same reads, encoded once.
    reads = _encode_reads(haplotypes, pair_count, random)
    header = b"BAM\1" + np.array([0, len(contigs)], "<i4").tobytes()
    for contig in contigs:
        header += (
            (len(contig) + 1).to_bytes(4, "little") + f"{contig}\0".encode() + length.to_bytes(4, "little")
        )
    with pysam.BGZFile(str(bam), "wb") as stream:
        stream.write(header)
        for index in range(len(contigs)):
            reads["contig"] = reads["mate_contig"] = index
            stream.write(reads.tobytes())
    pysam.index(str(bam))
    return bam, vcf, fasta


def _encode_reads(haplotypes: np.ndarray, pair_count: int, random: np.random.Generator) -> np.ndarray:
    """Return sorted BAM records of fragments of 120 to 400 bases, with a NovaSeq's four qualities."""
    fields = [
        *[("size", "<i4"), ("contig", "<i4"), ("start", "<i4"), ("name_size", "u1"), ("mapq", "u1")],
        *[("bin", "<u2"), ("cigar_size", "<u2"), ("flag", "<u2"), ("length", "<i4"), ("mate_contig", "<i4")],
        *[("mate_start", "<i4"), ("insert", "<i4"), ("name", "S12"), ("cigar", "<u4")],
        *[("bases", "u1", READ_LENGTH // 2), ("qualities", "u1", READ_LENGTH)],
    ]
    reads = np.zeros(2 * pair_count, fields)
    left, insert = (
        random.integers(0, haplotypes.shape[1] - 400, pair_count),
        random.integers(120, 400, pair_count),
    )
    right = left + insert - READ_LENGTH
    reads["size"], reads["name_size"], reads["mapq"] = reads.itemsize - 4, 12, 60
    reads["cigar_size"], reads["cigar"], reads["length"] = 1, READ_LENGTH << 4, READ_LENGTH
    reads["start"], reads["mate_start"] = np.r_[left, right], np.r_[right, left]
    reads["flag"], reads["insert"] = np.repeat([99, 147], pair_count), np.r_[insert, -insert]
    reads["name"] = [f"read{index:07}" for index in range(pair_count)] * 2
    windows = np.lib.stride_tricks.sliding_window_view(haplotypes, READ_LENGTH, axis=1)
    codes = 1 << windows[np.tile(random.integers(0, 2, pair_count), 2), reads["start"]]
    reads["bases"] = codes[:, ::2] << 4 | codes[:, 1::2]
    qualities = np.repeat(np.array([2, 12, 23, 37], np.uint8), [1, 3, 6, 90])
    reads["qualities"] = qualities[random.integers(0, 100, codes.shape, np.uint8)]
    return reads[np.argsort(reads["start"], kind="stable")]
