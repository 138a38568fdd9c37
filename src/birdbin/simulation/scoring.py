"""Scoring of one method's result on one simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from birdbin.models.calling import call_at_fdr, call_at_threshold
from birdbin.numerics.arrays import Bools, Columns, Floats
from birdbin.simulation.metrics import Estimate, Ranking, compute_empirical_fdr, compute_sensitivity

MAX_CURVE_POINTS = 200
_UNDERFLOW_P_VALUE = 1e-300


@dataclass(frozen=True)
class MethodScores:
    """A row of metrics for each nominal FDR, and the columns of the thinned ROC curve."""

    rows: list[dict[str, float]]
    curve: Columns


def score_method(columns: Columns, truth: Bools, fdr_levels: Sequence[float]) -> MethodScores:
    """Score a method's result against the ground truth.

    Parameters
    ----------
    columns
        The result, each with shape ``(row_count,)``; empty if the method rejected the input. Rows are
        ranked by the first that it has of ``lfdr``, ``p_value``, ``prob_up`` and ``log2_ratio``.
    truth
        Whether each row is non-null.
    fdr_levels
        The nominal rates at which to count calls.
    """
    ranking = Ranking.from_scores(_compute_ranking_scores(columns, len(truth)), truth)
    areas = _flatten_estimates(auc=ranking.compute_auc(), auprc=ranking.compute_auprc())
    rows = [
        areas
        | {"fdr": level}
        | _score_calls(columns, truth, level)
        | {"best_sensitivity": ranking.compute_best_sensitivity(level)}
        for level in fdr_levels
    ]
    return MethodScores(rows, _thin_curve(ranking))


def _compute_ranking_scores(columns: Columns, row_count: int) -> Floats:
    """Return scores in the order of the method's calls. q-values have ties, as do p-values that underflow."""
    if "lfdr" in columns:
        return -columns["lfdr"]
    if "p_value" in columns:
        z = np.abs(columns["log2_ratio"] / columns["log2_ratio_se"]) if "log2_ratio_se" in columns else 0
        keys = (
            np.where(columns["p_value"] < _UNDERFLOW_P_VALUE, -z, 0),
            columns["p_value"],
            columns["q_value"],
        )
        order = np.lexsort(keys)
        is_new_rank = np.any([np.diff(np.nan_to_num(key[order], nan=2), prepend=0) for key in keys], axis=0)
        return -np.cumsum(is_new_rank, dtype=np.float64)[order.argsort()]
    if "prob_up" in columns:
        return -np.minimum(columns["prob_up"], columns["prob_down"])
    return np.abs(columns["log2_ratio"]) if columns else np.full(row_count, np.nan)


def _score_calls(columns: Columns, truth: Bools, level: float) -> dict[str, float]:
    """Count calls at `level`. Without q-values, 0.01 means the BIRD paper's posterior threshold of 0.99."""
    if "q_value" in columns:
        calls = call_at_fdr(columns["q_value"], np.ones(len(truth)), level)
    elif "prob_up" in columns:
        calls = call_at_threshold(columns["prob_up"], columns["prob_down"], 1 - level)
    elif columns:
        return {}
    else:
        calls = np.zeros(len(truth))
    called = np.abs(calls) == 1
    return {"calls": int(called.sum())} | _flatten_estimates(
        sensitivity=compute_sensitivity(called, truth), realised_fdr=compute_empirical_fdr(called, truth)
    )


def _flatten_estimates(**estimates: Estimate) -> dict[str, float]:
    return {
        name + suffix: value
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_se"), estimate, strict=True)
    }


def _thin_curve(ranking: Ranking) -> Columns:
    """Return equally spaced points along the ROC curve, including both ends."""
    false_rate, true_rate = ranking.compute_roc_curve()
    _, precision = ranking.compute_precision_recall_curve()
    arc_length = false_rate + true_rate
    indices = np.searchsorted(arc_length, np.linspace(0, arc_length[-1], MAX_CURVE_POINTS // 2))
    # Each preceding point preserves the corner at which a long run of ties begins.
    indices = np.unique(np.concatenate([indices, np.maximum(indices - 1, 0)]))
    return {
        "false_positive_rate": false_rate[indices],
        "true_positive_rate": true_rate[indices],
        "precision": np.append(precision[0], precision)[indices],
    }
