"""Small alignment and variant files."""

import random

import pysam

GENOME = "".join(random.Random(0).choices("ACGT", k=3000))
HEADER = pysam.AlignmentHeader.from_references(["chr1", "chrM"], [len(GENOME)] * 2)


def make_read(start, sequence, cigar=None, *, name=None, flag=0, mapq=60, qualities=None, mate=None, **tags):
    read = pysam.AlignedSegment(HEADER)
    read.query_name, read.flag, read.mapping_quality = name or f"read{start}", flag, mapq
    read.reference_id, read.reference_start = tags.pop("contig", 0), start
    read.query_sequence, read.cigarstring = sequence, cigar or f"{len(sequence)}M"
    read.query_qualities = qualities or [30] * len(sequence)
    if mate is not None:
        read.flag, read.next_reference_id, read.next_reference_start = flag | 1, 0, mate
    read.set_tags(list(tags.items()))
    return read


def make_snv_reads(position, ref_count, alt_count, **fields):
    """Return reads of the genome's base at the 1-based `position`, and of `get_alt`."""
    left, right = GENOME[position - 6 : position - 1], GENOME[position : position + 5]
    bases = GENOME[position - 1] * ref_count + get_alt(position) * alt_count
    return [make_read(position - 6, left + base + right, **fields) for base in bases]


def get_alt(position):
    return "CGTA"["ACGT".index(GENOME[position - 1])]


def write_alignments(path, reads, samples=(), reference=None):
    header = HEADER.to_dict() | {"RG": [{"ID": name, "SM": name} for name in samples]}
    mode, fasta = ("wc", str(reference)) if reference else ("wb", None)
    with pysam.AlignmentFile(path, mode, header=header, reference_filename=fasta) as file:
        for read in sorted(reads, key=lambda read: (read.reference_id, read.reference_start)):
            file.write(read)
    pysam.index(str(path))
    return path


def format_snv(position, calls="", contig="chr1"):
    """Return a record for `write_variants`."""
    return f"{contig} {position} . {GENOME[position - 1]} {get_alt(position)} . . . {calls and 'GT'} {calls}"


def write_variants(path, samples, records, meta=""):
    columns = f"#CHROM POS ID REF ALT QUAL FILTER INFO {samples and 'FORMAT'} {samples}"
    lines = [
        "##fileformat=VCFv4.2",
        *meta.split(),
        *("\t".join(line.split()) for line in [columns, *records]),
    ]
    path.write_text("\n".join(lines) + "\n")
    return path
