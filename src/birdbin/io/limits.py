"""Input size limits. Each is above real use, and is checked before the work that it bounds."""

from dataclasses import dataclass

from birdbin.errors import InvalidInputError


@dataclass(frozen=True)
class Limit:
    """The maximum of a quantity, and its unit for messages."""

    maximum: int
    unit: str

    def check(self, size: int) -> None:
        """Raise `InvalidInputError` if `size`, which may be a running total, exceeds `maximum`."""
        if size > self.maximum:
            raise InvalidInputError(
                f"Input has at least {size:,} {self.unit}; the maximum is {self.maximum:,}."
            )


BYTES = Limit(8 * 10**9, "bytes after any decompression")
WORKBOOK_BYTES = Limit(10**9, "bytes in a decompressed workbook")
WORKBOOK_CELLS = Limit(10**8, "cells in a sheet")
LINE_LENGTH = Limit(10**6, "characters in a line")
COLUMNS = Limit(10_000, "columns")
ROWS = Limit(50_000_000, "rows")
SITES = Limit(10_000_000, "sites summed over samples")
SHEET_ROWS = Limit(10_000, "rows in a sample sheet")
REPLICATES = Limit(1000, "replicates of DNA or of RNA")
CELLS = Limit(10**9, "cells")
PADDING = Limit(10**8, "missing cells in ragged rows")
COUNT = Limit(10**12, "reads in one cell")

MAX_EXPANSION = 1000  # what gzip can reach at most; tables of counts reach under 50
MIN_DECODED_BYTES = 10**8


def get_decoded_limit(file_size: int, limit: Limit) -> Limit:
    """Return `limit`, lowered so that a small file cannot decode to far more memory than it suggests."""
    maximum = max(MIN_DECODED_BYTES, MAX_EXPANSION * file_size)
    return limit if maximum >= limit.maximum else Limit(maximum, f"bytes when its {file_size:,} are decoded")
