"""Log-densities on the real line, one for each variant, tabulated on sinh-spaced grids.

The nodes of a grid are centre + scale · sinh(k · step). Their spacing is uniform over the peak and grows
geometrically in the tails, so a few dozen nodes cover a peak of any width and its surroundings.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from birdbin.numerics import special
from birdbin.numerics.arrays import Floats, Rows
from birdbin.numerics.compiled import ONE, ZERO, compile_inline, compile_kernel, compile_subroutine

CENTRE_NODE = 72
NODE_COUNT = 2 * CENTRE_NODE + 1
MAX_OFFSET = 25.0  # beyond this offset from the centre, every log-density here is linear and is extrapolated
MIN_LOG_DENSITY = -500.0  # represents zero density
MIN_WIDTH = 1e-6
_MAX_STEP = 0.25
_MAX_CENTRE_SPACING = 0.18
_STEP_TIMES_SPACING = 0.02
_INTERPOLATION_SHIFT = 3.0
_CORE_LOG_MASS = -10.0  # the minimum log mass of a node in the core, relative to a node at the peak


class LogDensityGrid(NamedTuple):
    """Unnormalised log-densities with maxima near 0. They may be improper, since a likelihood can plateau.

    Attributes
    ----------
    centre, scale
        The parameters of each grid, with shape ``(variant_count,)``.
    log_density
        The values at the nodes, with shape ``(variant_count, NODE_COUNT)``.
    """

    centre: Floats
    scale: Floats
    log_density: Floats

    @classmethod
    def allocate(cls, variant_count: int) -> Self:
        """Return uninitialised grids for a kernel to fill."""
        return cls(np.empty(variant_count), np.empty(variant_count), np.empty((variant_count, NODE_COUNT)))

    @classmethod
    def from_function(
        cls, log_density: Callable[[Floats], Floats], centre: ArrayLike, width: ArrayLike
    ) -> Self:
        """Tabulate `log_density`, a function of points with shape ``(variant_count, NODE_COUNT)``.

        `width` is the standard deviation of its narrowest peak, and broadcasts with `centre`.
        """
        centres, widths = (np.array(array, float, ndmin=1) for array in np.broadcast_arrays(centre, width))
        grid = cls.allocate(len(centres))._replace(centre=centres)
        _fill_offsets(widths, grid.scale, grid.log_density)
        grid.log_density[:] = log_density(centres[:, None] + grid.log_density)
        _finalize_rows(grid.scale, grid.log_density)
        return grid

    def take(self, rows: Rows) -> Self:
        """Return the densities of `rows`."""
        return type(self)(*(np.ascontiguousarray(array[rows]) for array in self))

    def shift(self, offset: Floats | float) -> Self:
        """Return the densities translated by `offset`."""
        return self._replace(centre=self.centre + offset)

    def rescale(self, factor: Floats | float) -> Self:
        """Return the densities widened by `factor` about their centres."""
        grid = self.allocate(len(self.centre))._replace(centre=self.centre)
        _rescale_rows(self.scale, self.log_density, factor * np.ones(len(self.centre)), *grid[1:])
        return grid

    def evaluate(self, points: Floats) -> Floats:
        """Interpolate at `points`, with shape ``(point_count,)`` or ``(variant_count, point_count)``."""
        values = np.array(np.broadcast_to(points, (len(self.centre), points.shape[-1])), float, order="C")
        _interpolate_rows(*self, values)
        return values


def convolve_difference(first: LogDensityGrid, second: LogDensityGrid) -> LogDensityGrid:
    """Return the density of X − Y for independent X ~ `first` and Y ~ `second`.

    The tails keep their relative accuracy.
    """
    grid = LogDensityGrid.allocate(len(first.centre))._replace(centre=first.centre - second.centre)
    _convolve_rows(*first[1:], *second[1:], *grid[1:])
    return grid


@compile_inline
def choose_scale(width: float) -> float:
    """Return the grid scale that gives two nodes per standard deviation `width`."""
    spacing = min(max(width, MIN_WIDTH) / 2, _MAX_CENTRE_SPACING)
    return spacing / min(_STEP_TIMES_SPACING / spacing, _MAX_STEP)


@compile_inline
def _compute_step(scale: float) -> float:
    """Return a smaller step for a wider grid: with few reads, a likelihood has sharp features off centre."""
    return min(math.sqrt(_STEP_TIMES_SPACING / scale), _MAX_STEP)


@compile_inline
def _compute_width(scale: float) -> float:
    return 2 * scale * _compute_step(scale)


@compile_subroutine
def compute_node_offsets(scale: float) -> Floats:
    """Return the offsets of all nodes from the centre, with shape ``(NODE_COUNT,)``."""
    step, offsets = _compute_step(scale), np.empty(NODE_COUNT)
    offsets[CENTRE_NODE] = 0
    for node in range(CENTRE_NODE):
        growth = special.exp(step * (node + 1))
        offsets[CENTRE_NODE + 1 + node] = scale / 2 * (growth - 1 / growth)
    for node in range(CENTRE_NODE):
        offsets[node] = -offsets[NODE_COUNT - 1 - node]
    return offsets


@compile_subroutine
def _get_computed_range(scale: float) -> tuple[int, int]:
    """Return the start and stop of the nodes that are computed, not extrapolated."""
    radius = min(math.ceil(math.asinh(MAX_OFFSET / scale) / _compute_step(scale)), CENTRE_NODE)
    return CENTRE_NODE - radius, CENTRE_NODE + radius + 1


@compile_subroutine
def get_computed_nodes(centre: float, scale: float, log_density: Floats) -> tuple[Floats, Floats]:
    """Return the points at which to compute one log-density, and the view of `log_density` to fill."""
    start, stop = _get_computed_range(scale)
    points = compute_node_offsets(scale)[start:stop]
    for node in range(len(points)):
        points[node] += centre
    return points, log_density[start:stop]


@compile_subroutine
def find_support(scale: float, log_density: Floats) -> tuple[int, int]:
    """Return the start and stop of the computed nodes that enclose all nonzero density."""
    start, stop = _get_computed_range(scale)
    while log_density[start + 1] <= MIN_LOG_DENSITY:
        start += 1
    while log_density[stop - 2] <= MIN_LOG_DENSITY:
        stop -= 1
    return start, stop


@compile_subroutine
def finalize_row(scale: float, log_density: Floats) -> None:
    """Shift the computed nodes to peak at 0, clip them at `MIN_LOG_DENSITY`, and extrapolate the tails."""
    start, stop = _get_computed_range(scale)
    offsets, maximum = compute_node_offsets(scale), -math.inf
    for node in range(start, stop):
        maximum = max(maximum, log_density[node])
    for node in range(start, stop):
        value = log_density[node] - maximum
        log_density[node] = value if value > 0.9 * MIN_LOG_DENSITY else MIN_LOG_DENSITY
    for last, direction, end in ((start, -1, -1), (stop - 1, 1, NODE_COUNT)):
        change = min(log_density[last] - log_density[last - direction], 0.0)
        gradient = change / (offsets[last] - offsets[last - direction])
        for node in range(last + direction, end, direction):
            value = log_density[last] + gradient * (offsets[node] - offsets[last])
            log_density[node] = max(value, MIN_LOG_DENSITY)


@compile_subroutine
def fit_cubics(log_density: Floats) -> Floats:
    """Return the cubic through the four nodes around each cell, indexed ``[power, cell]``.

    The cubics interpolate log(3 − log_density). That linearises the steep fall on one side of a rare
    allele's likelihood.
    """
    cubics = np.empty((4, NODE_COUNT))
    constant, linear, quadratic, cubic = cubics[0], cubics[1], cubics[2], cubics[3]
    for cell in range(NODE_COUNT):
        constant[cell] = special.log(_INTERPOLATION_SHIFT - log_density[cell])
    for cell in range(NODE_COUNT - 3):
        before, left = constant[cell], constant[cell + 1]
        right, after = constant[cell + 2], constant[cell + 3]
        second, third = (before + right) / 2 - left, (after - before) * (1 / 6) + (left - right) / 2
        linear[cell + 1], quadratic[cell + 1], cubic[cell + 1] = right - left - second - third, second, third
    return cubics


@compile_subroutine
def interpolate_row(scale: float, cubics: Floats, values: Floats) -> None:
    """Replace `values`, offsets from the centre, with the log-density there. `fit_cubics` gives `cubics`."""
    inverse_scale, inverse_step = 1 / scale, 1 / _compute_step(scale)
    for point in range(len(values)):
        position = special.asinh(values[point] * inverse_scale) * inverse_step + CENTRE_NODE
        values[point] = min(max(position, 1.0), NODE_COUNT - 2.001)
    for point in range(len(values)):
        floor = np.floor(values[point])
        index, x = np.uint32(floor), values[point] - floor
        values[point] = cubics[0, index] + x * (
            cubics[1, index] + x * (cubics[2, index] + x * cubics[3, index])
        )
    for point in range(len(values)):
        values[point] = _INTERPOLATION_SHIFT - special.exp(values[point])


@compile_kernel
def _convolve_rows(
    first_scale: Floats, first: Floats, second_scale: Floats, second: Floats, scale: Floats, out: Floats
) -> None:
    scratch = np.empty((4, NODE_COUNT * NODE_COUNT))
    for variant in range(len(scale)):
        a, b = first_scale[variant], second_scale[variant]
        scale[variant] = choose_scale(math.hypot(_compute_width(a), _compute_width(b)))
        shifts, values = get_computed_nodes(0.0, scale[variant], out[variant])
        forward = _integrate_product(b, second[variant], a, first[variant], shifts, scratch)
        backward = _integrate_product(a, first[variant], b, second[variant], shifts, scratch)
        for node in range(len(values)):
            values[node] = special.log(forward[node] + backward[len(values) - 1 - node] + 1e-300)
        finalize_row(scale[variant], out[variant])


@compile_subroutine
def _integrate_product(
    scale: float, log_density: Floats, other_scale: float, other: Floats, shifts: Floats, scratch: Floats
) -> Floats:
    """Return one grid's part of the integral of density(x) · other(x + shift), for each of `shifts`.

    Both grids integrate the product, under a smooth partition of unity that favours the locally finer one.
    Outside this density's core, the product is negligible if the other is outside its own core too, or
    further from its centre.
    """
    nodes, other_nodes = compute_node_offsets(scale), compute_node_offsets(other_scale)
    step, other_step = _compute_step(scale), _compute_step(other_scale)
    start, stop = find_support(scale, log_density)
    other_start, other_stop = find_support(other_scale, other)
    lowest = other_nodes[other_start] if other[other_start] <= MIN_LOG_DENSITY else -math.inf
    highest = other_nodes[other_stop - 1] if other[other_stop - 1] <= MIN_LOG_DENSITY else math.inf
    left, right = _find_core(scale, log_density, nodes)
    other_left, other_right = _find_core(other_scale, other, other_nodes)

    # The (node, shift) pairs are flattened into one array, since short loops would not fill vector registers.
    spacings, heights, values, weights = scratch[0], scratch[1], scratch[2], scratch[3]
    spans, size = np.empty((NODE_COUNT, 2), np.uint64), ZERO
    first = last = len(shifts)
    for node in range(start, stop):
        low = max(lowest, other_left, nodes[node]) if nodes[node] < left else lowest
        high = min(highest, other_right, nodes[node]) if nodes[node] > right else highest
        while first > 0 and nodes[node] + shifts[first - 1] >= low:
            first -= 1
        while last > first and nodes[node] + shifts[last - 1] > high:
            last -= 1
        spans[node, 0], spans[node, 1] = first, last
        offset, height = nodes[node], log_density[node]
        spacing = step * math.sqrt(scale**2 + nodes[node] ** 2)
        for shift in range(spans[node, 0], spans[node, 1]):
            spacings[size], heights[size], values[size] = spacing, height, offset + shifts[shift]
            size += ONE
    for pair in range(size):
        squared, other_squared = spacings[pair] ** 2, other_step**2 * (other_scale**2 + values[pair] ** 2)
        weights[pair] = spacings[pair] * other_squared**2 / (squared**2 + other_squared**2)
    interpolate_row(other_scale, fit_cubics(other), values[:size])
    for pair in range(size):
        weights[pair] *= special.exp(heights[pair] + values[pair])

    sums, size = np.zeros(len(shifts)), ZERO
    for node in range(start, stop):
        for shift in range(spans[node, 0], spans[node, 1]):
            sums[shift] += weights[size]
            size += ONE
    return sums


@compile_subroutine
def _find_core(scale: float, log_density: Floats, nodes: Floats) -> tuple[float, float]:
    """Return the offsets outside which the mass is negligible. That of a tail which plateaus is infinite."""
    start, stop = _get_computed_range(scale)
    step, left, right = _compute_step(scale), start, stop - 1
    while log_density[left] + step * (CENTRE_NODE - left) < _CORE_LOG_MASS and left < CENTRE_NODE:
        left += 1
    while log_density[right] + step * (right - CENTRE_NODE) < _CORE_LOG_MASS and right > CENTRE_NODE:
        right -= 1
    return nodes[left - 1] if left > start else -math.inf, nodes[right + 1] if right < stop - 1 else math.inf


@compile_kernel
def _fill_offsets(width: Floats, scale: Floats, offsets: Floats) -> None:
    for variant in range(len(width)):
        scale[variant] = choose_scale(width[variant])
        for node, offset in enumerate(compute_node_offsets(scale[variant])):
            offsets[variant, node] = min(max(offset, -2 * MAX_OFFSET), 2 * MAX_OFFSET)


@compile_kernel
def _rescale_rows(old_scale: Floats, old: Floats, factor: Floats, scale: Floats, out: Floats) -> None:
    for variant in range(len(scale)):
        scale[variant] = choose_scale(_compute_width(old_scale[variant]) * factor[variant])
        for node, offset in enumerate(compute_node_offsets(scale[variant])):
            out[variant, node] = offset / factor[variant]
        interpolate_row(old_scale[variant], fit_cubics(old[variant]), out[variant])
        finalize_row(scale[variant], out[variant])


@compile_kernel
def _finalize_rows(scale: Floats, log_density: Floats) -> None:
    for variant in range(len(scale)):
        finalize_row(scale[variant], log_density[variant])


@compile_kernel
def _interpolate_rows(centre: Floats, scale: Floats, log_density: Floats, values: Floats) -> None:
    for variant in range(len(scale)):
        for point in range(values.shape[1]):
            values[variant, point] -= centre[variant]
        interpolate_row(scale[variant], fit_cubics(log_density[variant]), values[variant])
