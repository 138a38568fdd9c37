"""Special functions for kernels. Unlike those of libm they are branch-free, so loops over them vectorise."""

import math

import numpy as np

from birdbin.numerics.compiled import compile_inline

_LOG_2 = math.log(2)
_HALF_LOG_2_PI = math.log(2 * math.pi) / 2
_ONE_BITS = 0x3FF0000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_MANTISSA_MASK = 0x000FFFFFFFFFFFFF
_TWO_TO_52_BITS = 0x4330000000000000  # a double whose least significant bit has the value 1
_ROUNDING_OFFSET = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits


@compile_inline
def _to_bits(x: float) -> int:
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@compile_inline
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@compile_inline
def _split_exponent(x: float) -> tuple[float, float]:
    """Return the mantissa, between √½ and √2, and the exponent for which x = mantissa × 2^exponent."""
    bits = _to_bits(x) + (_ONE_BITS - _SQRT_HALF_BITS)
    exponent = _from_bits((bits >> 52) & 0x7FF | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    return _from_bits((bits & _MANTISSA_MASK) + _SQRT_HALF_BITS), exponent


@compile_inline
def _sum_log_series(s: float) -> float:
    """Return log((1 + s) / (1 − s)) = 2 atanh(s) by its Taylor series."""
    z = s * s
    tail = 2 / 9 + z * (2 / 11 + z * (2 / 13 + z * (2 / 15 + z * (2 / 17))))
    return s * (2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * tail))))


@compile_inline
def log(x: float) -> float:
    """Return the natural logarithm of a positive, normal `x`, accurate to 1e-15."""
    mantissa, exponent = _split_exponent(x)
    return exponent * _LOG_2 + _sum_log_series((mantissa - 1) / (mantissa + 1))


@compile_inline
def exp(x: float) -> float:
    """Return e^x, accurate to 1e-11. `x` is clipped to ±600, so that products avoid slow subnormals."""
    x = min(max(x, -600.0), 600.0)
    rounded = x * (1 / _LOG_2) + _ROUNDING_OFFSET
    r = x - (rounded - _ROUNDING_OFFSET) * _LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    return series * _from_bits(_to_bits(rounded) << 52)


@compile_inline
def asinh(x: float) -> float:
    """Return the inverse hyperbolic sine of `x`."""
    return math.copysign(log(abs(x) + math.sqrt(1 + x * x)), x)


@compile_inline
def log_gamma(x: float) -> float:
    """Return log Γ(x) by Stirling's series, accurate to 4e-6 at x = 2 and to rounding from x = 20."""
    mantissa, exponent = _split_exponent(x)
    reciprocal = 1 / (x * (mantissa + 1))  # one division serves both the logarithm and the series
    log_x = exponent * _LOG_2 + _sum_log_series((mantissa - 1) * x * reciprocal)
    w = (mantissa + 1) * reciprocal
    return (x - 0.5) * log_x - x + _HALF_LOG_2_PI + w * (1 / 12 - w * w * (1 / 360 - w * w * (1 / 1260)))


@compile_inline
def log_gamma_small(x: float) -> float:
    """Return log Γ(x) for any positive `x`, by the recurrence from x + 2. It costs a second logarithm."""
    return log_gamma(x + 2) - log(x * (x + 1))


@compile_inline
def invert_logit(logit: float) -> tuple[float, float]:
    """Return q = expit(`logit`) and 1 − q, which sum to 1 and each keep their relative accuracy."""
    odds = exp(logit)
    return odds / (1 + odds), 1 / (1 + odds)


@compile_inline
def log_binomial(alt: float, ref: float, logit: float) -> float:
    """Return log(q^alt · (1 − q)^ref) for q = expit(`logit`)."""
    q, complement = invert_logit(logit)
    return alt * log(q) + ref * log(complement)
