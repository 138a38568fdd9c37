"""Finds the negative controls among the elements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from birdbin.errors import FieldError
from birdbin.formatting import format_list
from birdbin.io.patterns import match_names
from birdbin.numerics.arrays import Bools
from birdbin.results.diagnostics import Diagnostic

_ALLELE_SUFFIX = r"(?i):(ref|alt)$"
_CONTROL_WORD = r"(?i)(^|[^a-z])(neg(ative)?|negctrl|scrambled?|shuffled?|control|ctrl)([^a-z]|$)"


@dataclass(frozen=True)
class ControlSelection:
    """The mask of the negative controls, and notes on what was given or could have been."""

    is_control: Bools
    diagnostics: list[Diagnostic]


def select_controls(rows: pl.DataFrame, patterns: Sequence[str]) -> ControlSelection:
    """Return the `rows` that `patterns` match.

    A pattern is an ID or a glob of the column ``element``, or ``COLUMN=VALUE``. The patterns after that form
    are further values of its column, as in ``class=scrambled,random``, as well as IDs.
    """
    if not patterns:
        return ControlSelection(np.zeros(len(rows), bool), list(_list_control_hints(rows)))
    by_column: dict[str, list[str]] = {"element": list(patterns)}
    column = "element"
    for pattern in patterns:
        name, separator, value = (part.strip() for part in pattern.partition("="))
        if separator and (names := match_names(rows.columns, [name])):
            column = names[0]
            by_column.setdefault(column, []).append(value)
        elif column != "element":
            by_column[column].append(pattern)
    candidates = [rows[name].cast(pl.String) for name in by_column]
    candidates.append(rows["element"].str.replace(_ALLELE_SUFFIX, ""))
    is_control, matched = np.zeros(len(rows), bool), set[str]()
    for values in candidates:
        names = match_names(values.drop_nulls().unique().to_list(), by_column[values.name])
        is_control |= values.is_in(names).fill_null(False).to_numpy()
        matched.update(names)
    if not is_control.any():
        raise FieldError(("negative_controls", _describe_failure(rows, patterns, column)))
    if is_control.all():
        raise FieldError(("negative_controls", f"{format_list(patterns, 5)} matches every element."))
    folded = {name.casefold() for name in matched}
    unmatched = [pattern for pattern in patterns if not _is_matched(pattern, folded)]
    text = f"negative_controls: no element matches {format_list(unmatched, 10)}."
    return ControlSelection(
        is_control, [Diagnostic(level="note", topic="controls", text=text)] * bool(unmatched)
    )


def _is_matched(pattern: str, folded_names: set[str]) -> bool:
    texts = {pattern.casefold(), pattern.partition("=")[2].strip().casefold()}
    is_glob = re.search(r"[*?[]", pattern)
    return bool(texts & folded_names or (is_glob and match_names(folded_names, list(texts))))


def _describe_failure(rows: pl.DataFrame, patterns: Sequence[str], column: str) -> str:
    text = f"No element matches {format_list(patterns, 5)}."
    if column != "element":
        values = format_list(rows[column].drop_nulls().unique().sort(), 20)
        return f"{text} The values of {column} are: {values}."
    columns = format_list(rows.drop("element").columns, 10)
    text += f" The first IDs are {format_list(rows['element'].head(3))}, and * matches any text."
    return text + (f" For COLUMN=VALUE, the columns are: {columns}." if columns else "")


def _list_control_hints(rows: pl.DataFrame) -> Iterator[Diagnostic]:
    for column in rows.select(pl.col(pl.String)):
        labels = column.unique(maintain_order=True)
        if len(found := labels.filter(labels.str.contains(_CONTROL_WORD))):
            text = (
                f"The column {column.name} has values such as {format_list(found.head(3))}. If those "
                "are negative controls, name them with the option negative_controls."
            )
            yield Diagnostic(level="note", topic="controls", text=text)
            return
