"""Builds the design matrix and contrast that the options ``design`` and ``contrast`` describe."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy import formulaic
lazy import formulaic.errors

from birdbin.analyses.variables import Variable, read_variable
from birdbin.data.samples import SampleTable
from birdbin.errors import FieldError
from birdbin.formatting import format_list
from birdbin.models.glm.design import Design
from birdbin.numerics.arrays import Floats
from birdbin.options.design import ContrastOptions, Formula

MAX_COLUMN_COUNT = 500
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class SampleDesign:
    """A `Design` for the rows of a sample table, with its names.

    Attributes
    ----------
    model
        The design matrix and the contrasts.
    formula
        As the user gave it, or the default.
    variable
        The column or interaction that is tested.
    levels
        For a factor, its tested levels with the reference first: contrast ``k`` is level ``k + 1`` less the
        reference. Empty for a slope or an interaction.
    variables
        The columns that the formula uses, by name.
    """

    model: Design
    formula: str
    variable: str
    levels: tuple[str, ...]
    variables: Mapping[str, Variable]

    @property
    def label(self) -> str:
        """The name of the contrast in a result, such as ``dex vs mock`` or ``per unit of dose``."""
        if len(self.levels) == 2:
            return f"{self.levels[1]} vs {self.levels[0]}"
        is_slope = not self.levels and self.variable in self.variables
        return f"per unit of {self.variable}" if is_slope else f"any difference by {self.variable}"

    @property
    def row_label(self) -> str:
        """The value of a result's ``condition`` column: the treated level, or else the tested column."""
        return self.levels[1] if len(self.levels) == 2 else self.variable

    def split_levels(self) -> list[Self]:
        """Return a design for each contrast of the factor: one level against the reference."""
        return [
            replace(self, model=replace(self.model, contrasts=contrast[None]), levels=(self.levels[0], level))
            for level, contrast in zip(self.levels[1:], self.model.contrasts, strict=True)
        ]

    def group_samples(self) -> dict[str, list[int]]:
        """Return the indices of the reference samples and of those compared with them, by a name for each.

        A numeric covariate is split at its median, and an interaction by its first column.
        """
        variable = self.variables.get(self.variable) or self.variables[self.variable.split(":")[0]]
        values, levels = variable.values, self.levels or variable.levels
        if levels:
            is_first = values == variable.levels.index(levels[0])
            is_second = values == variable.levels.index(levels[1]) if len(levels) == 2 else ~is_first
            names = levels[0], ", ".join(levels[1:])
        else:
            limit = values[(values <= np.median(values)) & (values < values.max())].max()
            is_first, is_second = values <= limit, values > limit
            names = f"{variable.name} ≤ {limit:g}", f"{variable.name} > {limit:g}"
        masks = zip(names, (is_first, is_second), strict=True)
        return {name: np.flatnonzero(mask).tolist() for name, mask in masks}


