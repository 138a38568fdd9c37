"""Detection of the header among a table's first rows, below any title."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median_high

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.detection.column_roles import find_column, is_known_name
from birdbin.io.detection.sample_names import normalize_name, parse_count_name

type Row = Sequence[str]
ROW_NAMES = "row_name"
_MAX_HEADER_ROWS = 4
_NUMBER = re.compile(r"[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    """The column names of a table, and what precedes its body.

    Attributes
    ----------
    body_start
        The index of the first data row.
    columns
        Unique names, or None if the table has no header.
    duplicates
        The original name of each column that was renamed because an earlier one had that name.
    title_rows
        The rows skipped above the header.
    """

    body_start: int
    columns: list[str] | None
    duplicates: dict[str, str] = field(default_factory=dict)
    title_rows: list[Row] = field(default_factory=list)


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number, possibly with commas."""
    return len(cell) < 40 and bool(_NUMBER.fullmatch(cell))


def is_comment(cell: str) -> bool:
    """Return whether `cell` starts a comment. ``#chrom`` does not."""
    return cell.startswith(("##", "# "))


def make_default_names(width: int) -> list[str]:
    """Return the names of `width` columns without a header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def is_default_name(column: str) -> bool:
    """Return whether the name `column` was generated, because the input had none."""
    return bool(re.fullmatch(rf"{ROW_NAMES}|column_\d+", column))


def is_bird_row(row: Row) -> bool:
    """Return whether `row` is an ID then, for DNA and RNA, a replicate count and that many count pairs."""
    index = 1
    for _ in ("DNA", "RNA"):
        cell = row[index] if index < len(row) else ""
        if not (is_number(cell) and "," not in cell and 0 <= float(cell) < 10**6):
            return False
        index += 1 + 2 * int(float(cell))
    return index == _get_width(row) >= 7


def detect_header(rows: Sequence[Row], has_header: bool, is_space_delimited: bool = False) -> Header:
    """Detect the header among the first `rows`. With `has_header` false, all rows are data."""
    non_blank = {index: row for index, row in enumerate(rows) if any(row)}
    if not non_blank:
        raise InvalidInputError("Input is empty.")
    limits.COLUMNS.check(max(map(len, rows)))
    if not has_header:
        return Header(0, None)
    header_index = _find_header_row(non_blank, is_space_delimited)
    if header_index is None:  # A data row that is too short must be reported, not skipped as a title.
        body_start = next((index for index, row in non_blank.items() if _is_data_like(row)), 0)
        return Header(body_start, None, title_rows=[row for i, row in non_blank.items() if i < body_start])
    while header_index + 1 < len(rows) and _is_subheader(rows[header_index + 1], rows[header_index]):
        header_index += 1
    names, title_end = _merge_header_rows(rows[: header_index + 1])
    title_rows = [row for index, row in non_blank.items() if index < title_end]
    body = [row for index, row in non_blank.items() if index > header_index and not is_comment(row[0])]
    if _has_implicit_row_names(names, body):
        names = ["", *names]
    return replace(build_header(names), body_start=header_index + 1, title_rows=title_rows)


def build_header(names: list[str]) -> Header:
    """Return a header in which each of `names` is non-empty and unique."""
    if is_comment(names[0]):
        names[0] = names[0].lstrip("# ")
    columns: dict[str, None] = {}
    duplicates = {}
    for name, default in zip(names, [ROW_NAMES, *make_default_names(len(names))[1:]], strict=True):
        column = name = _sanitize_name(name) or default
        while column in columns:
            column = f"{name} ({len(columns) + 1})" if column == name else f"{column}'"
            duplicates[column] = name
        columns[column] = None
    return Header(0, list(columns), duplicates)


def _find_header_row(rows: dict[int, Row], is_space_delimited: bool) -> int | None:
    """Return the index of the row above the first numbers with the most known names, then cells."""
    width = median_high(map(_get_width, rows.values()))
    body = next((index for index, row in rows.items() if _is_numeric_row(row, width)), None)
    above = [
        i for i, row in rows.items() if (body is None or i < body) and _count_cells(row) >= min(2, width)
    ]
    known = {index: sum(is_known_name(cell) for cell in rows[index][:100] if cell) for index in above}
    if body is None:  # A map has no numbers, and its cells may look like column names too.
        candidates = (i for i in above if known[i] > 1 and abs(_count_cells(rows[i]) - width) <= 1)
        return next(candidates, above[0] if above else None)
    if is_space_delimited:  # The words of a title are cells too.
        candidates = (i for i in above if len(rows[i]) - len(rows[body]) in (-1, 0))
        above = list(candidates) or [i for i in above if 2 * known[i] > len(rows[i])]
    best = max(above, key=lambda i: (known[i], _get_width(rows[i]), -i), default=None)
    return None if best is None or (known[best] < 2 and _get_width(rows[best]) < width - 1) else best


def _has_implicit_row_names(header: Row, rows: list[Row]) -> bool:
    """Detect R's row names, which have no header cell. With aligned IDs, the extra cell is an error."""
    longer = [row for row in rows if _get_width(row) == len(header) + 1]
    if 2 * len(longer) <= len(rows):
        return False
    return not (
        find_column(header[:1], "variant") and not is_number(longer[0][0]) and is_number(longer[0][1])
    )


