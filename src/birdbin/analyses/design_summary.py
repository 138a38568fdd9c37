"""How a summary records a design formula and its contrast."""

from typing import TypedDict

from birdbin.formatting import format_count, format_list
from birdbin.results.diagnostics import Diagnostic
lazy from birdbin.analyses.design_matrix import SampleDesign


class DesignSummary(TypedDict, closed=True):
    """A design. ``levels`` has each variable's levels, and is empty for a numeric one."""

    formula: str
    contrast: str
    levels: dict[str, list[str]]
    contrast_count: int
    residual_df: int


def summarize_design(design: SampleDesign) -> DesignSummary:
    """Return the stored form of `design`."""
    return DesignSummary(
        formula=design.formula,
        contrast=design.label,
        levels={name: list(variable.levels) for name, variable in design.variables.items()},
        contrast_count=len(design.model.contrasts),
        residual_df=design.model.residual_df,
    )


def needs_regression(design: DesignSummary) -> bool:
    """Return whether `design` is more than two groups without a covariate."""
    levels, *covariates = design["levels"].values()
    return bool(covariates) or not levels or design["contrast_count"] > 1


def describe_design(design: DesignSummary) -> Diagnostic:
    """Return a diagnostic that says how each variable was read, since a number may be a label."""
    variables = "; ".join(
        f"{name} is a factor ({format_list(levels, 6)})" if levels else f"{name} is numeric"
        for name, levels in design["levels"].items()
    )
    text = (
        f"The design is {design['formula']}, with {format_count(design['residual_df'], 'residual degree')} "
        f"of freedom: {variables}. The contrast is {design['contrast']}."
    )
    return Diagnostic(level="ok", topic="design", text=text)
