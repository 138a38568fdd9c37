"""The condition and individual of each count column, and the paired design that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from birdbin.analyses.compare_imbalance.options import CompareImbalanceOptions
from birdbin.analyses.design_matrix import SampleDesign, build_design
from birdbin.analyses.imbalance.study import SampleSites
from birdbin.analyses.individuals.identity import find_distinct_samples, get_stated_individual
from birdbin.analyses.individuals.matching import MatchedSites, list_column_names
from birdbin.data.datasets import SiteDataset
from birdbin.data.samples import Sample, SampleTable
from birdbin.errors import FieldError, InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.patterns import match_names
from birdbin.numerics.arrays import Ints

_CONTROL_NAMES = ("control", "ctrl", "untreated", "mock", "vehicle", "baseline", "unstimulated", "dmso", "wt")


class _Column(NamedTuple):
    """One replicate, with the name of its sample within its file, and every name that selects it."""

    data: SampleSites
    file_index: int
    local_name: str
    aliases: tuple[str, ...]

    def replace_labels(self, **labels: str) -> _Column:
        """Return the column with these fields of its `Sample` replaced."""
        return self._replace(data=replace(self.data, sample=replace(self.data.sample, **labels)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Layout:
    """The count columns, grouped by individual, and their design in that order."""

    individuals: dict[str, list[SampleSites]]
    design: SampleDesign

    @property
    def samples(self) -> list[Sample]:
        """The rows of the design."""
        return [each.sample for group in self.individuals.values() for each in group]

    @property
    def levels(self) -> Ints:
        """Each sample's index among the tested levels. It is -1 for others, and for a slope."""
        if not self.design.levels:
            return np.full(len(self.samples), -1)
        variable = self.design.variables[self.design.variable]
        indices = [
            self.design.levels.index(name) if name in self.design.levels else -1 for name in variable.levels
        ]
        levels: Ints = np.array(indices)[variable.values.astype(np.int64)]
        return levels


def build_layout(
    datasets: Sequence[SiteDataset], matched: MatchedSites, options: CompareImbalanceOptions
) -> Layout:
    """Assign conditions and individuals to the columns of `matched`, which was built from `datasets`."""
    columns = _assign_conditions(_list_columns(datasets, matched.study.samples), options)
    individuals: dict[str, list[SampleSites]] = {}
    for column in _assign_individuals(columns, matched):
        individuals.setdefault(column.data.sample.individual or "", []).append(column.data)
    samples = SampleTable(tuple(each.sample for group in individuals.values() for each in group))
    control = columns[0].data.sample.condition
    if not (options.control or options.treated):
        control = next((name for name in samples.conditions if name.casefold() in _CONTROL_NAMES), control)
    return Layout(individuals, build_design(samples, options, control))


def _list_columns(datasets: Sequence[SiteDataset], samples: Sequence[SampleSites]) -> list[_Column]:
    origins = [
        (index, dataset, sample.name) for index, dataset in enumerate(datasets) for sample in dataset.samples
    ]
    columns = []
    for each, (file_index, dataset, local_name) in zip(samples, origins, strict=True):
        reads = each.counts.reads
        individual, origin_names = get_stated_individual(each.sample), [o.name for o in each.sample.origins]
        for index, name in enumerate(list_column_names(each)):
            counts = replace(each.counts, reads=reads.select([index]))
            if index and not any(counts.reads.library_sizes):
                continue  # Another sample of its table has more replicates.
            sample = replace(each.sample, name=name, individual=individual)
            aliases = (
                name,
                each.name,
                local_name,
                reads.names[index],
                dataset.metadata.name,
                sample.condition or "",
            )
            data = replace(each, sample=sample, counts=counts)
            columns.append(
                _Column(data, file_index, local_name, (*aliases, *origin_names[index : index + 1]))
            )
    return columns


def _assign_conditions(columns: list[_Column], options: CompareImbalanceOptions) -> list[_Column]:
    """Return the columns to analyse, with their conditions. Those of a chosen control are first."""
    if options.control or options.treated:
        return _select_conditions(columns, options)
    file_count, control_count = columns[-1].file_index + 1, options.control_file_count
    stated = {column.data.sample.condition for column in columns}
    if control_count is None and (None not in stated and len(stated) > 1):
        return columns
    if control_count is None and file_count == 2:
        control_count = 1
    if control_count is not None:
        if control_count >= file_count:
            raise FieldError(
                ("control_file_count", f"is {control_count}, which leaves none of {file_count} files.")
            )
        return [
            c.replace_labels(condition="control" if c.file_index < control_count else "treated")
            for c in columns
        ]
    if options.has_design and "condition" not in f"{options.design} {options.contrast}":
        return columns
    if len(stated) == 1 and len({column.local_name for column in columns}) == 2 and file_count == 1:
        return [column.replace_labels(condition=column.local_name) for column in columns]
    raise InvalidInputError(
        f"The conditions of the samples {format_list(c.data.name for c in columns)} are unknown. "
        "Name them with the options control and treated, or in the condition column of sample_sheet."
    )


def _select_conditions(columns: list[_Column], options: CompareImbalanceOptions) -> list[_Column]:
    def match_columns(option: str, patterns: list[str]) -> list[int]:
        for pattern in patterns:
            if not any(match_names(column.aliases, [pattern]) for column in columns):
                names = format_list(column.data.name for column in columns)
                raise FieldError(
                    (option, f"{pattern!r} matches no sample, condition or file. The samples are: {names}.")
                )
        return [index for index, column in enumerate(columns) if match_names(column.aliases, patterns)]

    control, treated = match_columns("control", options.control), match_columns("treated", options.treated)
    if both := [columns[index].data.name for index in control if index in treated]:
        raise InvalidInputError(f"control and treated both match {format_list(both)}.")
    others = [index for index in range(len(columns)) if index not in control + treated]
    selected = {"control": control or others, "treated": treated or others}
    if not all(selected.values()):
        raise InvalidInputError(
            "control and treated must each have a sample, but one option matches all of them."
        )
    stated = [{columns[index].data.sample.condition for index in indices} for indices in selected.values()]
    is_stated = all(len(names) == 1 and None not in names for names in stated) and stated[0] != stated[1]
    return [
        columns[index] if is_stated else columns[index].replace_labels(condition=condition)
        for condition, indices in selected.items()
        for index in indices
    ]


def _assign_individuals(columns: list[_Column], matched: MatchedSites) -> list[_Column]:
    """Use the stated individuals, or sample names that recur in several files, or else one individual."""
    unstated = [column.data.name for column in columns if column.data.sample.individual is None]
    if not unstated:
        return columns
    if len(unstated) < len(columns):
        raise InvalidInputError(f"Some samples have an individual, but {format_list(unstated)} have none.")
    by_file = [
        {c.local_name for c in group} for _, group in groupby(columns, lambda column: column.file_index)
    ]
    if len(by_file) > 1 and len(set.intersection(*by_file)) > 1:
        return [column.replace_labels(individual=column.local_name) for column in columns]
    if evidence := find_distinct_samples(matched, [column.data for column in columns]):
        raise InvalidInputError(
            f"Conditions are compared within each individual, but {evidence}. Give each sample's individual "
            "in sample_sheet."
        )
    return columns
