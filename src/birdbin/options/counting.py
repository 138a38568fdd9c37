"""Options for counting alleles in alignments."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from birdbin.options.base import File, FileMarker, Options


class CountingOptions(Options):
    """Options of `count_alleles`."""

    variants: Annotated[Path, FileMarker()] = Field(description="The VCF or BCF of genotypes or variants.")
    sample_sheet: File = Field(None, description="A table of each file's sample, individual and material.")
    reference: Annotated[Path | None, FileMarker()] = Field(None, description="The FASTA file, for CRAM.")
    min_mapping_quality: int = Field(10, ge=0, le=255, description="Skip reads of lower mapping quality.")
    min_base_quality: int = Field(10, ge=0, le=93, description="Skip bases of lower quality.")
    keep_duplicates: bool = Field(False, description="Count reads that are flagged as duplicates.")
    indels: bool = Field(True, description="Count insertions and deletions of up to 50 bases too.")
    all_variants: bool = Field(False, description="Ignore genotypes and count every alt, as for a pool.")
    min_reads: int = Field(0, ge=0, description="Omit sites with fewer reads, summed over samples.")
