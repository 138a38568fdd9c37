"""The options of the simulators that do not affect the power formulas."""

from typing import Literal

from birdbin.options.base import Options
from birdbin.options.quantities import Concentration, Proportion, define_option


class SamplingOptions(Options):
    """How counts are drawn for a design."""

    centring: Literal["mean", "mode"] = define_option(
        "mean",
        "Centring",
        "",
        "Centre replicate noise on its mean, as sampling molecules does, or on its mode, as the BIRD paper "
        "does.",
    )
    totals: Literal["equal", "ramp", "pilot"] = define_option(
        "pilot",
        "Replicate totals",
        "",
        "Divide reads among replicates equally, on a fourfold ramp, or as in the pilot (equally without "
        "one).",
    )
    maf_concentration: Concentration | None = define_option(
        None,
        "Spread of frequencies",
        "",
        "Draw each variant's frequency from a Beta distribution about maf, with this concentration.",
    )
    misspecified: bool = define_option(
        False,
        "Misspecified null",
        "",
        "Multiply each allele's rate by a uniform factor from 0.8 to 1.2, so that the null is not a Beta.",
    )
    gained_fraction: Proportion = define_option(
        0,
        "Fraction in a copy gain",
        "fraction",
        "The fraction of sites that lie in one segment with two copies of a haplotype.",
    )
