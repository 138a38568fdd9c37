"""Selection of columns, samples and variants by name or glob."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list


def match_names(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Return the `names` that match any of `patterns`: exactly, or else as a case-insensitive glob."""
    names = list(names)
    exact = set(patterns) & set(names)
    inexact = {pattern.casefold() for pattern in patterns if pattern not in exact}
    globs = re.compile("|".join(translate(glob) for glob in inexact if {*glob} & {*"*?["}) or "(?!)")
    return [n for n in names if n in exact or n.casefold() in inexact or globs.match(n.casefold())]


def select_names(names: Iterable[str], patterns: Sequence[str], noun: str) -> list[str]:
    """Return the matching `names`, or all if `patterns` is empty. Each pattern must match some `noun`."""
    names = list(names)
    for pattern in patterns:
        if not match_names(names, [pattern]):
            raise InvalidInputError(
                f"Input has no {noun} '{pattern}'. Its {noun}s are: {format_list(names)}."
            )
    return match_names(names, patterns) if patterns else names
