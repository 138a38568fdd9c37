"""Newton's method for the mode of a smooth log-density, inside kernels."""

import math

from birdbin.numerics.compiled import compile_inline

MAX_NEWTON_STEPS = 20


@compile_inline
def take_newton_step(
    mode: float, width: float, left: float, middle: float, right: float
) -> tuple[float, float, float, bool]:
    """Take one bounded step to the vertex of the parabola through three values of a log-density.

    Parameters
    ----------
    mode, width
        The current estimates of the mode and the standard deviation.
    left, middle, right
        The log-density at ``mode - width``, ``mode`` and ``mode + width``.

    Returns
    -------
    The updated mode and width, the log-density at that mode, and whether the iteration has converged.
    """
    gradient, curvature = (right - left) / 2, max(2 * middle - left - right, 0.25)
    max_step = max(2.0, 1 / width)
    step = min(max(gradient / curvature, -max_step), max_step)
    maximum = middle + step * (gradient - curvature * step / 2)
    has_converged = (step * gradient < 0.5) & (curvature < 4)
    return mode + step * width, width / math.sqrt(curvature), maximum, has_converged
