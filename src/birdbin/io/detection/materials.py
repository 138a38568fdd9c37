"""Classification of samples as DNA or RNA: by the options, else by the sample map, else by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from birdbin.data.datasets import Source
from birdbin.data.samples import Material
from birdbin.errors import InvalidInputError
from birdbin.io.detection.sample_names import parse_count_name, select_raw_counts
from birdbin.io.files.opening import open_tables, wrap_input_errors
from birdbin.io.files.table import RawTable
from birdbin.io.inputs import CountInput
from birdbin.io.patterns import match_names
from birdbin.options.columns import ReporterColumns

MATERIALS: tuple[Material, ...] = ("DNA", "RNA")
MATERIALS_HINT = "Name the samples with the options `dna` and `rna`, or give a `sample_sheet`."


@dataclass(frozen=True)
class MaterialClassifier:
    """Assigns a material to a sample, given the `aliases` by which an option may name it.

    Attributes
    ----------
    patterns
        The options ``dna`` and ``rna``.
    sample_map
        The condition of each case-folded sample name, which is ``DNA`` for a DNA sample.
    rna_hints
        Patterns that make an otherwise unclassified sample RNA.
    sheet_names
        The samples in the sample sheet.
    is_deferred
        Whether a sample sheet or the names of files will classify the samples that this leaves unclassified.
    """

    patterns: dict[Material, list[str]]
    sample_map: dict[str, str]
    rna_hints: list[str]
    sheet_names: Sequence[str] = ()
    is_deferred: bool = False

    @classmethod
    def from_options(cls, table: RawTable, options: ReporterColumns, source: CountInput) -> Self:
        """Read any sample map of `options`, and record it as a companion of `table`."""
        sample_map = {} if options.sample_map is None else _read_sample_map(table, options.sample_map)
        names = [entry.sample.name for entry in source.entries]
        patterns: dict[Material, list[str]] = {"DNA": options.dna, "RNA": options.rna}
        return cls(patterns, sample_map, options.rna_hints, names, bool(names) or source.is_partial)

    @property
    def has_patterns(self) -> bool:
        """Whether the option ``dna`` or ``rna`` was given."""
        return any(self.patterns.values())

    @property
    def is_explicit(self) -> bool:
        """Whether the user assigned any material."""
        return bool(self.is_deferred or self.sample_map or self.has_patterns)

    def get_explicit_material(self, *aliases: str) -> Material | None:
        """Return the material that the options or the sample map assign."""
        names = {*aliases, *(parse_count_name(alias).sample for alias in aliases)}
        matches = [material for material, patterns in self.patterns.items() if match_names(names, patterns)]
        if len(matches) > 1:
            raise InvalidInputError(f"The options `dna` and `rna` both match '{aliases[0]}'.")
        if matches:
            return matches[0]
        if condition := self.get_condition(*names):
            return self._discard_if_listed("DNA" if parse_count_name(condition).material == "DNA" else "RNA")
        return None

    def classify(self, *aliases: str) -> Material | None:
        """Return the explicit material or, without a sample map, the one that the name implies."""
        if (explicit := self.get_explicit_material(*aliases)) or self.sample_map:
            return explicit
        names = [parse_count_name(alias) for alias in aliases]
        is_hinted = match_names([*aliases, *(name.sample for name in names)], self.rna_hints)
        return self._discard_if_listed(
            next((n.material for n in names if n.material), "RNA" if is_hinted else None)
        )

    def get_condition(self, *aliases: str) -> str | None:
        """Return the condition in the sample map."""
        return next(filter(None, (self.sample_map.get(alias.casefold()) for alias in aliases)), None)

    def select_columns(self, material: Material, columns: Sequence[str]) -> list[str]:
        """Return the `columns` of `material`. ``rna*`` omits ``rna_cpm`` if it matches raw counts too."""
        matches = [column for column in columns if self.classify(column) == material]
        exact = {
            column for column in matches if column in self.patterns[material] or self.get_condition(column)
        }
        kept = exact | set(select_raw_counts(matches) or filter(self.get_explicit_material, matches))
        return [column for column in matches if column in kept]

    def check_patterns(self, table: RawTable, aliases: Sequence[str]) -> None:
        """Require each pattern to match one of `aliases`, so that a typo cannot silently drop a replicate."""
        for material, patterns in self.patterns.items():
            for pattern in patterns:
                if not match_names(aliases, [pattern]):
                    raise table.build_schema_error(
                        f"The option `{material.lower()}` names '{pattern}', which is not a sample."
                    )

    def _discard_if_listed(self, material: Material | None) -> Material | None:
        """Return None if an option lists the samples of `material`, since that list is exhaustive."""
        return None if material and self.patterns[material] else material


def _read_sample_map(count_table: RawTable, source: Source) -> dict[str, str]:
    with wrap_input_errors(source):
        table = open_tables(source, has_header=False)[0]
        if len(table.columns) < 2:
            raise InvalidInputError(
                "A sample map needs two columns: the sample, and `DNA` or its RNA's condition."
            )
        conditions: dict[str, str] = {}
        for name, condition in (
            table.load().select(table.columns[:2]).drop_nulls().cast(pl.String).iter_rows()
        ):
            if (previous := conditions.setdefault(name.casefold(), condition)) != condition:
                raise InvalidInputError(
                    f"The sample '{name}' has two conditions: '{previous}' and '{condition}'."
                )
    count_table.companions["sample_map"] = table.sha256
    return conditions
