"""The labels of alleles in cells and in IDs, and the columns that define their sequence context."""

import re
from collections.abc import Iterable

from birdbin.io.detection.sample_names import ALT_WORDS, REF_WORDS, normalize_name

REF_LABEL = f"^({'|'.join(REF_WORDS)})(allele)?$"
ALT_LABEL = rf"^({'|'.join(ALT_WORDS)}|var|variant|mt)(allele)?(\d+|[acgt]+)?$"
ALLELE_IN_ID = r"(?i)(^|[_:.|-])(non[-_]?ref|ref|wt|(?:alt|mut)\d*)($|[_:.|-])"
BARCODE_IN_ID = r"[:_|.-]([ACGTN]{8,}|(?i:bc|barcode)_?\d+)$"


def is_allele_label(cell: str) -> bool:
    """Return whether `cell` is a label such as ``ref``, ``WT`` or ``alt2``."""
    return bool(re.match(f"{REF_LABEL}|{ALT_LABEL}", normalize_name(cell)))


def find_context_columns(columns: Iterable[str]) -> list[str]:
    """Return the window, strand and haplotype `columns`. Alleles are paired only within one context."""
    return [c for c in columns if normalize_name(c) in ("window", "strand", "orientation", "haplotype")]
