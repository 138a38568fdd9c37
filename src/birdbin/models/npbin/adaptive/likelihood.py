"""Beta-binomial likelihoods of unique count rows, under the components of the mixture."""

from typing import NamedTuple, Self

import numpy as np

from birdbin.models.npbin.adaptive.constants import MIN_LOG_DEPTH_VARIANCE
from birdbin.numerics import special
from birdbin.numerics.arrays import Floats, Ints, Rows
from birdbin.numerics.compiled import compile_inline, compile_kernel
from birdbin.numerics.unique_rows import find_unique_rows

_MIN_CORRELATION = 1e-6  # below this, differences of log-gammas cancel
_MIN_BINS_PER_LOG_DEPTH = 4
_MAX_RESOLVED_DEPTH = 2_000  # deeper sites are binned as if this deep, since no null is narrower


class SiteRows(NamedTuple):
    """Counts and backgrounds. Every field has shape ``(row_count,)``.

    Attributes
    ----------
    alt, ref
        Read counts, which are averages in a merged row.
    low_skew, high_skew
        Two equally probable log odds of the background, without mapping bias. They are equal where the
        direction is known, and opposite elsewhere.
    background_correlation
        The overdispersion from the sampling error of a background that was counted in genomic DNA.
    """

    alt: Floats
    ref: Floats
    low_skew: Floats
    high_skew: Floats
    background_correlation: Floats

    @property
    def total(self) -> Floats:
        """The reads of both alleles."""
        return self.alt + self.ref

    def take(self, rows: Rows) -> Self:
        """Return the `rows`."""
        return type(self)(*(column[rows] for column in self))

    def deduplicate(self) -> tuple[Self, Ints]:
        """Return the unique rows, and the index of each site's row."""
        backgrounds = (1e4 * column for column in self[2:] if column.any())
        keys = (np.rint(key).astype(np.int64) for key in (self.total, self.alt, *backgrounds))
        representatives, inverse, _ = find_unique_rows(*keys)
        return self.take(representatives), inverse

    def merge_similar(self, weights: Floats) -> tuple[Self, Floats, Ints]:
        """Average rows that are far closer than their standard error.

        Also return the sum of the `weights` of each merged row, and the index of each row's merged row.
        """
        # A bin of a third of a standard deviation loses 1% of the variance. That of depth matters too, since
        # the prior odds depend on it.
        log_depth = np.log(self.total)
        variance = np.average((log_depth - np.average(log_depth, weights=weights)) ** 2, weights=weights)
        bins_per_log = max(3 / np.sqrt(variance + MIN_LOG_DEPTH_VARIANCE), _MIN_BINS_PER_LOG_DEPTH)
        depth = np.rint(bins_per_log * log_depth)
        bins = 6 * np.sqrt(np.minimum(np.exp(depth / bins_per_log), _MAX_RESOLVED_DEPTH))  # of the arcsine
        keys = (
            depth,
            np.rint((np.arcsin(np.sqrt(self.alt / self.total)) - np.pi / 4) * bins),
            np.rint(self.low_skew * bins / 4),
            np.rint(self.high_skew * bins / 4),
            np.rint(np.log(self.background_correlation + 1e-4)),
        )
        inverse = find_unique_rows(*(key.astype(np.int64) for key in keys))[1]
        merged_weights = np.bincount(inverse, weights).astype(np.float64)
        means = (np.bincount(inverse, column * weights) / merged_weights for column in self)
        return type(self)(*means), merged_weights, inverse


class _Counts(NamedTuple):
    """The arguments of `_tabulate` that no parameter changes. Every field has shape ``(row_count,)``."""

    alt: Floats
    ref: Floats
    log_coefficient: Floats
    background_odds: Floats