def build_design(samples: SampleTable, options: ContrastOptions, control: str | None = None) -> SampleDesign:
    """Return the design of `samples`.

    Without ``design``, the formula is the contrast's column alone. Without ``contrast``, it is ``condition``
    if the formula has it, and else the formula's last column. The reference of a factor named alone is
    `control` if that is one of its levels, and else its first. Where the column is also in an interaction,
    the contrast is its mean over `samples`.

    Raises
    ------
    FieldError
        If the options name what `samples` lack, or the design cannot be estimated.
    """
    text = (
        options.design
        or f"~ {' * '.join(f'`{n}`' for n in (options.contrast or ['condition'])[0].split(':'))}"
    )
    try:
        formula = Formula.parse(text)
        terms = formulaic.Formula(formula.template)
    except (ValueError, formulaic.errors.FormulaicError) as error:
        raise FieldError(("design", f"{text!r} is not a valid formula.")) from error
    if not formula.variables:
        raise FieldError(("design", f"{text!r} names no column, so there is nothing to test."))
    tested, *levels = options.contrast or [
        "condition" if "condition" in formula.variables else formula.variables[-1]
    ]
    variables = {
        name: read_variable(
            samples, name, name in formula.factors or (name == tested and bool(levels)), name == tested
        )
        for name in formula.variables
    }
    term_names = {
        term: tuple(formula.variables[int(str(f)[1:])] for f in term.factors if str(f).startswith("v"))
        for term in terms
    }
    _check_size(term_names.values(), variables, len(samples))
    spec = formulaic.model_matrix(
        terms, _encode(variables), output="numpy", materializer="pandas", context={}
    ).model_spec

    def build_matrix(values: Mapping[str, Variable]) -> Floats:
        return np.array(spec.get_model_matrix(_encode(values), context={}), float)

    matrix = build_matrix(variables)
    columns = {term_names[term]: list(indices) for term, indices in spec.term_indices.items()}
    _check_rank(matrix, columns)
    interaction = next((names for names in columns if sorted(names) == sorted(tested.split(":"))), None)
    if tested in variables and any(tested in names for names in columns):
        variable = variables[tested]
        chosen = variable.choose_levels(levels[::-1], control)
        settings = [variable.set_level(level) for level in chosen] or [variable, variable.add_unit()]
        reference, *others = (build_matrix({**variables, tested: item}).mean(axis=0) for item in settings)
        contrasts = np.array(others) - reference
    elif interaction and not levels:
        chosen, contrasts = (), np.eye(matrix.shape[1])[columns[interaction]]
    else:
        choices = format_list(":".join(names) for names in columns if names)
        raise FieldError(("contrast", f"{tested} is not a term of the design. Its terms are: {choices}."))
    if np.linalg.matrix_rank(contrasts) < len(contrasts):
        raise FieldError(("contrast", f"The design has no main effect of {tested} to test."))
    # Orthonormal columns keep every row's normal equations well conditioned, whatever the covariates' units.
    basis, triangle = np.linalg.qr(matrix)
    model = Design(basis, np.linalg.solve(triangle.T, contrasts.T).T.astype(float))
    return SampleDesign(
        model, text.replace("`", "") if not options.design else text, tested, chosen, variables
    )


def _encode(variables: Mapping[str, Variable]) -> dict[str, object]:
    return {f"v{index}": variable.encode() for index, variable in enumerate(variables.values())}


def _check_size(terms: Iterable[Sequence[str]], variables: Mapping[str, Variable], sample_count: int) -> None:
    """Refuse a design with more columns than `MAX_COLUMN_COUNT`, before its matrix is allocated."""
    sizes = {":".join(names): math.prod(len(variables[n].levels) or 1 for n in names) for names in terms}
    if sum(sizes.values()) > MAX_COLUMN_COUNT:
        raise FieldError(
            (
                "design",
                f"The design expands to {sum(sizes.values()):,} columns for {sample_count} samples; the "
                f"maximum is {MAX_COLUMN_COUNT}. Its largest term is {max(sizes, key=sizes.__getitem__)}.",
            )
        )


def _check_rank(matrix: Floats, columns: Mapping[tuple[str, ...], list[int]]) -> None:
    """Raise `FieldError` that names the terms in a linear dependency among the columns of `matrix`."""
    norms = np.linalg.norm(matrix, axis=0)
    _, singular_values, vectors = np.linalg.svd(matrix / np.where(norms > 0, norms, 1))
    dependencies = vectors[np.count_nonzero(singular_values > _TOLERANCE) :]
    is_involved = (np.abs(dependencies) > np.sqrt(_TOLERANCE)).any(axis=0)
    terms = [":".join(names) for names, indices in columns.items() if names and is_involved[indices].any()]
    if len(terms) > 1:
        cause = f"{format_list(terms)} are confounded, so their effects cannot be told apart. Remove one"
    elif terms:
        cause = f"{terms[0]} has a combination of levels that no sample has. Remove it"
    else:
        return
    raise FieldError(("design", f"The design cannot be estimated: {cause} from the formula."))
