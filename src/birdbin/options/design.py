"""Options that describe an experimental design. A formula is checked here, before any library parses it."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from birdbin.options.base import Names, Options

MAX_FORMULA_VARIABLES = 8
"""Counted with repeats. A formula then expands to fewer than 2⁸ terms."""

_NAME = r"[^\W\d][\w.]*|`[^`]+`"
_TOKEN = re.compile(
    rf"\s*(?:C\(\s*(?P<factor>{_NAME})\s*\)|(?P<name>{_NAME})|(?P<operator>[-+*:/()]|[01]\b))"
)
_GRAMMAR = re.compile(r"\(*v\)*(?:[-+*:/]\(*v\)*)*")


@dataclass(frozen=True)
class Formula:
    """A formula in which no text of the user's remains, so that evaluating it can run no code.

    Attributes
    ----------
    template
        The operators, with ``v0`` for the first of `variables`, ``v1`` for the second, and so on.
    variables
        The distinct column names.
    factors
        Those written as ``C(name)``, which are categorical even if they hold numbers.
    """

    template: str
    variables: tuple[str, ...]
    factors: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Tokenize `text`. Raise `ValueError` for anything but column names and formula operators."""
        body, position = text.strip().removeprefix("~").rstrip(), 0
        names: list[str] = []
        factors, tokens = set(), []
        while match := _TOKEN.match(body, position):
            position = match.end()
            if name := (match["factor"] or match["name"] or "").strip("`"):
                names.append(name)
                factors |= {name} if match["factor"] else set()
            tokens.append(match["operator"] or f"v{list(dict.fromkeys(names)).index(name)}")
        shape = "".join("v" if token[0] in "v01" else token for token in tokens)
        if position < len(body) or not _GRAMMAR.fullmatch(shape) or shape.count("(") != shape.count(")"):
            raise ValueError(
                "Expected column names of the sample sheet joined by + - * : / and parentheses, such as "
                "'~ batch + condition'. C(name) makes a column of numbers a factor, and backticks quote a "
                "name. For any other function, add a column to the sample sheet."
            )
        if len(names) > MAX_FORMULA_VARIABLES:
            raise ValueError(
                f"The formula names {len(names)} columns; the maximum is {MAX_FORMULA_VARIABLES}."
            )
        return cls(" ".join(tokens), tuple(dict.fromkeys(names)), frozenset(factors))


class ContrastOptions(Options):
    """The model of the samples, and the difference to test."""

    design: str | None = Field(
        None,
        max_length=300,
        description="A formula of sample sheet columns, such as '~ batch + condition'.",
    )
    contrast: Names = Field(
        [],
        max_length=3,
        description="What to test: a factor and two levels (condition,treated,control), a numeric "
        "covariate, or a factor alone for any difference.",
    )

    @field_validator("design")
    @classmethod
    def _check_design(cls, design: str | None) -> str | None:
        if design is None or not design.strip():
            return None
        Formula.parse(design)
        return design

    @field_validator("contrast", mode="wrap")
    @classmethod
    def _check_contrast(cls, value: object, validate: ValidatorFunctionWrapHandler) -> list[str]:
        # Levels may be given as numbers, such as doses.
        contrast: list[str] = validate(list(map(str, value)) if isinstance(value, list | tuple) else value)
        if len(contrast) == 2:
            raise ValueError(
                "Expected a column alone, or a factor and two levels: condition,treated,control."
            )
        return contrast

    @property
    def has_design(self) -> bool:
        """Whether `design` or `contrast` is given."""
        return bool(self.design or self.contrast)
