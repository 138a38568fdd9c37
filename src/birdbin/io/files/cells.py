"""Parsing of counts, coordinates and fractions from cells, in any locale's number format."""

import polars as pl

from birdbin.io import limits

MISSING_VALUES = ("", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none")
"""The spellings of a missing value, in lower case."""
INVALID_COUNT = -1

_LEADING_DIGITS = r"^[1-9]\d{0,2}"  # the digits before the first thousands separator
_SEPARATORS = r"\s'’"  # the thousands separators that cannot be a decimal mark
_DIGIT_GROUP = rf"[,{_SEPARATORS}]\d{{3}}"


def get_text(column: str | None) -> pl.Expr:
    """Return `column` as text, or null if `column` is None."""
    return pl.col(column).cast(pl.String) if column else pl.lit(None, pl.String)


def is_missing(cells: pl.Expr) -> pl.Expr:
    """Return whether each cell is null or one of `MISSING_VALUES`."""
    return cells.is_null() | cells.cast(pl.String).str.to_lowercase().is_in(MISSING_VALUES)


def unify_labels(labels: pl.Series) -> pl.Series:
    """Give one spelling to labels such as ``Ref`` and ``REF``, or ``1`` and ``1.0``."""
    labels = labels.cast(pl.String)
    distinct, label = labels.unique().sort(), pl.col(labels.name)
    key = label.str.normalize("NFKC").str.to_lowercase().str.replace(r"\.0*$", "")
    unified = distinct.to_frame().select(label.first().over(key)).to_series()
    return labels if unified.equals(distinct) else labels.replace_strict(distinct, unified)


def replace_decimal_comma(cells: pl.Series) -> pl.Series:
    """Return `cells` with a point in numbers such as ``0,5``, for a file whose decimal mark is a comma."""
    return cells.str.replace(r"^(-?[0-9]+),([0-9]+([eE][-+]?[0-9]+)?)$", "${1}.${2}")


def parse_decimal(cells: pl.Expr) -> pl.Expr:
    """Parse fractions and ratios, in which a comma can only be the decimal mark."""
    return cells.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def parse_coordinate(column: str | None) -> pl.Expr:
    """Parse genomic coordinates. They are integers, so a mark before three digits is a thousands separator.

    ``12.000`` could also be 12, so it is null unless another cell is unambiguously grouped.
    """
    text = get_text(column)
    integer = text.cast(pl.Int64, strict=False)
    other = pl.when(integer.is_null()).then(text).str.replace(rf"({_DIGIT_GROUP})\.0+$", "$1")
    is_grouped = _has_digit_groups(other, rf"(\.\d{{3}})+|({_DIGIT_GROUP})+")
    is_ambiguous = _has_digit_groups(other, "[.,]000")
    is_readable = ~is_ambiguous | (is_grouped & ~is_ambiguous).any()
    digits = pl.when(is_readable).then(other.str.replace_all(r"\D", ""))
    number = pl.when(is_grouped).then(digits).otherwise(other).cast(pl.Float64, strict=False)
    return pl.coalesce(integer, number)


def parse_counts(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Return `cells` as integers: null where missing, and `INVALID_COUNT` where not a valid count."""
    if cells.dtype == pl.String or cells.dtype.is_integer():
        integers = cells.cast(pl.Int32, strict=False)
        if integers.null_count() == cells.null_count() and (integers >= 0).all():
            return integers
    cell = pl.col(cells.name)
    if cells.dtype.is_numeric():
        number, missing = cell.cast(pl.Float64), cell.is_null()
    else:
        number, missing = _parse_grouped_number(cell.cast(pl.String), decimal_mark), is_missing(cell)
    is_count = number.is_between(0, limits.COUNT.maximum) & (number == number.floor())
    counts = pl.when(is_count).then(number).when(~missing).then(INVALID_COUNT).cast(pl.Int64)
    # A column has few distinct values, so each is parsed once.
    distinct = cells.unique().to_frame()
    return cells.replace_strict(distinct.to_series(), distinct.select(counts).to_series())


def describe_invalid_count(cell: object) -> str:
    """Return why `cell` is not a valid count, as a predicate that follows the quoted cell."""
    text = pl.lit(str(cell))
    number, is_ambiguous = pl.select(
        parse_decimal(text), is_ambiguous=_has_digit_groups(text, r",\d{3}|\.000")
    ).row(0)
    if is_ambiguous:
        return "may be thousands or a decimal. Write counts as integers, without separators"
    if number is None or number != number:
        return "is not a number of reads"
    if number < 0:
        return "is negative"
    if number > limits.COUNT.maximum:
        return f"exceeds the limit of {limits.COUNT.maximum:,} {limits.COUNT.unit}"
    return "is not a whole number. Give raw counts: not normalised, and with no point as thousands separator"


def _parse_grouped_number(text: pl.Expr, decimal_mark: str | None) -> pl.Expr:
    """Parse ``1,234`` as 1234 only if `decimal_mark` is a point; an ambiguous cell is null."""
    group = _DIGIT_GROUP if decimal_mark == "." else rf"[{_SEPARATORS}]\d{{3}}"
    is_grouped = _has_digit_groups(text, rf"({group})+(\.0+)?|(,\d{{3}}){{2,}}")
    is_ambiguous = _has_digit_groups(text, r"[.,]\d{3}" if decimal_mark == "," else r",\d{3}")
    digits = text.str.replace_all(f"[,{_SEPARATORS}]", "")
    return parse_decimal(pl.when(is_grouped).then(digits).when(~is_ambiguous).then(text))


def _has_digit_groups(text: pl.Expr, groups_pattern: str) -> pl.Expr:
    return text.str.contains(f"{_LEADING_DIGITS}({groups_pattern})$")
