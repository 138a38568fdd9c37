"""The sample table: what each library of an experiment is."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

type Material = Literal["DNA", "RNA"]

_CONTROL_LABEL = re.compile(r"(?<![a-z])(control|ctrl?|ctl|untreated|mock|vehicle|dmso|etoh)(?![a-z])", re.I)


@dataclass(frozen=True)
class SampleOrigin:
    """The name, file and workbook sheet by which a sample sheet refers to counts, and their replicate."""

    name: str
    file: str | None = None
    sheet: str | None = None
    replicate: str | None = None


@dataclass(frozen=True)
class Sample:
    """One sequenced library. A field is None where the input does not state or imply it.

    Attributes
    ----------
    name
        Unique within its table.
    material
        The library type in a reporter assay.
    condition
        The treatment or cell type. A DNA library that all conditions share has none.
    replicate
        The replicate's label within its material and condition.
    individual
        The donor or cell line, whose genotypes apply.
    pool
        A donor pool with its own plasmid library and allele frequencies.
    covariates
        Further variables for a design formula, as typed.
    origins
        The lanes or replicates in the input that make up this sample.
    """

    name: str
    material: Material | None = None
    condition: str | None = None
    replicate: str | None = None
    individual: str | None = None
    pool: str | None = None
    covariates: Mapping[str, str] = frozendict()
    origins: tuple[SampleOrigin, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class SampleTable:
    """The samples of a dataset, in the order of its counts. No code after a reader parses a column name."""

    rows: tuple[Sample, ...]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Sample:
        return self.rows[index]

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rows + other.rows)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each sample."""
        return tuple(sample.name for sample in self)

    @property
    def conditions(self) -> tuple[str, ...]:
        """The distinct conditions, in order of first appearance."""
        return tuple(dict.fromkeys(sample.condition for sample in self if sample.condition is not None))

    @property
    def pools(self) -> tuple[str, ...]:
        """The distinct donor pools, in order of first appearance."""
        return tuple(dict.fromkeys(sample.pool for sample in self if sample.pool is not None))

    @property
    def default_control(self) -> str | None:
        """The first condition with a name such as ``mock`` or ``DMSO``, or else the first condition."""
        return next(iter([*filter(_CONTROL_LABEL.search, self.conditions), *self.conditions]), None)

    @property
    def dna(self) -> Self:
        """The DNA samples. Row ``i`` describes column ``i`` of the DNA counts."""
        return type(self)(tuple(sample for sample in self if sample.material == "DNA"))

    @property
    def rna(self) -> Self:
        """The RNA samples. Row ``i`` describes column ``i`` of the RNA counts."""
        return type(self)(tuple(sample for sample in self if sample.material == "RNA"))

    def take(self, indices: Iterable[int]) -> Self:
        """Return the samples with these `indices`."""
        return type(self)(tuple(self.rows[index] for index in indices))
