"""Accuracy of scores and calls against a ground truth, with Monte Carlo standard errors."""

from dataclasses import dataclass
from math import nan, sqrt
from typing import NamedTuple, Self

import numpy as np

from birdbin.numerics.arrays import Bools, Floats, Ints


class Estimate(NamedTuple):
    """A value and its standard error. Both are NaN if the truth lacks a class that the metric needs."""

    value: float
    standard_error: float


@dataclass(frozen=True)
class Ranking:
    """The numbers of non-null and null rows at each distinct score, best first. Ties are called together."""

    positives: Ints
    negatives: Ints

    @classmethod
    def from_scores(cls, scores: Floats, truth: Bools) -> Self:
        """Rank rows by descending score. NaN, which marks an untested row, ranks last."""
        levels, ranks = np.unique(np.where(np.isnan(scores), np.inf, -scores), return_inverse=True)
        return cls(*(np.bincount(ranks[rows], minlength=len(levels)) for rows in (truth, ~truth)))

    def compute_roc_curve(self) -> tuple[Floats, Floats]:
        """Return the false and true positive rates, from (0, 0) to (1, 1)."""
        return np.append(0, _compute_cdf(self.negatives)), np.append(0, _compute_cdf(self.positives))

    def compute_precision_recall_curve(self) -> tuple[Floats, Floats]:
        """Return the recall and the precision at each distinct score."""
        precision = self.positives.cumsum() / (self.positives + self.negatives).cumsum()
        return _compute_cdf(self.positives), precision

    def compute_auc(self) -> Estimate:
        """Return P(a non-null row outranks a null row), with ties as one half, and DeLong's error."""
        positives, negatives = self.positives, self.negatives
        if not (positives.any() and negatives.any()):
            return Estimate(nan, nan)
        negatives_below = 1 - _compute_cdf(negatives) + negatives / negatives.sum() / 2
        positives_above = _compute_cdf(positives) - positives / positives.sum() / 2
        error = self._compute_error(negatives_below / positives.sum(), positives_above / negatives.sum())
        return Estimate(float(np.average(negatives_below, weights=positives)), error)

    def compute_auprc(self) -> Estimate:
        """Return the average precision, with the standard error from its influence function."""
        positives = self.positives
        if not positives.any():
            return Estimate(nan, nan)
        _, precision = self.compute_precision_recall_curve()
        weight = positives / positives.sum() / (positives + self.negatives).cumsum()
        positive_influence = precision / positives.sum() + _sum_suffixes(weight * (1 - precision))
        error = self._compute_error(positive_influence, -_sum_suffixes(weight * precision))
        return Estimate(float(np.average(precision, weights=positives)), error)

    def compute_best_sensitivity(self, fdr: float) -> float:
        """Return the sensitivity at the oracle threshold: the lowest whose empirical FDR is within `fdr`."""
        recall, precision = self.compute_precision_recall_curve()
        return float(recall[1 - precision <= fdr].max(initial=0)) if self.positives.any() else nan

    def _compute_error(self, positive_influence: Floats, negative_influence: Floats) -> float:
        """Sum the variances of the classes. Their sizes are fixed, so each varies about its own mean."""
        variance = 0.0
        for influence, counts in ((positive_influence, self.positives), (negative_influence, self.negatives)):
            if counts.any():
                variance += float(counts @ (influence - np.average(influence, weights=counts)) ** 2)
        return sqrt(variance)


def compute_sensitivity(called: Bools, truth: Bools) -> Estimate:
    """Return the fraction of non-null rows that are called."""
    return _estimate_proportion(called[truth]) if truth.any() else Estimate(nan, nan)


def compute_empirical_fdr(called: Bools, truth: Bools) -> Estimate:
    """Return the fraction of calls that are false, or 0 if there are no calls."""
    return _estimate_proportion(~truth[called]) if called.any() else Estimate(0, 0)


def _estimate_proportion(successes: Bools) -> Estimate:
    proportion = float(successes.mean())
    return Estimate(proportion, sqrt(proportion * (1 - proportion) / len(successes)))


def _compute_cdf(counts: Ints) -> Floats:
    return np.asarray(counts.cumsum() / max(int(counts.sum()), 1))


def _sum_suffixes(values: Floats) -> Floats:
    return values[::-1].cumsum()[::-1]
