"""The likelihood of y, the logit of the alt allele frequency q, from the DNA or the RNA replicates.

Each replicate is beta-binomial with concentration c, which is marginalised over the nodes of a prior.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.models.bird.log_density_grid import (
    NODE_COUNT,
    LogDensityGrid,
    choose_scale,
    finalize_row,
    get_computed_nodes,
)
from birdbin.models.bird.surface import (
    ALT,
    REF,
    Series,
    Surface,
    allocate_surface,
    evaluate_surface,
    fit_surface,
    pad_size,
)
from birdbin.numerics import special
from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import ONE, ZERO, compile_kernel, compile_subroutine
from birdbin.numerics.newton import MAX_NEWTON_STEPS, take_newton_step

JEFFREYS_PSEUDOCOUNT = 0.5
_COARSE_ROW_STRIDE = 8
_MAX_RIDGE_DROP = 9.0  # in log-likelihood, from the maximum of a row of the (y, c) surface
# A concentration is skipped if its peak is this far below the best one's. Concentrations smaller than the
# best determine the tails, and their larger limit keeps p-values accurate down to about 1e-30.
_MAX_DROP_LARGER_C, _MAX_DROP_SMALLER_C = 20.0, 80.0


def tabulate_frequency_likelihood(
    reads: AlleleCountMatrix,
    log_c: Floats,
    log_weight: Floats,
    centred: Literal["mean", "mode"] = "mean",
    pseudocount: float = JEFFREYS_PSEUDOCOUNT,
) -> LogDensityGrid:
    """Tabulate each variant's beta-binomial likelihood of y, marginalised over c.

    Parameters
    ----------
    reads
        The counts of each replicate.
    log_c, log_weight
        The ascending nodes of the prior on c and their weights, with shape ``(node_count,)`` or
        ``(variant_count, node_count)``. Nodes with a log weight of -inf are skipped.
    centred
        Whether q is the mean or the mode of the beta distribution.
    pseudocount
        The likelihood is multiplied by (q(1 − q))^pseudocount: 0 is no prior, and 1 is uniform on q.
    """
    shape = (len(reads), log_c.shape[-1])
    grid = LogDensityGrid.allocate(len(reads))
    prior = _broadcast_copy(np.exp(log_c), shape), _broadcast_copy(log_weight, shape)
    surface = allocate_surface(1.0 if centred == "mode" else 0.0, NODE_COUNT * shape[1])
    _tabulate_rows(surface, _stack_counts(reads), *prior, float(pseudocount), *grid)
    return grid


def compute_concentration_log_likelihood(reads: AlleleCountMatrix, log_c: Floats) -> Floats:
    """Return the marginal log-likelihood of each c, up to a constant for each variant.

    q is the mean of the beta distribution, and is integrated out under the Jeffreys prior by Laplace's
    approximation. `log_c` broadcasts to the result's shape, ``(variant_count, node_count)``.
    """
    values = _broadcast_copy(np.exp(log_c), (len(reads), log_c.shape[-1]))
    _marginalize_frequency(allocate_surface(0.0, 3 * values.shape[1]), _stack_counts(reads), values)
    return values


def tabulate_binomial_likelihood(
    reads: AlleleCountMatrix, pseudocount: float = JEFFREYS_PSEUDOCOUNT
) -> LogDensityGrid:
    """Tabulate the likelihood of y without overdispersion, times (q(1 − q))^pseudocount."""
    grid = LogDensityGrid.allocate(len(reads))
    alt, ref = (np.asarray(counts.sum(1) + pseudocount, float) for counts in (reads.alt, reads.ref))
    _tabulate_binomial_rows(alt, ref, *grid)
    return grid


def _broadcast_copy(values: Floats, shape: tuple[int, int]) -> Floats:
    return np.array(np.broadcast_to(values, shape), float, order="C")


def _stack_counts(reads: AlleleCountMatrix) -> Floats:
    """Return the alt, ref and total counts, with shape ``(variant_count, 3, replicate_count)``."""
    return np.ascontiguousarray(np.stack([reads.alt, reads.ref, reads.total], axis=1), float)


@compile_subroutine
def _find_peaks(surface: Surface, counts: Floats, c: Floats, peaks: Floats) -> Series:
    """Fit `surface`, and fill the rows of `peaks` with each c's mode, width, height and own terms.

    The Jeffreys prior is included, so that a likelihood which plateaus has a mode at the plateau's edge.
    """
    size = len(c)
    mode, width, height, c_terms = peaks[0], peaks[1], peaks[2], peaks[3]
    series = fit_surface(surface, counts, c, c_terms)
    alpha, beta, values = surface.points[0], surface.points[1], surface.points[2]
    for node in range(size):
        alpha[node] = beta[node] = JEFFREYS_PSEUDOCOUNT
    for replicate in range(counts.shape[1]):
        alt, ref = counts[ALT, replicate], counts[REF, replicate]
        for node in range(size):
            read_weight = (c[node] + 1) / (c[node] + alt + ref)  # effective binomial reads per observed read
            alpha[node] += read_weight * alt
            beta[node] += read_weight * ref
    for node in range(size):
        mode[node] = special.log(alpha[node]) - special.log(beta[node])
        width[node] = math.sqrt(1 / alpha[node] + 1 / beta[node])

    alt_power, ref_power = JEFFREYS_PSEUDOCOUNT + series.alt_power, JEFFREYS_PSEUDOCOUNT + series.ref_power
    for _ in range(MAX_NEWTON_STEPS):
        for node in range(size):
            for side in range(3):
                values[3 * node + side] = mode[node] + (side - 1) * width[node]
                beta[3 * node + side] = c[node] - 2 * surface.shape_offset
        for point in range(3 * size):
            q, complement = special.invert_logit(values[point])
            alpha[point], beta[point] = q * beta[point], complement * beta[point]
            values[point] = alt_power * values[point] + (alt_power + ref_power) * special.log(complement)
        evaluate_surface(surface, series, counts, 3 * size)
        all_converged = True
        for node in range(size):
            mode[node], width[node], maximum, has_converged = take_newton_step(
                mode[node], width[node], values[3 * node], values[3 * node + 1], values[3 * node + 2]
            )
            height[node] = c_terms[node] + maximum
            all_converged &= has_converged
        if all_converged:
            break
    return series


@compile_kernel
def _marginalize_frequency(surface: Surface, counts: Floats, values: Floats) -> None:
    """Replace each c in `values` with its marginal log-likelihood."""
    peaks = np.empty((4, values.shape[1]))
    for variant in range(len(counts)):
        _find_peaks(surface, counts[variant], values[variant], peaks)
        for node in range(values.shape[1]):
            values[variant, node] = peaks[2, node] + special.log(peaks[1, node])


@compile_kernel
def _tabulate_rows(
    surface: Surface,
    counts: Floats,
    prior_c: Floats,
    log_weight: Floats,
    pseudocount: float,
    centre: Floats,
    scale: Floats,
    log_density: Floats,
) -> None:
    node_count = prior_c.shape[1]
    c, weight, peaks = np.empty(node_count), np.empty(node_count), np.empty((4, node_count))
    spans, frequencies = np.empty((2, NODE_COUNT, 2), np.uint64), np.empty((3, NODE_COUNT))
    for variant in range(len(counts)):
        size = 0
        for node in range(node_count):
            if log_weight[variant, node] > -math.inf:
                c[size], weight[size] = prior_c[variant, node], log_weight[variant, node]
                size += 1
        series = _find_peaks(surface, counts[variant], c[:size], peaks)
        size, centre[variant], scale[variant] = _prune_concentrations(peaks, c[:size], weight)
        y, values = get_computed_nodes(centre[variant], scale[variant], log_density[variant])
        q, complement, totals = frequencies[0], frequencies[1], frequencies[2]
        for row in range(len(y)):
            q[row], complement[row] = special.invert_logit(y[row])

        # The mass lies along a ridge. A coarse pass over a few rows of y locates it, and the fine pass
        # evaluates the other rows only within the spans of their coarse neighbours.
        coarse, fine, middle, last = spans[0, : len(y)], spans[1, : len(y)], len(y) // 2, len(y) - 1
        for row in range(len(y)):
            is_coarse = (row - middle) % _COARSE_ROW_STRIDE == 0 or row == 0 or row == last
            coarse[row, 0], coarse[row, 1], fine[row, 0], fine[row, 1] = 0, size * is_coarse, 0, 0
        _sum_spans(surface, series, counts[variant], frequencies, c, weight, coarse, values)
        for row in range(len(y)):
            if coarse[row, 1] == 0:
                before = row - (row - middle) % _COARSE_ROW_STRIDE
                before, after = max(before, 0), min(before + _COARSE_ROW_STRIDE, last)
                fine[row, 0] = min(coarse[before, 0], coarse[after, 0])
                fine[row, 1] = max(coarse[before, 1], coarse[after, 1])
        _sum_spans(surface, series, counts[variant], frequencies, c, weight, fine, values)

        alt_power, ref_power = pseudocount + series.alt_power, pseudocount + series.ref_power
        for row in range(len(y)):
            values[row] += special.log(totals[row]) + alt_power * y[row]
            values[row] += (alt_power + ref_power) * special.log(complement[row])
        finalize_row(scale[variant], log_density[variant])


@compile_subroutine
def _prune_concentrations(peaks: Floats, c: Floats, weight: Floats) -> tuple[int, float, float]:
    """Move the non-negligible concentrations to the front. Return their count, and y's centre and scale."""
    mode, width, height, c_terms = peaks[0], peaks[1], peaks[2], peaks[3]
    best, maximum = 0, -math.inf
    for node in range(len(c)):
        if height[node] + weight[node] > maximum:
            best, maximum = node, height[node] + weight[node]
    kept_count, total, precision, moment = 0, 0.0, 0.0, 0.0
    for node in range(len(c)):
        drop = maximum - height[node] - weight[node]
        if drop < (_MAX_DROP_LARGER_C if node > best else _MAX_DROP_SMALLER_C):
            relative_height = special.exp(-drop)
            total += relative_height
            precision += relative_height / width[node] ** 2
            moment += relative_height / width[node] ** 2 * mode[node]
            c[kept_count], weight[kept_count] = c[node], weight[node] + c_terms[node]
            kept_count += 1
    return kept_count, moment / precision, choose_scale(math.sqrt(total / precision))


