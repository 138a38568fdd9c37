"""Detection of the delimiter of a text table."""

import csv
import re

from birdbin.io.detection.column_roles import is_known_name
from birdbin.io.detection.header import is_bird_row, is_comment, is_number

SPACE_DELIMITED_CELL = r'"[^"]*"|\S+'


def detect_delimiter(lines: list[str]) -> str:
    """Return a tab if half of `lines` have one, else the delimiter that yields most numbers and names."""
    sample = [line[:5000] for line in lines[:3] + lines[3:][-12:] if not is_comment(line)]
    if any(" " in line and "\t" in line and is_bird_row(line.split()) for line in lines[-3:]):
        return " "  # BIRD's own files may mix tabs and spaces.

    def score_delimiter(delimiter: str) -> int:
        return sum(is_number(c) or is_known_name(c) for line in sample for c in split_line(line, delimiter))

    candidates = [mark for mark in "\t;,|" if 2 * sum(mark in line for line in sample) >= len(sample)]
    if "\t" in candidates:
        return "\t"
    best = max(candidates, key=score_delimiter, default=" ")
    return " " if score_delimiter(" ") >= 2 * (score_delimiter(best) + len(sample)) else best


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, unquoted and stripped. A space delimiter means any whitespace."""
    if delimiter == " ":
        return [cell.strip('"') for cell in re.findall(SPACE_DELIMITED_CELL, line)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:  # a cell of over 100,000 characters
        return line.split(delimiter)
