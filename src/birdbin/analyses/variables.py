"""A column of the sample table as a variable of a design: a factor, or a numeric covariate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from birdbin.data.samples import Sample, SampleTable
from birdbin.errors import FieldError
from birdbin.formatting import format_list
from birdbin.numerics.arrays import Floats

_FACTOR_COLUMNS = ("condition", "replicate", "individual", "pool")
_SYNONYMS = frozendict(donor="individual", rep="replicate")  # as the reader of sample sheets renames them
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_MISSING = ("", "na", "nan", "n/a")
# Columns whose numbers are labels, however they are spaced.
_LABEL_COLUMN = re.compile(
    r"(?:^|[\W_])(batch|donor|subject|patient|animal|mouse|clone|plate|run|lane|pair|block|id)(?:$|[\W_\d])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Variable:
    """One value for each sample: an index into `levels`, or a number if there are no `levels`."""

    name: str
    values: Floats
    levels: tuple[str, ...] = ()

    def encode(self) -> object:
        """Return the column for formulaic, which takes text as categorical and sorts its levels."""
        return [f"{int(index):06}" for index in self.values] if self.levels else self.values

    def set_level(self, level: str) -> Self:
        """Return the factor with every sample at `level`."""
        return replace(self, values=np.full(len(self.values), float(self.levels.index(level))))

    def add_unit(self) -> Self:
        """Return the covariate with 1 added to every sample."""
        return replace(self, values=self.values + 1)

    def choose_levels(self, requested: Sequence[str], control: str | None) -> tuple[str, ...]:
        """Return the levels that `requested` names or, if it is empty, all of them with `control` first."""
        if not requested:
            return tuple(sorted(self.levels, key=lambda level: level != control))
        chosen = tuple(self._find_level(text) for text in requested)
        if len(set(chosen)) < len(chosen):
            raise FieldError(("contrast", f"Expected two different levels, and got {chosen[0]} twice."))
        return chosen

    def _find_level(self, text: str) -> str:
        matches = [level for level in self.levels if _normalize(level) == _normalize(text)]
        if text not in self.levels and len(matches) != 1:
            message = f"{self.name} has no level {text!r}. Its levels are: {format_list(self.levels)}."
            raise FieldError(("contrast", message))
        return text if text in self.levels else matches[0]


def read_variable(samples: SampleTable, name: str, is_factor: bool, is_tested: bool) -> Variable:
    """Return the column `name` of `samples`.

    It is numeric if all its values are numbers, unless `is_factor` or they are labels: in a column with a
    name like ``batch``, or, unless it `is_tested`, the integers from 1 with repeats.
    """
    columns = [_get_columns(sample) for sample in samples]
    known = list(dict.fromkeys(key for row in columns for key in row))
    spellings = (name.casefold(), _SYNONYMS.get(name.casefold()))
    key = name if name in known else next((key for key in known if key.casefold() in spellings), None)
    if key is None:
        available = f"They have: {format_list(known)}." if known else "They have none."
        message = f"The samples have no column {name!r}. {available} Add columns with `sample_sheet`."
        raise FieldError(("design", message))
    texts = [row.get(key, "").strip() for row in columns]
    if missing := [s.name for s, text in zip(samples, texts, strict=True) if text.casefold() in _MISSING]:
        raise FieldError(("design", f"{name} has no value for the samples {format_list(missing)}."))
    levels = tuple(dict.fromkeys(texts))
    if len(set(map(_normalize, levels))) == 1:
        raise FieldError(
            ("design", f"{name} is {levels[0]} in every sample, so it has no effect to estimate.")
        )
    is_numbering = len(levels) < len(texts) and set(levels) == {str(n + 1) for n in range(len(levels))}
    is_label = key in _FACTOR_COLUMNS or _LABEL_COLUMN.search(key) or (is_numbering and not is_tested)
    if is_factor or is_label or not all(map(_NUMBER.fullmatch, levels)):
        return Variable(name, np.array([levels.index(text) for text in texts], float), levels)
    return Variable(name, np.array(texts, float))


def _get_columns(sample: Sample) -> dict[str, str]:
    columns = {name: getattr(sample, name) for name in _FACTOR_COLUMNS} | dict(sample.covariates)
    return {name: value for name, value in columns.items() if value is not None}


def _normalize(level: str) -> str | float:
    return float(level) if _NUMBER.fullmatch(level) else level.casefold()
