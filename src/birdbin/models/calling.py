"""The steps from a fitted method to significance calls, shared by analyses and simulations."""

from collections.abc import Callable, Iterable

import numpy as np

from birdbin.data.variants import ReporterCounts
from birdbin.models.fits import EffectFit
from birdbin.models.registry import EFFECT_METHODS
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.options.effects import EffectTest


def has_reads(counts: ReporterCounts) -> Bools:
    """Return the mask of the rows that have both DNA and RNA reads. Methods are fitted to these only."""
    nonzero = counts.totals > 0
    return np.logical_and(nonzero[:, 0] | nonzero[:, 1], nonzero[:, 2] | nonzero[:, 3])


def fit_effect_method(counts: ReporterCounts, test: EffectTest, controls: Bools | None = None) -> EffectFit:
    """Fit the method that `test` names. `controls` is the mask of the negative controls."""
    controls = np.zeros(len(counts), bool) if controls is None else controls
    return EFFECT_METHODS[test.method].fit(counts, test, controls)


def build_scoring_tasks(fit: EffectFit, row_count: int) -> list[Callable[[], Columns]]:
    """Partition the `row_count` fitted rows into scoring tasks, in row order."""
    starts = range(0, row_count, fit.rows_per_task)
    return [fit.build_task(slice(start, start + fit.rows_per_task)) for start in starts]


def call_at_fdr(q_values: Floats, direction: Floats, fdr: float) -> Floats:
    """Return `direction` (+1 or -1) where ``q_values <= fdr``, 0 where it is larger, NaN where it is NaN."""
    return np.where(np.isnan(q_values), np.nan, np.where(q_values <= fdr, direction, 0))


def call_at_threshold(prob_up: Floats, prob_down: Floats, threshold: float) -> Floats:
    """Return +1 or -1 where that posterior probability exceeds `threshold`, else 0, or NaN if untested."""
    probability = np.maximum(prob_up, prob_down)
    calls = np.where(probability > threshold, np.sign(prob_up - prob_down), 0)
    return np.where(np.isnan(probability), np.nan, calls)


def call_significant_variants(
    chunks: Iterable[Columns],
    rows: Bools,
    compute_q_values: Callable[[Columns], Floats] | None,
    test: EffectTest,
) -> Columns:
    """Combine the outputs of the scoring tasks, and add ``q_value`` and ``call`` if the method has a test.

    Parameters
    ----------
    chunks, rows
        As for `scatter_rows`.
    compute_q_values
        That of the `EffectFit`.
    test
        Supplies the FDR or the posterior threshold.
    """
    columns = scatter_rows(chunks, rows)
    if compute_q_values:
        columns["q_value"] = compute_q_values(columns)
        columns["call"] = call_at_fdr(columns["q_value"], np.sign(columns["log2_ratio"]), test.fdr)
    elif "threshold" in EFFECT_METHODS[test.method].accepted_options and columns:
        columns["call"] = call_at_threshold(columns["prob_up"], columns["prob_down"], test.threshold)
    return columns


def scatter_rows(chunks: Iterable[Columns], rows: Bools) -> Columns:
    """Scatter consecutive `chunks` of the rows in the mask `rows` into full columns, with NaN elsewhere.

    Each chunk is cleared once it is copied, to release its memory.
    """
    columns: Columns = {}
    remaining = np.flatnonzero(rows)
    for chunk in chunks:
        indices, remaining = np.split(remaining, [len(next(iter(chunk.values())))])
        for name, values in chunk.items():
            if name not in columns:
                columns[name] = np.full((len(rows), *values.shape[1:]), np.nan)
            columns[name][indices] = values
        chunk.clear()
    return columns


def call_effects(counts: ReporterCounts, test: EffectTest, controls: Bools | None = None) -> Columns:
    """Fit, score and call all variants on one thread, for simulations and benchmarks."""
    rows = has_reads(counts)
    fit = fit_effect_method(counts.take(rows), test, None if controls is None else controls[rows])
    return call_fitted(fit, rows, test)


def call_fitted(fit: EffectFit, rows: Bools, test: EffectTest) -> Columns:
    """Score and call on one thread, where `fit` was fitted to the rows in the mask `rows`."""
    chunks = (task() for task in build_scoring_tasks(fit, int(rows.sum())))
    return call_significant_variants(chunks, rows, fit.compute_q_values, test)