@compile_subroutine
def _sum_spans(
    surface: Surface,
    series: Series,
    counts: Floats,
    frequencies: Floats,
    c: Floats,
    weight: Floats,
    spans: NDArray[np.uint64],
    maxima: Floats,
) -> None:
    """Evaluate each row of y over its span of c, in one flattened array, and narrow `spans` to the ridge.

    `frequencies` holds each row's q and 1 − q, and receives its sum relative to its entry of `maxima`.
    """
    alpha, beta, values, size = surface.points[0], surface.points[1], surface.points[2], ZERO
    for row in range(len(spans)):
        q, complement = frequencies[0, row], frequencies[1, row]
        for node in range(spans[row, 0], spans[row, 1]):
            spread = c[node] - 2 * surface.shape_offset
            alpha[size], beta[size], values[size] = q * spread, complement * spread, weight[node]
            size += ONE
    evaluate_surface(surface, series, counts, np.int64(size))
    ridge, stop, size = surface.points[3], ZERO, ZERO
    for row in range(len(spans)):
        first = spans[row, 0]
        start, stop = stop, stop + spans[row, 1] - first
        if stop == start:
            continue
        maximum, low, high = -math.inf, start, stop
        for point in range(start, stop):
            maximum = max(maximum, values[point])
        while values[low] < maximum - _MAX_RIDGE_DROP:
            low += ONE
        while values[high - ONE] < maximum - _MAX_RIDGE_DROP:
            high -= ONE
        for point in range(low, high):
            ridge[size] = values[point] - maximum
            size += ONE
        maxima[row], spans[row, 0], spans[row, 1] = maximum, first + low - start, first + high - start
    for point in range(pad_size(np.int64(size))):
        ridge[point] = special.exp(ridge[point])
    stop = ZERO
    for row in range(len(spans)):
        start, stop, total = stop, stop + spans[row, 1] - spans[row, 0], 0.0
        for point in range(start, stop):
            total += ridge[point]
        if stop > start:
            frequencies[2, row] = total


@compile_kernel
def _tabulate_binomial_rows(
    alt: Floats, ref: Floats, centre: Floats, scale: Floats, log_density: Floats
) -> None:
    for variant in range(len(alt)):
        a, b = max(alt[variant], JEFFREYS_PSEUDOCOUNT), max(ref[variant], JEFFREYS_PSEUDOCOUNT)
        centre[variant], scale[variant] = math.log(a) - math.log(b), choose_scale(math.sqrt(1 / a + 1 / b))
        y, values = get_computed_nodes(centre[variant], scale[variant], log_density[variant])
        for node in range(len(y)):
            values[node] = special.log_binomial(alt[variant], ref[variant], y[node])
        finalize_row(scale[variant], log_density[variant])
