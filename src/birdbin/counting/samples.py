"""The sample of each alignment file, and the individual whose genotypes apply to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from birdbin.counting.files import AlignmentFile, inspect_alignments
from birdbin.data.datasets import Source
from birdbin.data.samples import Sample
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.sample_sheet import SheetEntry, qualify_repeated_names, read_sample_sheet
from birdbin.options.counting import CountingOptions


@dataclass(frozen=True)
class Library:
    """A sample, and the files whose counts are summed for it."""

    sample: Sample
    files: list[AlignmentFile]


def list_libraries(paths: Sequence[str | Path], options: CountingOptions) -> list[Library]:
    """Return the samples of `paths` or, without any, of the files that the sample sheet names."""
    if options.sample_sheet is None:
        samples = list(zip(map(Sample, _name_samples(paths)), paths, strict=True))
    else:
        samples = _match_sheet(paths, options.sample_sheet)
    if not samples:
        raise InvalidInputError("Give BAM or CRAM files, or a `sample_sheet` whose column `file` names them.")
    libraries: dict[str, Library] = {}
    seen: set[Path] = set()
    for sample, path in samples:
        file = inspect_alignments(path, options.reference)
        if file.path.resolve() in seen:
            raise InvalidInputError(f"{path} is given twice.")
        seen.add(file.path.resolve())
        library = libraries.setdefault(sample.name, Library(sample, []))
        if library.sample != sample:
            raise InvalidInputError(f"The sample sheet has two different rows for '{sample.name}'.")
        library.files.append(file)
    return list(libraries.values())


def assign_individuals(libraries: list[Library], individuals: Sequence[str]) -> list[Library]:
    """Give each sample one of `individuals`, the VCF's samples; or none to any, if they are of a pool."""
    is_stated = any(library.sample.individual for library in libraries)
    is_reporter_assay = all(library.sample.material for library in libraries)
    if not individuals or (is_reporter_assay and not is_stated and len(individuals) > 1):
        return [replace(library, sample=replace(library.sample, individual=None)) for library in libraries]
    return [
        replace(library, sample=replace(library.sample, individual=_find_individual(library, individuals)))
        for library in libraries
    ]


def _find_individual(library: Library, individuals: Sequence[str]) -> str:
    """Use the sample sheet, else the read groups, else the sample's or file's name, else the only one."""
    sample, file = library.sample, library.files[0]
    for name in filter(None, [sample.individual] if sample.individual else [file.sample_tag, sample.name]):
        if name in individuals:
            return name
    if not sample.individual:
        names = f"{sample.name} {file.path.name}"
        matches = [
            name for name in individuals if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", names)
        ]
        matches = [name for name in matches if not any(name != other and name in other for other in matches)]
        if len(candidates := matches or individuals) == 1:
            return candidates[0]
    problem = (
        f"has the individual '{sample.individual}', who is not"
        if sample.individual
        else "is not named as one"
    )
    raise InvalidInputError(
        f"'{sample.name}' {problem} among the VCF's samples: {format_list(individuals, 10)}. Give its "
        "`individual` in a `sample_sheet`, or set `all_variants` to ignore genotypes."
    )


def _name_samples(paths: Sequence[str | Path]) -> list[str]:
    """Return the file names without suffix or, where those repeat, the directory names or whole paths."""
    stems = [Path(path).stem for path in paths]
    parents = [Path(path).absolute().parent.name for path in paths]
    return next((names for names in (stems, parents) if len(set(names)) == len(names)), [*map(str, paths)])


def _match_sheet(paths: Sequence[str | Path], source: Source) -> list[tuple[Sample, str | Path]]:
    entries = qualify_repeated_names(read_sample_sheet(source).entries)
    directory = Path(source).expanduser().parent if isinstance(source, str | Path) else Path()

    def locate(entry: SheetEntry) -> Path:
        return directory / Path(entry.file or "").expanduser()

    if not paths:
        if unlocated := [entry.sample.name for entry in entries if not entry.file]:
            raise InvalidInputError(f"The sample sheet has no `file` for {format_list(unlocated)}.")
        return [(entry.sample, locate(entry)) for entry in entries]
    samples: list[tuple[Sample, str | Path]] = []
    for source_path in paths:
        path = Path(source_path).expanduser()
        matches = (
            [entry for entry in entries if entry.file and locate(entry).resolve() == path.resolve()]
            or [entry for entry in entries if entry.file == path.name]
            or [entry for entry in entries if not entry.file and entry.sample.name == path.stem]
        )
        if len(matches) != 1:
            raise InvalidInputError(
                f"{source_path} must be in one row of the sample sheet, and is in {len(matches)}."
            )
        samples.append((matches[0].sample, source_path))
    return samples
