"""Splits the input of ``compare`` into conditions that have the same variants in the same order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from birdbin.analyses.compare.matching import align_variants
from birdbin.analyses.compare.options import CompareOptions
from birdbin.data.datasets import ReporterDataset, Source
from birdbin.data.samples import Material, SampleTable
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.patterns import match_names
from birdbin.io.reporter.reader import has_both_materials, read_reporter


@dataclass(frozen=True)
class Condition:
    """The samples of one condition. With `shares_dna`, its DNA samples are those of the control."""

    name: str
    dataset: ReporterDataset
    shares_dna: bool = False

    def compact(self) -> Self:
        """Return the condition with `ReporterDataset.compact` applied."""
        return replace(self, dataset=self.dataset.compact())

    @property
    def unshared_materials(self) -> tuple[Material, ...]:
        """The library types to report with this condition. Shared DNA is reported with the control."""
        return ("RNA",) if self.shares_dna else ("DNA", "RNA")

    @property
    def unshared_counts(self) -> ReporterCounts:
        """The counts of `unshared_materials`."""
        counts = self.dataset.counts
        return ReporterCounts(counts.dna.select([]) if self.shares_dna else counts.dna, counts.rna)


def read_conditions(sources: Sequence[Source], options: CompareOptions) -> list[Condition]:
    """Read one condition from each source, or all from the joined `sources`. The control comes first."""
    if has_file_per_condition(sources, options):
        return _read_separate_files(sources, options)
    dataset = read_reporter(sources, options, several_conditions=True)
    reject_pools(dataset.samples)
    subsets = {
        name: select_samples(dataset, rna) for name, rna in _group_rna_samples(dataset, options).items()
    }
    control = next(iter(subsets.values()))
    return [
        Condition(
            name, subset, subset is not control and subset.samples.dna.names == control.samples.dna.names
        )
        for name, subset in subsets.items()
    ]


def has_file_per_condition(sources: Sequence[Source], options: CompareOptions) -> bool:
    """Return whether each of `sources` is a whole condition, and not part of one table."""
    return len(sources) > 1 and options.sample_sheet is None and has_both_materials(sources[0], options)


def reject_pools(samples: SampleTable) -> None:
    """Raise `InvalidInputError` if `samples` are of several donor pools."""
    if len(pools := samples.pools) > 1:
        raise InvalidInputError(
            f"The samples are of several donor pools ({format_list(pools, 5)}), whose allele frequencies "
            "differ. Compare the conditions within one pool, or give the design '~ pool + condition'."
        )


def _group_rna_samples(dataset: ReporterDataset, options: CompareOptions) -> dict[str, list[int]]:
    """Return the indices of the RNA samples of each condition, with the control first."""
    samples = dataset.samples.rna
    indices = range(len(samples))
    control = _match_samples(samples, "control", options.control or _choose_default_control(dataset, options))
    treated = _match_samples(samples, "treated", options.treated) or [i for i in indices if i not in control]
    control = control or [index for index in indices if index not in treated]
    if overlap := [index for index in control if index in treated]:
        raise InvalidInputError(
            f"control and treated both name {format_list(samples.take(overlap).names)}. "
            "A sample can be in only one."
        )
    if not control or not treated:
        raise InvalidInputError(
            f"All RNA samples ({format_list(samples.names)}) are in one group; "
            "control and treated must each match at least one."
        )
    control_labels = samples.take(control).conditions
    if len(control_labels) != 1 or control_labels[0] in samples.take(treated).conditions:
        return {"control": control, "treated": treated}
    return {control_labels[0]: control} | {
        label: [index for index in treated if samples[index].condition == label]
        for label in samples.take(treated).conditions
    }


def _choose_default_control(dataset: ReporterDataset, options: CompareOptions) -> list[str]:
    """Return the default control among the conditions that ``treated`` does not name."""
    samples = dataset.samples.rna
    if not samples.conditions and not options.treated:
        raise InvalidInputError(
            f"{dataset.metadata.name} has one condition. Give a second file, or assign its RNA samples with "
            f"the options control and treated: {format_list(samples.names)}."
        )
    treated = _match_samples(samples, "treated", options.treated)
    control = samples.take(index for index in range(len(samples)) if index not in treated).default_control
    return [control] if control else []


def _match_samples(samples: SampleTable, option: str, patterns: Sequence[str]) -> list[int]:
    """Return the indices of the `samples` that `patterns` match by condition or, failing that, by name."""
    indices: set[int] = set()
    for pattern in patterns:
        labels = match_names(samples.conditions, [pattern])
        matches = {index for index, sample in enumerate(samples) if sample.condition in labels} or {
            index
            for index, name in enumerate(samples.names)
            if match_names([name, f"{name}_ref", f"{name}_alt"], [pattern])
        }
        if not matches:
            choices = format_list(dict.fromkeys([*samples.conditions, *samples.names]))
            raise InvalidInputError(
                f"{option}: no condition or RNA sample matches {pattern}. The choices are {choices}."
            )
        indices |= matches
    return sorted(indices)


def select_samples(dataset: ReporterDataset, rna: list[int]) -> ReporterDataset:
    """Return the RNA samples with the indices `rna`, and the DNA samples that belong to them."""
    counts, barcodes = dataset.counts, dataset.counts.barcodes
    dna_samples, rna_samples = dataset.samples.dna, dataset.samples.rna.take(rna)
    dna = list(range(len(dna_samples)))
    if counts.paired:
        dna = rna
    elif rna_samples.conditions and dna_samples.conditions:
        dna = [index for index in dna if dna_samples[index].condition in rna_samples.conditions]
    if not dna:
        raise InvalidInputError(f"No DNA sample has the condition of {format_list(rna_samples.names)}.")
    if barcodes:
        barcodes = replace(barcodes, dna=barcodes.dna.take(dna, axis=1), rna=barcodes.rna.take(rna, axis=1))
    counts = replace(counts, dna=counts.dna.select(dna), rna=counts.rna.select(rna), barcodes=barcodes)
    return replace(dataset, counts=counts, samples=dna_samples.take(dna) + rna_samples)


def _read_separate_files(sources: Sequence[Source], options: CompareOptions) -> list[Condition]:
    if options.control or options.treated:
        raise InvalidInputError(
            f"control and treated name the RNA samples of one table, and there are {len(sources)} files. "
            "With several files, the first is the control and each other is compared with it: "
            "omit those options."
        )
    datasets = align_variants([read_reporter(source, options) for source in sources])
    control = datasets[0]
    return [
        Condition(
            name, _label_samples(dataset, name), dataset is not control and _has_same_dna(control, dataset)
        )
        for name, dataset in zip(_name_conditions(sources, datasets), datasets, strict=True)
    ]


def _label_samples(dataset: ReporterDataset, condition: str) -> ReporterDataset:
    """Assign `condition` to every sample, and prefix the sample names with it."""
    samples = SampleTable(
        tuple(
            replace(sample, name=f"{condition}_{sample.name}", condition=condition)
            for sample in dataset.samples
        )
    )
    dna = replace(dataset.counts.dna, names=samples.dna.names)
    rna = replace(dataset.counts.rna, names=samples.rna.names)
    return replace(dataset, counts=replace(dataset.counts, dna=dna, rna=rna), samples=samples)


def _name_conditions(sources: Sequence[Source], datasets: list[ReporterDataset]) -> list[str]:
    """Return the stems of the file names if they are distinct, and generic names otherwise."""
    stems = [Path(dataset.metadata.name.removesuffix(".gz")).stem for dataset in datasets]
    if len(set(stems)) == len(stems) and all(isinstance(source, str | Path) for source in sources):
        return stems
    return ["control", *(["treated"] if len(stems) == 2 else (f"treated{n}" for n in range(1, len(stems))))]


def _has_same_dna(control: ReporterDataset, treated: ReporterDataset) -> bool:
    is_valid = ((control.rows["status"] == "ok") & (treated.rows["status"] == "ok")).to_numpy()
    return np.array_equal(control.counts.totals[is_valid, :2], treated.counts.totals[is_valid, :2])
