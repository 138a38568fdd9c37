"""The options of ``roc``."""

from math import prod
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, create_model, field_validator, model_validator

from birdbin.analyses.simulate.options import RandomOptions, check_size
from birdbin.analyses.studies.options import DesignOptions, PilotOptions, StudyOptions
from birdbin.analyses.studies.registry import STUDIES
from birdbin.options.base import CommaSeparated, Fdr
from birdbin.options.quantities import Reads, define_option

MAX_CELLS = 2_000
MAX_MCMC_VARIANTS = 100_000  # over all cells
_MAX_LIST_LENGTH = 100


def _define_axis(name: str) -> Any:
    """Return the type and the field of the list form of the option `name` of `DesignOptions`."""
    field: Any = DesignOptions.model_fields[name]
    # An optional option is annotated as ``X | None``.
    item: Any = field.annotation.__args__[0] if field.default is None else field.rebuild_annotation()
    return Annotated[list[item], CommaSeparated], Field(
        [] if field.default is None else [field.default],
        title=field.title,
        description=f"{field.description} Several make a grid.",
        json_schema_extra=field.json_schema_extra,
        max_length=_MAX_LIST_LENGTH,
    )


if TYPE_CHECKING:
    MethodName = str
    _GridAxes = StudyOptions
else:
    MethodName = Literal[*(name for kind in STUDIES.values() for name in kind.methods)]
    _axes = [
        name for kind in STUDIES.values() for name in kind.grid_axes if name in DesignOptions.model_fields
    ]
    _GridAxes = create_model(
        "_GridAxes", __base__=StudyOptions, **{name: _define_axis(name) for name in _axes}
    )


class GridOptions(_GridAxes):
    """A grid of designs, and the methods to compare. Each of a study's `grid_axes` is a list."""

    reads: Annotated[list[Reads], CommaSeparated] = define_option(
        [],
        "Coverage",
        "reads per variant",
        "Reads for each variant in the DNA and again in the RNA, in place of dna_reads and rna_reads. "
        "Several make a grid.",
        max_length=_MAX_LIST_LENGTH,
    )
    methods: Annotated[list[MethodName], CommaSeparated] = define_option(
        [],
        "Methods",
        "",
        "The methods to compare. Left empty: the default method and the common tests.",
        max_length=_MAX_LIST_LENGTH,
    )
    fdr: Annotated[list[Fdr], CommaSeparated] = define_option(
        [0.01, 0.05, 0.1],
        "False discovery rates",
        "fraction",
        "The nominal rates at which calls are made and counted.",
        min_length=1,
        max_length=20,
    )

    @field_validator("reads")
    @classmethod
    def _check_reads(cls, reads: list[float], info: ValidationInfo) -> list[float]:
        if reads and (info.data.get("dna_reads") or info.data.get("rna_reads")):
            raise ValueError("give this, or dna_reads and rna_reads, not both")
        return reads

    @field_validator("methods")
    @classmethod
    def _check_methods(cls, methods: list[str], info: ValidationInfo) -> list[str]:
        if kind := STUDIES.get(info.data.get("study", "")):
            for method in methods:
                if method not in kind.methods:
                    raise ValueError(
                        f"{method} is not a method of this study; choose from {', '.join(kind.methods)}"
                    )
                if message := kind.get_method_error(method, info.data):
                    raise ValueError(message)
        return list(dict.fromkeys(methods))

    @property
    def selected_methods(self) -> list[str]:
        """`methods`, or else the study's default methods that can analyse this design."""
        kind = self.kind
        return self.methods or [
            name for name in kind.default_methods if not kind.get_method_error(name, dict(self))
        ]

    @property
    def axes(self) -> dict[str, list[float]]:
        """The distinct values of each axis that was given."""
        return {
            name: list(dict.fromkeys(values))
            for name in self.kind.grid_axes
            if (values := getattr(self, name))
        }

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        cell_count = prod(map(len, self.axes.values()))
        if cell_count > MAX_CELLS:
            raise ValueError(f"A grid holds at most {MAX_CELLS:,} cells, and this one has {cell_count:,}.")
        for name in self.methods:
            method = self.kind.methods[name]
            if method.requires_stan and cell_count * self.variants > MAX_MCMC_VARIANTS:
                raise ValueError(
                    f"{name} samples at most {MAX_MCMC_VARIANTS:,} variants over all cells, and this grid "
                    f"has {cell_count * self.variants:,}. {method.deterministic_equivalent} gives the same "
                    "posterior without sampling."
                )
        maxima = {name: max(values) for name, values in self.axes.items()}
        check_size(self, maxima, cell_count * len(self.selected_methods))
        return self


class RocOptions(PilotOptions, RandomOptions, GridOptions):
    """Simulated ROC curves, AUC and power tables."""