def _is_data_like(row: Row) -> bool:
    is_title = is_comment(row[0]) or row[0].endswith(":") or sum(cell.isalpha() for cell in row) > 3
    return is_bird_row(row) or (any(map(is_number, row[:3])) and not is_title)


def _count_cells(row: Row) -> int:
    return sum(map(bool, row))


def _get_width(row: Row) -> int:
    """Return the length of `row` without trailing empty cells."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def _is_numeric_row(row: Row, typical_width: int) -> bool:
    number_count = sum(map(is_number, row))
    if (
        is_comment(row[0]) or not number_count or normalize_name(row[0]) == "chrom"
    ):  # VCF samples may be numbers.
        return False
    is_full = 2 * _count_cells(row) > typical_width or number_count > 2
    is_prose = number_count < 3 and sum(cell.isalpha() for cell in row) > 6
    return is_full and not is_prose and not row[0].endswith(":")


def _is_subheader(row: Row, upper: Row) -> bool:
    """Return whether `row` names the columns below merged cells of `upper`, as ``rep1`` below ``DNA``."""
    below_gaps = [cell for cell, above in zip(row[1:], upper[1:], strict=False) if cell and not above]
    has_groups = sum(bool((name := parse_count_name(cell)).material or name.allele) for cell in upper) > 1
    return has_groups and any(map(normalize_name, below_gaps)) and not any(map(is_number, row))


def _merge_header_rows(rows: Sequence[Row]) -> tuple[list[str], int]:
    """Join the last of `rows` to the group names above it, such as ``DNA`` above ``rep 1`` above ``ref``.

    Returns the column names, and the index of the first row of the header.
    """
    names, start = list(rows[-1]), len(rows) - 1
    while (
        start and len(rows) - start < _MAX_HEADER_ROWS and _has_group_names(upper := rows[start - 1], names)
    ):
        start, prefix = start - 1, ""
        for index, name in enumerate(names):
            own = upper[index] if index < len(upper) else ""
            is_annotation = is_known_name(name) and not (own or _is_count_heading(name))
            prefix = "" if is_annotation else own or prefix
            names[index] = name if prefix == name else f"{prefix} {name}".strip()
    return names, start


def _is_count_heading(name: str) -> bool:
    parsed = parse_count_name(name)
    roles = ("count", "total", "barcode number")
    return bool(parsed.material or parsed.allele or any(find_column([name], role) for role in roles))


def _has_group_names(upper: Row, names: Row) -> bool:
    """Return whether `upper` supplies the materials that `names` lacks, or tells its repeats apart."""
    material_counts = [sum(bool(parse_count_name(cell).material) for cell in row) for row in (upper, names)]
    if material_counts[0] > 1 and not material_counts[1]:
        return True
    counts = Counter(filter(None, names))
    repeats = [index for index, name in enumerate(names) if counts[name] > 1 and is_known_name(name)]
    return sum(bool(upper[index]) for index in repeats if index < len(upper)) > 1


def _sanitize_name(name: str) -> str:
    """Return a name that is neither a polars selector nor the name of an internal column."""
    name = " ".join(name.replace("\0", "").split())
    return f"'{name}'" if name == "*" or (name.startswith("^") and name.endswith("$")) else name
