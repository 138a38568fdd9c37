"""The BIRD paper's follow-up tests: bias in the direction of effects, and enrichment among rare alleles."""

from math import erfc, sqrt
from typing import TypedDict

import numpy as np
import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io.files.cells import MISSING_VALUES
from birdbin.models.baselines.exact import compute_fisher_p_values
from birdbin.numerics.arrays import Floats
from birdbin.numerics.ranks import compute_midranks

STRONG_LOG2_EFFECT = 0.5
UNCOMMON_FREQUENCY = 0.1
MAX_EXACT_TEST_SIZE = 50


class DirectionTest(TypedDict, closed=True):
    """The Wilcoxon signed-rank test of the called effects."""

    called: int
    down: int
    up: int
    median_effect: float
    statistic: float
    p_value: float


class RarityTest(TypedDict, closed=True):
    """Fisher's exact test of strong and weak effects (rows) by uncommon and common variants (columns)."""

    table: list[list[int]]
    odds_ratio: float | None
    p_value: float


class FollowUpTests(TypedDict, closed=True):
    """``direction`` is None without calls, and ``rarity`` without population frequencies."""

    direction: DirectionTest | None
    rarity: RarityTest | None


def read_minor_allele_frequencies(rows: pl.DataFrame, column: str | None) -> Floats | None:
    """Parse and fold the frequencies in the passthrough `column` of `rows`. A missing value becomes NaN."""
    if column is None:
        return None
    passthrough = rows.drop("variant", "status").columns
    if column not in passthrough:
        others = f"Its other columns are {', '.join(passthrough)}." if passthrough else "It has only counts."
        raise InvalidInputError(f"frequency_column: the table has no column {column!r}. {others}")
    text = rows[column].cast(pl.String).fill_null("").str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    is_invalid = ~(values.is_between(0, 1).fill_null(False) | text.str.to_lowercase().is_in(MISSING_VALUES))
    if is_invalid.any():
        index = int(is_invalid.arg_true()[0])
        raise InvalidInputError(
            f"frequency_column: {column} is {text[index]!r} for {rows['variant'][index]}; "
            "expected a number from 0 to 1, such as 0.05."
        )
    frequencies: Floats = values.to_numpy()
    return np.minimum(frequencies, 1 - frequencies)


def run_follow_up_tests(table: pl.DataFrame, frequencies: Floats | None) -> FollowUpTests:
    """Run both tests on the result `table`, using ``log2_ratio`` for a method without a posterior."""
    effects = table["log2_effect"].fill_null(table["log2_ratio"])
    called = effects.filter(table["verdict"] == "effect").to_numpy()
    return FollowUpTests(
        direction=_test_direction(called) if len(called) else None,
        rarity=None if frequencies is None else _test_rarity(effects.to_numpy(), frequencies),
    )


def run_signed_rank_test(values: Floats) -> tuple[float, float]:
    """Return Wilcoxon's V, the sum of the ranks of positive `values`, and its two-sided p-value.

    The null distribution is exact, ties included, up to `MAX_EXACT_TEST_SIZE` nonzero values, and normal
    above. This avoids ``scipy.stats``, which takes a second to import.
    """
    values = values[values != 0]
    ranks = compute_midranks(np.abs(values))
    statistic = float(ranks[values > 0].sum())
    smaller_sum = min(statistic, float(ranks.sum()) - statistic)
    if len(values) > MAX_EXACT_TEST_SIZE:
        return statistic, erfc((ranks.sum() / 2 - smaller_sum) / sqrt((ranks**2).sum() / 2))
    probabilities = np.ones(1)  # of each sum of doubled ranks, since tied ranks can be half-integers
    for doubled_rank in (2 * ranks).astype(int):
        probabilities = (
            np.pad(probabilities, (0, doubled_rank)) + np.pad(probabilities, (doubled_rank, 0))
        ) / 2
    return statistic, min(1.0, 2 * float(probabilities[: int(2 * smaller_sum) + 1].sum()))


def _test_direction(effects: Floats) -> DirectionTest:
    statistic, p_value = run_signed_rank_test(effects)
    return DirectionTest(
        called=len(effects),
        down=int((effects < 0).sum()),
        up=int((effects > 0).sum()),
        median_effect=float(np.median(effects)),
        statistic=statistic,
        p_value=p_value,
    )


def _test_rarity(effects: Floats, frequencies: Floats) -> RarityTest:
    is_known = ~np.isnan(effects + frequencies)
    is_weak = np.abs(effects[is_known]) <= STRONG_LOG2_EFFECT
    cells = np.bincount(2 * is_weak + (frequencies[is_known] >= UNCOMMON_FREQUENCY), minlength=4)
    table = cells.reshape(2, 2)
    a, b, c, d = cells.tolist()
    is_informative = table.any(axis=0).all() and table.any(axis=1).all()
    return RarityTest(
        table=table.tolist(),
        odds_ratio=a * d / (b * c) if b * c else None,
        p_value=float(compute_fisher_p_values(cells[None])[0]) if is_informative else 1.0,
    )
