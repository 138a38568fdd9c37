"""Checks of the files to count in. htslib opens URLs, so it is given only checked local paths."""

import gzip
import os
from collections.abc import Iterable
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import pysam

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.files.opening import wrap_input_errors

GZIP_SIGNATURE = b"\x1f\x8b"
_CRAM_EOF, _CRAM_EOF_SIZE = b"\xe0EOF", 38  # a marker within the last container, and that container's size


@dataclass(frozen=True)
class AlignmentFile:
    """An indexed BAM or CRAM file.

    Attributes
    ----------
    path, index_path
        Absolute local paths.
    contig_lengths
        By contig name.
    sample_tag
        The SM of its read groups, if any.
    reference_path
        The FASTA file of a CRAM file.
    """

    path: Path
    index_path: Path
    contig_lengths: dict[str, int]
    sample_tag: str | None
    reference_path: Path | None


def open_decompressed(path: Path) -> BufferedIOBase:
    """Open `path`, which may be gzipped: the one compression that htslib reads."""
    with path.open("rb") as stream:
        is_gzipped = stream.read(2) == GZIP_SIGNATURE
    return gzip.open(path) if is_gzipped else path.open("rb")


def resolve_local_file(source: str | Path, signatures: tuple[bytes, ...], expected: str) -> Path:
    """Return the absolute path of `source`: a regular file that starts, if gunzipped, with `signatures`."""
    path = Path(source).expanduser().absolute()
    if not path.is_file() or "##idx##" in str(path):  # htslib takes the rest of such a name as a URL.
        raise InvalidInputError("There is no such local file. URLs and pipes are not read.")
    with open_decompressed(path) as stream:
        if not stream.read(16).startswith(signatures):
            raise InvalidInputError(f"Input is not a {expected} file.")
    return path


def inspect_alignments(source: str | Path, reference: Path | None) -> AlignmentFile:
    """Read the header of `source`, and check that it is complete, indexed and of one sample."""
    with wrap_input_errors(source):
        path = resolve_local_file(source, (b"BAM\1", b"CRAM"), "BAM or CRAM")
        with path.open("rb") as stream:
            is_cram = stream.read(4) == b"CRAM"
            stream.seek(max(stream.seek(0, os.SEEK_END) - _CRAM_EOF_SIZE, 0))
            if is_cram and _CRAM_EOF not in stream.read():
                raise EOFError
        if is_cram and reference is None:
            raise InvalidInputError("A CRAM file needs `reference`, the FASTA file that it was made with.")
        pysam.set_verbosity(0)
        try:
            with pysam.AlignmentFile(str(path)) as alignments:
                lengths = dict(zip(alignments.references, alignments.lengths, strict=True))
                header = str(alignments.header)
        except OSError:
            raise EOFError from None
        except ValueError:
            raise InvalidInputError("The header is invalid or lists no contigs. Align the reads.") from None
        groups = (line.split("\t") for line in header.splitlines() if line.startswith("@RG"))
        tags = {field[3:] for group in groups for field in group if field.startswith("SM:")}
        if len(tags) > 1:
            raise InvalidInputError(
                f"Its read groups are of several samples: {format_list(sorted(tags))}. Use `samtools split`."
            )
        index_path = _find_index(path, (".crai",) if is_cram else (".csi", ".bai"))
    return AlignmentFile(
        path,
        index_path,
        lengths,
        min(tags, default=None),
        _resolve_fasta(reference) if is_cram and reference else None,
    )


def check_reference(alignments: AlignmentFile, contigs: Iterable[str]) -> None:
    """Require the FASTA file of a CRAM file to have `contigs`. htslib would look elsewhere for others."""
    if not (path := alignments.reference_path):
        return
    try:
        with pysam.FastaFile(str(path)) as fasta:
            lengths = dict(zip(fasta.references, fasta.lengths, strict=True))
    except OSError, ValueError:
        raise InvalidInputError(f"{path.name}: It cannot be indexed. Run `samtools faidx` on it.") from None
    if missing := [name for name in contigs if lengths.get(name) != alignments.contig_lengths[name]]:
        raise InvalidInputError(
            f"{path.name} is not the reference of {alignments.path.name}: these contigs are missing or have "
            f"another length: {format_list(missing, 5)}."
        )


def _resolve_fasta(source: Path) -> Path:
    with wrap_input_errors(source):
        return resolve_local_file(source, (b">",), "FASTA")


def _find_index(path: Path, suffixes: tuple[str, ...]) -> Path:
    for suffix in suffixes:
        for index_path in (path.with_name(path.name + suffix), path.with_suffix(suffix)):
            if index_path.is_file():
                return index_path
    raise InvalidInputError(
        f"It has no index ({path.name}{suffixes[-1]}). Sort it by coordinate, and run `samtools index`."
    )
