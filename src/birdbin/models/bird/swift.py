"""Swift, the BIRD authors' approximation, computed by quadrature in place of their 1,000 draws.

With pooled counts a, b (DNA alt, ref) and k, m (RNA alt, ref), p ~ Beta(a + 1, b + 1), and
q ~ Beta(p(c − 2) + k, (1 − p)(c − 2) + m) with c = 5.5 / p. As q depends on p, the density of
t = logit q − logit p is not a convolution: each t needs its own integral over x = logit p.
"""

import math

import numpy as np

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.models.bird.log_density_grid import (
    NODE_COUNT,
    LogDensityGrid,
    choose_scale,
    finalize_row,
    get_computed_nodes,
)
from birdbin.numerics import special
from birdbin.numerics.arrays import Floats
from birdbin.numerics.compiled import compile_inline, compile_kernel
from birdbin.numerics.newton import MAX_NEWTON_STEPS, take_newton_step

PRIOR_ALT_READS = 5.5
_U = np.arange(-7, 8) / 5
_OFFSETS, _WEIGHTS = 4 * np.sinh(_U), np.cosh(_U)  # the rule over x, in standard deviations from the mode
_STENCIL = np.array([-1.0, 0.0, 1.0])


def tabulate_swift_posterior(dna: AlleleCountMatrix, rna: AlleleCountMatrix) -> LogDensityGrid:
    """Tabulate each variant's density of t. A table with an empty cell gets one more read in every cell."""
    totals = ReporterCounts(dna, rna).totals
    counts = np.ascontiguousarray(totals + (totals == 0).any(1, keepdims=True), float)
    grid = LogDensityGrid.allocate(len(counts))
    _tabulate_rows(counts, *grid)
    return grid


@compile_inline
def _compute_rna_shapes(x: float, k: float, m: float) -> tuple[float, float]:
    p, complement = special.invert_logit(x)
    # Beyond the cap, where p has negligible mass, the log-gamma terms would cancel catastrophically.
    return PRIOR_ALT_READS - 2 * p + k, min(complement * (PRIOR_ALT_READS / p - 2), 1e12) + m


@compile_kernel
def _compute_log_joint(
    counts: Floats, t: Floats, mode: Floats, width: Floats, offsets: Floats, scratch: Floats
) -> Floats:
    """Return log f(x, t) at x = mode + offset · width, with shape ``(len(offsets), len(t))``."""
    a, b, k, m = counts
    size = len(offsets) * len(t)
    x, values = scratch[0, :size], scratch[1, :size]
    for row, offset in enumerate(offsets):
        base = np.uint64(row * len(t))
        for node in range(np.uint64(len(t))):
            x[base + node], values[base + node] = mode[node] + offset * width[node], t[node]
    for point in range(size):
        alpha, beta = _compute_rna_shapes(x[point], k, m)
        log_norm = special.log_gamma(alpha + beta) - special.log_gamma(alpha) - special.log_gamma_small(beta)
        log_rna = log_norm + special.log_binomial(alpha, beta, x[point] + values[point])
        values[point] = special.log_binomial(a + 1, b + 1, x[point]) + log_rna
    return values.reshape(len(offsets), len(t))


@compile_kernel
def _tabulate_rows(counts: Floats, centre: Floats, scale: Floats, log_density: Floats) -> None:
    mode, width, height = np.empty(NODE_COUNT), np.empty(NODE_COUNT), np.empty(NODE_COUNT)
    scratch = np.empty((2, NODE_COUNT * len(_OFFSETS)))
    for variant in range(len(counts)):
        # A normal approximation gives the grid of t, and the initial mode of x at each node.
        a, b, k, m = counts[variant]
        x, x_variance = math.log((a + 1) / (b + 1)), 1 / (a + 1) + 1 / (b + 1)
        alpha, beta = _compute_rna_shapes(x, k, m)
        sensitivity = m / beta  # −dt/dx
        t_variance = sensitivity**2 * x_variance + 1 / alpha + 1 / beta
        centre[variant], scale[variant] = math.log(alpha / beta) - x, choose_scale(math.sqrt(t_variance))
        t, values = get_computed_nodes(centre[variant], scale[variant], log_density[variant])
        for node in range(len(t)):
            mode[node] = x - sensitivity * x_variance / t_variance * (t[node] - centre[variant])
            width[node] = math.sqrt(x_variance * (1 / alpha + 1 / beta) / t_variance)

        for _ in range(MAX_NEWTON_STEPS):
            joint, all_converged = (
                _compute_log_joint(counts[variant], t, mode, width, _STENCIL, scratch),
                True,
            )
            for node in range(len(t)):
                mode[node], width[node], height[node], has_converged = take_newton_step(
                    mode[node], width[node], joint[0, node], joint[1, node], joint[2, node]
                )
                all_converged &= has_converged or height[node] < joint[1, len(t) // 2] - 100
            if all_converged:
                break

        joint = _compute_log_joint(counts[variant], t, mode, width, _OFFSETS, scratch)
        for node in range(len(t)):
            maximum, total = joint[len(_OFFSETS) // 2, node], 0.0
            for row in range(len(_OFFSETS)):
                total += _WEIGHTS[row] * special.exp(joint[row, node] - maximum)
            values[node] = maximum + special.log(total * width[node])
        finalize_row(scale[variant], log_density[variant])