class BetaBinomialRows(NamedTuple):
    """Rows that are prepared for repeated evaluation of their likelihood.

    Attributes
    ----------
    high, low, mirrored
        All rows with their high skew; and the rows at the indices `mirrored`, whose low skew differs.
    background_independence
        1 minus each row's ``background_correlation``.
    threshold
        The count of each allele below which a site was removed from the input, or 0.
    """

    high: _Counts
    low: _Counts
    mirrored: Ints
    background_independence: Floats
    threshold: int

    @classmethod
    def from_rows(cls, rows: SiteRows, threshold: int = 0) -> Self:
        """Prepare `rows`, which are truncated at `threshold`."""
        counts = rows.alt, rows.ref, _compute_log_coefficients(rows.alt, rows.ref)
        mirrored = np.flatnonzero(rows.low_skew != rows.high_skew)
        low = _Counts(*(column[mirrored] for column in (*counts, np.exp(rows.low_skew))))
        high = _Counts(*counts, np.exp(rows.high_skew))
        return cls(high, low, mirrored, 1 - rows.background_correlation, threshold)

    def drop_backgrounds(self) -> Self:
        """Return the same counts, with no skew and no background overdispersion."""
        ones = np.ones(len(self.high.alt))
        high = self.high._replace(background_odds=ones)
        return self._replace(high=high, mirrored=self.mirrored[:0], background_independence=ones)

    def tabulate(self, correlation: Floats, log_odds: Floats, component_correlation: Floats) -> Floats:
        """Return the likelihood of each row under each component, averaged over the row's two backgrounds.

        Parameters
        ----------
        correlation
            Each row's overdispersion other than that of its background.
        log_odds, component_correlation
            The mean of each component before the row's skew, and its overdispersion.

        Returns
        -------
        Floats
            Shape ``(2, component_count, row_count)``: the likelihood relative to a uniform fraction, and the
            probability of passing `threshold`.
        """
        components = np.exp(log_odds), 1 - component_correlation, self.threshold
        independence = (1 - correlation) * self.background_independence
        out = _tabulate(*self.high, independence, *components)
        if len(self.mirrored):
            low = _tabulate(*self.low, independence[self.mirrored], *components)
            _average_columns(out, self.mirrored, low)
        return out


@compile_kernel
def _compute_log_coefficients(alt: Floats, ref: Floats) -> Floats:
    """Return −log B(`alt` + 1, `ref` + 1)."""
    log_coefficient = np.empty(len(alt))
    for row in range(len(alt)):
        x, y = alt[row], ref[row]
        log_coefficient[row] = special.log_gamma(x + y + 2) - special.log_gamma_small(x + 1)
        log_coefficient[row] -= special.log_gamma_small(y + 1)
    return log_coefficient


@compile_kernel
def _average_columns(out: Floats, columns: Ints, values: Floats) -> None:
    """Replace ``out[..., columns]`` by its mean with `values`."""
    for part in range(2):
        for component in range(out.shape[1]):
            for index, column in enumerate(columns):
                out[part, component, column] = (
                    out[part, component, column] + values[part, component, index]
                ) / 2


@compile_inline
def _get_shapes(odds: float, independence: float) -> tuple[float, float]:
    """Return the Beta with a mean of these `odds` and an intraclass correlation of 1 − `independence`."""
    second = independence / (max(1 - independence, _MIN_CORRELATION) * (1 + odds))
    return odds * second, second


@compile_inline
def _compute_beta_ratio(alt: float, ref: float, first: float, second: float, log_factor: float) -> float:
    """Return exp(`log_factor`) · B(first + alt, second + ref) / B(first, second)."""
    a, b, c = first + alt, second + ref, first + second
    # Stirling's series needs arguments of 2 or more, so Γ(z) = Γ(z + 2) / (z(z + 1)).
    log_ratio = special.log_gamma(a + 2) + special.log_gamma(b + 2) - special.log_gamma(a + b + 2)
    log_ratio -= special.log_gamma(first + 2) + special.log_gamma(second + 2) - special.log_gamma(c + 2)
    numerator = first * (first + 1) * second * (second + 1) * (a + b) * (a + b + 1)
    return special.exp(log_ratio + log_factor) * numerator / (a * (a + 1) * b * (b + 1) * c * (c + 1))


@compile_kernel
def _tabulate(
    alt: Floats,
    ref: Floats,
    log_coefficient: Floats,
    odds: Floats,
    independence: Floats,
    component_odds: Floats,
    component_independence: Floats,
    threshold: int,
) -> Floats:
    row_count = len(alt)
    out = np.ones((2, len(component_odds), row_count))
    first, second, mass = np.empty(row_count), np.empty(row_count), np.empty(row_count)
    for component in range(len(component_odds)):
        likelihood, passing = out[0, component], out[1, component]
        odds_factor, independence_factor = component_odds[component], component_independence[component]
        for row in range(row_count):
            first[row], second[row] = _get_shapes(
                odds[row] * odds_factor, independence[row] * independence_factor
            )
        for row in range(row_count):
            likelihood[row] = _compute_beta_ratio(
                alt[row], ref[row], first[row], second[row], log_coefficient[row]
            )
        for _ in range(2 if threshold else 0):
            for row in range(row_count):
                mass[row] = _compute_beta_ratio(0.0, alt[row] + ref[row], first[row], second[row], 0.0)
            for count in range(threshold):
                for row in range(row_count):
                    rest = alt[row] + ref[row] - count
                    passing[row] = max(passing[row] - mass[row], 0.0)
                    mass[row] *= rest * (first[row] + count) / ((count + 1) * (second[row] + rest - 1))
            first, second = second, first
    return out
